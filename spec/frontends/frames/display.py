"""The tables that `show` prints."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from flowlaw.spec.functions import spelling
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.settings import Settings

_ESCAPES = {
    ord(char): f"\\{letter}" for char, letter in zip("\n\r\t\f\b\v\a", "nrtfbva", strict=True)
}


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(char) in "WF" for char in text)


def shown(
    rows: Sequence[Sequence[Any]],
    schema: DataType,
    settings: Settings,
    count: int,
    most: int,
    is_vertical: bool,
) -> str:
    """Return the first `count` rows, with cells cut to `most` characters unless that is 0."""

    def cell(value: Any, kind: DataType) -> str:
        text = spelling.text_of(value, kind, settings, "NULL").translate(_ESCAPES)
        if not 0 < most < len(text):
            return text
        return text[:most] if most < 4 else text[: most - 3] + "..."

    def padded(text: str, width: int, is_left: bool = True) -> str:
        spaces = " " * (width - _width(text))
        return text + spaces if is_left else spaces + text

    names = [name.translate(_ESCAPES) for name in schema.names]
    cells = [[*map(cell, row, schema.parts)] for row in rows[:count]]
    if is_vertical:
        left = max([3, *map(_width, names)])
        right = max([3, *(_width(text) for row in cells for text in row)])
        lines = [] if cells else ["(0 rows)"]
        for number, row in enumerate(cells):
            lines.append(f"-RECORD {number}".ljust(left + right + 5, "-"))
            pairs = zip(names, row, strict=True)
            lines += [f" {padded(name, left)} | {padded(text, right)} " for name, text in pairs]
    else:
        widths = [max(3, *map(_width, column)) for column in zip(names, *cells, strict=True)]
        rule = f"+{'+'.join('-' * width for width in widths)}+"
        sides = [most <= 0] * len(widths)
        head, *body = (f"|{'|'.join(map(padded, row, widths, sides))}|" for row in (names, *cells))
        lines = [rule, head, rule, *body, rule]
    has_more = len(rows) > count
    return "\n".join([*lines, f"only showing top {count} row{'s' * (count != 1)}" * has_more])
