"""Variations of a program's source: rewrites that keep its meaning, and damage that may not.

A rule is a pattern and its replacement. A capital letter matches any expression; D and E are
datasets. Nothing relies on a rule being what it is called, since every pair is also run.
"""

import ast
import copy
import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any

Rule = tuple[str, str]
ADD = "lambda a, b: a + b"

REWRITES: Sequence[Rule] = (
    ("A + B", "B + A"),
    ("A * B", "B * A"),
    ("A - B", "A + -B"),
    ("A % B", "A - A // B * B"),
    ("A < B", "B > A"),
    ("A <= B", "not A > B"),
    ("A > B", "A >= B + 1"),
    ("A >= B", "A - B >= 0"),
    ("A != B", "not A == B"),
    ("A or B", "A if A else B"),
    ("A if C else B", "B if not C else A"),
    ("max(A, B)", "B if B > A else A"),
    ("abs(A)", "max(A, -A)"),
    ("sorted(A)[0]", "sorted(A, reverse=True)[-1]"),
    ("D.map(F)", "D.flatMap(lambda x: [F(x)])"),
    ("D.map(F)", "D.mapPartitions(lambda part: map(F, part))"),
    ("D.map(F).map(G)", "D.map(lambda x: G(F(x)))"),
    ("D.map(F).filter(G)", "D.filter(lambda x: G(F(x))).map(F)"),
    ("D.filter(F)", "D.flatMap(lambda x: [x] if F(x) else [])"),
    ("D.filter(F).filter(G)", "D.filter(lambda x: F(x) and G(x))"),
    ("D.filter(F).count()", "D.map(lambda x: 1 if F(x) else 0).sum()"),
    ("D.mapValues(F)", "D.map(lambda x: (x[0], F(x[1])))"),
    ("D.flatMapValues(F)", "D.flatMap(lambda x: [(x[0], y) for y in F(x[1])])"),
    ("D.values()", "D.map(lambda x: x[1])"),
    ("D.union(E)", "E.union(D)"),
    ("D.union(E).filter(F)", "D.filter(F).union(E.filter(F))"),
    ("D.intersection(E)", "E.intersection(D)"),
    ("D.distinct()", "D.map(lambda x: (x, 0)).reduceByKey(min).keys()"),
    ("D.join(E)", "E.join(D).mapValues(lambda x: (x[1], x[0]))"),
    ("D.join(E)", "D.cogroup(E).flatMapValues(lambda x: [(y, z) for y in x[0] for z in x[1]])"),
    ("D.leftOuterJoin(E)", "E.rightOuterJoin(D).mapValues(lambda x: (x[1], x[0]))"),
    ("D.subtractByKey(E)", "D.cogroup(E).flatMapValues(lambda x: [] if len(x[1]) else x[0])"),
    ("D.reduceByKey(F)", "D.combineByKey(lambda x: x, F, F)"),
    ("D.reduceByKey(F)", "D.groupByKey().mapValues(lambda x: reduce(F, x))"),
    ("reduce(F, A, Z)", "reduce(F, [Z, *A])"),
    ("D.reduceByKey(max)", "D.groupByKey().mapValues(max)"),
    ("D.reduceByKey(min)", "D.groupByKey().mapValues(lambda x: sorted(x)[0])"),
    ("D.foldByKey(Z, F)", "D.aggregateByKey(Z, F, F)"),
    ("D.aggregateByKey(Z, F, G)", "D.combineByKey(lambda x: F(Z, x), F, G)"),
    ("D.groupByKey().mapValues(sum)", f"D.foldByKey(0, {ADD})"),
    ("D.groupByKey().mapValues(len)", f"D.mapValues(lambda x: 1).reduceByKey({ADD})"),
    ("D.sortByKey()", "D.sortBy(lambda x: x[0])"),
    ("D.count()", "D.map(lambda x: 1).sum()"),
    ("D.count()", "len(D.collect())"),
    ("D.sum()", f"D.fold(0, {ADD})"),
    ("D.max()", "D.reduce(max)"),
    ("D.min()", "min(D.collect())"),
    ("D.mean()", "D.sum() / D.count() if D.count() else 0.0"),
    ("D.fold(Z, F)", "D.aggregate(Z, F, F)"),
    ("D.top(N)", "sorted(D.collect(), reverse=True)[:N]"),
    ("D.sortBy(F).take(N)", "D.takeOrdered(N, key=F)"),
    ("D.first()", "D.take(1)[0]"),
    ("D.countByKey()", "D.keys().countByValue()"),
    ("D.collectAsMap()", "dict(D.collect())"),
    ("xs", "xs.cache()"),
)

