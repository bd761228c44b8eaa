"""Gives each column of a delimited table its type: a declared one, or the one that it shows."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from flowlaw.spec import types
from flowlaw.spec.tables import cells
from flowlaw.spec.tables.delimited import ROWS_TO_JUDGE_BY, Row

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.I)


class Columns:
    def __init__(self, rows: Sequence[Row], names: Sequence[str], separator: str) -> None:
        self._rows, self._names = rows, names
        shown = cells.marks_shown(x.strip() for row in rows[:ROWS_TO_JUDGE_BY] for x in row.cells)
        self._mark = shown.pop() if len(shown) == 1 else None
        # Semicolons are what a spreadsheet writes where 1.234 is over a thousand.
        self._usual_mark = None if separator == ";" else "."

    def values(self, index: int, kind: types.Type | None) -> list[Any]:
        """Return one value for each row."""
        texts = [row.cells[index].strip() for row in self._rows]
        distinct = list(dict.fromkeys(texts))
        try:
            read = self._declared(distinct, kind) if kind else self._inferred(distinct)
        except cells.Ambiguous as doubt:
            row = self._rows[texts.index(doubt.cell)]
            raise row.error(f"in column {self._names[index]}, {doubt}") from None
        for row, text in zip(self._rows, texts, strict=True):
            if text not in read:
                what = f"{text!r} in column {self._names[index]}"
                if kind is None:
                    raise row.error(
                        f"{what} is unlike the other values. Mend or remove it, "
                        "or give a record type in which the column is a str"
                    )
                fix = "change the type" if text else "add `| None` to the type"
                raise row.error(f"{what} is no {types.describe(kind)}. Mend it, or {fix}")
        values = [read[text] for text in texts]
        self._refuse_a_total(values)
        return values

    def _parse(self, texts: Sequence[str], cls: type) -> dict[str, Any]:
        usual = None if any("," in text for text in texts) else self._usual_mark
        return cells.parse(texts, cls, usual or self._mark)

    def _inferred(self, texts: Sequence[str]) -> dict[str, Any]:
        present = [text for text in texts if text.lower() not in cells.MISSING]
        cls = cells.likely_class(present)
        if cls is str:
            return {text: text for text in texts}
        read = self._parse(present, cls)
        if cls is Decimal:
            is_whole = all(number.as_tuple().exponent == 0 for number in read.values())
            read = {text: int(x) if is_whole else float(x) for text, x in read.items()}
        return read | dict.fromkeys(set(texts) - set(present))

    def _declared(self, texts: Sequence[str], kind: types.Type) -> dict[str, Any]:
        options = kind.options if isinstance(kind, types.OneOf) else (kind,)
        read: dict[str, Any] = {}
        if types.NONE in options:
            missing = {""} if types.Scalar(str) in options else cells.MISSING
            read = {text: None for text in texts if text.lower() in missing}
        for option in sorted(options, key=lambda option: option == types.Scalar(str)):
            left = [text for text in texts if text not in read]
            if isinstance(option, types.Scalar):
                read |= self._parse(left, option.cls)
            elif isinstance(option, types.Constant) and option != types.NONE:
                value = option.value
                spellings = str(getattr(value, "value", value)), getattr(value, "name", None)
                read |= {text: value for text in left if text in spellings}
        return read

    def _refuse_a_total(self, values: Sequence[Any]) -> None:
        last = self._rows[-1]
        if len(values) > 2 and any(_TOTAL.fullmatch(cell.strip()) for cell in last.cells):
            numbers = [float(Decimal(x)) for x in values if type(x) in cells.NUMBERS]
            if numbers and math.isclose(sum(numbers[:-1]), numbers[-1], rel_tol=1e-3):
                raise last.error("this row totals the others, and is no record. Remove it")
