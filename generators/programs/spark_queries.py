"""Draws what only Spark can run: wider SQL, calls of any function, and DataFrame programs."""

import functools
import random
import re
from collections.abc import Mapping, Sequence

from flowlaw.generators.programs.queries import Column, Columns, Drawer
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.resolution import resolved
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.functions import registry
from flowlaw.spec.functions.row_functions import FAILURES
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.settings import Settings
from flowlaw.spec.sql.expressions import parsed_expression


def _with(old: Mapping[str, str], separator: str, **more: str) -> dict[str, str]:
    return {k: separator.join(filter(None, [old.get(k), more.get(k)])) for k in {**old, **more}}


class WideDrawer(Drawer):
    """Adds timestamps (`t`), arrays of ints (`a`), and the clauses that only Spark has."""

    kinds = Drawer.kinds + "ta"
    values = _with(
        Drawer.values,
        "|",
        s="'Straße'|'é b'|'2021-01-03'",
        t="TIMESTAMP '2021-01-31 00:00:00'|TIMESTAMP '2020-02-29 23:59:59.5'|"
        "TIMESTAMP '1969-12-31 12:30:00'",
        a="array(1)|array(3, 1, 1)|array(2, NULL)|slice(array(1), 1, 0)",
    )
    types = Drawer.types | {
        "i": ("INT", "BIGINT", "INT", "SMALLINT"),
        "t": ("TIMESTAMP", "TIMESTAMP_NTZ"),
        "a": ("ARRAY<INT>",),
    }
    shapes = Drawer.shapes | {"w": "itasm"}
    expressions = _with(
        Drawer.expressions,
        ";",
        x="map(1, $x, 2, $x)[2];get(array($x, $x), 1);decode($i, 1, $x, $x)",
        i="hour($t);size($a);get($a, 0);array_min($a);array_position($a, $i);"
        "aggregate($a, 0L, (n, e) -> n + coalesce(e, 1));unix_timestamp($t) % 1000;"
        "timestampdiff(YEAR, $t, $t);extract(HOUR FROM $t - $t);$i >> 1 & 3;locate($s, $s, 2)",
        s="date_format($t, 'EEE h:mm a');array_join($a, '-');to_json(struct($z AS p));"
        "split_part($s, ',', -1);to_char($m, 'MI999999990.000');CAST($t - $t AS STRING)",
        b="exists($a, e -> e > $i);arrays_overlap($a, $a);$d < $t;$s LIKE ANY ('a%', '%2')",
        d="to_date($t);next_day($d, 'Mon');try_cast($s AS DATE)",
        t="$t + INTERVAL 36 HOURS;$t - INTERVAL '1-1' YEAR TO MONTH;date_trunc('week', $t);"
        "CAST($d AS TIMESTAMP);from_utc_timestamp($t, 'Asia/Tokyo')",
        a="array($i, $i);sort_array($a);array_distinct($a);concat($a, $a);array_except($a, $a);"
        "transform($a, e -> e + $i);filter($a, e -> e <> $i);array_append($a, $i);reverse($a)",
    )
    aggregates = _with(
        Drawer.aggregates,
        ";",
        i="approx_count_distinct($z);count_if($b);bit_or($i);"
        "percentile_approx($i, 0.5);approx_percentile($i, 0.3)",
        m="percentile_approx($m, 0.75)",
        f="median($i);percentile($f, 0.25)",
        t="min($t);max($t)",
        a="min($a);max($a);percentile_approx($i, array(0.2, 0.6))",
    )
    risks = (
        f"{Drawer.risks};$z - $z;$z * $z;$z / $z;$z + INTERVAL 1 DAY;CAST($z AS TIMESTAMP);"
        "CAST($z AS DECIMAL(4,1));CAST($z AS TINYINT);element_at($a, $i);$a[$i];$z <=> $z;"
        "if($b, $z, $z);array($z, $z);greatest($z, $z);$z BETWEEN $z AND $z;nullif($z, $z)"
    )

    def _source(self, depth: int) -> tuple[str, Columns]:
        text, columns = super()._source(depth)
        if not self._happens(0.15):
            return text, columns
        name = f"r{next(self._serials)}"
        if self._happens(0.5):
            view = f"LATERAL VIEW {self._one(';OUTER')} posexplode"
            text += f" {view}({self._expression('a', columns, 1)}) {name} AS p, e"
            return text, [*columns, Column(f"{name}.p", "i"), Column(f"{name}.e", "i")]
        source, inner = self._table(0)
        item = self._aggregate("i", inner) if self._happens(0.5) else inner[0].text
        query = f"SELECT {item} AS e FROM {source} WHERE {self._link(inner, columns)}"
        text += f" {self._one(';LEFT')} JOIN LATERAL ({query}) {name}"
        return text, [*columns, Column(f"{name}.e", "i")]


