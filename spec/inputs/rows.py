"""The classes of a table's records, one for each list of columns."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from flowlaw.spec.frontends.spark import values as spark_values
from flowlaw.spec.inputs import column_names
from flowlaw.spec.ir import types

SparkRow = spark_values.Row


def shaped(names: Sequence[str] | None, rows: Iterable[Any], shape: type | None) -> list[Any]:
    """Return `rows` in the container `shape`, or by default as named tuples."""
    if names and shape is dict:
        return [dict(zip(names, row, strict=True)) for row in rows]
    if names and shape in (None, SparkRow):
        return list(map((spark_class if shape else row_class)(tuple(names))._make, rows))
    return list(map(list if shape is list else tuple, rows))


@functools.cache
def row_class(names: tuple[str, ...]) -> Any:
    return collections.namedtuple("Row", map(column_names.identifier, names), rename=True)


@functools.cache
def spark_class(names: tuple[str, ...]) -> Any:
    """Return a named tuple that is PySpark's `Row` too, with `row["name"]` and `asDict`."""
    members = {"__fields__": list(names), "__reduce__": object.__reduce__, "__module__": __name__}
    return type("Row", (row_class(names), SparkRow), members)


def spark_names(cls: type) -> tuple[str, ...]:
    """Return the columns of a `spark_class`. Any other class has none."""
    return tuple(getattr(cls, "__fields__", ())) if issubclass(cls, SparkRow) else ()


def as_dicts(value: Any) -> Any:
    """Return `value` with a dict in place of each Spark row, as Beam and Dask have them."""
    if isinstance(value, SparkRow):
        value = value.asDict()
    if type(value) is dict:
        return {key: as_dicts(item) for key, item in value.items()}
    return list(map(as_dicts, value)) if type(value) is list else value


def type_as_dicts(kind: types.Type) -> types.Type:
    """Return the type of what `as_dicts` gives for values of `kind`."""
    match kind:
        case types.Struct(cls, names, fields):
            cls, names = (dict, spark_names(cls)) if issubclass(cls, SparkRow) else (cls, names)
            return types.Struct(cls, names, tuple(map(type_as_dicts, fields)))
        case types.OneOf(options):
            return types.one_of(map(type_as_dicts, options))
        case types.Many(element=element):
            return dataclasses.replace(kind, element=type_as_dicts(element))
    return kind


def as_spark_reads(values: list[Any], last: Sequence[str] = ()) -> list[Any]:
    """Return JSON values with objects as rows, in which a key that one of them lacks is None.

    The columns stand in the order of their names, except for the `last` ones.
    """
    objects = [x for x in values if type(x) is dict]
    lists = [x for x in values if type(x) is list]
    if not (objects or lists):
        return values
    names = (*sorted({name for x in objects for name in x} - {*last}), *last)
    columns = [iter(as_spark_reads([x.get(name) for x in objects])) for name in names]
    items = iter(as_spark_reads([item for x in lists for item in x]))

    def rebuilt(value: Any) -> Any:
        if type(value) is dict:
            return spark_class(names)._make([next(column) for column in columns])
        return [next(items) for _ in value] if type(value) is list else value

    return list(map(rebuilt, values))
