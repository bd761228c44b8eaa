"""Aggregating sooner: a combiner in place of a group, and an aggregation before a join."""

import ast
import functools
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

from flowlaw.generators.codegen import expressions as e
from flowlaw.generators.codegen.expressions import as_lambda, parsed
from flowlaw.generators.rewriting.formulas import MAPS, function_of, through
from flowlaw.generators.rewriting.inlining import inlined, meaning
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.spec.python.variables import free_names

# Variables that stand for the parts of a record, until a lambda gives them names.
KEY, GROUP, ITEM, TOTAL, A, B = "_key", "_group", "_item", "_total", "_a", "_b"
_SIDES = "_left", "_right"


@dataclass(frozen=True)
class Comprehension:
    """`head` for each item of the group that passes `guard`."""

    head: ast.expr
    guard: ast.expr | None = None
    is_set: bool = False

    def where(self, condition: ast.expr) -> "Comprehension":
        both = parsed("a and b", a=self.guard, b=condition) if self.guard else condition
        return replace(self, guard=both)

    def item(self, text: str, zero: str) -> ast.expr:
        value = parsed(text, head=self.head)
        return ast.IfExp(self.guard, value, parsed(zero)) if self.guard else value


def _comprehension(node: ast.expr) -> Comprehension | None:
    match node:
        case ast.Name(name) if name == GROUP:
            return Comprehension(parsed(ITEM))
        case ast.Call(f, [inner], []) if found := _comprehension(inner):
            if meaning(f) in (set, frozenset):
                return replace(found, is_set=True)
            return found if meaning(f) in (list, tuple, iter, sorted) else None
        case ast.Call(f, [g, inner], []) if (found := _comprehension(inner)) and not found.is_set:
            if meaning(f) is map:
                return replace(found, head=inlined(g, [found.head]))
            return found.where(inlined(g, [found.head])) if meaning(f) is filter else None
        case ast.GeneratorExp(x, [loop]) | ast.ListComp(x, [loop]) | ast.SetComp(x, [loop]):
            if (found := _comprehension(loop.iter)) is None or found.is_set:
                return None
            names = e.unpacked(loop.target, found.head)
            for condition in loop.ifs:
                found = found.where(e.substituted(condition, names))
            return Comprehension(e.substituted(x, names), found.guard, type(node) is ast.SetComp)
    return None


class _Monoids:
    """The comprehensions that some expressions take of a group, as one product of monoids."""

    def __init__(self) -> None:
        self.parts: dict[tuple[str, str], tuple[ast.expr, ast.expr]] = {}

    def _part(self, item: ast.expr, merge: ast.expr) -> ast.expr:
        name = ast.unparse(item), ast.unparse(merge)
        self.parts.setdefault(name, (item, merge))
        return parsed(f"{TOTAL}[{[*self.parts].index(name)}]")

    def _sum(self, bag: Comprehension, text: str) -> ast.expr:
        return self._part(bag.item(text, "0"), parsed(f"{A} + {B}"))

    def extracted(self, node: ast.expr) -> ast.expr:
        return e.changed(node, self._aggregate)

    def _aggregate(self, node: ast.expr) -> ast.expr | None:
        if (bag := _comprehension(node)) and bag.is_set:
            if isinstance(node, ast.SetComp) or meaning(getattr(node, "func", node)) is set:
                return self._part(bag.item("{head}", "set()"), parsed(f"{A} | {B}"))
        if not (isinstance(node, ast.Call) and node.args):
            return None
        f, bag = meaning(node.func), _comprehension(node.args[-1])
        if bag is None or bag.is_set:
            return None
        pair = [parsed(A), parsed(B)]
        if f is functools.reduce and bag.guard is None:
            return self._part(bag.head, inlined(node.args[0], pair))
        if len(node.args) > 1:
            return None
        if f in (min, max) and bag.guard is None:
            keys = [keyword for keyword in node.keywords if keyword.arg == "key"]
            return self._part(bag.head, ast.Call(node.func, pair, keys))
        if f in (sum, math.fsum, len):
            return self._sum(bag, "1" if f is len else "head")
        if f in (statistics.mean, statistics.fmean):
            return parsed("a / b", a=self._sum(bag, "head"), b=self._sum(bag, "1"))
        if f in (any, all):
            merge = parsed(f"{A} {'or' if f is any else 'and'} {B}")
            return self._part(bag.item("bool(head)", str(f is all)), merge)
        return None

    def create(self) -> ast.expr:
        return _one_or_tuple([item for item, _ in self.parts.values()])

    def merge(self) -> ast.expr:
        merges = [merge for _, merge in self.parts.values()]
        if len(merges) > 1:
            fields = ({x: parsed(f"{x}[{i}]") for x in (A, B)} for i in range(len(merges)))
            merges = list(map(e.substituted, merges, fields))
        return _one_or_tuple(merges)

    def total(self, text: str) -> str:
        """Return `text` as a tuple of the parts, which it is already if there are several."""
        return text if len(self.parts) > 1 else f"({text},)"