_NEIGHBOURS = (
    ("A + B", "A - B", "A * B"),
    ("A // B", "A % B", "int(A / B)"),
    ("A < B", "A <= B", "A != B"),
    ("A > B", "A >= B", "A == B"),
    ("A or B", "A and B", "B if A is None else A"),
    ("-2", "-1", "0", "1"),
    ("0", "None"),
    ("1", "2", "3"),
    ("max", "min", "sum"),
    ("D.join(E)", "D.leftOuterJoin(E)", "D.rightOuterJoin(E)", "D.fullOuterJoin(E)", "E.join(D)"),
    ("D.subtract(E)", "D.subtractByKey(E)", "D.intersection(E)"),
    ("D.reduceByKey(F)", "D.foldByKey(0, F)", "D.foldByKey(1, F)"),
    ("D.reduce(F)", "D.fold(0, F)"),
    ("D.max()", "D.fold(0, max)", "D.first()"),
    ("D.top(N)", "D.take(N)", "D.takeOrdered(N)"),
    ("D.sortByKey()", "D.sortByKey(False)", "D.sortBy(lambda x: x)"),
    ("xs", "ys"),
    ("add", "max"),
    ("True", "False"),
    ("A in B", "A not in B"),
    ("A.weekday()", "A.isoweekday()"),
    ("heapq.nlargest", "heapq.nsmallest"),
    ("heapq.heappushpop(A, B)", "heapq.heapreplace(A, B)", "heapq.heappush(A, B)"),
)
DAMAGE: Sequence[Rule] = (
    *((a, b) for group in _NEIGHBOURS for a in group for b in group if a != b),
    ("A and B", "B and A"),
    ("A if C else B", "A"),
    ("A is not None", "A"),
    ("abs(A)", "A"),
    ("ValueError", "TypeError"),
    ("'0.25'", "'0.250'"),
    ("A.partition(B)", "A.rpartition(B)"),
    ("A.split(B, C)", "A.rsplit(B, C)"),
    ("D.partitionBy(N)", "D.repartition(N)"),
    ("D.count()", "D.take(1)"),
    ("D.count()", "D.union(D).count()"),
    ("A.add(B)", "A"),
    ("A.append(B)", "A"),
    ("A.append(B)", "A.extend([B, B])"),
    ("A.get(B, C)", "A[B]"),
    ("A.get(B, C)", "C"),
    ("heapq.heappush(A, B)", "A.append(B)"),
    ("set(A)", "list(A)"),
    ("sorted(A)", "list(A)"),
    ("reduce(F, A, Z)", "reduce(F, A)"),
    (ADD, "lambda a, b: a + b + 1"),
    (ADD, "lambda a, b: a + b if b != 2 else a"),
    ("D.distinct()", "D"),
    ("D.filter(F)", "D"),
    ("D.filter(F)", "D.subtract(D.filter(lambda x: not F(x))).distinct()"),
    ("D.map(F)", "D.distinct().map(F)"),
    ("D.map(F).count()", "D.count()"),
    ("D.map(F).filter(G)", "D.filter(G).map(F)"),
    ("D.filter(F).filter(G)", "D.filter(G).filter(F)"),
    ("D.mapValues(F).keys()", "D.keys()"),
    ("D.mapValues(F).count()", "D.count()"),
    ("D.mapValues(F).reduceByKey(G)", "D.reduceByKey(G).mapValues(F)"),
    ("D.reduceByKey(F).filter(G)", "D.filter(G).reduceByKey(F)"),
    ("D.reduceByKey(F)", "D.reduceByKey(lambda x, y: F(y, x))"),
    ("D.reduceByKey(F)", "D.distinct().reduceByKey(F)"),
    ("D.aggregateByKey(Z, F, G)", "D.aggregateByKey(Z, F, F)"),
    ("D.groupByKey()", "D.distinct().groupByKey()"),
    ("D.union(E)", "D.union(E).distinct()"),
    ("D.subtract(E)", "D.subtract(E).distinct()"),
    ("D.intersection(E)", "D.subtract(D.subtract(E))"),
    ("D.join(E)", "D.join(E.distinct())"),
    ("D.join(E)", "D.leftOuterJoin(E).filter(lambda x: x[1][1] is not None)"),
    ("D.sortBy(F)", "D"),
    ("D.sortBy(F)", "D.sortBy(F).repartition(2)"),
    ("D.sortBy(F).first()", "D.min(key=F)"),
    ("D.count()", "D.distinct().count()"),
    ("D.sum()", f"D.reduce({ADD})"),
    ("D.isEmpty()", "D.count() == 0"),
    ("xs", "xs.repartition(2)"),
    ("xs", "xs.filter(lambda x: x[1] != 2)"),
    ("xs", "xs.filter(lambda x: x[0] // x[0])"),
)


