"""Finds the parts of a table in its folders, and the columns that `key=value` folders stand for."""

import datetime
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import files

NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE, _DAY = r"[-+]?\d{1,38}", r"\d{4}-\d\d-\d\d"

# Spark gives a column the first of these types that all its values have, and else a string.
_TYPES: list[tuple[str, Callable[[str], Any]]] = [
    (r"[-+]?\d{1,19}", int),
    (_WHOLE, Decimal),
    (r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|NaN|Infinity)", float),
    (_DAY, datetime.date.fromisoformat),
    (rf"{_DAY}( \d\d:\d\d:\d\d(\.\d)?)?", datetime.datetime.fromisoformat),
]


class Key(NamedTuple):
    """The value of a partition column."""

    text: str | None
    value: Any

    def read_as(self, declared: object) -> Any:
        """A declared type is converted from the text, so that a str keeps the zeros of `007`."""
        return self.value if declared is None else self.text


Keys = dict[str, Key]


def parts_of(pattern: str) -> dict[Path, Keys]:
    """Return the files of a table, each with the partition columns of its records."""
    found = dict(part for path in files.matching_paths(pattern) for part in _below(path, {}))
    if not found:
        return {}
    first, names = next(iter(found.items()))
    for path, texts in found.items():
        if list(texts) != list(names):
            raise FlowlawError(f"{first} and {path} are not partitioned by the same columns")
    values = {name: _typed({texts[name] for texts in found.values()}) for name in names}
    return {
        path: {name: Key(text, values[name].get(text)) for name, text in texts.items()}
        for path, texts in found.items()
    }


def _below(path: Path, keys: dict[str, str | None]) -> Iterator[tuple[Path, dict[str, str | None]]]:
    if not path.is_dir():
        yield path, keys
        return
    inside = files.contents(path)
    data = [x for x in inside if "=" in x.name or not x.is_dir()]
    # Spark passes over other folders beside the data. Where there is nothing else, they hold it.
    for child in data or inside:
        name, is_key, text = child.name.partition("=")
        key = {unquote(name): None if text in (NULL, "") else unquote(text)}
        yield from _below(child, keys | key if is_key and child.is_dir() else keys)


def _typed(texts: set[str | None]) -> dict[str | None, Any]:
    present = [text for text in texts if text is not None]
    for form, parse in _TYPES:
        if all(re.fullmatch(form, text, re.ASCII) for text in present):
            with suppress(ValueError):
                return {text: parse(text) for text in present}
    return {text: text for text in present}
