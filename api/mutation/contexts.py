"""The stand-in Spark context that tests use in place of a local one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.frontends.spark.context import RUNNING, LocalSession, SparkContext
from flowlaw.spec.jobs.spark_imports import imports_redirected


def local_session() -> LocalSession:
    return LocalSession(Reference(Layout(), writes=True))


def local_context() -> SparkContext:
    """Return the context that stands in for PySpark's, or else a new one."""
    running = RUNNING.get(None)
    return SparkContext.of(running or local_session())


@contextmanager
def standing_in() -> Iterator[None]:
    """Give stand-ins to all code that imports PySpark and starts a context or a session."""
    token = RUNNING.set(local_session())
    try:
        with imports_redirected():
            yield
    finally:
        RUNNING.reset(token)


@contextmanager
def session_restored() -> Iterator[None]:
    """Forget the stand-ins that the block starts, with their views and settings."""
    session = RUNNING.get(None) or local_session()
    before = dict(vars(session))
    session.contexts, session.backend = dict(session.contexts), local_session().backend
    try:
        yield
    finally:
        vars(session).clear()
        vars(session).update(before)


def _pyspark_context_class() -> Any:
    return getattr(sys.modules.get("pyspark"), "SparkContext", None)


def has_jvm() -> bool:
    """Return whether this process has started real Spark, which a fork of it could not use."""
    return getattr(_pyspark_context_class(), "_gateway", None) is not None


def running_spark() -> Any:
    return _pyspark_context_class()._active_spark_context if has_jvm() else None


def cancel_real_jobs() -> None:
    if (context := running_spark()) is not None:
        context.cancelAllJobs()
