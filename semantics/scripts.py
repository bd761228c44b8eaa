"""Whole scripts as programs: their files are inputs, and their output is the outcome."""

import ast
import contextlib
import io
import os
import sys
import tokenize
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flowlaw.semantics import exact, sandbox
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Line, Raised, Rows
from flowlaw.semantics.reference import Reference
from flowlaw.spec import plan
from flowlaw.spec.errors import FlowlawError, Location, Refused
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.spark_context import RUNNING
from flowlaw.spec.frontends.spark_modules import imports_redirected
from flowlaw.spec.loader import Checkout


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
        self.checkout = Checkout(Path(path), is_script=True)
        tree = ast.fix_missing_locations(exact.Exactly().visit(ast.parse(text)))
        self._exact_code = compile(tree, self.path, "exec", dont_inherit=True)

    def input_name(self, index: int) -> str:
        return self.files[index]

    def run(self, backend: Reference, exactly: bool = False) -> Raised | None:
        """Run the script as `__main__`, on stand-ins."""
        namespace = {"__name__": "__main__", "__file__": self.path}
        saved, sys.argv = sys.argv, [self.path, *self.arguments]
        self.checkout.forget()
        token = RUNNING.set(Session(backend))
        try:
            with self.checkout.active(), imports_redirected():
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
            sys.argv = saved
        return None


class Recorder(Reference):
    """Feeds a script its inputs from a layout, and keeps all that it writes off the disk."""

    def __init__(self, layout: Layout, files: Sequence[str]) -> None:
        super().__init__(layout)
        self.files = list(files)
        self.unknown_files: list[str] = []
        self._printed = io.StringIO()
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

    def outcome(self, script: Script, exactly: bool = False) -> Any:
        with sandbox.private_view() as view, contextlib.redirect_stdout(self._printed):
            with contextlib.redirect_stderr(io.StringIO()):
                raised = script.run(self, exactly)
            written = view.written()
        if raised is not None:
            return raised
        outputs = {path: Rows(list(map(Line, r.records)), r.runs) for path, r in self.saved.items()}
        for path, content in written.items():
            lines = content.decode(errors="backslashreplace").splitlines()
            outputs[os.path.relpath(path)] = Rows(list(map(Line, lines)))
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
