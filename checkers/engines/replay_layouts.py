"""Restates a counterexample without an order of arrival, on which no engine takes orders."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from flowlaw.checkers.driver.subjects import Trial, try_out
from flowlaw.checkers.options import Options
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Comparison
from flowlaw.semantics.outcomes.exact import TooClose
from flowlaw.semantics.placement.layout import Layout, Partitions, split
from flowlaw.spec.errors import OutOfTime
from flowlaw.spec.inputs.descriptions import Input

MOST_ORDERS, MOST_LAYOUTS = 120, 2_000


def without_schedules(
    trials: Sequence[Trial], inputs: Sequence[Input], options: Options
) -> Sequence[Trial] | None:
    """Return two runs on the same records that differ although shuffles deliver in order."""
    left, right = trials
    same = Comparison(not options.ieee).same

    def differ(a: Trial, b: Trial) -> bool:
        if same(a.outcome, b.outcome):
            return False
        if options.ieee:
            return True
        try:
            return not same(*(try_out(x.subject, inputs, x.layout, True).outcome for x in (a, b)))
        except TooClose:
            return False

    with suppress(OutOfTime), sandbox.until(time.monotonic() + options.timeout):
        baseline = try_out(left.subject, inputs, Layout(left.layout))
        for layout in itertools.islice(_layouts(trials, inputs), MOST_LAYOUTS):
            if left.subject is not right.subject:
                baseline = try_out(left.subject, inputs, layout)
            if differ(baseline, other := try_out(right.subject, inputs, layout)):
                return baseline, other
    return None


def _layouts(trials: Sequence[Trial], inputs: Sequence[Input]) -> Iterator[Layout]:
    """Yield layouts of the same records, those with the least change first."""
    choices = [
        _rearranged(given, [trial.layout[i] for trial in reversed(trials)])
        for i, given in enumerate(inputs)
    ]
    for reach in range(max(map(len, choices), default=0)):
        for picks in itertools.product(*(range(min(reach + 1, len(x))) for x in choices)):
            if reach in picks:
                yield Layout(some[pick] for some, pick in zip(choices, picks, strict=True))


def _rearranged(given: Input, seen: list[Partitions]) -> list[Partitions]:
    if given.plain:
        return seen[:1]
    records = [record for part in seen[0] for record in part]
    found = [*seen, *(split(records, count) for count in range(1, len(records) + 1))]
    if not given.ordered:
        orders = (itertools.islice(itertools.permutations(x), MOST_ORDERS) for x in list(found))
        found += [list(order) for some in orders for order in some]
    found += [padded for x in list(found) for padded in ([*x, []], [[], *x])]
    return list({repr(partitions): partitions for partitions in found}.values())
