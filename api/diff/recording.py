"""`pytest --flowlaw-record`: the schemas and plain arguments of each call of a job, and no rows."""

import inspect
import json
import os
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import pytest

from flowlaw.diff import settings
from flowlaw.diff.discovery import revisions
from flowlaw.diff.inputs import recorded
from flowlaw.spec.errors import FlowlawError, is_library_file, is_ours

MOST_CALLS, MOST_RECORDS = 4, 1000


def _is_spark(value: Any, name: str) -> bool:
    cls = type(value)
    return cls.__name__ == name and cls.__module__.startswith(("pyspark.sql", "flowlaw."))


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        try:
            self.root = revisions.repository()
            self.settings = settings.read(self.root, [], None)
        except FlowlawError as error:
            raise pytest.UsageError(f"--flowlaw-record: {error}") from None
        self.config = config
        self.calls: dict[str, list[dict[str, Any]]] = {}
        self._targets: dict[tuple[str, CodeType], str | None] = {}
        self._rdds: dict[int, tuple[Any, Any]] = {}  # by its id, each with the type of its records

    def _target(self, frame: FrameType) -> str | None:
        code = frame.f_code
        if is_library_file(code.co_filename) or is_ours(frame.f_globals.get("__name__")):
            return None
        path = Path(os.path.realpath(code.co_filename))
        if "<" in code.co_qualname or code.co_name.startswith("__") or not path.is_file():
            return None
        if not path.is_relative_to(self.root) or code.co_flags & inspect.CO_GENERATOR:
            return None
        target = f"{path.relative_to(self.root).as_posix()}:{code.co_qualname}"
        return None if self.settings.excludes(target) else target

    def _see(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "return" and frame.f_code.co_name in ("parallelize", "textFile"):
            with suppress(Exception):
                self._note_source(frame, result)
        elif event == "call":
            if (key := (frame.f_code.co_filename, frame.f_code)) not in self._targets:
                self._targets[key] = self._target(frame)
            if target := self._targets[key]:
                with suppress(Exception):  # the test must go on as if it were not watched
                    self._note(target, frame)

    def _note_source(self, frame: FrameType, rdd: Any) -> None:
        """Only a source shows its records unasked. An action would run the user's functions."""
        given = frame.f_locals
        if frame.f_code.co_name == "textFile":
            self._rdds[id(rdd)] = rdd, "str" if given["use_unicode"] else "bytes"
        else:
            self._rdds[id(rdd)] = rdd, recorded.shape_of(given["c"][:MOST_RECORDS])

    def _note(self, target: str, frame: FrameType) -> None:
        code = frame.f_code
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        given = {name: frame.f_locals[name] for name in names}
        tables = {
            name: ", ".join(f"`{x.name}` {x.dataType.simpleString()}" for x in value.schema.fields)
            for name, value in given.items()
            if _is_spark(value, "DataFrame")
        }
        records = {x: self._rdds[id(y)][1] for x, y in given.items() if id(y) in self._rdds}
        if tables or records or any(_is_spark(x, "SparkSession") for x in given.values()):
            shown = {x: y for x, y in given.items() if not recorded.is_secret(x)}
            plain = {x: y for x, y in shown.items() if recorded.is_plain(y)}
            objects = {x: own for x, y in shown.items() if (own := recorded.object_of(y))}
            call = {"tables": tables, "arguments": plain}
            call |= {x: y for x, y in (("records", records), ("objects", objects)) if y}
            self._add(target, json.loads(json.dumps(call)))

    def _add(self, target: str, call: dict[str, Any]) -> None:
        if call not in (calls := self.calls.setdefault(target, [])):
            calls.append(call)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        before = sys.getprofile()
        sys.setprofile(self._see)
        try:
            return (yield)
        finally:
            sys.setprofile(before)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for target, calls in getattr(node, "workeroutput", {}).get("flowlaw_calls", {}).items():
            for call in calls:
                self._add(target, call)

    def pytest_sessionfinish(self) -> None:
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["flowlaw_calls"] = self.calls
        elif self.calls:
            # The widest schemas come first, in an order that the order of tests does not change.
            def rank(call: dict[str, Any]) -> tuple[int, str]:
                return -str(call["tables"]).count("`"), json.dumps(call, sort_keys=True)

            kept = {x: sorted(calls, key=rank)[:MOST_CALLS] for x, calls in self.calls.items()}
            settings.store(self.root / settings.RECORDED, kept)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        count = len(self.calls)
        where = f" in {settings.RECORDED}" * bool(count)
        terminalreporter.write_line(f"flowlaw: recorded {count} job{'s' * (count != 1)}{where}")