@functools.cache
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _is_hole(node: Any) -> bool:
    return isinstance(node, ast.Name) and node.id.isupper()


def _matches(pattern: Any, node: Any, holes: dict[str, ast.expr]) -> bool:
    if _is_hole(pattern):
        first = holes.setdefault(pattern.id, node)
        return first is node or ast.dump(first) == ast.dump(node)
    if type(pattern) is not type(node):
        return False
    if isinstance(pattern, list):
        pairs = zip(pattern, node, strict=False)
        return len(pattern) == len(node) and all(_matches(a, b, holes) for a, b in pairs)
    if isinstance(pattern, ast.AST):
        return all(_matches(a, getattr(node, name), holes) for name, a in ast.iter_fields(pattern))
    return bool(pattern == node)


class _Filled(ast.NodeTransformer):
    def __init__(self, holes: dict[str, ast.expr]) -> None:
        self.holes = holes

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.holes.get(node.id, node)


class _Replaced(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self.new if node is self.old else self.generic_visit(node)


def _sites(nodes: list[ast.AST], pattern: ast.expr) -> Iterator[tuple[ast.AST, dict[str, Any]]]:
    for node in nodes:
        holes: dict[str, ast.expr] = {}
        if type(node) is type(pattern) and _matches(pattern, node, holes):
            yield node, holes


def _varied(chance: random.Random, source: str, rules: Sequence[Rule]) -> str:
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    # Rules about datasets come first more often, since those about scalars match nearly always.
    order = sorted(rules, key=lambda rule: chance.random() / (1 + 3 * rule[0].count(".")))
    for pattern, replacement in order:
        if sites := list(_sites(nodes, _parsed(pattern))):
            old, holes = chance.choice(sites)
            new = _Filled(holes).visit(copy.deepcopy(_parsed(replacement)))
            return ast.unparse(_Replaced(old, new).visit(tree)) + "\n"
    return source


def rewritten(chance: random.Random, source: str) -> str:
    """Return `source` after one rewrite that is valid where the layout does not matter."""
    return _varied(chance, source, REWRITES)


def damaged(chance: random.Random, source: str) -> str:
    """Return `source` with one slip. Some slips happen to be harmless."""
    return _varied(chance, source, DAMAGE)
