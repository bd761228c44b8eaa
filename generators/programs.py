"""Random well-typed PySpark programs, as source text.

Every dataset holds pairs of ints, so any step can follow any other, and every program is
independent of layout.
"""

import linecache
import random
from collections.abc import Callable
from typing import Any

OPERATORS = ("+", "-", "*", "//", "%")
COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")
REDUCERS = ("lambda a, b: a + b", "max", "min", "lambda a, b: a if a > b else b")
SUMMARIES = ("sum", "len", "max", "min", "lambda vs: len(set(vs))", "lambda vs: sorted(vs)[0]")
ACTIONS = ("", "", "", ".count()", ".values().sum()", ".top(2)", ".keys().max()", ".countByKey()")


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
    join = chance.choice(("join", "join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin"))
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


def compiled(source: str, name: str = "job") -> Callable[..., Any]:
    """Return the function `name` of `source`, with its text where the lifter will find it."""
    file = f"<generated {len(linecache.cache)} {hash(source):x}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace: dict[str, Any] = {"__name__": "generated"}
    exec(compile(source, file, "exec"), namespace)
    return namespace[name]  # type: ignore[no-any-return]
