"""Draws tables and SQL queries over them, to compare the model with a real engine.

A query has one possible result, whatever the order of the rows. An operation that may fail, or
whose operands have the wrong types, stands only in the outermost select, where it must run.
"""

import itertools
import random
import re
from collections.abc import Sequence
from typing import NamedTuple

# A kind is a letter: an int, a decimal, a double, a string, a boolean or a date.
KINDS = "imfsbd"
_VALUES = {
    "i": "0|1|1|2|3|-1|-7|10",
    "m": "0.0|1.5|2.50|-0.25|10.05|3.0",
    "f": "0.0|0.5|1.5|-2.25|4.0|2.5",
    "s": "''|'a'|'a'|'B'|'ab'|' a '|'1'|'12'|'a,b'|'1.5'",
    "b": "true|false",
    "d": "DATE '2020-02-29'|DATE '2021-01-31'|DATE '2021-01-03'|DATE '1999-12-31'",
}
_TYPES = {
    "i": ("INT", "BIGINT", "INT"),
    "m": ("DECIMAL(6,2)", "DECIMAL(12,4)"),
    "f": ("DOUBLE",),
    "s": ("STRING",),
    "b": ("BOOLEAN",),
    "d": ("DATE",),
}
_POSTGRES_TYPES = {"DOUBLE": "DOUBLE PRECISION", "STRING": "TEXT"}
TABLES = {"t": "iimfsbd", "u": "iismd", "v": "isfb"}

# `$i` is an int, `$x` has the kind of the result, each `$y` has one other kind, and `$z` has any.
_EXPRESSIONS = {
    "x": "coalesce($x, $x);nullif($x, $x);CASE WHEN $b THEN $x ELSE $x END;"
    "CASE WHEN $b THEN $x END;CASE $y WHEN $y THEN $x ELSE $x END;greatest($x, $x);least($x, $x)",
    "i": "$i + $i;$i - $i;$i * $i;- $i;abs($i);$i % nullif($i, 0);length($s);CAST($m AS INT);"
    "CAST($f AS BIGINT);position($s IN $s);$i & $i",
    "m": "$m + $m;$m - $i;$m * $i;$i * 1.5;round($m, 1);abs($m);CAST($i AS DECIMAL(12,1));"
    "floor($m) + 0.5;$m / 4;$m % 2",
    "f": "$f + $f;$f * $i;$f / 2;CAST($i AS DOUBLE);abs($f);round($f);$f - 0.5",
    "s": "$s || $s;upper($s);lower($s);trim($s);substring($s, 2, 1);concat($s, $s);"
    "replace($s, 'a', $s);lpad($s, 3, 'xy');concat_ws('-', $s, $s);CAST($d AS STRING);reverse($s);"
    "CAST($m AS STRING);CAST($i AS STRING);CAST($b AS STRING);"
    "substr($s, $i);ltrim($s);translate($s, 'ab', 'x')",
    "b": "$y = $y;$y < $y;$y >= $y;$y <> $y;$b AND $b;$b OR $b;NOT $b;$z IS NULL;$z IS NOT NULL;"
    "$y IS DISTINCT FROM $y;$y IN ($y, $y);$y NOT IN ($y, $y);$y BETWEEN $y AND $y;$s LIKE 'a%';"
    "$s NOT LIKE '_';$b IS TRUE;$b IS NOT FALSE;$i < $m;$i = $f;$s ILIKE 'b'",
    "d": "$d + 1;$d - 30",
}
_OF_SPARK = {
    "x": "if($b, $x, $x);nvl2($z, $x, $x);try_element_at(array($x, $x), 2);"
    "array_max(array($x, $x));named_struct('p', $x, 'q', $z).p",
    "i": "year($d);dayofweek($d);datediff($d, $d);pmod($i, 3);$i div 2;try_cast($s AS INT);"
    "size(split($s, ','));instr($s, 'a');weekofyear($d);ceil($f);hash($z) % 5;ascii($s)",
    "m": "try_divide($m, $m);bround($m, 1);round($m, -1);try_cast($s AS DECIMAL(4,1))",
    "f": "$i / 4;try_cast($s AS DOUBLE);pow($i, 2);sign($f)",
    "s": "initcap($s);date_format($d, 'yyyy/M/d');left($s, $i);regexp_replace($s, '[a-z]', '#');"
    "CAST($z AS STRING);substring_index($s, ',', 1);CAST(array($y, $y) AS STRING)",
    "b": "$y <=> $y;$s RLIKE '^a';array_contains(array($y, $y), $y);startswith($s, $s)",
    "d": "add_months($d, 1);last_day($d);trunc($d, 'month');$d + INTERVAL 1 YEAR",
}
_OF_POSTGRES = {"i": "$i / nullif($i, 0);$d - $d;strpos($s, 'a')", "m": "$m / nullif($m, 0)"}
_RISKS = (
    "$i / $i;$m / $m;$f / $f;$i % $i;CAST($s AS INT);CAST($s AS DATE);$i * 2147483647;"
    "CAST($m * 100 AS DECIMAL(3,1));$z + $z;$z = $z;$z < $z;coalesce($z, $z);$z || $z;abs($z);"
    "CAST($z AS BOOLEAN);CAST($z AS INT);CAST($z AS DOUBLE);upper($z);NOT $z;$z IN ($z, $z);missing"
)
_AGGREGATES = {
    "i": "count(*);count($z);sum($i);min($i);max($i)",
    "m": "sum($m);avg($m);max($m)",
    "f": "sum($f);min($f)",
    "s": "min($s);max($s)",
    "b": "bool_and($b);bool_or($b)",
    "d": "min($d);max($d)",
}
_FRAMES = ("UNBOUNDED PRECEDING AND CURRENT ROW", "1 PRECEDING AND 1 FOLLOWING",
           "2 PRECEDING AND 1 PRECEDING", "CURRENT ROW AND UNBOUNDED FOLLOWING")  # fmt: skip


