"""The laws of a `CombineFn`. Each names pairs of call sequences that must give one output."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.checkers.laws import combiner_calls as calls
from flowlaw.checkers.laws.combiner_calls import ZERO, Calls, Combiner, added, compacted, merged

Pairs = Iterator[tuple[Calls, Calls]]


class Case:
    """Some records, and the bundles in which they reach the combiner."""

    def __init__(
        self, combiner: Combiner, records: list[Any], bundles: Sequence[list[Any]], ordered: bool
    ) -> None:
        self.combiner, self.records, self.ordered = combiner, records, ordered
        self.bundles = [bundle for bundle in bundles if bundle]
        self.arrived = [record for bundle in bundles for record in bundle]
        self.whole = added(self.arrived)
        self.parts = [added(bundle) for bundle in self.bundles]
        self.singles = [added([record]) for record in self.arrived]

    @property
    def can_merge(self) -> bool:
        """Beam never gives a plain function its own result for no records."""
        return bool(self.records) or not self.combiner.has_functions


@dataclass(frozen=True)
class Law:
    kind: str
    breach: str
    method: str  # the one to blame
    pairs: Callable[[Case], Pairs]


def _fresh_accumulators(case: Case) -> Pairs:
    for single in case.singles[:3]:
        yield ZERO, calls.beside(ZERO, single)


def _no_state(case: Case) -> Pairs:
    yield case.whole, calls.beside(case.whole, added(case.records[:1]))


def _others_unchanged(case: Case) -> Pairs:
    for parts in (case.parts, [ZERO, case.whole], [case.whole, ZERO]):
        for index in range(1, len(parts)):
            left = calls.left_by_merge(parts, index)
            yield parts[index], left
            # The output may hide a change that one more record brings out.
            yield added(case.arrived[:1], parts[index]), added(case.arrived[:1], left)


def _zero(case: Case) -> Pairs:
    if case.can_merge and case.combiner.function is None:
        yield case.whole, merged(ZERO, case.whole)
        yield case.whole, merged(case.whole, ZERO)
        yield case.whole, merged(ZERO, case.whole, ZERO)
        if not case.combiner.has_functions:
            yield case.whole, added(case.arrived, merged(ZERO, ZERO))


def _input_order(case: Case) -> Pairs:
    if not case.ordered:
        yield added(case.records), case.whole
        yield added(case.records), added(case.records[::-1])


def _one_accumulator(case: Case) -> Pairs:
    if case.can_merge:
        yield case.whole, merged(case.whole)


def _merge_as_add(case: Case) -> Pairs:
    if len(case.bundles) > 1:
        first, rest = case.parts[0], added(case.arrived[len(case.bundles[0]) :])
        yield case.whole, merged(first, rest)
    if len(case.records) > 1:
        yield case.whole, merged(added(case.arrived[:-1]), case.singles[-1])
        yield case.whole, added(case.arrived[2:], merged(*case.singles[:2]))
        yield case.whole, added(case.arrived[1:], merged(case.singles[0]))


def _order_of_two(case: Case) -> Pairs:
    if len(case.parts) > 1 and not case.ordered:
        first, rest = case.parts[0], added(case.arrived[len(case.bundles[0]) :])
        yield merged(first, rest), merged(rest, first)


def _order_of_many(case: Case) -> Pairs:
    if len(case.parts) > 2 and not case.ordered:
        yield merged(*case.parts), merged(*case.parts[::-1])


def _merge_shape(case: Case) -> Pairs:
    for parts in (case.parts, case.singles):
        if len(parts) > 2:
            half = len(parts) // 2
            yield case.whole, merged(*parts)
            yield case.whole, merged(merged(*parts[:-1]), parts[-1])
            yield case.whole, merged(parts[0], merged(*parts[1:]))
            yield case.whole, merged(merged(*parts[:half]), merged(*parts[half:]))
    if len(case.parts) > 3:
        yield case.whole, functools.reduce(merged, case.parts)


def _add_inputs(case: Case) -> Pairs:
    if case.combiner.defines("add_inputs"):
        yield case.whole, calls.added_at_once(case.arrived)
        yield case.whole, calls.added_at_once([], case.whole)
        yield case.whole, calls.added_at_once(case.arrived[1:], added(case.arrived[:1]))
        yield case.whole, added(case.arrived[-1:], calls.added_at_once(case.arrived[:-1]))


def _compact(case: Case) -> Pairs:
    if case.combiner.defines("compact"):
        yield case.whole, compacted(case.whole)
        yield case.whole, added(case.arrived[-1:], compacted(added(case.arrived[:-1])))
        if case.parts:
            yield case.whole, merged(*map(compacted, case.parts))
            yield case.whole, compacted(merged(*case.parts))


def _one_pass(case: Case) -> Pairs:
    if case.parts:
        yield merged(*case.parts), merged(*case.parts, as_iterable=True)


_MERGE = "merge_accumulators"
_BY_ORDER = "depends on the order of the accumulators in a merge"
FRESH_ACCUMULATORS = Law(
    "shared state", "shares state between new accumulators", "create_accumulator",
    _fresh_accumulators,
)  # fmt: skip
# This one has no calls of its own: it is watched during those of the others.
ELEMENTS_UNCHANGED = Law("element mutation", "mutates an element", "add_input", lambda _: iter(()))
ONE_PASS = Law(
    "one pass", "needs a list in a merge, where any iterable may come", _MERGE, _one_pass
)
# The first law that breaks is reported, so causes come before their effects.
LAWS = (
    Law("shared state", "keeps state outside its accumulators", "add_input", _no_state),
    Law("mutation", "mutates an accumulator other than the first", _MERGE, _others_unchanged),
    Law("zero", "has a zero that is not neutral in a merge", "create_accumulator", _zero),
    Law("input order", "depends on the order of its inputs", "add_input", _input_order),
    Law("single merge", "changes a lone accumulator by merging it", _MERGE, _one_accumulator),
    Law("merge", "gives another output by merging than by adding inputs", _MERGE, _merge_as_add),
    Law("merge order", _BY_ORDER, _MERGE, _order_of_two),
    Law("merge shape", "depends on how merges are grouped", _MERGE, _merge_shape),
    Law("merge order", _BY_ORDER, _MERGE, _order_of_many),
    Law("add_inputs", "has an add_inputs that is unlike add_input", "add_inputs", _add_inputs),
    Law("compact", "changes its output when an accumulator is compacted", "compact", _compact),
    ONE_PASS,
)  # fmt: skip
