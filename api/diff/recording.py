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
from flowlaw.spec.errors import FlowlawError, is_library_file, is_ours

MOST_CALLS, MOST_ITEMS, LONGEST_TEXT = 4, 20, 200
_SECRETS = ("password", "secret", "token", "credential", "api_key", "access_key")


def _is_spark(value: Any, name: str) -> bool:
    cls = type(value)
    return cls.__name__ == name and cls.__module__.startswith(("pyspark.sql", "flowlaw."))


def _is_plain(value: Any, depth: int = 0) -> bool:
    """A collection of collections may be rows, so it is left out."""
    if type(value) in (list, dict) and not depth and len(value) <= MOST_ITEMS:
        if isinstance(value, dict):
            keys_are_plain = all(type(x) is str and not _is_secret(x) for x in value)
            return keys_are_plain and all(_is_plain(x, 1) for x in value.values())
        return all(_is_plain(item, 1) for item in value)
    if type(value) is str:
        return len(value) <= LONGEST_TEXT
    return value is None or (type(value) in (bool, int, float) and abs(value) < float("inf"))


def _is_secret(name: str) -> bool:
    return any(word in name.lower() for word in _SECRETS)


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

    def _see(self, frame: FrameType, event: str, _argument: Any) -> None:
        if event == "call":
            if (key := (frame.f_code.co_filename, frame.f_code)) not in self._targets:
                self._targets[key] = self._target(frame)
            if target := self._targets[key]:
                with suppress(Exception):  # the test must go on as if it were not watched
                    self._note(target, frame)

    def _note(self, target: str, frame: FrameType) -> None:
        code = frame.f_code
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        given = {name: frame.f_locals[name] for name in names}
        tables = {
            name: ", ".join(f"`{x.name}` {x.dataType.simpleString()}" for x in value.schema.fields)
            for name, value in given.items()
            if _is_spark(value, "DataFrame")
        }
        if tables or any(_is_spark(value, "SparkSession") for value in given.values()):
            plain = {x: y for x, y in given.items() if _is_plain(y) and not _is_secret(x)}
            self._add(target, json.loads(json.dumps({"tables": tables, "arguments": plain})))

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
