"""The ways in which delimited text quotes its values."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Spark escapes with a backslash, but only inside quotes, which the csv module cannot express.
_SPARK_VALUE = re.compile(r'(?<![^,;\t|\r\n])"((?:[^"\\]|\\.)*+)"(?![^,;\t|\r\n])', re.DOTALL)
_ESCAPED = re.compile(r'\\(["\\])')


class Dialect(NamedTuple):
    text: str  # with any quote inside a quoted value doubled
    has_quotes: bool = True  # if not, a quote is a character like any other


def dialects(text: str, is_by_spark: bool) -> Iterator[Dialect]:
    """Yield the ways to read `text` with quotes, the likelier first."""
    doubled = _SPARK_VALUE.sub(_doubled, text) if _ESCAPED.search(text) else text
    yield from map(Dialect, dict.fromkeys((doubled, text) if is_by_spark else (text, doubled)))


def _doubled(value: re.Match[str]) -> str:
    return '"' + _ESCAPED.sub(r"\1", value[1]).replace('"', '""') + '"'
