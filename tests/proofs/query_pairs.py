"""Draws pairs of queries that differ in a choice or two, and tables to run them on."""

import random
from datetime import datetime

from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.evaluation import Evaluation
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.settings import Settings
from flowlaw.spec.relations.tables import links_of
from flowlaw.spec.sql.parser import parsed
from flowlaw.spec.sql.queries import Converter
from flowlaw.spec.sql.schemas import tables_in

SCHEMA = """
CREATE TABLE p (a INT PRIMARY KEY, b INT UNIQUE, c INT);
CREATE TABLE q (a INT NOT NULL, b INT REFERENCES p (a), c INT CHECK (c >= 0));
CREATE TABLE r (a INT, b INT, c INT);
"""
TABLES = dict(enumerate(tables_in(SCHEMA, "spark")))
LINKS = links_of(TABLES, {})


class Catalog:
    def frame_named(self, parts):
        index = "pqr".index(parts[-1])
        return Frame.of(n.Scan((), index, TABLES[index].schema), "abc")

    def registered_function(self, name, args):
        return None

    def environment(self):
        return Environment(Settings())


def relation(text):
    return Converter(Catalog()).query(parsed(text, "spark")[0]).exposed.relation


def rows_of(root, tables, schedule=0):
    run = Evaluation(root, lambda scan: tables[scan.index], Choices(schedule), datetime(2024, 1, 1))
    return sorted(run.rows(root), key=lambda row: [(v is None, v or 0) for v in row])


def small_tables(chance):
    def some(*options):
        return chance.choice(options)

    keys = chance.sample(range(4), chance.randrange(4))
    others = chance.sample([0, 1, 2, None, None], len(keys))
    p = [(a, b, some(0, 1, None)) for a, b in zip(keys, others, strict=True)]
    q = [(some(0, 1, 2), some(None, *keys), some(0, 1, None)) for _ in range(chance.randrange(4))]
    r = [tuple(some(-1, 0, 1, 1, None) for _ in "abc") for _ in range(chance.randrange(4))]
    return {0: p, 1: q + q[: chance.randrange(2)], 2: r + r[: chance.randrange(2)]}


