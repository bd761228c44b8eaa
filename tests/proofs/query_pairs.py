"""Draws queries and DataFrame programs that differ in a choice or two, and tables for them."""

import functools
import random
from collections import Counter
from datetime import datetime

from query_idioms import idioms, is_idiom

import flowlaw
from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.evaluation import Evaluation
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.columns.window import Window
from flowlaw.spec.frontends.frames.dataframe import DataFrame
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


class _Functions:
    def __getattr__(self, name):
        return functions.named(name)


@functools.cache
def _names():
    spark = flowlaw.spark_session()
    frames = {name: DataFrame(Catalog().frame_named([name]), spark) for name in "pqr"}
    return {"F": _Functions(), "c": functions.col, "Window": Window, **frames}


def relation(text):
    """`text` is SQL, or an expression of the DataFrames p, q and r."""
    if not text.startswith("SELECT"):
        return eval(text, _names())._frame.exposed.relation
    return Converter(Catalog()).query(parsed(text, "spark")[0]).exposed.relation


def rows_of(root, tables, schedule=0):
    run = Evaluation(root, lambda scan: tables[scan.index], Choices(schedule), datetime(2024, 1, 1))
    return Counter(map(_plain, run.rows(root)))


def _plain(value):
    """NaN equals itself, and the last digits of a float do not count."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return f"{value + 0.0:.9g}" if isinstance(value, float) else value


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

    @staticmethod
    def projected(text, chance):
        columns = chance.choice(["*", "a", "a, b", "c", "DISTINCT b", "count(*)"])
        return f"SELECT {columns} FROM ({text})"

    @staticmethod
    def rewritten(text, chance):
        """Return a query with the same rows as `text`, if it has only one result."""
        test, x = Writer(chance.random()).test(), f"({text}) x"
        key, same = chance.choice("abc"), " AND ".join(f"x.{c} <=> y.{c}" for c in "abc")
        size, fails = f"count(*) OVER (PARTITION BY {key})", f"({test}) IS NOT TRUE"
        counted = f"(SELECT a, b, c, count(*) n FROM {x} GROUP BY a, b, c)"
        return chance.choice([
            f"SELECT * FROM {x} WHERE {test} UNION ALL SELECT * FROM {x} WHERE {fails}",
            f"SELECT * FROM {x} WHERE EXISTS (SELECT 1 FROM ({text}) y WHERE {same})",
            f"SELECT x.* FROM {x} JOIN {counted} y ON {same}",
            f"SELECT x.* FROM {x} LEFT JOIN p y ON x.{key} = y.{chance.choice('ab')}",
            f"SELECT a, b, c FROM (SELECT *, {size} n FROM {x}) WHERE n > 0",
            f"SELECT a, b, max(c) OVER (PARTITION BY c) c FROM {x}",
            f"SELECT * FROM {x} EXCEPT ALL SELECT * FROM {x} WHERE {test} AND NOT ({test})",
        ])  # fmt: skip


class FrameWriter(Writer):
    """Writes Python source, in the idioms that SQL lacks."""

    def column(self, table="x"):
        return f"c({super().column(table)!r})"

    def value(self):
        a, b = self.column(), self.column()
        return self.pick(
            a, a, f"F.coalesce({a}, {b})", f"F.when({a}.isNull(), {b}).otherwise({a})",
            f"F.when({a} > 0, {b})", f"F.least({a}, {b})", f"({a} - {b})", f"F.abs({a})",
            f"F.when({a} < {b}, {a}).otherwise({b})", f"({a} > {b}).cast('int')", f"F.pmod({a}, 2)",
        )  # fmt: skip

    def test(self, other="x"):
        a, b = self.column(), self.column(other)
        return self.pick(
            f"({a} == {b})", f"~({a} != {b})", f"{a}.eqNullSafe({b})", f"({a} <= {b})",
            f"{a}.between(0, {b})", f"{a}.isin(0, 1)", f"~{a}.isin(0, None)", f"{b}.isNotNull()",
            f"(({a} == {b}) | {a}.isNull())", f"(({a} >= 0) & ({a} <= 1))",
        )  # fmt: skip

    def aggregate(self):
        a, b = self.column(), self.column()
        return self.pick(
            f"F.sum({a})", f"F.count({a})", "F.count('*')", f"F.min({a})", f"F.max({a})",
            f"F.count_if({a} > 0)", f"F.sum(F.when({a} > 0, 1).otherwise(0))",
            f"F.count(F.when({a} > 0, {b}))", f"F.min_by({a}, {b})",
            f"F.max(F.struct({b}.alias('k'), {a}.alias('v')))['v']",
            f"F.size(F.collect_list({a}))", f"F.array_max(F.collect_set({a}))",
            f"F.size(F.collect_set({a}))", f"F.sort_array(F.collect_list({a})).getItem(0)",
        )  # fmt: skip

    def order(self):
        first = self.column() + self.pick("", ".desc()", ".asc_nulls_last()", ".desc_nulls_first()")
        return first + self.pick("", ", 'a'", ", 'a', 'b', 'c'")

    def over(self):
        return f"Window.partitionBy({self.column()}).orderBy({self.order()})"

    def window(self):
        a, over, far = self.column(), self.over(), "Window.unboundedPreceding"
        frame = self.pick(
            "", f".rowsBetween({far}, 0)", f".rowsBetween({far}, -1)", f".rangeBetween({far}, 0)",
            f".rowsBetween({far}, Window.unboundedFollowing)", ".rowsBetween(-1, -1)",
        )  # fmt: skip
        plain = self.pick(
            "row_number()", "rank()", f"lag({a})", f"lag({a}, 1, 0)", f"lead({a}, -1)"
        )
        framed = self.pick(f"sum({a})", f"count({a})", f"min({a})", f"last({a}, True)")
        return self.pick(f"F.{plain}.over({over})", f"F.{framed}.over({over}{frame})")

    def query(self, depth):
        if depth == 0:
            return self.chance.choice("pqr") + self.pick("", "", ".distinct()")
        x, form = f"{self.query(depth - 1)}.alias('x')", self.chance.randrange(10)
        y, key = f"{self.query(self.chance.randrange(depth))}.alias('y')", self.pick(*"abc")
        match form:
            case 0:
                return f"{x}.filter({self.test()}).withColumn('b', {self.value()})"
            case 1:
                kind = self.pick("inner", "left", "right", "full")
                other = f"{y}.select(c({key!r}).alias('a'), c('c').alias('d'))"
                last = self.pick("c('c')", "c('d')", "F.coalesce('d', 'c')")
                return f"{x}.join({other}, 'a', {kind!r}).select('a', 'b', {last}.alias('c'))"
            case 2:
                on = self.pick(repr(key), self.test("y"), "['a', 'b']")
                return f"{x}.join({y}, {on}, {self.pick('semi', 'anti')!r}).select(*'abc')"
            case 3:
                kind = self.pick("groupBy", "groupBy", "rollup", "cube")
                return f"{x}.{kind}({key!r}).agg({self.aggregate()}, F.count('*')).toDF(*'abc')"
            case 4:
                kind = self.pick("union", "unionByName", "subtract", "exceptAll", "intersectAll")
                return f"{x}.{kind}({y}.select(*{self.pick('abc', 'bac')!r}))"
            case 5:
                return f"{x}.withColumn('c', {self.window()})"
            case 6:
                rank = f"F.{self.pick('row_number', 'rank', 'dense_rank')}().over({self.over()})"
                test = self.pick("== 1", "<= 2")
                return f"{x}.withColumn('n', {rank}).filter(c('n') {test}).drop('n')"
            case 7:
                some = self.pick([key], ["a", "b"], ["a", "b", "c"])
                return x + self.pick(
                    f".dropDuplicates({some})", f".dropna(subset={some})", f".fillna(0, {some})",
                    f".dropna('all', subset={some})", f".replace(0, 1, {some})",
                    f".dropna(thresh=1, subset={some})", f".orderBy({self.order()}).limit(1)",
                )  # fmt: skip
            case 8:
                values, measure = self.pick([0, 1], [1, 0], [0, None]), self.aggregate()
                return f"{x}.groupBy({key!r}).pivot('b', {values}).agg({measure}).toDF(*'abc')"
        return x + self.pick(
            f".unpivot({key!r}, ['b', 'c'], 'k', 'v').select({key!r}, F.length('k'), 'v')",
            f".select({key!r}, F.lit(1), F.explode(F.array('b', 'c')))",
            f".select({key!r}, F.posexplode(F.array('b', 'c')))",
        ) + ".toDF(*'abc')"  # fmt: skip

    @staticmethod
    def projected(text, chance):
        some = chance.choice(["abc", "a", "ab", "c"])
        return f"{text}.select(*{some!r})" + chance.choice(
            [""] * 4 + [".distinct()", ".groupBy().count()"]
        )

    @staticmethod
    def rewritten(text, chance):
        test, x = FrameWriter(chance.random()).test(), f"{text}.alias('x')"
        key = repr(chance.choice("abc"))
        keys, size = (
            f"p.select(c({key}).alias('k'))",
            f"F.count('*').over(Window.partitionBy({key}))",
        )
        return chance.choice([
            f"{x}.filter({test}).union({x}.filter(~F.coalesce({test}, F.lit(False))))",
            f"{x}.join({keys}.distinct(), c({key}) == c('k'), 'left').drop('k')",
            f"{x}.withColumn('n', {size}).filter('n > 0').drop('n')",
            f"{x}.withColumn({key}, F.when(c({key}).isNotNull(), c({key})))",
            f"{x}.exceptAll({x}.filter({test} & ~{test}))",
        ])  # fmt: skip


def family(seed):
    """Return a program, and others that are damaged, or validly rewritten, or both."""
    if is_idiom(seed):
        return idioms(seed)
    kind, depth = (Writer, FrameWriter)[seed % 2], 1 + (seed % 10 < 2)
    writer, chance = kind(seed), random.Random(-seed)
    first = writer.query(depth)
    each = (kind(seed, choice).query(depth) for choice in range(1, writer.count + 1))
    others = [text for text in dict.fromkeys(each) if text != first]
    others = others if depth == 1 else chance.sample(others, min(len(others), 4))
    others.append(kind.rewritten(chance.choice([first, *others[:1]]), chance))
    return [kind.projected(text, random.Random(seed)) for text in (first, *others)]