# Values of each type, usual and awkward ones.
_ARGUMENTS = (
    "0|1|2|3|-1|-2|5|12|40|2147483647|-2147483648",
    "0|1|2|3|-1|10",
    "0L|3L|-5L|1600000000L|9223372036854775807L",
    "1Y|-128Y|7Y",
    "0.00|1.50|-2.55|99.99|2.50",
    "0D|0.5D|-2.5D|1E20D|3D|1E-5D|double('NaN')|double('-Infinity')",
    "1.5F|-0.1F|0F",
    "''|'a'|'ab'|' a b '|'a,b,c'|'Hello World'|'Éß😀'|'b'|','|'%a_'|'(a)?b'",
    "'1'|'2'|'12'|'-1.5'|' 7 '|'1e2'|'true'|'ff'|'1,234.5'",
    "'2021-03-14'|'2020-02-29 12:30:45.678'|'yyyy-MM-dd'|'month'|'DAY'|'Asia/Tokyo'|'utf-8'|'Mon'",
    """'{"a":1,"b":[2,"x"]}'|'[1,2]'|'$.a'|'$.b[1]'|'http://h.io/p?q=1#f'|'HOST'|'a:1,b:2'""",
    "'999.99'|'S0,000'|'$9.9MI'|'99PR'|'%s-%3d'|'%05.1f'|'hex'|'a INT, b STRING'|'EEE h a z'",
    "true|false",
    "X''|X'6162'|X'00'",
    "DATE '2020-02-29'|DATE '2021-01-31'|DATE '1969-12-28'",
    "TIMESTAMP '2021-03-14 09:30:00.25'|TIMESTAMP '1969-12-31 23:59:59.5'",
    "TIMESTAMP_NTZ '2021-11-07 01:30:00'|TIMESTAMP_NTZ '2020-01-31 00:00:00'",
    "INTERVAL '1 02:03:04.5' DAY TO SECOND|INTERVAL '-0 12:00:00' DAY TO SECOND",
    "array(1, 2, 2)|array(3, NULL, 1)|slice(array(1), 1, 0)",
    "array('b', 'a')|array('a', NULL, '')",
    "array(0.5D, double('NaN'))|array(2D, 1D)",
    "array(array(1), array(2, 3))|array(array(1), NULL)",
    "map('a', 1, 'b', NULL)|map('b', 2)",
    "named_struct('a', 1, 'b', 'x')|named_struct('a', NULL + 1, 'b', '')",
)


# These have a syntax of their own, but for the last, which with an error of 0 ends the JVM.
_NO_CALLS = """and or in between case when cast extract iff window timestampadd timestampdiff
    timediff lag lead nth_value ntile rank dense_rank percent_rank cume_dist row_number
    percentile_cont percentile_disc approx_count_distinct""".split()
_UNSETTLED = ("now", "collect_set", "mode")


@functools.cache
def _constant(text: str) -> x.Expr:
    return resolved(parsed_expression(text), Scope(Frame(n.ONE_ROW, ()), Environment(Settings())))


def _casts_text(call: x.Expr, texts: Sequence[str]) -> bool:
    """A call that casts to text or from it mostly fails, or tests the cast and not the function."""
    given = {arg for arg in map(_constant, texts) if arg.type is dt.STRING}
    parts = list(x.parts(call))
    taken = {part for part in parts if isinstance(part, x.Literal) and part.type is dt.STRING}
    casts = (part for part in parts if getattr(part, "name", "") == "cast")
    return len(taken) > len(given) or any(cast.args[0] in given for cast in casts)


