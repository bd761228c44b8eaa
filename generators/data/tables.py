"""Rows for tables. They meet the constraints, and aim at nulls, ties, matches and the constants."""

import graphlib
import itertools
import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from flowlaw.generators.data import documents, examples
from flowlaw.generators.data.constants import Constants, mine
from flowlaw.generators.data.records import ODD_FLOATS, ODD_TEXTS, WORDS, Records
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.functions import casts, spelling, time_patterns
from flowlaw.spec.inputs import tables
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.nodes import Window
from flowlaw.spec.relations.padding import Padding
from flowlaw.spec.relations.settings import Settings
from flowlaw.spec.relations.tables import Link, Table
from flowlaw.spec.relations.uses import SPECIAL_TEXTS, Place, Uses

SIZES = (1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 9)
FIRST_SMALL, MOST_COPIES, MOST_COMBINED = 40, 100, 1_000
NOT_FINITE = (math.nan, math.nan, math.inf, -math.inf)
START = datetime(2024, 2, 28)
_YEAR_END = datetime(2024, 12, 30)  # a Monday, and so in the first week of the next year
_ODD_DAYS = (
    datetime(1900, 2, 10),
    datetime(2000, 2, 29),
    datetime(2023, 12, 31),
    datetime(2021, 1, 3),
)
_OF_A_TIME = re.compile(r"(?i)(^|_)(ts|at|dt)$|time|date$")
_TEXTS = (*WORDS, "2024-03-01", "2024-03-01 12:30:00", "a b", "a,b", "true")


def near(constant: Any, kind: DataType) -> list[Any]:
    """Return values of `kind` at and beside a constant."""
    if kind is dt.STRING:
        if type(constant) is int:
            return [str(constant + offset) for offset in (0, 0, 1, -1)]
        text = str(constant)
        if re.search("yy.*(MM|dd)|(MM|dd).*yy", text):
            with suppress(Exception):  # times in this pattern
                days = (START + timedelta(i) for i in (0, 0, 1, 2, 365))
                return [time_patterns.written(day, text, Settings()) for day in days]
        bare = text.replace("%", "").replace("_", "a")
        return [
            bare,
            bare,
            bare,
            f"{bare}a",
            f"a{bare}",
            text.swapcase(),
            *re.findall(r"\w+", text)[:3],
        ]
    if kind.is_moment:
        if type(constant) is int and 1 < constant < 9999:
            constant = datetime(constant, 6, 1)
        with suppress(Exception):
            moment = spelling.read_timestamp(str(constant), None) or START
            steps = (0, 0, -24, 24) if kind is dt.DATE else (0, 0, -12, 12, 24)
            found = [moment + timedelta(hours=hours) for hours in steps]
            return [moment.date() for moment in found] if kind is dt.DATE else found
    if (
        kind.is_numeric
        and (number := spelling.read_decimal(str(constant))) is not None
        and abs(number) < 10**30
    ):
        step = Decimal(1).scaleb(-kind.scale) if kind.name == "decimal" else 1
        cls = int if kind.is_integral else float if kind.is_floating else Decimal
        return [cls(number + offset * step) for offset in (0, 0, 1, -1)]
    return []


def _times(pattern: str) -> list[str]:
    """Return texts that `strptime` takes."""
    with suppress(ValueError):
        moments = (START.replace(tzinfo=UTC) + timedelta(hours=x) for x in (0, 0, 3, 7.5, 24, 9000))
        return [moment.strftime(pattern) for moment in moments]
    return []


