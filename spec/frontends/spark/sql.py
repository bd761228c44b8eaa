"""The schemas and columns of `pyspark.sql`, so far as a file may define them beside its RDD code.

They can be built and kept. Whatever would need their meaning is refused.
"""

import builtins
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from flowlaw.spec.errors import Location, Refused, caller_location


def _refuse(name: str, where: Location | None = None) -> NoReturn:
    raise Refused(f"{name} cannot be modelled: only RDDs and text files are", where)


class DataType:
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._settings = arguments, keywords

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._settings[0]))})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "shared_with_tasks":
            raise AttributeError(name)
        _refuse(f"{type(self).__name__}.{name}")


@dataclass
class StructField:
    name: str
    dataType: Any
    nullable: bool = True
    metadata: Any = None


class StructType(DataType):
    def __init__(self, fields: list[StructField] | None = None) -> None:
        self.fields = list(fields or ())
        super().__init__(self.fields)

    def add(self, field: Any, data_type: Any = None, nullable: bool = True, **more: Any) -> Self:
        is_whole = isinstance(field, StructField)
        self.fields.append(field if is_whole else StructField(field, data_type, nullable, **more))
        return self

    def fieldNames(self) -> list[str]:
        return [field.name for field in self.fields]

    names = property(fieldNames)

    def __iter__(self) -> Iterator[StructField]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, key: str | int) -> StructField:
        return {x.name: x for x in self}[key] if isinstance(key, str) else self.fields[key]


class Expression:
    """A column, a window or a user-defined function. Anything done to it gives another."""

    def __init__(self, name: str) -> None:
        self._name, self._where = name, caller_location()

    def _another(self, *_arguments: Any, **_keywords: Any) -> Self:
        return self

    def _as_data(self, *_arguments: Any) -> NoReturn:
        _refuse(self._name, self._where)

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    __call__ = __getitem__ = _another
    __bool__ = __iter__ = __len__ = __str__ = __format__ = __reduce_ex__ = _as_data


for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "invert"):
    setattr(Expression, f"__{_name}__", Expression._another)
for _name in ("add", "sub", "mul", "truediv", "mod", "pow", "and", "or"):
    setattr(Expression, f"__{_name}__", Expression._another)
    setattr(Expression, f"__r{_name}__", Expression._another)


def function(name: str) -> Callable[..., Expression]:
    """Return the function `name` of `pyspark.sql.functions`."""
    full = f"pyspark.sql.functions.{name}"

    def build(*arguments: Any, **_keywords: Any) -> Expression:
        # After `import *`, `sum` and `max` are Spark's, which is seldom what RDD code means.
        if hasattr(builtins, name) and not (
            arguments and isinstance(arguments[0], str | Expression)
        ):
            raise Refused(f"{full} takes a column, and here hides Python's own {name}")
        return Expression(full)

    build.__name__ = build.__qualname__ = name
    return build


_TYPES = """
    Array Binary Boolean Byte CalendarInterval Char Date DayTimeInterval Decimal Double Float
    Integer Long Map Null Short String Time Timestamp TimestampNTZ Varchar Variant YearMonthInterval
"""
# Those that hide a built-in, and the most used. Any other can be imported by name.
_FUNCTIONS = """
    abs ascii bin chr filter hash hex max min pow round slice sum
    approx_count_distinct array array_contains asc avg broadcast ceil coalesce col collect_list
    collect_set column concat concat_ws count countDistinct create_map current_date
    current_timestamp date_add date_format date_sub date_trunc datediff dayofmonth dense_rank desc
    element_at exp explode expr first floor from_json from_unixtime greatest hour isnan isnull lag
    last lead least length lit log lower lpad ltrim md5 mean monotonically_increasing_id month
    pandas_udf rand rank regexp_extract regexp_replace row_number rtrim sha2 size split sqrt stddev
    struct substring to_date to_json to_timestamp trim udf unix_timestamp upper when window year
"""

TYPES: dict[str, Any] = {cls.__name__: cls for cls in (DataType, StructField, StructType)} | {
    f"{name}Type": type(f"{name}Type", (DataType,), {}) for name in _TYPES.split()
}
FUNCTIONS = {name: function(name) for name in _FUNCTIONS.split()}
WINDOWS = {"Window": Expression("pyspark.sql.Window")}
