"""What the steps of a plan do to the records of one partition."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, assert_never

from flowlaw.semantics.algebra import operators, primitives
from flowlaw.semantics.placement.shipping import per_task
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.plan import Plan


def blame(error: Exception, node: Plan | plan.Action) -> None:
    """Note the step at which `error` arose, for errors that pass through no user code."""
    if not hasattr(error, "flowlaw_step"):
        error.flowlaw_step = node.step  # type: ignore[attr-defined]


def local_steps(node: plan.Keyed) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return what a keyed node does to each partition before its shuffle, and after it."""
    match node:
        case plan.Combine(_, create, add, merge):
            local, remote = per_task((create, add)), per_task(merge)
            return (
                lambda pairs: _combine(pairs, *local()),
                lambda pairs: _combine(pairs, lambda partial: partial, remote()),
            )
        case plan.Distinct():
            return (
                lambda xs: [(x, None) for x in operators.distinct(list(xs))],
                lambda pairs: operators.distinct([x for x, _ in pairs]),
            )
        case plan.GroupByKey():
            return _pairs, lambda pairs: [(k, Group(vs)) for k, vs in primitives.groupby(pairs)]
        case plan.CoGroup():
            return first_two, lambda xs, ys: [
                (key, (Group(a), Group(b))) for key, (a, b) in primitives.cogroup(xs, ys)
            ]
        case plan.Join(_, _, keep_left, keep_right):
            sides = operators.padded(keep_right), operators.padded(keep_left)
            return first_two, lambda xs, ys: operators.join(xs, ys, *sides)
        case plan.SemiJoin(_, _, matched):
            return first_two, lambda xs, ys: operators.semi_join(xs, ys, matched)
        case plan.Repartition(_, by):
            return _pairs if by == "key" else iter, iter
        case _:
            assert_never(node)


def stream(
    chain: Sequence[plan.Elementwise],
    functions: Sequence[Any],
    records: Iterator[Any],
    *,
    ends_on_stop: bool = False,
) -> Iterator[Any]:
    """Pull each record through a whole chain. A loop, since nested generators run out of stack."""
    open_sources = [(records, 0)]
    while open_sources:
        source, start = open_sources[-1]
        position = start - 1
        try:
            for record in source:
                for position in range(start, len(chain)):
                    cls, result = type(chain[position]), functions[position](record)
                    if cls is plan.Map:
                        record = result
                    elif cls is plan.FlatMap:
                        open_sources.append((iter(result), position + 1))
                        break
                    elif not result:
                        break
                else:
                    yield record
                if open_sources[-1][0] is not source:
                    break
            else:
                open_sources.pop()
        except StopIteration as stop:
            if ends_on_stop:
                return
            failure = RuntimeError("a function on records raised StopIteration")
            blame(failure, chain[max(position, 0)])
            raise failure.with_traceback(stop.__traceback__) from None
        except Exception as error:
            blame(error, chain[max(position, 0)])
            raise


def _pairs(records: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    return ((key, value) for key, value in records)


def first_two(records: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    return ((record[0], record[1]) for record in records)


def _combine(pairs: Iterable[Any], create: Any, add: Any) -> Iterable[tuple[Any, Any]]:
    combined: dict[Any, Any] = {}
    for key, value in pairs:
        combined[key] = add(combined[key], value) if key in combined else create(value)
    return combined.items()