def _one_or_tuple(parts: list[ast.expr]) -> ast.expr:
    return ast.Tuple(parts, ast.Load()) if len(parts) > 1 else parts[0]


def _mapped(record: ast.expr, value: str, holder: str = "{}") -> str:
    """Return the shortest call that makes `record` of a pair, which is (`KEY`, `value`)."""
    match e.simplified(record):
        case ast.Tuple([ast.Name(name), new]) if name == KEY and KEY not in free_names(new):
            function = as_lambda(new, ["v"], **{value: holder.format("{0}")})
            repeats_total = value == TOTAL and function == "lambda v: (v[0], v[1])"
            return "" if function == "lambda v: v" or repeats_total else f".mapValues({function})"
    return f".map({as_lambda(record, ['kv'], **{KEY: '{0}[0]', value: holder.format('{0}[1]')})})"


def _reads_group(*nodes: ast.expr) -> bool:
    return any(GROUP in free_names(node) for node in nodes)


def combiner(step: Step) -> Iterator[Proposal]:
    grouping, *later = step.run_of({*MAPS, "filter"})
    if grouping.method not in ("groupByKey", "groupBy") or not later:
        return
    record, conditions = parsed(f"({KEY}, {GROUP})"), []
    for each in later:
        if not _reads_group(_Monoids().extracted(record)):
            return  # an earlier step has had this proposal
        if each.method == "filter":
            conditions.append(function_of(each).at(record))
        else:
            record = through([each], record)
    monoids = _Monoids()
    record, *conditions = map(monoids.extracted, (record, *conditions))
    if not monoids.parts or _reads_group(record, *conditions, monoids.create()):
        return
    after, options = str(grouping.source), list(map(ast.unparse, grouping.arguments))
    if grouping.method == "groupBy":
        after += f".keyBy({options.pop(0)})"
    after += _mapped(parsed(f"({KEY}, item)", item=monoids.create()), ITEM)
    merge = as_lambda(monoids.merge(), ["a", "b"], **{A: "{0}", B: "{1}"})
    after += f".reduceByKey({', '.join([merge, *options])})"
    for condition in conditions:
        parts = {KEY: "{0}[0]", TOTAL: monoids.total("{0}[1]")}
        after += f".filter({as_lambda(condition, ['kv'], **parts)})"
    after += _mapped(record, TOTAL, monoids.total("{}"))
    words = f"combine within each partition, in place of {grouping.method}"
    yield Proposal("combiner", words, step, after, (grouping, *later[:-1]))


def _share_of(value: ast.expr, side: str, other: str) -> tuple[ast.expr, ast.expr] | None:
    """Return the one part of `value` that a side computes alone, and `value` in terms of it."""
    shares: dict[str, ast.expr] = {}

    def change(part: ast.expr) -> ast.expr | None:
        if other in free_names(part) or not (part is value or side in free_names(part)):
            return None
        shares[ast.unparse(part)] = part
        return parsed(side)

    rest = e.changed(value, change)
    return (*shares.values(), rest) if len(shares) == 1 else None  # type: ignore[return-value]


def aggregate_before_join(step: Step) -> Iterator[Proposal]:
    if step.method not in ("reduceByKey", "sum", "count"):
        return
    join, *between = step.source.run_of(MAPS)
    if join.method not in ("join", "leftOuterJoin", "rightOuterJoin") or len(join.operands) != 2:
        return
    record = through(between, parsed(f"({KEY}, ({', '.join(_SIDES)}))"))
    key, value = None, parsed("1") if step.method == "count" else record
    early, late = "reduceByKey(lambda a, b: a + b)", "sum()"
    if step.method == "reduceByKey":
        key, value = (e.simplified(parsed(f"pair[{i}]", pair=record)) for i in (0, 1))
        early = late = step.call
    for index, (side, other) in enumerate((_SIDES, _SIDES[::-1])):
        found = _share_of(value, side, other)
        if found is None or (key and side in free_names(key)):
            continue
        if join.operands[index].method == "reduceByKey":
            continue
        share, rest = found
        operands = list(map(str, join.operands))
        operands[index] += f"{_mapped(parsed(f'({KEY}, x)', x=share), side)}.{early}"
        pair = {name: parsed(f"{ITEM}[{i}]") for i, name in enumerate(_SIDES)}
        result = e.substituted(ast.Tuple([key, rest], ast.Load()) if key else rest, pair)
        after = f"{join.call_on(operands)}{_mapped(result, ITEM)}.{late}"
        words = f"aggregate the {side.strip('_')} side before the {join.method}"
        yield Proposal("aggregate before join", words, step, after, (join, *between))
