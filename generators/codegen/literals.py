"""Values as Python source, for the tests that flowlaw writes."""

import dataclasses
import datetime
import enum
import keyword
import math
from collections.abc import Callable
from typing import Any

from flowlaw.spec.errors import is_ours
from flowlaw.spec.inputs.rows import spark_names

SCALARS = (type(None), bool, int, float, str, bytes, range)
# The rows of a table have a class for each list of columns, which no module holds.
_ROW = """\
def Row(**fields):
    from collections import namedtuple

    return namedtuple("Row", fields, rename=True)(**fields)"""


def builtin_text(value: Any, item: Callable[[Any], str], key: Callable[[Any], str]) -> str | None:
    """Spell a built-in scalar or container. `key` spells the parts that must be hashable."""
    cls = type(value)
    if cls is float and not math.isfinite(value):
        return f'float("{value}")'
    if cls in SCALARS:
        return repr(value)
    if cls is dict:
        return "{" + ", ".join(f"{key(k)}: {item(x)}" for k, x in value.items()) + "}"
    if cls in (set, frozenset):
        members = "{" + ", ".join(sorted(map(key, value))) + "}" if value else ""
        return members if members and cls is set else f"{cls.__name__}({members})"
    if cls in (list, tuple):
        items = ", ".join(map(item, value))
        return f"[{items}]" if cls is list else f"({items}{',' * (len(value) == 1)})"
    return None


class Literals:
    """Spells values, and keeps the `classes` that their source names."""

    def __init__(self) -> None:
        self.classes: set[type] = set()

    def of(self, value: Any) -> str:
        cls = type(value)
        if isinstance(value, enum.Enum):
            self.classes.add(cls)
            if value.name not in cls.__members__:  # a combination of flags
                return f"{cls.__name__}({self.of(value.value)})"
            is_name = value.name.isidentifier() and not keyword.iskeyword(value.name)
            return cls.__name__ + (f".{value.name}" if is_name else f"[{value.name!r}]")
        if (text := builtin_text(value, self.of, self.key)) is not None:
            return text
        if cls.__module__ != "builtins":
            self.classes.add(cls)
        if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
            names = getattr(value, "_fields", None) or [
                f.name for f in dataclasses.fields(value) if f.init
            ]
            fields = (f"{name}={self.of(getattr(value, name))}" for name in names)
            return f"{cls.__name__}({', '.join(fields)})"
        if isinstance(value, datetime.datetime | datetime.time) and value.tzinfo:
            return f"{cls.__name__}.fromisoformat({value.isoformat()!r})"
        return repr(value).removeprefix("datetime.")

    def key(self, value: Any) -> str:
        """Spell a value that has to be hashable."""
        return self.of(value)


def definition(cls: type, on_spark: bool = False) -> str:
    """Return the statement that gives a test the name of `cls`, with nothing internal in it."""
    if is_ours(cls.__module__) and cls.__name__ == "Row":
        needs_spark = not hasattr(cls, "_fields") or (on_spark and spark_names(cls))
        return "from pyspark.sql import Row" if needs_spark else _ROW
    return f"from {cls.__module__} import {cls.__name__}"
