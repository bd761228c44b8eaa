"""A query as Spark SQL. Steps share one `SELECT` where the order of its clauses allows."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import queries as q
from flowlaw.generators.relational.columns import Column
from flowlaw.generators.relational.queries import Query

WIDTH = 88
_LEVELS = {
    "or": 1, "and": 2, "not": 3,
    **dict.fromkeys("= != < <= > >= <=> isnull isnotnull in".split(), 4),
    "+": 5, "-": 5, "*": 6, "/": 6, "%": 6, "div": 6, "negative": 7,
}  # fmt: skip
_RESERVED = frozenset(
    """all and anti any array as asc at between both by case cast check cluster collate column
    constraint create cross cube current_date current_time current_timestamp current_user default
    desc distinct distribute div else end escape except exists false fetch filter for foreign from
    full function grant group having if ilike in inner insert intersect interval into is join
    lateral leading left like limit lock map minus natural not null offset on only or order outer
    over overlaps partition pivot primary qualify range references regexp right rlike rollup row
    rows select semi session_user set some sort struct table tablesample then to trailing true
    union unique unknown unpivot update user using values when where window with xor""".split()
)
_JOINS = {
    "inner": "JOIN", "left": "LEFT JOIN", "right": "RIGHT JOIN", "full": "FULL JOIN",
    "semi": "LEFT SEMI JOIN", "anti": "LEFT ANTI JOIN", "cross": "CROSS JOIN",
}  # fmt: skip


def identifier(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in _RESERVED
    return name if is_plain else "`{}`".format(name.replace("`", "``"))


def table_name(name: str) -> str:
    return ".".join(map(identifier, name.split(".")))


def literal(value: object) -> str:
    if isinstance(value, str):
        # Spark puts a variable in place of `${name}`, even within quotes.
        text = value.replace("\\", "\\\\").replace("'", "\\'")
        return (
            "'"
            + re.sub(r"[\0-\x1f\x7f-\xa0]|\$(?=\{)", lambda m: f"\\u{ord(m[0]):04x}", text)
            + "'"
        )
    if isinstance(value, float):  # without the D it would be a decimal
        return f"{value!r}D" if math.isfinite(value) else f"CAST('{value}' AS DOUBLE)"
    if isinstance(value, datetime.date):
        return f"DATE '{value}'"
    return "NULL" if value is None else str(value).upper()


def expression(column: Column, level: int = 0) -> str:
    """Return `column` for a place that needs brackets around operators below `level`."""
    op, args, own = column.op, column.args, _LEVELS.get(column.op, 8)
    match op:
        case "name":
            return identifier(column.detail)
        case "written":
            return str(column.detail)
        case "literal":
            text = literal(column.detail)
            own = _LEVELS["negative"] if text[0] == "-" else own
        case "case":
            text = " ".join(["CASE", *_branches(column), "END"])
        case "cast":
            text = f"CAST({expression(args[0])} AS {column.type.sql})"
        case "and" | "or":
            text = f" {op.upper()} ".join(expression(arg, _LEVELS["not"]) for arg in args)
        case "not" | "negative":
            text = ("NOT " if op == "not" else "-") + expression(args[0], 8)
        case "isnull" | "isnotnull":
            text = f"{expression(args[0], own + 1)} IS {'NOT ' * (op != 'isnull')}NULL"
        case "in":
            text = f"{expression(args[0], own + 1)} IN ({_listed(args[1:])})"
        case "count_if":
            text = f"count_if({condition(args[0])})"
        case "count" | "count_distinct":
            text = f"count(DISTINCT {_listed(args)})" if args else "count(*)"
        case _ if op in _LEVELS:
            left = expression(args[0], own + (own == _LEVELS["="]))
            text = f"{left} {op.upper()} {expression(args[1], own + 1)}"
        case _:
            text = f"{op}({_listed(args)})"
    return f"({text})" if own < level else text


def condition(test: Column) -> str:
    return expression(c.condition(test))


def _listed(columns: Iterable[Column]) -> str:
    return ", ".join(map(expression, columns))


def _branches(case: Column) -> list[str]:
    pairs, last = zip(case.args[::2], case.args[1::2], strict=False), case.args[-1]
    branches = [f"WHEN {condition(test)} THEN {expression(value)}" for test, value in pairs]
    return branches if last == c.NULL else [*branches, f"ELSE {expression(last)}"]


def _output(name: str, column: Column) -> str:
    text = expression(column)
    if column.op == "case" and len(text) > WIDTH - 20:
        text = "\n".join(["CASE", *(f"  {branch}" for branch in _branches(column)), "END"])
    return text if q.is_copy(name, column) else f"{text} AS {identifier(name)}"


def _clause(keyword: str, items: list[str], separator: str = ",") -> list[str]:
    line = f"{keyword} {f'{separator} '.join(items)}"
    if "\n" not in line and (len(line) <= WIDTH or len(items) < 2):
        return [line] if items else []
    if separator != ",":
        return [f"{keyword} {items[0]}", *(f" {separator} {item}" for item in items[1:])]
    return [keyword, *(f"  {row}" for row in ",\n".join(items).split("\n"))]


def _tests(keyword: str, test: Column) -> list[str]:
    test = c.condition(test)
    parts = test.args if test.op == "and" else () if test == c.TRUE else (test,)
    return _clause(keyword, [expression(x, _LEVELS["not"] * (x != test)) for x in parts], " AND")


@dataclass(frozen=True)
class _Block:
    """One `SELECT`. All of its expressions read the columns of its source."""

    source: list[str]  # the lines from FROM on
    outputs: dict[str, Column]
    name: str | None = None  # of the source, if that is a single one
    where: Column = c.TRUE
    keys: tuple[Column, ...] | None = None
    having: Column = c.TRUE
    is_distinct: bool = False
    order: list[str] = field(default_factory=list)
    limit: int | None = None

    def inlined(self, column: Column) -> Column:
        return column.changed(
            lambda x: self.outputs[x.detail].or_null(x.nullable) if x.op == "name" else None
        )

    def _key(self, key: Column) -> str:
        """A long key goes by its place among the outputs."""
        text, outputs = expression(key), list(self.outputs.values())
        return str(outputs.index(key) + 1) if len(text) > WIDTH // 2 and key in outputs else text

    @property
    def copies(self) -> bool:
        return all(column.op == "name" for column in self.outputs.values())

    @property
    def is_open(self) -> bool:
        """Whether further steps can join it without repeating what it computes."""
        return (
            not self.is_distinct and self.limit is None and (self.keys is not None or self.copies)
        )

    def lines(self) -> list[str]:
        items = [_output(name, column) for name, column in self.outputs.items()]
        return [
            *_clause("SELECT" + " DISTINCT" * self.is_distinct, items),
            *self.source,
            *_tests("WHERE", self.where),
            *_clause("GROUP BY", list(map(self._key, self.keys or ()))),
            *_tests("HAVING", self.having),
            *_clause("ORDER BY", self.order),
            *[f"LIMIT {self.limit}"] * (self.limit is not None),
        ]


class _Printer:
    def __init__(self, root: Query, wishes: Mapping[Query, str]) -> None:
        self.wishes, self.readers = wishes, Counter(q.reads(root))
        self.taken = {x.name.lower() for x in q.steps(root) if isinstance(x, q.Table)}
        self.named: dict[Query, str] = {}
        self.common: list[str] = []  # the parts of the WITH clause

    def name(self, query: Query) -> str:
        if isinstance(query, q.Table):
            return table_name(query.name)
        if query not in self.named:
            body = "".join(f"  {line}\n" for line in self.lines(query))
            self.named[query] = identifier(q.fresh(q.wish_for(query, self.wishes), self.taken))
            self.common.append(f"{self.named[query]} AS (\n{body})")
        return self.named[query]

    def lines(self, query: Query) -> list[str]:
        if isinstance(query, q.Union):
            return [*self.lines(query.source), "UNION ALL", *self.lines(query.other)]
        return self._block(query).lines()

    def _from(self, query: Query, lines: list[str] | None = None) -> _Block:
        name = None if lines else self.name(query)
        outputs = {x: c.named(x, c.NULL.type) for x in q.names_of(query)}
        return _Block(lines or [f"FROM {name}"], outputs, name)

    def _open(self, query: Query, before_groups: bool = False) -> _Block:
        """Return a block with the rows of `query`, which a further step can join."""
        is_shared = self.readers[query] > 1 and not isinstance(query, q.Where)
        if is_shared or query in self.named:
            return self._from(query)
        block = self._block(query)
        is_open = block.is_open and not (before_groups and block.keys is not None)
        return block if is_open else self._from(query)

    def _block(self, query: Query) -> _Block:
        match query:
            case q.Table() | q.Union():
                return self._from(query)
            case q.Where(source, test):
                block = self._open(source)
                if block.keys is None:
                    return replace(block, where=c.both(block.where, block.inlined(test)))
                return replace(block, having=c.both(block.having, block.inlined(test)))
            case q.Select(q.Sort(source, order), outputs):
                # ORDER BY would take a name for that of an output.
                block, own = self._from(source), {name.lower() for name, _ in outputs}
                keys = _order((_qualified(key, own, block.name), up) for key, up in order)
                return replace(block, outputs=dict(outputs), order=keys)
            case q.Select(source, outputs):
                block = self._open(source)
                return replace(block, outputs={name: block.inlined(x) for name, x in outputs})
            case q.Aggregate(source, groups, outputs):
                block = self._open(source, before_groups=True)
                made = {name: block.inlined(x) for name, x in groups + outputs}
                return replace(block, outputs=made, keys=tuple(made[x] for x, _ in groups))
            case q.Explode(source, array, name):
                view = f"LATERAL VIEW explode({expression(array)}) AS {identifier(name)}"
                return self._from(query, [f"FROM {self.name(source)}", view])
            case q.Distinct(source):
                return replace(self._block(source), is_distinct=True)
            case q.Sort(source, order):
                return replace(self._block(source), order=_order(order))
            case q.Limit(source, count):
                return replace(self._block(source), limit=count)
            case q.Join():
                return self._from(query, self._join(query))

    def _join(self, join: q.Join) -> list[str]:
        left, right = self.name(join.source), self.name(join.other)
        if left == right:
            right += f" AS {identifier(q.fresh('other', self.taken))}"
        line = f"{_JOINS[join.kind]} {right}"
        line += f" USING ({', '.join(map(identifier, join.using))})" if join.using else ""
        return [f"FROM {left}", line + (f" ON {condition(join.test)}" if join.test else "")]


def _qualified(column: Column, names: set[str], table: str | None) -> Column:
    def change(part: Column) -> Column | None:
        if part.op != "name" or part.detail.lower() not in names:
            return None
        return Column("written", (), part.type, f"{table}.{identifier(part.detail)}")

    return column.changed(change)


def _order(order: Iterable[tuple[Column, bool]]) -> list[str]:
    return [expression(key) + " DESC" * (not ascends) for key, ascends in order]


def statement(query: Query, wishes: Mapping[Query, str]) -> str:
    printer = _Printer(query, wishes)
    main = "\n".join(printer.lines(query))
    common = "WITH " + ",\n".join(printer.common) + "\n" if printer.common else ""
    return f"{common}{main}\n"
