"""Whole scripts as programs: their files are inputs, and their output is the outcome."""

import ast
import io
import os
import sys
import tokenize
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from flowlaw.semantics.outcomes import exact
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.reference.backend import Reference
from flowlaw.semantics.scripts import asides
from flowlaw.semantics.scripts.transcript import Noise
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import FlowlawError, Location, Refused
from flowlaw.spec.frontends.beam.program import names_in
from flowlaw.spec.frontends.dataset import ScriptSession
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.ir.dialect import DIALECTS
from flowlaw.spec.jobs import engine_imports
from flowlaw.spec.python.loader import Checkout
from flowlaw.spec.relations.settings import FrameOptions

_HELPERS = exact.HELPERS | {asides.HELPER: asides.blank}


class Script:
    def __init__(self, path: str, arguments: Sequence[str] = ()) -> None:
        self.path, self.arguments = os.path.abspath(path), list(arguments)
        self.name = os.path.basename(path)
        self.where: Location | None = None
        self.files: list[str] = []  # the text files that are its inputs, in order
        self.emptied: Collection[str] = ()  # those that a check takes to be empty
        self.opens_files = True  # it may look at its inputs or at what it saves, past the engine
        self.noise = Noise()
        self.frame_options = FrameOptions()
        self.frames: dict[str, Frame] | None = None  # its outputs, if it asks for no rows
        try:
            with tokenize.open(path) as file:
                text = file.read()
            self.code = compile(text, self.path, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise FlowlawError(error.msg, Location(self.path, error.lineno or 1)) from None
        except (OSError, ValueError) as error:
            raise FlowlawError(f"cannot read {path}: {error}") from None
        self.checkout = Checkout(Path(path), is_script=True)
        self.api = engine_imports.api_of(tree := ast.parse(text))
        self.dialect = DIALECTS[self.api]
        self.needs_beam = self.api == "beam"
        self.load_engine()
        self.names = names_in(self.code)
        self.checked_code = compile(asides.masked(tree), self.path, "exec", dont_inherit=True)
        tree = ast.fix_missing_locations(exact.Exactly().visit(tree))
        self.exact_code = compile(tree, self.path, "exec", dont_inherit=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.load_engine()

    def load_engine(self) -> None:
        if self.needs_beam:
            engine_imports.load_beam()

    def input_name(self, index: int) -> str:
        return self.files[index]

    def run(self, backend: Reference, code: CodeType | None = None) -> Raised | None:
        """Run the script as `__main__` on the model, or in its place one of its other codes."""
        namespace = {"__name__": "__main__", "__file__": self.path} | _HELPERS
        saved, sys.argv = sys.argv, [self.path, *self.arguments]
        self.checkout.forget()
        token = RUNNING.set(ScriptSession(backend))
        try:
            with self.checkout.active(), engine_imports.modelled():
                exec(code or self.code, namespace)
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
            _close_files(namespace.values())
            RUNNING.reset(token)
            sys.argv = saved
        return None


def _close_files(variables: Iterable[Any]) -> None:
    """Do what Python does at exit for the files that a script has left open."""
    streams = sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__
    for value in reversed(list(variables)):
        if issubclass(type(value), io.IOBase):
            with suppress(OSError, ValueError):
                value.flush()
                if value not in streams and value.seekable():
                    value.close()
