"""Moves filters towards the inputs, so that the records which they drop are never shuffled."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flowlaw.generators.porting import operators
from flowlaw.generators.rewriting import formulas
from flowlaw.generators.rewriting.formulas import MAPS, MATCH, OPAQUE, PAIR, Formula, spell
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.spec.access import conflicts, fields
from flowlaw.spec.access.conflicts import Operator
from flowlaw.spec.access.fields import Path

RULE = "filter first"

# For each join, the sides that it pads with None.
JOINS = {
    name: frozenset(side for side in (0, 1) if keeps[1 - side])
    for name, keeps in operators.JOINS.items()
}
_AGGREGATIONS = {"reduceByKey", "foldByKey", "aggregateByKey", "combineByKey", "groupByKey"}
_BY_KEY = {*_AGGREGATIONS, "cogroup", "groupWith"}
# These emit records of their operands as they are.
_REARRANGING = {"distinct", "sortBy", "sortByKey", "repartition", "partitionBy"}
_PASSING = {*_REARRANGING, "filter", "union", "intersection", "subtract"}
_NARROW = {*MAPS, "filter", "flatMap", "flatMapValues", "union"}

Tests = Sequence[Formula]


@dataclass(frozen=True)
class _Filtered:
    """An expression for the records of a step that pass some tests."""

    text: str
    passed: tuple[Step, ...] = ()  # the steps that a test now comes before


def push_filter(step: Step) -> Iterator[Proposal]:
    if step.method != "filter":
        return
    tests = formulas.function_of(step).conjuncts()
    moved = _filtered(step.source, tests)
    if moved.passed:
        shuffles = dict.fromkeys(x.method for x in moved.passed if x.method not in _NARROW)
        words = f"filter before {' and '.join(shuffles)}"
        # Of several tests, the one that may raise need not be one that moves.
        doubt = _exposure(step, moved.passed) if len(tests) == 1 else None
        yield _proposal(words, step, moved.text, moved.passed, doubt)
    else:
        yield from _tempting(step)


def _proposal(
    words: str, step: Step, after: str, passed: Sequence[Step], doubt: str | None
) -> Proposal:
    return Proposal(RULE, f"{words}, although {doubt}" if doubt else words, step, after, (*passed,))


def _filtered(step: Step, tests: Tests) -> _Filtered:
    """Apply each test as early as it can go, provided that this takes it past a shuffle."""
    method = _without_rejected_padding(step, tests)
    gaining = [test for test in tests if _gains(step, method, test)]
    if not gaining:
        return _Filtered(_with_filter(str(step), tests))
    placed = [_before(step, method, test) for test in gaining]
    sides = [
        _filtered(operand, [each[side] for each in placed if side in each])
        for side, operand in enumerate(step.operands)
    ]
    text = step.call_on([side.text for side in sides], method)
    staying = [test for test in tests if test not in gaining]
    passed = (step, *(x for side in sides for x in side.passed))
    return _Filtered(_with_filter(text, staying), passed)


def _gains(step: Step, method: str, test: Formula) -> bool:
    """Return whether `test` can pass a shuffle, at `step` or before it."""
    if step.readers != 1 or not step.operands:
        return False
    placed = _before(step, method, test)
    if method not in _NARROW:
        return bool(placed)
    earlier = ((step.operands[side], moved) for side, moved in placed.items())
    return any(_gains(x, _without_rejected_padding(x, [moved]), moved) for x, moved in earlier)


def _with_filter(text: str, tests: Tests) -> str:
    return f"{text}.filter({formulas.conjunction(tests)})" if tests else text


def _before(step: Step, method: str, test: Formula) -> dict[int, Formula]:
    """Return what to test on which operands, in place of testing the result of `step`."""
    every = range(len(step.operands))
    on_key = test.respelled(PAIR, lambda path: spell(path, PAIR) if path == (0,) else None)
    placed: dict[int, Formula | None] = {}
    if method in _PASSING:
        placed = dict.fromkeys(every, test)
    elif on_key and (method in JOINS or method in _BY_KEY or method == "subtractByKey"):
        placed = dict.fromkeys(every, on_key)
    elif method == "subtractByKey":
        placed = {0: test}
    elif method in JOINS:
        placed = {side: _on_side(test, side) for side in {0, 1} - JOINS[method]}
    elif method == "groupBy" and on_key:
        key = formulas.function_of(step)
        placed = {0: Formula(on_key.at(ast.Tuple([key.body, key.body])), key.name)}
    elif method in _NARROW:
        placed = {0: _before_map(step, test)}
    return {side: moved for side, moved in placed.items() if moved}


def _on_side(test: Formula, side: int) -> Formula | None:
    places: dict[Path, ast.expr] = {(0,): spell((0,), PAIR), (1, side): spell((1,), PAIR)}
    return test.respelled(MATCH, places.get)


def _before_map(step: Step, test: Formula) -> Formula | None:
    """A field that the map copies is read at its origin, and any other is computed once more."""
    access = formulas.access_of(step)
    whole = formulas.mapping_of(step).body if step.method in MAPS else None
    shown = PAIR if whole is None else formulas.shape_of(whole)
    kind = (access and access.result) or step.type or shown

    def find(path: Path) -> ast.expr | None:
        if access and (origin := access.origin(path)) is not None:
            return spell(origin, access.record)
        if step.method == "flatMapValues" and path[:1] == (0,):
            return spell(path, kind)
        return whole and formulas.select(whole, path, kind)

    return test.respelled(kind, find)


def _without_rejected_padding(step: Step, tests: Tests) -> str:
    """An outer join need not pad a side if the filter then drops the records where that is None."""
    if step.method not in JOINS:
        return step.method
    written = {ast.unparse(test.body) for test in tests}
    forms = "{} is not None", "not {} is None", "{} != None", "{}"
    padded = {
        side
        for side in JOINS[step.method]
        if written.isdisjoint(form.format(ast.unparse(spell((1, side), OPAQUE))) for form in forms)
    }
    return next(method for method, sides in JOINS.items() if sides == padded)


# What the conditions reject


def _operator(step: Step) -> Operator | None:
    if step.method in _AGGREGATIONS and step.source.type is not None:
        return conflicts.aggregation(step.method, step.source.type, where=step.where)
    access = formulas.access_of(step)
    return Operator(step.method, access, step.where) if access else None


def _exposure(step: Step, passed: Sequence[Step]) -> str | None:
    """Return how moving the filter may add an exception, or hide one."""
    if (access := formulas.access_of(step)) is None:
        return None
    own = Operator("filter", access)
    for other in passed:
        if other.method in JOINS and access.raises:
            cause = fields.describe(access.raises)
            return f"the filter may raise on {cause}, for a record that the {other.method} drops"
        operator = _operator(other)
        if operator and (
            why := conflicts.exposure(own, operator) or conflicts.exposure(operator, own)
        ):
            return why
    return None


def _tempting(step: Step) -> Iterator[Proposal]:
    """Propose the move that the filter's text invites, with the condition that it breaks."""
    test, below = formulas.function_of(step), step.source
    if below.method in JOINS and below.readers == 1:
        for side in JOINS[below.method]:
            if moved := _on_side(test, side):
                operands = [str(operand) for operand in below.operands]
                operands[side] = _with_filter(operands[side], [moved])
                why = (
                    f"the filter reads field 1.{side}, which the {below.method} at {below.where} "
                    "sets to None for a record without a match"
                )
                words = f"filter before {below.method}"
                yield _proposal(words, step, below.call_on(operands), [below], why)
        return
    passed = below.run_of(_NARROW)[::-1]
    shuffle, access = passed[-1], formulas.access_of(step)
    if access is None or shuffle.source.type != access.record:
        return
    if shuffle.method in _AGGREGATIONS | _REARRANGING and all(x.readers == 1 for x in passed):
        own = Operator("filter", access)
        reasons = (conflicts.obstacle(x, own) for x in map(_operator, passed) if x)
        if reason := next(filter(None, reasons), None):
            after = ".".join([str(shuffle.source), step.call, *(x.call for x in passed[::-1])])
            yield _proposal(f"filter before {shuffle.method}", step, after, passed, reason)
