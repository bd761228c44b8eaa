"""Small changes to the rows of tables, with the constants that their columns meet on the way."""

import itertools
import json
import random
import re
import string
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from flowlaw.generators.data import tables
from flowlaw.generators.data.patterns import matching_texts
from flowlaw.generators.data.records import Data
from flowlaw.spec.functions import spelling
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.uses import Place, origin_of

FEW_ROWS, FEW_COLUMNS, MOST_IN_SERIES, LONGEST_TEXT = 8, 3, 110, 300
_STEPS = (1, 1, 2, 3, 10, 100, 1000)
_FRACTIONS = (0.5, 0.25, 0.1, 0.126, 0.0049, 0.00051, 1 / 3)
_SECONDS = (1, 60, 3600, 86_400, 86_400, 7 * 86_400, 31 * 86_400, 31 * 86_400, 366 * 86_400)
_KINDS = {bool: dt.BOOLEAN, int: dt.BIGINT, float: dt.DOUBLE}


class RowEdits:
    def __init__(self, source: tables.Tables, chance: random.Random) -> None:
        self._source, self._chance = source, chance
        self.places = [
            (i, c)
            for i, table in source.tables.items()
            for c in range(len(table.schema.parts))
            if i in source.uses.columns and source.varies(i, c)
        ]
        self._counts = [n for n in source.uses.counts if 2 < n < MOST_IN_SERIES]
        self._met: dict[Place, list[Any]] = defaultdict(list)
        for node in source.uses.origins:
            origins = [origin for side in node.inputs for origin in source.uses.origins[side]]
            for call in x.parts(*node.expressions):
                found = [y.value for y in call.args if isinstance(y, x.Literal)]
                if getattr(call, "name", "").startswith(("regexp", "rlike", "split")):
                    found += [z for y in found if type(y) is str for z in matching_texts(y)] * 2
                for place in origin_of(call, origins):
                    self._met[place] += [y for y in found if y is not None and type(y) is not bool]
        self._style, self._gap = tables.Style(source, chance), 0.0

    def of(self, data: Data, other: Data, aims: Collection[Place], gap: float) -> Data:
        """Return `data` with a few changes, mostly in the columns `aims`, and maybe by `gap`."""
        chance, data = self._chance, [list(rows) for rows in data]
        self._style, self._gap = tables.Style(self._source, chance), gap
        likely = [place for place in self.places if place in aims] or self.places
        for _ in range(chance.choice((1, 1, 1, 2, 2, 3))):
            place = chance.choice(likely if chance.random() < 0.65 else self.places)
            with suppress(ArithmeticError, ValueError):  # past the range of its type
                self._edit(data, other, place)
        return [given.admitted(rows) for given, rows in zip(self._source.inputs, data, strict=True)]

    def crowds(self, data: Data, size: int) -> Iterator[Data]:
        """Yield `data` with `size` rows in one table, where no column, all or one varies."""
        for index in dict.fromkeys(i for i, _ in self.places if data[i]):
            own = [c for i, c in self.places if i == index]
            for moving in ((), own, *([c] for c in own[: FEW_COLUMNS * (len(own) > 1)])):
                with suppress(ArithmeticError, ValueError):
                    rows = [
                        tuple(
                            tables.moved(y, step) if c in moving else y
                            for c, y in enumerate(data[index][0])
                        )
                        for step in range(size)
                    ]
                    rows = self._source.inputs[index].admitted(rows)
                    yield [*data[:index], rows, *data[index + 1 :]]

    def _edit(self, data: Data, other: Data, place: Place) -> None:
        chance, (index, column) = self._chance, place
        rows, way = data[index], chance.random()
        if not rows or way < 0.06:
            rows += other[index][:FEW_ROWS] or self._source.rows(index, 1, self._style, {})
            return
        row = rows[at := chance.randrange(len(rows))]
        if way < 0.12 or (len(rows) > FEW_ROWS and way < 0.3):
            del rows[at]
        elif way < 0.2 and self._counts and len(rows) <= FEW_ROWS:
            rows += self._series(row, place)
        elif way < 0.25:
            rows.append(row)
        else:
            value = self._source.padding.filled(place, self._cell(data, place, row[column]))
            changed = (*row[:column], value, *row[column + 1 :])
            if way < 0.55:
                rows.append(changed)
            elif way < 0.65:  # so that the rows which it joins or groups stay together
                for i, c in self._alike(place):
                    data[i] = [
                        (*y[:c], value, *y[c + 1 :]) if y[c] == row[column] else y for y in data[i]
                    ]
            else:
                rows[at] = changed

    def _kind(self, place: Place) -> DataType:
        return self._source.tables[place[0]].schema.parts[place[1]]

    def _alike(self, place: Place) -> list[Place]:
        matched = self._source.uses.matched(place)
        return [y for y in self.places if y in matched and self._kind(y) is self._kind(place)]

    def _series(self, row: tuple[Any, ...], place: Place) -> list[tuple[Any, ...]]:
        """Return about as many rows as a query counts, in which some columns rise or fall."""
        chance, sign = self._chance, self._chance.choice((1, -1))
        moving = {c for i, c in self.places if i == place[0] and chance.random() < 0.3} | {place[1]}
        count, days = chance.choice(self._counts) + chance.choice((-1, 0, 1)), (1, 1, 31)
        sizes = [sign * (chance.choice(days) if isinstance(y, date) else 1) for y in row]
        return [
            tuple(tables.moved(y, step * sizes[c]) if c in moving else y for c, y in enumerate(row))
            for step in range(1, count + 1)
        ]

    def _cell(self, data: Data, place: Place, value: Any) -> Any:
        chance, kind = self._chance, self._kind(place)
        is_nullable, way = self._source.tables[place[0]].schema.nulls[place[1]], chance.random()
        if way < 0.08 and is_nullable:
            return None
        if way < 0.3:
            i, c = chance.choice(self._alike(place))
            if known := [row[c] for row in data[i] if row[c] is not None]:
                value = chance.choice(known)
                return value if chance.random() < 0.7 else self._varied(value, kind, place)
        uses = self._source.uses
        if value is not None and (place in uses.documents or place in uses.paths) and way < 0.9:
            with suppress(ValueError):
                return json.dumps(self._in_document(json.loads(value), place))
        if value is None or way < (0.55 if kind is dt.STRING else 0.42):
            return self._style.cell(place, kind, nullable=False)
        return self._varied(value, kind, place)

    def _in_document(self, value: Any, place: Place) -> Any:
        if isinstance(value, dict | list) and value:
            key = self._chance.choice([*value] if isinstance(value, dict) else range(len(value)))
            value[key] = self._in_document(value[key], place)
            return value
        kind = _KINDS.get(type(value), dt.STRING)
        if (way := self._chance.random()) < 0.2:
            return None
        if way < 0.7 or not isinstance(value, str | int | float):
            return self._style.leaf(place, kind)
        return self._varied(value, kind, place)

    def _varied(self, value: Any, kind: DataType, place: Place) -> Any:
        chance, met = self._chance, self._met[place]
        if value is None or (kind.is_nested and not value):
            return self._style.value(kind)
        if kind.is_nested:
            return self._in_parts(value, kind, place)
        if chance.random() < 0.25 and met and (near := tables.near(chance.choice(met), kind)):
            return chance.choice(near)
        if kind is dt.STRING:
            return self._text(value, place)
        if not (kind.is_numeric or kind.is_moment):
            return self._style.value(kind)
        numbers = [float(y) for y in met if isinstance(y, int | float | Decimal)]
        numbers += [y.total_seconds() for y in met if isinstance(y, timedelta)]
        sign, gap = chance.choice((1, -1)), [self._gap, self._gap + 1] * 2 * bool(self._gap)
        if kind.is_moment:
            step = chance.choice([*gap, *numbers[:5], 1, 1, 1, 1, 2, 3])
            return value + timedelta(seconds=sign * step * chance.choice((1, *_SECONDS)))
        step = sign * chance.choice([*gap, *chance.choices(numbers or _STEPS, k=4), *_STEPS])
        if not kind.is_integral and chance.random() < 0.4:
            step = sign * chance.choice(_FRACTIONS)
        number = chance.choice((*[float(value) + step] * 4, float(value) * step, -float(value)))
        if kind.is_decimal:
            return round(Decimal(number), kind.scale if kind.name == "decimal" else 2)
        if kind.is_integral:
            return round(number)
        return spelling.single(number) if kind is dt.FLOAT else round(number, 6) + 0.0

    def _in_parts(self, value: Any, kind: DataType, place: Place) -> Any:
        chance = self._chance
        key = chance.choice([*value] if kind.name == "map" else range(len(value)))
        slot = key if kind.name == "struct" else -1
        is_null = kind.nulls[slot] and chance.random() < 0.15
        part = None if is_null else self._varied(value[key], kind.parts[slot], place)
        if kind.name == "map":
            is_moved = chance.random() < 0.5
            return value | {self._varied(key, kind.parts[0], place) if is_moved else key: part}
        kept = chance.choice(([part], [part], [part, value[key]], [value[key]] * 2, []))
        return type(value)([*value[:key], *(kept if slot == -1 else [part]), *value[key + 1 :]])

    def _text(self, text: str, place: Place) -> str:
        chance, met = self._chance, self._met[place]
        if place in self._source.uses.tidied and chance.random() < 0.3:
            is_padded = chance.choice(sorted(self._source.uses.tidied[place])) == "blanks"
            return chance.choice((f" {text}", f"{text} ")) if is_padded else text.swapcase()
        if chance.random() < 0.8:
            if (number := spelling.read_decimal(text)) is not None and abs(number) < 10**9:
                kind = chance.choice((dt.BIGINT, dt.DOUBLE))
                return str(self._varied(float(number), kind, place))
            with suppress(ValueError):
                moment = self._varied(datetime.fromisoformat(text), dt.TIMESTAMP, place)
                return str(moment)[: len(text)]
        if chance.random() < 0.3 and (runs := list(re.finditer(r"\d+|[^\W\d]+", text))):
            run = chance.choice(runs)  # a field of a text that the job takes apart
            is_number = run[0].isdecimal() and len(run[0]) < 10
            old, kind = (int(run[0]), dt.BIGINT) if is_number else (run[0], dt.STRING)
            field = str(self._varied(old, kind, place)).zfill(len(run[0]) * is_number)
            return f"{text[: run.start()]}{field}{text[run.end() :]}"[:LONGEST_TEXT]
        words: Sequence[str] = [y for y in met if type(y) is str] or (" ", "-", "1", "B")
        lengths = [y for y in met if type(y) is int and 0 < y < LONGEST_TEXT] or (3, 12)
        word, letters = chance.choice(words), chance.choice((string.digits, string.ascii_letters))
        long = "".join(itertools.islice(itertools.cycle(letters), chance.choice(lengths) + 2))
        cut = chance.randint(0, len(text))
        ways = (
            *(word, word + text, text + word, f"{text}{word}{long[:2]}", text[:cut] + word),
            *(
                long,
                long[:-1],
                long[:-2],
                long[:-3],
                text + long[1:2],
                text[:cut] + text[cut + 1 :],
            ),
            *(f" {text}", f"{text} ", text.swapcase(), text.title(), "", " ", str(lengths[0])),
        )
        return chance.choice(ways)[:LONGEST_TEXT]
