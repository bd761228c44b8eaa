"""Loads the user's modules, with stand-ins for Spark and Flink, and no effect outside."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import FlowlawError, Location, OutOfTime, Refused, error_location
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.flink import modules as flink_modules
from flowlaw.spec.frontends.frames.live import StandingSession
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.jobs.spark_imports import imports_redirected
from flowlaw.spec.python.loader import Checkout

IMPORT_SECONDS = 60
_checkouts: dict[tuple[str, ...], Checkout] = {}


def load(path: str | os.PathLike[str]) -> ModuleType:
    """Import a file as the command line does. Files of two checkouts share no module."""
    with sandbox.private_view():
        return module_at(Path(path))


def module_at(path: Path) -> ModuleType:
    if not path.is_file():
        raise FlowlawError(f"no such file: {path}")
    checkout = Checkout(path)
    checkout = _checkouts.setdefault(tuple(checkout.folders), checkout)
    # A file may start Spark at its top level, and its functions may use what that has made.
    token = RUNNING.set(standing_session())
    try:
        with (
            checkout.active(),
            imports_redirected(),
            flink_modules.IMPORTS.everywhere(),
            running(f"importing {path}"),
        ):
            return checkout.load(path)
    finally:
        RUNNING.reset(token)


def standing_session() -> StandingSession:
    """Return a session for what is made before any run. It joins each run that uses it."""
    return StandingSession(Session(Reference(Layout(), writes=True)))


def forget() -> None:
    _checkouts.clear()


@contextmanager
def running(what: str, advice: str = "") -> Iterator[None]:
    """Run the user's code before any check. Whatever stops it is an error at the user's line."""
    deadline = time.monotonic() + sandbox.left(IMPORT_SECONDS)
    try:
        with redirect_stdout(sys.stderr), sandbox.alarm_until(deadline):
            yield
    except FlowlawError:
        raise
    except Refused as refusal:
        raise refusal.error from None
    except SyntaxError as error:
        raise FlowlawError(error.msg, Location(error.filename or "", error.lineno or 1)) from None
    except OutOfTime as stop:
        raise FlowlawError(f"{what} did not end in time", error_location(stop)) from None
    except SystemExit as stop:
        raise FlowlawError(f"{what} raised {stop!r}{advice}", error_location(stop)) from None
    except Exception as error:
        raised = Raised.of(error)
        raise FlowlawError(f"{what} raised {raised.error!r}{advice}", raised.where) from None
