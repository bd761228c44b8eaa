"""Sends a test's calls of a function to a replacement, and its checks of it to an edited job."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import pytest

from flowlaw import calls
from flowlaw.mutation.substitution import substituted
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job

OnCheck = Callable[[Job, Sequence[Input]], Job]  # returns the job to check in place of the first
_ENDS = "; \t\r\n\ufeff"


@contextmanager
def diverted(function: Any, replacement: Callable[..., Any], on_check: OnCheck) -> Iterator[None]:
    """The prover cannot read a substituted function, so checks get a copy of it as it was."""
    prepare, intact = calls.prepare, _copy(function)

    def prepare_instead(*arguments: Any, **keywords: Any) -> tuple[list[Job], Any]:
        jobs, inputs = prepare(*arguments, **keywords)
        return [
            on_check(Job(intact, job.api), inputs)
            if type(job) is Job and job.native is function
            else job
            for job in jobs
        ], inputs

    with pytest.MonkeyPatch.context() as patch, substituted(function, replacement):
        patch.setattr(calls, "prepare", prepare_instead)
        yield


@contextmanager
def text_diverted(text: str, replacement: Callable[[Any], Any]) -> Iterator[None]:
    """A test runs the query of a file by giving its text to a session."""
    is_inside = False

    def diverting(sql: Callable[..., Any]) -> Callable[..., Any]:
        def method(spark: Any, sqlQuery: str, *arguments: Any, **keywords: Any) -> Any:
            nonlocal is_inside
            if is_inside or arguments or keywords or sqlQuery.strip(_ENDS) != text.strip(_ENDS):
                return sql(spark, sqlQuery, *arguments, **keywords)
            is_inside = True
            try:
                return replacement(spark)
            finally:
                is_inside = False

        return method

    real = getattr(sys.modules.get("pyspark.sql"), "SparkSession", SparkSession)
    with pytest.MonkeyPatch.context() as patch:
        for cls in {SparkSession, real}:
            patch.setattr(cls, "sql", diverting(cls.sql))
        yield


def _copy(f: Any) -> Any:
    if not isinstance(f, FunctionType):
        return f
    copy = FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
    copy.__kwdefaults__ = f.__kwdefaults__
    vars(copy).update(vars(f))
    for name in functools.WRAPPER_ASSIGNMENTS:
        setattr(copy, name, getattr(f, name))
    return copy