class Column(NamedTuple):
    text: str
    kind: str


Columns = Sequence[Column]


class Drawer:
    kinds, values, types, shapes = KINDS, _VALUES, _TYPES, TABLES
    expressions, aggregates, risks = _EXPRESSIONS, _AGGREGATES, _RISKS

    def __init__(self, seed: int, dialect: str = "spark") -> None:
        self.chance, self.is_spark = random.Random(seed), dialect == "spark"
        self._serials = itertools.count()

    def tables(self) -> dict[str, str]:
        """Return a query that gives the rows of each table."""
        found = {}
        for name, kinds in self.shapes.items():
            types = [self.chance.choice(self.types[kind]) for kind in kinds]
            rows = [
                ", ".join(map(self._cell, kinds, types)) for _ in range(self.chance.randint(3, 6))
            ]
            names = ", ".join(f"c{i}" for i in range(len(kinds)))
            listed = "), (".join([*rows, rows[0]])
            found[name] = self._spelt(f"SELECT * FROM (VALUES ({listed})) AS {name}({names})")
        return found

    def query(self) -> str:
        kinds = self.chance.choices(self.kinds, k=self.chance.randint(1, 4))
        if self._happens(0.25):
            source, columns = self._table(0)
            risk = self._filled(self._one(self.risks), "i", columns, 0)
            return self._spelt(f"SELECT {risk} AS c0 FROM {source}")
        return self._spelt(self._query(kinds, 2))

    def _spelt(self, text: str) -> str:
        if self.is_spark:
            return text
        return re.sub("|".join(_POSTGRES_TYPES), lambda word: _POSTGRES_TYPES[word[0]], text)

    def _happens(self, chance: float) -> bool:
        return self.chance.random() < chance

    def _one(self, options: str, separator: str = ";") -> str:
        return self.chance.choice(options.split(separator))

    def _cell(self, kind: str, sql_type: str) -> str:
        value = "NULL" if self._happens(0.2) else self._one(self.values[kind], "|")
        return f"CAST({value} AS {sql_type})"

    # Expressions

    def _filled(self, template: str, kind: str, columns: Columns, depth: int) -> str:
        meant = {"x": kind, "y": self.chance.choice(self.kinds)}

        def operand(mark: re.Match[str]) -> str:
            own = self.chance.choice(self.kinds) if mark[1] == "z" else meant.get(mark[1], mark[1])
            return self._expression(own, columns, depth)

        return re.sub(r"\$(\w)", operand, template)

    def _expression(self, kind: str, columns: Columns, depth: int) -> str:
        if depth and self._happens(0.7):
            key = "x" if self._happens(0.25) else kind
            own = (_OF_SPARK if self.is_spark else _OF_POSTGRES).get(key)
            template = self._one(own if own and self._happens(0.35) else self.expressions[key])
            return f"({self._filled(template, kind, columns, depth - 1)})"
        if (fitting := [c.text for c in columns if c.kind == kind]) and self._happens(0.85):
            return self.chance.choice(fitting)
        if kind in "fs" or self._happens(0.1):
            return self._cell(kind, self.types[kind][0])
        return f"({self._one(self.values[kind], '|')})"

    def _aggregate(self, kind: str, columns: Columns, is_windowed: bool = False) -> str:
        call = self._filled(self._one(self.aggregates[kind]), kind, columns, 1)
        if not is_windowed and "*" not in call and self._happens(0.2):
            return call.replace("(", "(DISTINCT ", 1)
        if not is_windowed and self._happens(0.2):
            return f"{call} FILTER (WHERE {self._expression('b', columns, 1)})"
        return call

    def _direction(self) -> str:
        return self._one("; DESC") + self._one(";; NULLS FIRST; NULLS LAST")

    def _window(self, kind: str, columns: Columns) -> str:
        key, other = (self.chance.choice(columns).text for _ in range(2))
        over = f"PARTITION BY {key} " * self._happens(0.6) + "ORDER BY "
        if self._happens(0.4):  # rows may tie
            ranks = kind == "i" and self._happens(0.6)
            call = (
                self._one("rank();dense_rank()") if ranks else self._aggregate(kind, columns, True)
            )
            return f"{call} OVER ({over}{other}{self._direction()})"
        if (ints := [c.text for c in columns if c.kind == "i"]) and self._happens(0.3):
            over += f"{ints[0]}{self._direction()} RANGE BETWEEN {self.chance.choice(_FRAMES)}"
            return f"{self._aggregate(kind, columns, True)} OVER ({over})"
        over += ", ".join(column.text + self._direction() for column in columns)
        if self._happens(0.5):
            calls = "lag($x);lead($x, 2)" + ";row_number();ntile(3)" * (kind == "i")
            return f"{self._filled(self._one(calls), kind, columns, 0)} OVER ({over})"
        call = self._filled(self._one("first_value($x);last_value($x)"), kind, columns, 0)
        call = call if self._happens(0.4) else self._aggregate(kind, columns, True)
        return f"{call} OVER ({over} ROWS BETWEEN {self.chance.choice(_FRAMES)})"

    def _link(self, left: Columns, right: Columns) -> str:
        pairs = [(a.text, b.text) for a in left for b in right if a.kind == b.kind]
        return self._one(" = ; = ; = ; < ").join(self.chance.choice(pairs)) if pairs else "true"

    def _subquery(self, kind: str, outer: Columns) -> str:
        source, columns = self._table(0)
        link = self._link(columns, outer) if self._happens(0.7) else self._test(columns, 0)
        rest = f"FROM {source} WHERE {link}"
        if kind != "b":
            return f"(SELECT {self._aggregate(kind, columns)} {rest})"
        if self._happens(0.4):
            return f"{self._one(';NOT ')}EXISTS (SELECT 1 {rest})"
        value = self.chance.choice(outer)
        item = self._expression(value.kind, columns, 1)
        return f"{value.text} {self._one('IN;NOT IN')} (SELECT {item} {rest})"

    def _test(self, columns: Columns, depth: int) -> str:
        if depth and self._happens(0.4):
            return self._subquery("b", columns)
        return self._expression("b", columns, 2)

    # Relations

    def _table(self, depth: int) -> tuple[str, Columns]:
        name, alias = self.chance.choice(list(self.shapes)), f"r{next(self._serials)}"
        kinds: Sequence[str] = self.shapes[name]
        if depth and self._happens(0.35):
            kinds = ["i", *self.chance.choices(self.kinds, k=self.chance.randint(1, 3))]
            name = f"({self._query(kinds, depth - 1)})"
        return f"{name} AS {alias}", [Column(f"{alias}.c{i}", k) for i, k in enumerate(kinds)]

    def _source(self, depth: int) -> tuple[str, Columns]:
        text, columns = self._table(depth)
        if not self._happens(0.4):
            return text, columns
        other, more = self._table(depth)
        kind = self._one("INNER;LEFT;RIGHT;FULL" + ";SEMI;ANTI" * self.is_spark)
        link = self._link(
            columns, more
        ) + f" AND {self._test([*columns, *more], 0)}" * self._happens(0.3)
        if self._happens(0.25) or (kind == "FULL" and not self.is_spark):
            return f"{text} {kind} JOIN {other} USING (c0)", [Column("c0", "i"), *columns]
        both = columns if kind in ("SEMI", "ANTI") else [*columns, *more]
        return f"{text} {kind} JOIN {other} ON {link}", both

    def _query(self, kinds: Sequence[str], depth: int) -> str:
        if depth and self._happens(0.15):
            word = self._one("UNION;INTERSECT;EXCEPT") + self._one("; ALL")
            text = f"({self._query(kinds, depth - 1)}) {word} ({self._query(kinds, depth - 1)})"
        elif depth and self._happens(0.1):
            name = f"w{next(self._serials)}"
            text = f"WITH {name} AS ({self._query(kinds, depth - 1)}) SELECT * FROM {name}"
        else:
            text = self._select(kinds, depth)
        if self._happens(0.2):
            keys = ", ".join(f"{i + 1}{self._direction()}" for i in range(len(kinds)))
            text += f" ORDER BY {keys} LIMIT {self.chance.randint(1, 4)}{self._one('; OFFSET 1')}"
        return text

    def _select(self, kinds: Sequence[str], depth: int) -> str:
        source, columns = self._source(depth)
        rest = f" WHERE {self._test(columns, depth)}" if self._happens(0.4) else ""
        if self._happens(0.35):
            keys = self.chance.sample(columns[1:], min(self.chance.randint(0, 2), len(columns) - 1))
            items = [
                self._expression(kind, keys, 1)
                if kind in (key.kind for key in keys) and self._happens(0.6)
                else self._aggregate(kind, columns)
                for kind in kinds
            ]
            if listed := ", ".join(key.text for key in keys):
                form = self._one("{};{};{};ROLLUP({});CUBE({});GROUPING SETS (({}), ())")
                rest += f" GROUP BY {form.format(listed)}"
            rest += f" HAVING {self._aggregate('i', columns)} > 1" * self._happens(0.25)
        else:
            items = [self._expression(kind, columns, 2) for kind in kinds]
            # Two windows could break a tie between equal rows in different ways.
            if self._happens(0.35):
                items[0] = self._window(kinds[0], columns)
            elif depth and self._happens(0.25):
                items[0] = self._subquery(kinds[0], columns)
        named = ", ".join(f"{item} AS c{i}" for i, item in enumerate(items))
        return f"SELECT {'DISTINCT ' * self._happens(0.15)}{named} FROM {source}{rest}"
