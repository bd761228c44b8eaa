"""Columns and queries as PySpark source."""

import ast
import datetime
import math
from collections import Counter
from collections.abc import Callable, Mapping

from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import queries as q
from flowlaw.generators.relational import sql
from flowlaw.generators.relational.columns import Column
from flowlaw.generators.relational.queries import Query

_SIGNS = {sign: sign for sign in "+ - * / % != < <= > >=".split()}
_SIGNS |= {"=": "==", "and": "&", "or": "|"}
_METHODS = {
    "<=>": "eqNullSafe", "isnull": "isNull", "isnotnull": "isNotNull", "in": "isin",
    "startswith": "startswith", "endswith": "endswith", "contains": "contains",
}  # fmt: skip
# From this position on, the arguments of a function are Python's own values.
_PLAIN_FROM = {"split": 1, "regexp_replace": 1, "bround": 1, "element_at": 1}
_JOINS = {"semi": "left_semi", "anti": "left_anti"}


def reference(name: str) -> str:
    """Return the string that names a column, in which a dot would reach into a struct."""
    return repr("`{}`".format(name.replace("`", "``")) if set(name) & set(".`*") else name)


class Printer:
    """`functions` is the name of `pyspark.sql.functions`."""

    def __init__(self, functions: str = "F") -> None:
        self.functions = functions

    def column(self, column: Column) -> str:
        return ast.unparse(ast.parse(self._column(column), mode="eval"))

    def condition(self, test: Column) -> str:
        return self.column(c.condition(test))

    def _operand(self, column: Column) -> str:
        """Return `column` for a place that takes a bare value too."""
        value = column.detail
        if not column.is_literal or isinstance(value, datetime.date):
            return self._column(column)
        is_special = isinstance(value, float) and not math.isfinite(value)
        return f"float('{value}')" if is_special else f"({value!r})"

    def _argument(self, column: Column) -> str:
        """Return `column` for a place where a string is a name."""
        return reference(column.detail) if column.op == "name" else self.column(column)

    def _column(self, column: Column) -> str:
        op, args, F = column.op, column.args, self.functions
        match op:
            case "name":
                return f"{F}.col({reference(column.detail)})"
            case "written":
                return f"({column.detail})"
            case "literal" if isinstance(column.detail, datetime.date):
                return f"{F}.lit('{column.detail}').cast('date')"
            case "literal":
                return f"{F}.lit({self._operand(column)})"
            case "case":
                pairs = zip(args[::2], args[1::2], strict=False)
                calls = [f"when({self.condition(test)}, {self._operand(x)})" for test, x in pairs]
                last = [f"otherwise({self._operand(args[-1])})"] * (args[-1] != c.NULL)
                return ".".join([F, *calls, *last])
            case "cast":
                return f"{self._column(args[0])}.cast('{column.type}')"
            case "not" | "negative":
                return f"({'~' if op == 'not' else '-'}{self._column(args[0])})"
            case "count":
                return f"{F}.count('*')"
            case "count_if":
                return f"{F}.count_if({self.condition(args[0])})"
            case "div" if all(part.op != "written" for part in column.parts()):
                return f"{F}.expr({sql.expression(column)!r})"
            case "div":
                return f"{F}.call_function('div', {', '.join(map(self._column, args))})"
            case "substring":
                bounds = self._operand if args[2].is_literal else self._column
                return f"{self._column(args[0])}.substr({', '.join(map(bounds, args[1:]))})"
        if op in _SIGNS:
            first = self._column if args[1].is_literal else self._operand
            return f"({f' {_SIGNS[op]} '.join([first(args[0]), *map(self._operand, args[1:])])})"
        if op in _METHODS:
            others = ", ".join(map(self._operand, args[1:]))
            return f"{self._column(args[0])}.{_METHODS[op]}({others})"
        cut = _PLAIN_FROM.get(op, len(args))
        given = [*map(self._argument, args[:cut]), *(repr(x.detail) for x in args[cut:])]
        return f"{F}.{op}({', '.join(given)})"

    def _outputs(self, outputs: q.Outputs) -> str:
        def output(name: str, column: Column) -> str:
            if q.is_copy(name, column):
                return reference(name)
            return ast.unparse(ast.parse(f"{self._column(column)}.alias({name!r})"))

        return ", ".join(output(*pair) for pair in outputs)

    def _key(self, key: Column, ascends: bool) -> str:
        return self._argument(key) if ascends else f"{self.functions}.desc({self._argument(key)})"

    def call(self, query: Query, other: str) -> list[str]:
        """Return the calls that make one step of its first operand."""
        match query:
            case q.Where(_, test):
                return [f"where({self.condition(test)})"]
            case q.Select(_, outputs):
                return [f"select({self._outputs(outputs)})"]
            case q.Aggregate(_, keys, outputs):
                grouping = [f"groupBy({self._outputs(keys)})"] if keys else []
                return [*grouping, f"agg({self._outputs(outputs)})"]
            case q.Explode(_, array, name):
                return [f"withColumn({name!r}, {self.functions}.explode({self._argument(array)}))"]
            case q.Distinct():
                return ["distinct()"]
            case q.Sort(_, order):
                return [f"orderBy({', '.join(self._key(*key) for key in order)})"]
            case q.Limit(_, count):
                return [f"limit({count})"]
            case q.Union():
                return [f"union({other})"]
            case q.Join(kind="cross"):
                return [f"crossJoin({other})"]
            case q.Join(_, _, kind, using, test):
                on = self.condition(test) if test else repr([*using] if using[1:] else using[0])
                how = "" if kind == "inner" else f", {_JOINS.get(kind, kind)!r}"
                return [f"join({other}, {on}{how})"]
        return []

    def chain(
        self,
        root: Query,
        table: Callable[[str], str] = str,
        define: Callable[[Query, Chain], str] | None = None,
    ) -> Chain:
        """Return `root` as calls. `define` names a step that is read twice, or is an argument."""
        readers = Counter(q.reads(root))
        arguments = {x for step in q.steps(root) for x in q.operands(step)[1:]}
        chains: dict[Query, Chain] = {}
        for step in q.steps(root):
            if isinstance(step, q.Table):
                chains[step] = Chain(table(step.name))
                continue
            first, *others = (chains[operand] for operand in q.operands(step))
            chains[step] = first.then(*self.call(step, "".join(map(str, others))))
            if define and (readers[step] > 1 or step in arguments):
                chains[step] = Chain(define(step, chains[step]))
        return chains[root]


def function(
    header: str,
    query: Query,
    wishes: Mapping[Query, str],
    tables: Mapping[str, str],
    taken: set[str],
    ending: tuple[str, ...] = (),
) -> str:
    """Return a module with the function `header`. `tables` has an expression for each table."""
    printer, lines = Printer(q.fresh("F", taken)), list[str]()

    def define(step: Query, chain: Chain) -> str:
        name = q.fresh(q.wish_for(step, wishes), taken)
        lines.append(chain.statement(f"{name} = "))
        return name

    result = printer.chain(query, tables.__getitem__, define).then(*ending)
    lines.append(result.statement("return "))
    imports = f"from pyspark.sql import functions as {printer.functions}\n\n\n"
    body = "\n".join(lines)
    return imports * (f"{printer.functions}." in body) + f"{header}\n{body}\n"
