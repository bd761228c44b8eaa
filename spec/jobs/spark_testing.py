"""The assertions of `pyspark.testing`."""

import math
from decimal import Decimal
from typing import Any, NoReturn

from flowlaw.spec.frontends.columns import types
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import misuse, refuse


def _fail(condition: str, message: str) -> NoReturn:
    misuse(condition, message, "PySparkAssertionError")


def _outline(kind: DataType, sorts: bool, hides_names: bool) -> DataType:
    order = sorted(range(len(kind.names)), key=lambda i: kind.names[i] if sorts else "")
    names, parts, nulls = (tuple(x[i] for i in order) for x in (kind.names, kind.parts, kind.nulls))
    return kind.but(names=("",) * len(names) if hides_names else names, parts=parts, nulls=nulls)


def assertSchemaEqual(
    actual: Any,
    expected: Any,
    ignoreNullable: bool = True,
    ignoreColumnOrder: bool = False,
    ignoreColumnName: bool = False,
) -> None:
    if not all(type(schema).__name__ == "StructType" for schema in (actual, expected)):
        misuse("NOT_STRUCT", "Both schemas should be a StructType.")
    a, b = (
        _outline(types.as_ours(schema), ignoreColumnOrder, ignoreColumnName)
        for schema in (actual, expected)
    )
    if (a.bare is not b.bare) if ignoreNullable else (a is not b):
        _fail("DIFFERENT_SCHEMA", f"Schemas do not match.\n--- {actual}\n+++ {expected}")


def _is_close(a: Any, b: Any, rtol: float, atol: float) -> bool:
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        pairs = zip(a, b, strict=False)
        return len(a) == len(b) and all(_is_close(*pair, rtol, atol) for pair in pairs)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_close(a[k], b[k], rtol, atol) for k in a)
    if type(a) is type(b) and isinstance(a, float | Decimal):
        if not (math.isfinite(a) and math.isfinite(b)):
            return repr(a) == repr(b)
        return abs(float(a - b)) <= atol + rtol * abs(float(b))
    return bool(a == b)


def assertDataFrameEqual(
    actual: Any,
    expected: Any,
    checkRowOrder: bool = False,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    ignoreNullable: bool = True,
    ignoreColumnOrder: bool = False,
    ignoreColumnName: bool = False,
    ignoreColumnType: bool = False,
    maxErrors: int | None = None,
    showOnlyDiff: bool = False,
    includeDiffRows: bool = False,
) -> None:
    def prepared(df: Any) -> Any:
        if isinstance(df, list):
            return df
        if type(df).__module__.startswith("pandas"):
            refuse("assertDataFrameEqual of a table of pandas")
        if not hasattr(type(df), "sparkSession"):
            _fail("INVALID_TYPE_DF_EQUALITY_ARG", f"Expected a DataFrame or rows, not {type(df)}.")
        df = df.select(*sorted(df.columns)) if ignoreColumnOrder else df
        df = df.toDF(*map(str, range(len(df.columns)))) if ignoreColumnName else df
        texts = (df[name].cast("string") for name in df.columns)
        return df.select(*texts) if ignoreColumnType else df

    if actual is None and expected is None:
        return
    if includeDiffRows:
        refuse("assertDataFrameEqual with includeDiffRows")
    sides = prepared(actual), prepared(expected)
    if not any(isinstance(side, list) for side in sides):
        assertSchemaEqual(sides[0].schema, sides[1].schema, ignoreNullable)
    rows = [side if isinstance(side, list) else side.collect() for side in sides]
    a, b = rows if checkRowOrder else (sorted(side, key=str) for side in rows)
    if not _is_close(a, b, rtol, atol):
        _fail("DIFFERENT_ROWS", f"Results do not match.\n--- {a}\n+++ {b}")


NAMES: dict[str, Any] = {f.__name__: f for f in (assertDataFrameEqual, assertSchemaEqual)}
