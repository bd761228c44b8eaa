"""Gives each column of a delimited table its type: a declared one, or the one that it shows."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from flowlaw.spec.inputs import cells, files
from flowlaw.spec.inputs.delimited import ROWS_TO_JUDGE_BY, Row
from flowlaw.spec.ir import types

_PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,20})?")
_TOTAL = re.compile(r"(grand |sub)?(total[ens]*|totaal|sum|summe|somme|suma|gesamt\w*):?", re.I)


class Columns:
    """The rows below a header. A row of totals among them is refused."""

    def __init__(self, rows: Sequence[Row], names: Sequence[str], separator: str) -> None:
        self._rows, self._names, self._separator = rows, names, separator
        shown = cells.marks_shown(x.strip() for row in rows[:ROWS_TO_JUDGE_BY] for x in row.cells)
        self._is_by_spark = bool(rows) and files.is_spark_part(rows[0].file)
        self._mark = shown.pop() if len(shown) == 1 else "." if self._is_by_spark else None
        if not self._is_by_spark and self._ends_with_totals():
            raise rows[-1].error("this row totals the others, and is no record. Remove it")

    def values(self, index: int, kind: types.Type | None) -> list[Any]:
        """Return one value for each row."""
        texts = self.texts(index)
        read = self._declared(index, kind) if kind else self._inferred(index)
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
        return [read[text] for text in texts]

    def plain_texts(self, index: int, despite_strays: bool) -> list[str]:
        """Return the cells, with numbers and dates spelled as Python reads them."""
        present = self._present(index)
        read = self._parse(index, present, cells.likely_class(present, self._mark))
        if len(read) < len(present) and not despite_strays:  # beside 1,2,3 the cell 1,2 is a list
            return self.texts(index)
        return [cells.plainly(text, read.get(text)) for text in self.texts(index)]

    def texts(self, index: int) -> list[str]:
        return [row.cells[index].strip() for row in self._rows]

    def _present(self, index: int) -> list[str]:
        return [x for x in dict.fromkeys(self.texts(index)) if x.lower() not in cells.MISSING]

    def _mark_of(self, texts: Sequence[str]) -> str | None:
        """Return the decimal mark that settles a number such as 1.234 among `texts`."""
        # Semicolons are what a spreadsheet writes where 1.234 is over a thousand.
        if self._separator == ";" or any("," in text for text in texts):
            return self._mark
        return None if self._mark == "," else "."

    def _parse(self, index: int, texts: Sequence[str], cls: type) -> dict[str, Any]:
        try:
            return cells.parse(texts, cls, self._mark_of(texts))
        except cells.Ambiguous as doubt:
            row = self._rows[self.texts(index).index(doubt.cell)]
            raise row.error(f"in column {self._names[index]}, {doubt}") from None

    def _inferred(self, index: int) -> dict[str, Any]:
        texts, present = self.texts(index), self._present(index)
        if present and self._mark_of(present) == "." and all(map(_PLAIN.fullmatch, present)):
            number = float if any("." in text for text in present) else int  # the quick, usual case
            return dict.fromkeys(texts) | {text: number(text) for text in present}
        cls = cells.likely_class(present, self._mark)
        read = {} if cls is str else self._parse(index, present, cls)
        # A program wrote Spark's parts, so text among their numbers is no slip of the hand.
        if cls is str or (self._is_by_spark and len(read) < len(present)):
            return {text: text or (None if self._is_by_spark else "") for text in texts}
        if cls is Decimal:
            is_whole = all(number.as_tuple().exponent == 0 for number in read.values())
            read = {text: int(x) if is_whole else float(x) for text, x in read.items()}
        return read | dict.fromkeys(set(texts) - set(present))

    def _declared(self, index: int, kind: types.Type) -> dict[str, Any]:
        texts = dict.fromkeys(self.texts(index))
        options = kind.options if isinstance(kind, types.OneOf) else (kind,)
        read: dict[str, Any] = {}
        if types.NONE in options:
            missing = {""} if types.Scalar(str) in options else cells.MISSING
            read = {text: None for text in texts if text.lower() in missing}
        for option in sorted(options, key=lambda option: option == types.Scalar(str)):
            left = [text for text in texts if text not in read]
            if isinstance(option, types.Scalar):
                read |= self._parse(index, left, option.cls)
            elif isinstance(option, types.Constant) and option != types.NONE:
                value = option.value
                spellings = str(getattr(value, "value", value)), getattr(value, "name", None)
                read |= {text: value for text in left if text in spellings}
        return read

    def _ends_with_totals(self) -> bool:
        if len(self._rows) < 3:
            return False
        *above, last = self._rows
        is_labelled = any(_TOTAL.fullmatch(cell.strip()) for cell in last.cells)
        # Without a label a sum may be chance, so it has to be exact and of more rows.
        is_bare = len(above) > 3 and [x for x in self._rows if not x.cells[0].strip()] == [last]
        tolerance = 1e-3 if is_labelled else 1e-12
        places = range(len(last.cells))
        return (is_labelled or is_bare) and any(self._adds_up(i, tolerance) for i in places)

    def _adds_up(self, index: int, tolerance: float) -> bool:
        *above, last = texts = self.texts(index)
        with suppress(cells.Ambiguous):  # reading the column will name the doubt
            read = cells.parse(texts, float, self._mark_of(texts))
            if read.get(last):
                total = sum(read.get(text, 0) for text in above)
                return math.isclose(total, read[last], rel_tol=tolerance)
        return False
