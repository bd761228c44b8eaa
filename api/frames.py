"""Tables, SQL text and the stand-in session."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flowlaw.spec.errors import FlowlawError, caller_location
from flowlaw.spec.frontends.columns.types import as_ours
from flowlaw.spec.inputs import tables as table_inputs
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.relations.failures import PySparkException


def table(
    schema: Any,
    *,
    name: str | None = None,
    unique: str | Sequence[str] | None = None,
    where: str | None = None,
    references: Mapping[str, str] | None = None,
) -> Input:
    """Describe any table of `schema`, which is Spark DDL or a `StructType`.

    Without a `name` it stands for a parameter, and with one for what the program reads under it.
    """
    try:
        return table_inputs.described(as_ours(schema), name, unique, where, references)
    except PySparkException as error:
        raise FlowlawError(str(error), caller_location()) from None


def tables(ddl_or_path: str | os.PathLike[str], dialect: str = "spark") -> list[Input]:
    """Describe a named table for each `CREATE TABLE`, in order and with its constraints."""
    try:
        return table_inputs.declared(ddl_or_path, dialect)
    except PySparkException as error:
        raise FlowlawError(str(error), caller_location()) from None


def sql(text: str, dialect: str = "spark") -> Callable[..., Any]:
    """Return SQL text as a program, which reads the named tables that a check is given."""
    return Query(text, dialect)


def spark_session() -> Any:
    """Return a new stand-in for a local `SparkSession`. It needs neither PySpark nor a JVM."""
    from flowlaw.mutation.contexts import local_session
    from flowlaw.spec.frontends.frames.session import SparkSession

    return SparkSession.of(local_session())
