"""Whole scripts as programs: their files are inputs, and their output is the outcome."""

import ast
import builtins
import contextlib
import io
import os
import sys
import tokenize
from collections.abc import Iterator, Sequence
from typing import Any

from flowlaw.semantics import exact
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Line, Raised, Rows
from flowlaw.semantics.reference import Reference
from flowlaw.spec import plan
from flowlaw.spec.errors import FlowlawError, Location, Refused
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.spark_context import RUNNING
from flowlaw.spec.frontends.spark_modules import imports_redirected


class Script:
    def __init__(self, path: str, arguments: Sequence[str] = ()) -> None:
        self.path, self.arguments = os.path.abspath(path), list(arguments)
        self.name = os.path.basename(path)
        self.where: Location | None = None
        self.files: list[str] = []  # the text files that are its inputs, in order
        try:
            with tokenize.open(path) as file:
                text = file.read()
            self.code = compile(text, self.path, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise FlowlawError(error.msg, Location(self.path, error.lineno or 1)) from None
        except (OSError, ValueError) as error:
            raise FlowlawError(f"cannot read {path}: {error}") from None
        tree = ast.fix_missing_locations(exact.Exactly().visit(ast.parse(text)))
        self._exact_code = compile(tree, self.path, "exec", dont_inherit=True)

    def input_name(self, index: int) -> str:
        return self.files[index]

    def run(self, backend: Reference, exactly: bool = False) -> Raised | None:
        """Run the script as `__main__`, on stand-ins."""
        namespace = {"__name__": "__main__", "__file__": self.path}
        saved = sys.argv, list(sys.path)
        sys.argv = [self.path, *self.arguments]
        sys.path.insert(0, os.path.dirname(self.path))
        token = RUNNING.set(Session(backend))
        try:
            with imports_redirected():
                exec(self._exact_code if exactly else self.code, namespace | exact.HELPERS)
        except Refused as refusal:
            raise refusal.error from None
        except SystemExit as stop:
            if stop.code not in (0, None):
                error = RuntimeError(f"the script exited with {stop.code!r}")
                return Raised.of(error.with_traceback(stop.__traceback__))
        except MemoryError:
            raise
        except Exception as error:
            return Raised.of(error)
        finally:
            RUNNING.reset(token)
            sys.argv, sys.path[:] = saved
        return None


class _Kept(io.StringIO):
    def close(self) -> None:
        pass


class _KeptBytes(io.BytesIO):
    def close(self) -> None:
        pass


class Recorder(Reference):
    """Feeds a script its inputs from a layout, and keeps all that it writes off the disk."""

    def __init__(self, layout: Layout, files: Sequence[str]) -> None:
        super().__init__(layout)
        self.files = list(files)
        self.unknown_files: list[str] = []
        self._printed = io.StringIO()
        self._written: dict[str, _Kept | _KeptBytes] = {}
        self._sorted_from: list[tuple[int, Rows | None]] = [(0, None)]

    def read(self, path: str, partitions: int | None, step: plan.Step) -> plan.Plan:
        if path in self.files:
            return plan.Source(self.files.index(path), step=step)
        if path not in self.saved and path not in self.unknown_files:
            self.unknown_files.append(path)
        return super().read(path, partitions, step)

    def perform(self, action: plan.Action) -> Any:
        result = super().perform(action)
        if isinstance(action, plan.Collect | plan.Top | plan.Take):
            rows = self.as_rows(result)
            if rows is None and self.is_ordered(action):
                rows = Rows(result, (1,) * len(result))
            self._sorted_from.append((self._printed.getvalue().count("\n"), rows))
        return result

    @contextlib.contextmanager
    def _capturing(self) -> Iterator[None]:
        real_open = io.open

        def open_in_memory(file: Any, mode: str = "r", *rest: Any, **named: Any) -> Any:
            if isinstance(file, int):
                return real_open(file, mode, *rest, **named)
            name = os.fsdecode(file)
            if set(mode) & set("wax+"):
                if "a" not in mode or name not in self._written:
                    self._written[name] = _KeptBytes() if "b" in mode else _Kept()
                return self._written[name]
            if name in self._written:
                content = self._written[name].getvalue()
                return io.BytesIO(content) if isinstance(content, bytes) else io.StringIO(content)
            return real_open(file, mode, *rest, **named)

        builtins.open = io.open = open_in_memory
        try:
            with contextlib.redirect_stdout(self._printed), contextlib.redirect_stderr(_Kept()):
                yield
        finally:
            builtins.open = io.open = real_open

    def outcome(self, script: Script, exactly: bool = False) -> Any:
        with self._capturing():
            raised = script.run(self, exactly)
        if raised is not None:
            return raised
        outputs = {path: Rows(list(map(Line, r.records)), r.runs) for path, r in self.saved.items()}
        for path, file in self._written.items():
            content = file.getvalue()
            text = content.decode("latin-1") if isinstance(content, bytes) else content
            outputs[path] = Rows(list(map(Line, text.splitlines())))
        printed = self._printed_rows()
        return {"printed": printed, **outputs} if outputs else printed

    def _printed_rows(self) -> Rows:
        """Lines are in order while they stem from a sorted dataset, one from each record."""
        lines = list(map(Line, self._printed.getvalue().splitlines()))
        ends = [start for start, _ in self._sorted_from[1:]] + [len(lines)]
        runs: list[int] = []
        loose = 0
        for (start, rows), end in zip(self._sorted_from, ends, strict=True):
            count, ties = end - start, None if rows is None else rows.runs
            if ties and (count == sum(ties) or max(ties) == 1):
                runs += [loose, *(ties if count == sum(ties) else [1] * count)]
                loose = 0
            else:
                loose += count
        return Rows(lines, tuple(filter(None, [*runs, loose])) if runs else None)
