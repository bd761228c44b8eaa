"""Random well-typed PySpark programs, as source text.

Every dataset holds pairs of ints, so any step can follow any other. What `program` makes is
independent of layout. What `risky_program` makes may depend on it, hold None, and raise.
"""

import linecache
import random
from collections.abc import Callable, Mapping
from typing import Any

OPERATORS = ("+", "-", "*", "//", "%")
COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")
REDUCERS = ("lambda a, b: a + b", "max", "min", "lambda a, b: a if a > b else b")
SUMMARIES = ("sum", "len", "max", "min", "lambda vs: len(set(vs))", "lambda vs: sorted(vs)[0]")
ACTIONS = ("", "", "", ".count()", ".values().sum()", ".top(2)", ".keys().max()", ".countByKey()")
JOINS = ("join", "join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin")
RISKY_REDUCERS = tuple(
    f"lambda a, b: {body}"
    for body in (
        *("a - b", "a", "a * b", "a + b + 1", "a or b", "a if abs(a) > abs(b) else b"),
        *("min(a + b, 3)", "(a + b) % 3"),
    )
)
RISKY_SUMMARIES = (
    *SUMMARIES,
    "lambda vs: list(vs)[0]",
    "lambda vs: sorted(vs)[1]",
    "lambda vs: max(vs, key=abs)",
    "lambda vs: sum(v for v in vs if v)",
)
PARTITION_SUMMARIES = ("sum(r[1] for r in rs)", "len(list(rs))")
RISKY_ACTIONS = (
    ".first()",
    ".take(2)",
    ".top(2)",
    ".isEmpty()",
    ".collectAsMap()",
    ".countByKey()",
    ".lookup(0)",
    ".values().mean()",
    ".max(key=lambda r: r[1])",
    ".takeOrdered(1, key=lambda r: r[0])",
    ".sortBy(lambda r: r).take(2)",
    ".sortBy(lambda r: r).first()",
    ".sortByKey().keys().collect()",
)


def expression(chance: random.Random, names: list[str], depth: int = 2) -> str:
    """Return an int expression over `names`. It may divide by zero."""
    if depth == 0 or chance.random() < 0.3:
        return chance.choice([*names, *names, str(chance.randint(-2, 3))])
    a, b = (expression(chance, names, depth - 1) for _ in range(2))
    op = chance.choice(OPERATORS)
    if op in ("//", "%") and chance.random() < 0.9:
        b = str(chance.choice((2, 3, -2)))
    conditional = f"({a} if {condition(chance, names, depth - 1)} else {b})"
    return chance.choice([f"({a} {op} {b})"] * 4 + [f"max({a}, {b})", f"abs({a})", conditional])


def condition(chance: random.Random, names: list[str], depth: int = 1) -> str:
    a, b = (expression(chance, names, depth) for _ in range(2))
    return f"{a} {chance.choice(COMPARISONS)} {b}"


def step(chance: random.Random, datasets: list[str]) -> str:
    """Return a dataset of pairs, made from the last of `datasets` and perhaps another."""

    def pair() -> str:
        return f"({expression(chance, fields, 1)}, {expression(chance, fields)})"

    fields, other = ["r[0]", "r[1]"], chance.choice(datasets)
    joined = f".mapValues(lambda v: {expression(chance, ['(v[0] or 0)', '(v[1] or 0)'])})"
    join = chance.choice(JOINS)
    calls = (
        f"map(lambda r: {pair()})",
        f"filter(lambda r: {condition(chance, fields)})",
        f"flatMap(lambda r: [r, {pair()}] if {condition(chance, fields)} else [])",
        f"mapValues(lambda v: {expression(chance, ['v'])})",
        f"mapPartitions(lambda rs: ({pair()} for r in rs))",
        f"reduceByKey({chance.choice(REDUCERS)})",
        "aggregateByKey(0, lambda n, v: n + v * v, lambda a, b: a + b)",
        f"groupByKey().mapValues({chance.choice(SUMMARIES)})",
        f"cogroup({other}).mapValues(lambda g: sum(g[0]) - len(g[1]))",
        f"{chance.choice(('union', 'subtract', 'intersection', 'subtractByKey'))}({other})",
        f"{join}({other}){joined}",
        chance.choice(("distinct()", "distinct()", "cache()", "repartition(2)", "coalesce(1)")),
    )
    return f"{datasets[-1]}.{chance.choice(calls)}"


