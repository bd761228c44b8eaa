"""Puts a question about DataFrames or SQL to the prover of relations."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from flowlaw.checkers.driver.question import Question
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.relations import uses
from flowlaw.spec.relations.datatypes import STRING
from flowlaw.spec.relations.expressions import Aggregation, Call
from flowlaw.spec.relations.nodes import Relation, all_expressions
from flowlaw.spec.symbolic.machine import Floats
from flowlaw.spec.symbolic.rounding import MAY_BE_NAN

FAILURES_LEFT_OUT = (
    "an operation that fails is left out where the result does not depend on its value"
)
_FAILING = ("/", "%", "div", "pmod", "item", "element_at", "read_time", "udf")
_PICKING = ("case", "coalesce", "field", "min", "max", "nth", "shift", "greatest", "least")


def _sides(question: Question) -> list[list[Relation]]:
    each = []
    for subject in question.subjects:
        if subject.frames is None:
            reason = (
                "reads rows on the driver, has an input that is no table, or returns no DataFrame"
            )
            raise Unsupported(f"{subject.name} {reason}", subject.where)
        each.append(subject.frames)
    first, last = each[0], each[-1]
    if first.keys() != last.keys():
        raise Unsupported("the two programs have different outputs")
    for name, frame in first.items():
        same = frame.schema.bare is last[name].schema.bare
        if not same and (
            question.options.check_schema or len(frame.names) != len(last[name].names)
        ):
            raise Unsupported(f"the columns of {name} differ")
    return [[frames[name].exposed.relation for name in first] for frames in each]


def _calls(roots: list[Relation]) -> list[Call | Aggregation]:
    return [x for x in all_expressions(*roots) if isinstance(x, Call | Aggregation)]


def _may_fail(call: Call | Aggregation) -> bool:
    parses = call.name == "cast" and call.args[0].type is STRING
    return (parses or call.name in _FAILING) and not call.settings.is_lenient


def _mind_zeros(left: list[Relation], right: list[Relation]) -> None:
    """Text tells 0.0 from -0.0, and the laws of arithmetic do not."""
    shown = (arg.type for x in _calls(left + right) if x.type is STRING for arg in x.args)
    if any(part.is_floating for kind in shown for part in kind.within()):
        a, b = (
            Counter(x.name for x in _calls(side) if x.type.is_floating) for side in (left, right)
        )
        if a != b:
            raise Unsupported("floats become text, and the two sides compute floats in other ways")


def _mind_floats(attempt: Attempt, roots: list[Relation]) -> None:
    calls = _calls(roots)
    computed = [call for call in calls if call.type.is_floating and call.name not in _PICKING]
    if attempt.m.ieee and computed:
        raise Unsupported('arithmetic on floats in a query gets no proof under floats="ieee"')
    parses = any(call.name == "cast" and call.args[0].type is STRING for call in computed)
    if attempt.m.floats is Floats.ROUNDED and (parses or any(x.name == "isnan" for x in calls)):
        raise Unsupported(MAY_BE_NAN)  # the inquiry asks again, with NaN


def proof(question: Question, attempt: Attempt) -> Proof:
    from flowlaw.proofs.relations import goals

    sides, options = _sides(question), question.options
    if not all(
        isinstance(getattr(subject, "function", None), Query) for subject in question.subjects
    ):
        attempt.m.assume("the driver's code always builds the DataFrames that it built here")
    _mind_floats(attempt, [relation for side in sides for relation in side])
    given = attempt, question.tables, question.links
    if len(sides) == 1:
        return goals.independence(*given, sides[0], is_ordered=options.check_order)
    _mind_zeros(*sides)
    if any(map(_may_fail, _calls(sides[0] + sides[1]))):
        attempt.m.assume(FAILURES_LEFT_OUT)
    if names := uses.narrower(*sides) + uses.narrower(*sides[::-1]):
        raise Unsupported(f"one side computes {names[0]} in a narrower type, where it may overflow")
    return goals.equivalence(
        *given,
        *sides,
        is_ordered=options.check_order,
        requires_determinism=options.require_determinism,
    )


def candidates(question: Question, size: int, deadline: float) -> Iterator[dict[int, list[Any]]]:
    from flowlaw.proofs.relations import search

    left, *right = _sides(question)
    return search.candidates(
        question.tables,
        question.links,
        left,
        next(iter(right), None),
        size,
        deadline,
        is_ordered=question.options.check_order,
    )