class CallDrawer:
    """Draws one call of any function of the table, mostly with arguments that the model takes."""

    def __init__(self, seed: int) -> None:
        registry.load()
        self.chance = random.Random(seed)
        self._pools = [pool.split("|") for pool in _ARGUMENTS]
        names = registry.RULES.keys() - registry.HELPERS - {*_NO_CALLS}
        self._names = sorted(filter(str.isidentifier, names))

    def tables(self) -> dict[str, str]:
        return {}

    def query(self) -> str:
        while True:
            name, care = self.chance.choice(self._names), self.chance.random()
            for tries in range(300):
                pools = self.chance.choices(self._pools, k=self.chance.choice([1, 2, 2, 3, 3, 4]))
                texts = [self.chance.choice(pool) for pool in pools]
                if (call := self._typed(name, texts)) is None and care > 0.1:
                    continue
                if call and care > 0.35 and tries < 250 and _casts_text(call, texts):
                    continue
                if call is None or call.forms.isdisjoint(_UNSETTLED):
                    return self._query(name, pools, texts, isinstance(call, x.Aggregation))
                break

    def _typed(self, name: str, texts: Sequence[str]) -> x.Expr | None:
        try:
            return registry.apply(name, Settings(), *map(_constant, texts))
        except (*FAILURES, FlowlawError):
            return None

    def _query(
        self, name: str, pools: Sequence[Sequence[str]], texts: Sequence[str], is_aggregate: bool
    ) -> str:
        """Spark treats constants apart, so an argument is either one or a column."""
        is_column = [self.chance.random() < (0.4 if i else 0.8) for i in range(len(texts))]
        args = (f"c{i}" if is_column[i] else text for i, text in enumerate(texts))
        others = (
            ["NULL" if self.chance.random() < 0.15 else self.chance.choice(pool) for pool in pools]
            for _ in range(3 if is_aggregate else 1)
        )
        rows = "), (".join(", ".join(["0", *row]) for row in (texts, *others))
        names = ", ".join(f"c{i}" for i in range(len(texts)))
        return f"SELECT {name}({', '.join(args)}) FROM VALUES ({rows}) t(k, {names})"


_COLUMNS = {
    "x": "F.coalesce($x, $x);F.when($b, $x).otherwise($x);F.when($b, $x).when($b, $x);"
    "F.greatest($x, $x);F.nullif($x, $x);F.struct($x.alias('p'), $z).getField('p')",
    "i": "$i + $i;1 - $i;$i * 2;-$i;F.abs($i);$i % 3;F.length($s);$m.cast('int');F.year($d);"
    "F.datediff($d, $d);F.size($a);F.get($a, 0);F.hour($t);F.floor($f);$i.bitwiseAND(6);"
    "F.instr($s, 'a');$s.try_cast('int');$b.cast('int')",
    "m": "$m + $m;$m - 1;$m * $i;F.round($m, 1);$m / 4;$i.cast('decimal(12,1)')",
    "f": "$f + $f;$i / 4;$i * 1.5;$m * 0.5;$i ** 2;F.round($f);$i.cast('double');F.nanvl($f, $f)",
    "s": "F.concat($s, $s);F.upper($s);F.trim($s);$s.substr(2, 2);"
    "F.concat_ws('-', $s, $z.cast('string'));"
    "F.lpad($s, 4, '0');F.regexp_replace($s, 'a+', '_');F.regexp_extract($s, '([a-z])', 1);"
    "F.date_format($d, 'MMM yy');F.split($s, ',')[0];F.initcap($s);$i.cast('string')",
    "b": "$y == $y;$y != $y;$y < $y;$y >= $y;$b & $b;$b | $b;~$b;$z.isNull();$z.isNotNull();"
    "$y.eqNullSafe($y);$i.isin(1, 2, None);$s.isin(['a', '']);$y.between($y, $y);$s.like('a%');"
    "$s.contains('a');$s.startswith($s);$s.rlike('[0-9]');F.array_contains($a, 1);"
    "$i > 1.5;$m == 1.5",
    "d": "F.date_add($d, 2);F.add_months($d, -1);F.trunc($d, 'year');F.to_date($t);F.last_day($d)",
    "t": "F.date_trunc('hour', $t);$d.cast('timestamp');$t + F.expr('INTERVAL 90 MINUTES')",
    "a": "F.array($i, $i);F.sort_array($a, False);F.array_union($a, $a);F.array_remove($a, 1);"
    "F.transform($a, lambda e: e * 2);F.filter($a, lambda e: e > $i)",
}
_SUMMARIES = {
    "i": "F.count('*');F.count($z);F.sum($i);F.max($i);F.countDistinct($z, $z);F.sum_distinct($i)",
    "m": "F.sum($m);F.avg($m);F.min($m)",
    "f": "F.sum($f);F.median($i);F.max($f)",
    "s": "F.min($s);F.concat_ws(',', F.sort_array(F.collect_list($s)))",
    "b": "F.bool_or($b);F.count($z) > 1",
    "d": "F.max($d)",
    "t": "F.min($t)",
    "a": "F.sort_array(F.collect_set($i));F.max($a)",
}
_DIRECTIONS = "asc();desc();asc_nulls_last();desc_nulls_first()"
Step = tuple[str, list[Column]]  # the source of a DataFrame, and its columns by name