class Style:
    """The habits of one example."""

    def __init__(self, source: "Tables", chance: random.Random) -> None:
        self.source, self.chance = source, chance
        self.spread, self.lowest = (
            chance.choice((1, 1, 2, 2, 3, 5, 12)),
            chance.choice((0, 0, 1, -1, -3)),
        )
        self.nulls, self.oddness = (
            chance.choice((0, 0, 0.15, 0.4)),
            chance.choice((0, 0, 0.15, 0.5)),
        )
        self.aim, self.likeness = chance.choice((0.3, 0.7, 0.9, 1)), chance.choice((0, 0.5, 0.8))
        self.start = chance.choice((START, START, _YEAR_END))
        self.is_tidy = any(x.spelled for x in source.tables.values()) and chance.random() < 0.7
        self.untidiness = chance.choice((0, 0.15, 0.4)) if source.uses.tidied else 0

    def cell(self, place: Place, kind: DataType, nullable: bool) -> Any:
        chance, uses = self.chance, self.source.uses
        if nullable and chance.random() < self.nulls:
            return None
        if kind is not dt.STRING:
            return self._aimed(place, kind)
        if (place in uses.documents or place in uses.paths) and chance.random() >= self.oddness / 4:
            return self._document(place)
        text: str = self._aimed(place, kind)
        if place in uses.tidied and chance.random() < self.untidiness:
            is_padded = chance.choice(sorted(uses.tidied[place])) == "blanks"
            return chance.choice((f" {text}", f"{text} ")) if is_padded else text.swapcase()
        return text

    def leaf(self, place: Place, kind: DataType) -> Any:
        """Return a value for a field of the JSON in a column."""
        chance, uses = self.chance, self.source.uses
        if kind is dt.STRING and chance.random() < 0.25:  # which the query may go on to parse
            return str(self.value(chance.choice((dt.TIMESTAMP, dt.TIMESTAMP, dt.INT))))
        met = [*uses.near(place), *uses.constants]
        aimed = near(chance.choice(met), kind) if met and chance.random() < self.aim else []
        return chance.choice(aimed) if aimed else self.value(kind)

    def _document(self, place: Place) -> str:
        chance, uses = self.chance, self.source.uses
        gaps, is_parsed = chance.choice((0, 0.15, 0.4)), chance.random() < 0.4

        def leaf(kind: DataType, field: str = "") -> Any:
            """A query may cast many of the texts, and then fails unless they all suit it."""
            if is_parsed and kind is dt.STRING and chance.random() < 0.85:
                return str(self.value(dt.TIMESTAMP if _OF_A_TIME.search(field) else dt.INT))
            return self.leaf(place, kind)

        if place in uses.documents:
            return documents.document(chance.choice(uses.documents[place]), leaf, chance, gaps)
        return documents.along(uses.paths[place], lambda: leaf(dt.STRING), chance, gaps)

    def _aimed(self, place: Place, kind: DataType) -> Any:
        chance, (own, others) = self.chance, self.source.pools(place, kind)
        spelled = self.source.tables[place[0]].spelled
        if spelled and (form := spelled[place[1]]) and self.is_tidy:
            return spelling.text_of(self.value(form), form, Settings())
        if own and chance.random() < self.aim:
            return chance.choice(own)
        return (
            chance.choice(others)
            if others and chance.random() < self.oddness / 2
            else self.value(kind)
        )

    def value(self, kind: DataType, nullable: bool = False) -> Any:
        chance = self.chance
        if kind is dt.VOID or (nullable and chance.random() < self.nulls):
            return None
        if kind.is_nested:
            items = [
                tuple(map(self.value, kind.parts, kind.nulls))
                for _ in range(chance.choice((0, 1, 2, 3)) if kind.name != "struct" else 1)
            ]
            return (
                items[0]
                if kind.name == "struct"
                else dict(items)
                if kind.name == "map"
                else [item for (item,) in items]
            )
        small, is_odd = (
            chance.randint(self.lowest, max(self.lowest, 0) + self.spread),
            chance.random() < self.oddness,
        )
        if kind.is_integral:
            large = chance.choice((100, 3600, 100_000, kind.bounds[-1] // 2 + 1))
            return (
                large if is_odd and self.source.has_large_ints and large in kind.bounds else small
            )
        if kind.is_numeric:
            return self._fraction(kind, small, is_odd or chance.random() < 0.3)
        if kind.is_moment:
            hours = chance.choice((0, 0, 12, 23)) * (kind is not dt.DATE)
            moment = (chance.choice(_ODD_DAYS) if is_odd else self.start) + timedelta(
                small, hours=hours
            )
            return moment.date() if kind is dt.DATE else moment
        if kind is dt.BOOLEAN:
            return chance.random() < 0.5
        text = (
            chance.choice(_TEXTS + ODD_TEXTS[:-2])
            if is_odd
            else WORDS[small % 3 if self.spread < 3 else small % 12]
        )
        return text.encode() if kind is dt.BINARY else text

    def _fraction(self, kind: DataType, small: int, is_odd: bool) -> Any:
        chance, special = self.chance, self.source.special_floats
        if kind.is_decimal:
            scale = kind.scale if kind.name == "decimal" else 2
            parts = chance.choice(
                (1, 5 * 10 ** max(scale - 1, 0), 125, chance.randrange(10**scale + 1))
            )
            return casts.fitted(small + Decimal(parts).scaleb(-scale) * is_odd, kind) or Decimal(0)
        if is_odd and special and chance.random() < 0.4:
            number = chance.choice(special)
        else:
            number = small + is_odd * chance.randrange(100) / chance.choice(self.source.parts)
        return spelling.single(number) if kind is dt.FLOAT else float(number)


class Tables:
    def __init__(
        self,
        inputs: Sequence[Input],
        links: Sequence[Link],
        uses: Uses,
        constants: Constants,
        floats: str,
        reads_text: bool = False,
    ) -> None:
        self.inputs, self.links, self.uses, self.constants = inputs, links, uses, constants
        self.tables: Mapping[int, Table] = {i: x.table for i, x in enumerate(inputs) if x.table}
        self.has_large_ints = any(x.table for x in inputs) and uses.dialect == "spark"
        self.parts = (4, 8) if floats == "real" else (10, 100)
        meets_nan = floats == "rounded" and (uses.meets_nan or constants.knows_nan or reads_text)
        self.special_floats = ODD_FLOATS if floats == "ieee" else NOT_FINITE * meets_nan
        kinds = (
            self.tables[i].schema.parts[c] for i in self.tables for c in uses.columns.get(i, ())
        )
        self.has_nan = meets_nan and any(map(hazards.has_floats, kinds))
        self._special_texts = SPECIAL_TEXTS * (floats != "real")
        self._pools: dict[Place, tuple[list[Any], list[Any]]] = {}
        self._filled, self.padding = self._in_order(), Padding(uses.roots, self.tables)

    def _in_order(self) -> list[int]:
        """Return the tables that are read and those that they refer to, which come first."""
        wanted = [i for i in self.tables if i in self.uses.columns]
        for child in wanted:
            wanted += dict.fromkeys(
                x.parent
                for x in self.links
                if x.child == child and x.parent not in wanted and self._follows(x)
            )
        parents = {
            i: [x.parent for x in self.links if x.child == i != x.parent and x.parent in wanted]
            for i in wanted
        }
        try:
            return list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError:
            return wanted

    def _follows(self, link: Link) -> bool:
        """A foreign key that nothing reads can be null, if the table lets it."""
        return any(
            self.varies(link.child, c) or not self.tables[link.child].schema.nulls[c]
            for c in link.columns
        )

    def varies(self, index: int, column: int) -> bool:
        table = self.tables[index]
        is_key = any(column in key for key in table.keys) and not table.schema.nulls[column]
        is_target = any(x.parent == index and column in x.targets for x in self.links)
        is_tested = any(column in test.reads for test in table.conditions)
        return is_key or is_target or is_tested or column in self.uses.columns.get(index, ())

    def pools(self, place: Place, kind: DataType) -> tuple[list[Any], list[Any]]:
        """Return values near the constants that this column meets, and near all others."""
        if place not in self._pools:
            in_code = self.constants.numbers if kind.is_numeric else self.constants.texts
            everywhere = [*self.uses.constants, *(in_code if self.uses.is_partial else ())]
            alike = [
                c for c in everywhere if isinstance(c, str) == (kind is dt.STRING) or kind.is_moment
            ]
            own, others = (
                [v for c in some for v in near(c, kind) if tables.fits(v, kind)]
                for some in (self.uses.near(place), alike)
            )
            if place in self.uses.udfs and kind is dt.STRING:
                texts = mine(self.uses.udfs[place]).texts
                own += [y for x in texts if "%Y" in x for y in _times(x)]
            if place in self.uses.parsed and kind is dt.STRING:
                plain = [x for x in own if re.fullmatch(r"[^a-zA-Z]*|.*\d\d.*\d\d.*", x)]
                own = plain + [text for text in self._special_texts if text in own] or own
            elif kind is dt.STRING and self.constants.reads_floats:
                others += self._special_texts
            self._pools[place] = own, others
        return self._pools[place]

    def rows(self, index: int, size: int, style: Style, drawn: dict[int, list[Any]]) -> list[Any]:
        schema, chance, rows = self.tables[index].schema, style.chance, list[Any]()
        varying = [c for c in range(len(schema.parts)) if self.varies(index, c)]
        blank = [
            None if nullable else _blank(kind)
            for kind, nullable in zip(schema.parts, schema.nulls, strict=True)
        ]
        links = [link for link in self.links if link.child == index and self._follows(link)]
        for attempt in range(4):
            for _ in range(size - len(rows)):
                row, like = blank.copy(), chance.choice(rows) if rows and not attempt else None
                for c in varying:
                    is_copy = like is not None and chance.random() < style.likeness
                    row[c] = (
                        like[c]
                        if like and is_copy
                        else style.cell((index, c), schema.parts[c], schema.nulls[c])
                    )
                    row[c] = self.padding.filled((index, c), row[c])
                for link in links:
                    _refer(
                        row,
                        link,
                        [*rows, row] if link.parent == index else drawn.get(link.parent, []),
                        chance,
                    )
                rows.append(tuple(row))
            rows = [
                row
                for row in rows
                if all(v is not None or may for v, may in zip(row, schema.nulls, strict=True))
            ]
            if len(rows := tables.admitted(self.tables[index], rows)) == size:
                break
            style.spread += attempt > 0
        return rows

    def _with_copies(self, index: int, rows: list[Any], chance: random.Random) -> list[Any]:
        """Add a row again: once as it is, or so often that a count in the query is passed."""
        if not rows:
            return rows
        table, row = self.tables[index], chance.choice(rows)
        most = min(MOST_COPIES, MOST_COMBINED ** (1 / self.uses.degree(index)))
        counts = [n for n in self.uses.counts if SIZES[-1] // 2 <= n <= most]
        if not counts or chance.random() < 0.3:
            return tables.admitted(table, [*rows, row])
        linked = {c for link in self.links if link.child == index for c in link.columns}
        free = (c for c in range(len(row)) if self.varies(index, c) and c not in linked)
        moving = {c for c in free if chance.random() < (0.3 if type(row[c]) is str else 0.7)}
        copies = (
            tuple(moved(x, step) if c in moving else x for c, x in enumerate(row))
            for step in range(1, chance.choice(counts) + chance.choice((0, 1, 2, 2)))
        )
        return tables.admitted(table, [*rows, *copies])

    def examples(self, seed: int) -> Iterator[tuple[Layout, Layout] | None]:
        chance, extras = random.Random(seed), random.Random(f"copies {seed}")
        has_frames = any(isinstance(node, Window) for node in self.uses.origins)
        for number in itertools.count():
            style, drawn = Style(self, chance), dict[int, list[Any]]()
            sizes = SIZES[: min(3 + number // 3, 10 if len(self._filled) > 3 else len(SIZES))]
            for index in self._filled:
                is_empty = chance.random() < 0.15 / len(self._filled)
                drawn[index] = self.rows(
                    index, 0 if is_empty else chance.choice(sizes), style, drawn
                )
            if self._filled and number % 6 == 0 and number > FIRST_SMALL * (not has_frames):
                index = extras.choice(self._filled)
                drawn[index] = self._with_copies(index, drawn[index], extras)
            others = (
                Records(chance, self.constants) if len(self.tables) < len(self.inputs) else None
            )
            each = [
                drawn.get(i, [])
                if x.table or not others
                else others.dataset(x, chance.choice(sizes))
                for i, x in enumerate(self.inputs)
            ]
            records = [some for some in each if some is not None]
            if len(records) < len(each):
                yield None
            else:
                yield (
                    examples.plain_layout(records),
                    examples.random_layout(chance, self.inputs, records),
                )

    def completed(self, rows: Mapping[int, Sequence[tuple[Any, ...]]]) -> list[list[Any]]:
        """Return records for all inputs from a solver's rows, with the rows that they refer to."""
        drawn = {
            i: [
                tables.plain(row, self.tables[i].schema, lambda _, parts: tuple(parts))
                for row in some
            ]
            for i, some in rows.items()
        }
        for index in reversed(self._filled):
            for link in (x for x in self.links if x.child == index):
                schema = self.tables[link.parent].schema
                for key in missing(link, drawn.get(index, []), drawn.setdefault(link.parent, [])):
                    given = dict(zip(link.targets, key, strict=True))
                    cells = zip(schema.parts, schema.nulls, strict=True)
                    drawn[link.parent].append(
                        tuple(
                            given.get(c, None if nullable else _blank(kind))
                            for c, (kind, nullable) in enumerate(cells)
                        )
                    )
        return [drawn.get(i, []) for i in range(len(self.inputs))]


def missing(link: Link, children: Sequence[Any], parents: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Return the keys that `children` refer to, and that `parents` lack."""
    known = [tuple(row[c] for c in link.targets) for row in parents]
    keys = dict.fromkeys(tuple(row[c] for c in link.columns) for row in children)
    return [key for key in keys if None not in key and key not in known]


def moved(value: Any, step: int) -> Any:
    if isinstance(value, date):
        return value + timedelta(step)
    return value + type(value)(step) if type(value) in (int, float, Decimal, str) else value


def _refer(row: list[Any], link: Link, parents: Sequence[Any], chance: random.Random) -> None:
    if missing(link, [row], parents):
        parent = chance.choice(parents) if parents else None
        for column, target in zip(link.columns, link.targets, strict=True):
            row[column] = parent and parent[target]


def _blank(kind: DataType) -> Any:
    if kind.name == "struct":
        return tuple(map(_blank, kind.parts))
    if kind.is_numeric:
        return 0 if kind.is_integral else 0.0 if kind.is_floating else Decimal(0)
    blanks = {
        "string": "a",
        "binary": b"a",
        "boolean": False,
        "array": [],
        "map": {},
        "date": date(2024, 1, 1),
    }
    return blanks.get(kind.name, datetime(2024, 1, 1) if kind.is_timestamp else None)
