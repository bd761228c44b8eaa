"""Whole scripts as programs: their files are inputs, and their output is the outcome."""

import ast
import copy
import io
import linecache
import os
import sys
import tokenize
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from types import CodeType
from typing import Any

from flowlaw.semantics.outcomes import exact
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.reference.backend import Reference
from flowlaw.semantics.scripts import asides
from flowlaw.semantics.scripts.databricks import Utilities, require_only_python
from flowlaw.semantics.scripts.transcript import Noise
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import FlowlawError, Location, Refused
from flowlaw.spec.frontends.beam.program import names_in
from flowlaw.spec.frontends.dataset import ScriptSession, Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.frames.store import Source
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.ir.dialect import DIALECTS
from flowlaw.spec.jobs import engine_imports, frame_inputs
from flowlaw.spec.python.loader import Checkout, syntax_to_run
from flowlaw.spec.relations.failures import IN_CHECK
from flowlaw.spec.relations.settings import FrameOptions
from flowlaw.spec.relations.tables import Table

EXITED = "the script exited with"
_NOTEBOOK = "# Databricks notebook source"
_HELPERS = exact.HELPERS | {asides.HELPER: asides.blank}


class Script:
    def __init__(self, path: str, arguments: Sequence[str] = ()) -> None:
        self._home, self.arguments = os.path.abspath(path), list(arguments)
        self.name = os.path.basename(path)
        self.where: Location | None = None
        self.files: list[str] = []  # the text files that are its inputs, in order
        self.emptied: Collection[str] = ()  # those that a check takes to be empty
        self.opens_files = True  # it may look at its inputs or at what it saves, past the engine
        self.noise = Noise()
        self.given: list[Table] = []  # the tables that the user has described
        self.tables: list[Table] = []  # those and the others that it reads. They follow the files
        self.ways: dict[Source, int] = {}  # which of them each reading stands for
        self.doubts = frame_inputs.Doubts()
        self.manners: set[tuple[Any, ...]] = set()  # in which it reads tables
        self.is_surveyed = False
        self.reports: Collection[int] = ()  # which of its `show`s count, although it writes too
        self.frame_options = FrameOptions()
        self.frames: dict[str, Frame] | None = None  # its outputs, if it asks for no rows
        self.checkout = Checkout(Path(path), is_script=True)
        linecache.checkcache()  # it may have been edited since an earlier check
        try:
            with tokenize.open(path) as file:
                self._compile(file.read(), self._home)
        except SyntaxError as error:
            raise FlowlawError(error.msg, Location(self._home, error.lineno or 1)) from None
        except (OSError, ValueError) as error:
            raise FlowlawError(f"cannot read {path}: {error}") from None
        self.load_engine()

    def _compile(self, text: str, file: str) -> None:
        self.path = file  # under which `linecache` has its text. An edited one is on no disk
        tree = syntax_to_run(text, file)
        self.text, self.code = text, compile(tree, file, "exec", dont_inherit=True)
        self.is_notebook = text.startswith(_NOTEBOOK)
        self.api = engine_imports.api_of(tree)
        self.dialect = DIALECTS[self.api]
        self.needs_beam = self.api == "beam"
        self.names = names_in(self.code)
        self.timed_keys = asides.asides_of(text).timed_keys
        self.checked_code = compile(asides.masked(tree), file, "exec", dont_inherit=True)
        tree = ast.fix_missing_locations(exact.Exactly().visit(tree))
        self.exact_code = compile(tree, file, "exec", dont_inherit=True)

    def unsurveyed(self) -> "Script":
        """Return this script with nothing known of its inputs."""
        twin = Script(self._home, self.arguments).edited(self.text, self.path)
        twin.name = self.name
        return twin

    def edited(self, text: str, file: str) -> "Script":
        """Return this script with another text, whose code goes by the name `file`."""
        twin = copy.copy(self)
        twin._compile(text, file)
        twin.name, twin.needs_beam, twin.frames = f"rewritten {self.name}", self.needs_beam, None
        twin.doubts = frame_inputs.Doubts()
        return twin

    def checked_tree(self) -> ast.Module:
        return asides.masked(ast.parse(self.text))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.load_engine()

    def load_engine(self) -> None:
        if self.needs_beam:
            engine_imports.load_beam()

    @property
    def long_ranges(self) -> list[str]:
        return [way.name for way in self.ways if way.format == "range"]

    def input_name(self, index: int) -> str:
        return [*self.files, *(table.name or "" for table in self.tables)][index]

    def run(
        self,
        backend: Reference,
        code: CodeType | None = None,
        around: Callable[[Session], AbstractContextManager[Any]] = nullcontext,
    ) -> Raised | None:
        """Run the script as `__main__` on the model, or in its place one of its other codes."""
        try:
            with self.running(backend, around) as namespace:
                _execute(code or self.code, namespace)
        except Refused as refusal:
            raise refusal.error from None
        except SystemExit as stop:
            cause = f" after {stop.__context__!r}" if stop.__context__ else ""
            error = RuntimeError(f"{EXITED} {stop.code!r}{cause}")
            return Raised.of(error.with_traceback(stop.__traceback__))
        except MemoryError:
            raise
        except Exception as error:
            return Raised.of(error)
        return None

    @contextmanager
    def running(
        self, backend: Any, around: Callable[[Session], AbstractContextManager[Any]] = nullcontext
    ) -> Iterator[dict[str, Any]]:
        """Put the model in place of the engines, and give the script's first globals."""
        if self.is_notebook:
            require_only_python(self.text, self._home)
        namespace = {"__name__": "__main__", "__file__": self._home} | _HELPERS
        saved, sys.argv = sys.argv, [self._home, *self.arguments]
        self.checkout.forget()
        session, backend.frame_options = ScriptSession(backend), self.frame_options
        token, checking = RUNNING.set(session), IN_CHECK.set(not getattr(backend, "writes", True))
        try:
            with self.checkout.active(), engine_imports.modelled(), around(session):
                frame_inputs.prepare(session, self.frame_options.conf, has_tables=False)
                yield namespace | _globals(session) if self.is_notebook else namespace
        finally:
            self.doubts = self.doubts.after(session)
            RUNNING.reset(token)
            IN_CHECK.reset(checking)
            sys.argv = saved


def _globals(session: Session) -> dict[str, Any]:
    """Return the names that Databricks gives a notebook."""
    spark = SparkSession.of(session)
    return {
        "spark": spark,
        "sc": spark.sparkContext,
        "display": lambda df: df.show(),
        "dbutils": Utilities({}),
    }


def _execute(code: CodeType, namespace: dict[str, Any]) -> None:
    try:
        exec(code, namespace)
    except SystemExit as stop:
        if stop.code not in (0, None):
            raise
    finally:
        _close_files(namespace.values())


def _close_files(variables: Iterable[Any]) -> None:
    """Do what Python does at exit for the files that a script has left open."""
    streams = sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__
    for value in reversed(list(variables)):
        if issubclass(type(value), io.IOBase):
            with suppress(OSError, ValueError):
                value.flush()
                if value not in streams and value.seekable():
                    value.close()
