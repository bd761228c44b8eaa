"""Work that need not be done: a `distinct`, a sort, or the same shuffle in every round."""

import ast
from collections.abc import Iterator

from flowlaw.generators.codegen.expressions import fresh
from flowlaw.generators.rewriting.rule import Loop, Proposal, Step
from flowlaw.spec.python.variables import free_names

_SORTS = ("sortBy", "sortByKey")
_KEEP_ORDER = (
    *("map", "mapValues", "flatMap", "flatMapValues", "filter"),
    *("keys", "values", "keyBy", "cache", "persist"),
)
_SHOW_ORDER = (
    *("collect", "take", "first", "zipWithIndex", "saveAsTextFile", "toLocalIterator"),
    # Dicts compare equal in any order, and effects are not compared, but a reader sees both.
    *("collectAsMap", "countByKey", "countByValue", "reduceByKeyLocally", "lookup"),
    *("foreach", "foreachPartition"),
)


def needless_distinct(step: Step) -> Iterator[Proposal]:
    if step.method == "distinct":
        yield Proposal("needless distinct", "drop the distinct", step, str(step.source))


def needless_sort(step: Step) -> Iterator[Proposal]:
    if step.method in _KEEP_ORDER + _SHOW_ORDER:
        return
    for operand in step.operands:
        if (sort := operand.run_of(_KEEP_ORDER)[0]).method in _SORTS:
            words = f"drop the {sort.method} before {step.method}"
            yield Proposal("needless sort", words, sort, str(sort.source))


def _made_in(loop: Loop, step: Step) -> list[Step]:
    """Return the steps of `loop` that lead to `step`, operands first."""
    found: dict[Step, None] = {}

    def visit(step: Step) -> None:
        if step.method and step.loop == loop and step not in found:
            for operand in step.operands:
                visit(operand)
            found[step] = None

    visit(step)
    return list(found)


def _is_invariant(loop: Loop, step: Step) -> bool:
    steps = _made_in(loop, step)
    made = {str(x) for x in steps[:-1] if x.assignment}
    return bool(steps) and all(loop.varying.isdisjoint(free_names(x.node) - made) for x in steps)


def hoist(step: Step) -> Iterator[Proposal]:
    loop = step.loop
    if loop is None or _is_invariant(loop, step):
        return
    for operand in dict.fromkeys(x for x in step.operands if _is_invariant(loop, x)):
        *earlier, _ = _made_in(loop, operand)
        named = tuple(x for x in earlier if x.assignment)
        stem = str(operand.run_of({x.method for x in (*earlier, operand)})[0])
        wish = f"{stem}_once" if stem.isidentifier() else "once"
        name = str(operand) if operand.assignment else fresh(wish, loop.statement)
        cache = "" if operand.method in ("cache", "persist") else ".cache()"
        lines = [f"{x} = {ast.unparse(x.node)}" for x in named]
        lines.append(f"{name} = {ast.unparse(operand.node)}{cache}")
        words = f"compute {name} once, before the loop"
        yield Proposal("hoist", words, operand, name, named, {loop.statement: "\n".join(lines)})