def program(chance: random.Random, most_steps: int = 4) -> str:
    """Return the source of a function `job(xs, ys)`."""
    datasets, lines = ["ys", "xs"], ["def job(xs, ys):"]
    for number in range(chance.randint(1, most_steps)):
        lines.append(f"    d{number} = {step(chance, datasets)}")
        datasets.append(f"d{number}")
    return "\n".join([*lines, f"    return {datasets[-1]}{chance.choice(ACTIONS)}", ""])


def _risky_step(chance: random.Random, datasets: list[str]) -> str:
    fields, other = ["r[0]", "r[1]"], chance.choice(datasets)
    value, test = expression(chance, fields, 1), condition(chance, fields, 0)
    reducer, zero = _reducer(chance), chance.choice((0, 0, 0, 1, -1))
    looped = chance.choice(("vs", "sorted(vs)", f"vs, {zero}"))
    calls = (
        f"map(lambda r: (r[0], {value} if {test} else None))",
        f"map(lambda r: (r[0], {value} // r[1]))",
        f"map(lambda r: ({value}, r[1]))",
        f"filter(lambda r: r[1] is not None and {test})",
        f"filter(lambda r: {test})",
        f"mapValues(lambda v: v or {zero})",
        f"flatMapValues(lambda v: {chance.choice(('[v, v]', 'range(v % 3)', '[v] if v else []'))})",
        f"reduceByKey({reducer})",
        f"foldByKey({zero}, {reducer})",
        f"combineByKey(lambda v: v, {reducer}, {chance.choice((reducer, _reducer(chance)))})",
        f"groupByKey().mapValues({chance.choice(RISKY_SUMMARIES)})",
        f"groupByKey().mapValues(lambda vs: reduce({reducer}, {looped}))",
        f"{chance.choice(JOINS)}({other}).mapValues(lambda v: v[{chance.randrange(2)}])",
        f"sortBy(lambda r: {chance.choice(('r', 'r', 'r[1]', value))})",
        "sortByKey()",
        f"mapPartitions(lambda rs: [(0, {chance.choice(PARTITION_SUMMARIES)})])",
        "zipWithIndex().map(lambda p: (p[0][0], p[1]))",
    )
    return f"{datasets[-1]}.{chance.choice(calls)}"


def _reducer(chance: random.Random) -> str:
    if chance.random() < 0.2:
        return f"lambda a, b: {expression(chance, ['a', 'b'])}"
    return chance.choice((*REDUCERS, *REDUCERS, *RISKY_REDUCERS))


def _aggregate(chance: random.Random) -> str:
    """Return an action that gives an int."""
    reducer, zero = _reducer(chance), chance.choice((0, 0, 0, 1))
    actions = (
        ".count()",
        ".values().sum()",
        ".values().max()",
        ".keys().min()",
        ".keys().distinct().count()",
        f".values().reduce({reducer})",
        f".values().fold({zero}, {reducer})",
        f".aggregate({zero}, lambda n, r: n + {expression(chance, ['r[0]', 'r[1]'], 1)}, "
        "lambda a, b: a + b)",
    )
    return chance.choice(actions)


def risky_program(chance: random.Random, most_steps: int = 2) -> str:
    """Return the source of a function `job(xs, ys)`, which need not be a sensible one."""
    datasets, chain, lines = (
        ["ys", "xs"],
        "xs",
        ["from functools import reduce", "def job(xs, ys):"],
    )
    for number in range(chance.randint(1, most_steps)):
        if chance.random() < 0.12:
            lines.append(f"    n{number} = {chance.choice((chain, 'ys'))}{_aggregate(chance)}")
            names = ["r[1]", f"n{number}"]
            test, value = f"r[1] {chance.choice(COMPARISONS)} n{number}", expression(chance, names)
            chain += chance.choice(
                (f".filter(lambda r: {test})", f".map(lambda r: (r[0], {value}))")
            )
        else:
            # The steps form one chain, so that a rewrite can match two at once.
            make = chance.choice((step, _risky_step))
            chain += make(chance, datasets).removeprefix("xs")
    ending = chance.choice(("", "", _aggregate(chance), chance.choice(RISKY_ACTIONS)))
    return "\n".join([*lines, f"    return {chain}{ending}", ""])


def compiled(
    source: str, name: str = "job", variables: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Return the function `name` of `source`, with its text where the lifter will find it."""
    file = f"<generated {len(linecache.cache)} {hash(source):x}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace: dict[str, Any] = {**(variables or {}), "__name__": "generated"}
    exec(compile(source, file, "exec"), namespace)
    return namespace[name]  # type: ignore[no-any-return]