class FrameDrawer(WideDrawer):
    """Draws a Python expression over the tables, `F` and `Window`, whose value is a DataFrame."""

    def query(self) -> str:
        text, columns = self._frame(1)
        if self._happens(0.3):  # with the names that Spark makes up
            items = (self._column(kind, columns, 1) for kind in self.chance.sample(self.kinds, 2))
            text += f".select({', '.join(items)})"
        return text

    def _fresh(self, kind: str) -> Column:
        return Column(f"n{next(self._serials)}", kind)

    def _spelt_out(self, templates: str, kind: str, columns: Columns, depth: int) -> str:
        meant = {"x": kind, "y": self.chance.choice(self.kinds)}

        def operand(mark: re.Match[str]) -> str:
            own = self.chance.choice(self.kinds) if mark[1] == "z" else meant.get(mark[1], mark[1])
            return self._column(own, columns, depth)

        return re.sub(r"\$(\w)", operand, self._one(templates))

    def _column(self, kind: str, columns: Columns, depth: int) -> str:
        if depth and self._happens(0.75):
            templates = _COLUMNS["x" if self._happens(0.2) else kind]
            return f"({self._spelt_out(templates, kind, columns, depth - 1)})"
        if fitting := [column.text for column in columns if column.kind == kind]:
            return f"F.col({self.chance.choice(fitting)!r})"
        return f"F.expr({self._cell(kind, self.types[kind][0])!r})"

    def _some(self, columns: Columns, most: int) -> list[Column]:
        return self.chance.sample(columns, self.chance.randint(1, min(most, len(columns))))

    def _order(self, columns: Columns) -> str:
        return ", ".join(f"F.col({c.text!r}).{self._one(_DIRECTIONS)}" for c in columns)

    def _frame(self, depth: int) -> Step:
        name = self.chance.choice(list(self.shapes))
        columns = list(map(self._fresh, self.shapes[name]))
        step = f"{name}.toDF(*{_names(columns)})", columns
        kinds = [self._by_row, self._by_row, self._cleaned, self._grouped, self._windowed]
        for _ in range(self.chance.randint(1, 2 + depth)):
            step = self.chance.choice(kinds + [self._joined, self._combined] * depth)(*step)
        return step

    def _by_row(self, text: str, columns: list[Column]) -> Step:
        new, old = self._fresh(self.chance.choice(self.kinds)), self.chance.choice(columns)
        value, others = self._column(new.kind, columns, 2), [c for c in columns if c != old]
        test, kept = self._column("b", columns, 2), self._some(columns, 4)
        items = f"F.{self._one('explode;explode_outer')}({self._column('a', columns, 1)})"
        in_sql = f"{self._expression(new.kind, columns, 1)} AS {new.text}"
        options = {
            f"filter({test})": columns,
            f"where({self._expression('b', columns, 2)!r})": columns,
            f"select(*{_names(kept)}).filter({test})": kept,
            f"withColumn({new.text!r}, {value})": [*columns, new],
            f"withColumn({old.text!r}, {value})": [*others, Column(old.text, new.kind)],
            f"withColumn({new.text!r}, {items})": [*columns, Column(new.text, "i")],
            f"withColumnRenamed({old.text.upper()!r}, {new.text!r})": [
                *others,
                Column(new.text, old.kind),
            ],
            f"select({value}.alias({new.text!r}), '*').drop({old.text!r})": [new, *others],
            f"selectExpr('*', {in_sql!r})": [*columns, new],
        }
        call = self.chance.choice(list(options))
        return f"{text}.{call}", options[call]

    def _cleaned(self, text: str, columns: list[Column]) -> Step:
        some = _names(self._some(columns, 3))
        filling, change = self._one("0;2.5;'z';True"), self._one("1, 9;'a', None;[0, 2], [2, 0]")
        calls = (
            f"fillna({filling});fillna({filling}, {some});dropna(subset={some});dropna('all');"
            f"dropna(thresh=2, subset={some});replace({change});distinct();"
            f"orderBy({self._order(columns)}).limit(3);repartition(2)"
        )
        return f"{text}.{self._one(calls)}", columns

    def _grouped(self, text: str, columns: list[Column]) -> Step:
        keys = self._some(columns, 2) if self._happens(0.8) else []
        made = [self._fresh(kind) for kind in self.chance.choices(self.kinds, k=2)]
        calls = ", ".join(
            f"({self._spelt_out(_SUMMARIES[c.kind], c.kind, columns, 1)}).alias({c.text!r})"
            for c in made
        )
        if self._happens(0.2):
            turned = self._fresh("i").text
            text += f".withColumn({turned!r}, {self._column('i', columns, 0)})"
            cells = [self._fresh(c.kind) for _ in range(2) for c in made]
            pivot = f"groupBy({_names(keys)}).pivot({turned!r}, [1, 2]).agg({calls})"
            return f"{text}.{pivot}.toDF(*{_names(keys + cells)})", keys + cells
        how = self._one("groupBy;groupBy;rollup;cube") if keys else "groupBy"
        return f"{text}.{how}({_names(keys)}).agg({calls})", keys + made

    def _windowed(self, text: str, columns: list[Column]) -> Step:
        new = self._fresh(self.chance.choice("iiimsd"))
        window = f"Window.partitionBy({_names(self._some(columns, 1)) * self._happens(0.7)})"
        calls = "F.max($x)" + ";F.sum($x)" * (new.kind in "im")
        if self._happens(0.4):  # rows may tie
            window += f".orderBy({self._order(self._some(columns, 2))})"
            calls += ";F.rank();F.dense_rank()" * (new.kind == "i")
        elif self._happens(0.5):
            window += f".orderBy({self._order(columns)})"
            calls = "F.lag($x);F.lead($x, 2)" + ";F.row_number();F.ntile(2)" * (new.kind == "i")
        elif self._happens(0.8):
            ends = self._one("-1, 1;Window.unboundedPreceding, -1;0, Window.unboundedFollowing")
            window += f".orderBy({self._order(columns)}).rowsBetween({ends})"
            calls += ";F.first($x);F.last($x, True)"
        call = self._spelt_out(calls, new.kind, columns, 0)
        return f"{text}.withColumn({new.text!r}, {call}.over({window}))", [*columns, new]

    def _joined(self, text: str, columns: list[Column]) -> Step:
        (other, more), how = self._frame(0), self._one("inner;left;right;full;semi;anti")
        if not (pairs := [(a, b) for a in columns for b in more if a.kind == b.kind]):
            return f"{text}.crossJoin({other})", columns + more
        a, b = self.chance.choice(pairs)
        if self._happens(0.5):
            other, on = f"{other}.withColumnRenamed({b.text!r}, {a.text!r})", repr(a.text)
            more.remove(b)
        else:
            on = f"F.col({a.text!r}).{self._one('__eq__;eqNullSafe;__lt__')}(F.col({b.text!r}))"
            on += f" & {self._column('b', columns + more, 1)}" * self._happens(0.3)
        return f"{text}.join({other}, {on}, {how!r})", columns + more * (how not in "semi anti")

    def _combined(self, text: str, columns: list[Column]) -> Step:
        other, more = self._frame(0)
        if self._happens(0.2):
            return f"{text}.unionByName({other}, allowMissingColumns=True)", columns + more
        kept = self._some(columns, 2)
        items = ", ".join(f"{self._column(c.kind, more, 0)}.alias({c.text!r})" for c in kept)
        how = self._one("union;unionByName;intersect;intersectAll;subtract;exceptAll")
        return f"{text}.select({_names(kept)}).{how}({other}.select({items}))", kept


def _names(columns: Columns) -> list[str]:
    return [column.text for column in columns]