class Writer:
    """Writes a query with the columns a, b and c. Its choice number `changed` goes another way."""

    def __init__(self, seed, changed=None):
        self.chance, self.changed, self.count = random.Random(seed), changed, 0

    def pick(self, *options):
        self.count += 1
        index, step = self.chance.randrange(len(options)), self.chance.randrange(1, len(options))
        return options[(index + step * (self.count == self.changed)) % len(options)]

    def column(self, table="x"):
        return f"{table}.{self.pick('a', 'b', 'c')}"

    def value(self):
        a, b = self.column(), self.column()
        return self.pick(
            a, a, f"coalesce({a}, {b})", f"{a} + {b}", f"nullif({a}, 1)", f"greatest({a}, {b})",
            f"CASE WHEN {a} < {b} THEN {a} ELSE {b} END", f"{a} % 2", f"try_mod({a}, 1)",
            f"size(filter(array({a}, {b}), v -> v > 0))", f"map(0L, {a}, 1L, 0)[{b}]",
            f"int(array_contains(array({a}, 1), {b}))", f"int(forall(array({a}, 1), v -> v = {b}))",
            f"day(DATE '2024-02-28' + int({a}))", f"month(DATE '2000-03-01' - int({a}))",
        )  # fmt: skip

    def test(self, other="x"):
        a, b = self.column(), self.column(other)
        return self.pick(
            f"{a} = {b}", f"{b} = {a}", f"{a} <=> {b}", f"{a} < {b}", f"NOT {a} >= {b}",
            f"{a} = {b} AND {b} IS NOT NULL", f"{a} = {b} OR {b} IS NULL", f"{b} >= 0",
        )  # fmt: skip

    def aggregate(self):
        a, b = self.column(), self.column()
        return self.pick(
            f"sum({a})", f"count({a})", "count(*)", f"min({a})", f"max({a})", f"first({a})",
            f"max_by({a}, {b})", f"last({a}, true)", f"bit_or({a})", f"size(collect_set({a}))",
        )  # fmt: skip

    def order(self):
        first = self.column() + self.pick("", " DESC", " NULLS LAST")
        return first + self.pick("", ", x.a", ", x.a, x.b, x.c")

    def window(self):
        a, over = self.column(), f"PARTITION BY {self.column()} ORDER BY {self.order()}"
        frame = self.pick(
            "", "ROWS UNBOUNDED PRECEDING", "ROWS BETWEEN 1 PRECEDING AND CURRENT ROW",
            "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
        )  # fmt: skip
        plain = self.pick("row_number()", "rank()", "dense_rank()", f"lag({a})", f"lead({a}, 2)")
        framed = self.pick(f"sum({a})", "count(*)", f"max({a})", f"first({a})", f"last({a})")
        return self.pick(f"{plain} OVER ({over})", f"{framed} OVER ({over} {frame})")

    def query(self, depth):
        if depth == 0:
            return f"SELECT {self.pick('', '', 'DISTINCT ')}* FROM {self.chance.choice('pqr')}"
        x, form = f"({self.query(depth - 1)}) x", self.chance.randrange(9)
        y, key = f"({self.query(self.chance.randrange(depth))}) y", self.column()
        match form:
            case 0:
                return f"SELECT x.a, {self.value()} b, x.c FROM {x} WHERE {self.test()}"
            case 1:
                kind = self.pick("INNER", "LEFT", "RIGHT", "FULL")
                columns = f"x.a, {self.pick('x', 'y')}.b, {self.column('y')} c"
                return f"SELECT {columns} FROM {x} {kind} JOIN {y} ON {self.test('y')}"
            case 2:
                other, test = self.column("y"), self.test("y")
                return f"SELECT * FROM {x} WHERE {self.pick('', 'NOT ')}" + self.pick(
                    f"EXISTS (SELECT 1 FROM {y} WHERE {test})",
                    f"(SELECT count(*) FROM {y} WHERE {test}) > 0",
                    f"{key} IN (SELECT {other} FROM {y})",
                    f"EXISTS (SELECT 1 FROM {y} WHERE {key} = {other})",
                )
            case 3:
                count = f"{self.pick('count', 'sum')}({self.pick('', 'DISTINCT ')}{self.column()})"
                more = self.pick("", ", x.a", ", x.b")
                return (
                    f"SELECT {key} a, {self.aggregate()} b, {count} c FROM {x} GROUP BY {key}{more}"
                )
            case 4:
                kind = self.pick("UNION", "INTERSECT", "EXCEPT") + self.pick("", " ALL")
                return f"SELECT * FROM {x} {kind} SELECT * FROM {y}"
            case 5:
                return f"SELECT x.a, x.b, {self.window()} c FROM {x}"
            case 6:
                rank = self.pick("row_number", "rank", "dense_rank")
                over = f"{rank}() OVER (PARTITION BY {key} ORDER BY {self.order()})"
                test = self.pick("= 1", "< 2", "<= 2")
                return f"SELECT a, b, c FROM (SELECT *, {over} n FROM {x}) WHERE n {test}"
            case 7:
                cut = self.pick("1", "2", "1 OFFSET 1")
                return f"SELECT * FROM {x} ORDER BY {self.order()} LIMIT {cut}"
        items = f"{self.pick('explode', 'explode_outer')}(array({key}, {self.value()}))"
        return f"SELECT x.a, x.b, {items} c FROM {x}"


def rewritten(text, chance):
    """Return a query with the same rows as `text`, if it has only one result."""
    test, x = Writer(chance.random()).test(), f"({text}) x"
    key, same = chance.choice("abc"), " AND ".join(f"x.{c} <=> y.{c}" for c in "abc")
    counted = f"(SELECT a, b, c, count(*) n FROM {x} GROUP BY a, b, c)"
    return chance.choice([
        f"SELECT * FROM {x} WHERE {test} UNION ALL SELECT * FROM {x} WHERE ({test}) IS NOT TRUE",
        f"SELECT * FROM {x} WHERE EXISTS (SELECT 1 FROM ({text}) y WHERE {same})",
        f"SELECT x.* FROM {x} JOIN {counted} y ON {same}",
        f"SELECT x.* FROM {x} LEFT JOIN p y ON x.{key} = y.{chance.choice('ab')}",
        f"SELECT a, b, c FROM (SELECT *, count(*) OVER (PARTITION BY {key}) n FROM {x}) WHERE n>0",
        f"SELECT a, b, max(c) OVER (PARTITION BY c) c FROM {x}",
        f"SELECT * FROM {x} EXCEPT ALL SELECT * FROM {x} WHERE {test} AND NOT ({test})",
    ])  # fmt: skip


def pair(seed):
    """Return a query and one that is damaged, or validly rewritten, or both."""
    depth, first, chance = 1 + seed % 2, Writer(seed), random.Random(-seed)
    columns = random.Random(seed).choice(["*", "a", "a, b", "c", "DISTINCT b", "count(*)"])
    left = right = first.query(depth)
    way = chance.choice(["damaged"] * 3 + ["rewritten", "both"])
    for choice in chance.sample(range(1, first.count + 1), first.count) * (way != "rewritten"):
        if (right := Writer(seed, choice).query(depth)) != left:
            break
    right = right if way == "damaged" else rewritten(right, chance)
    return f"SELECT {columns} FROM ({left})", f"SELECT {columns} FROM ({right})"
