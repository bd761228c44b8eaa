"""What an action adds to Spark's accumulators. A step adds each time that it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flowlaw.spec.ir import plan
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine

_UNCOUNTED = "an accumulator is read after a step that may have run in part, or more than once"
# These may skip records of their sources, or compute them several times.
_IRREGULAR = (plan.Take, plan.Probe, plan.MapPartitions, plan.Product, plan.Zip, plan.Enumerate)


class Tallies:
    def __init__(self, m: Machine) -> None:
        self.m = m
        self.added: dict[Plan, dict[Any, Term]] = {}  # by one whole run of each step
        self.caches: dict[Plan, bool] = {}  # whether each has been kept since it was made
        self._stored: dict[Plan, bool] = {}  # whether each was surely computed in full

    @contextmanager
    def counting(self, action: plan.Action) -> Iterator[None]:
        """An action that raises leaves its accumulators unknown."""
        m, totals = self.m, {}  # type: tuple[Machine, dict[Any, Term | None]]
        if m.tallies:
            self._visit(action.source, not isinstance(action, _IRREGULAR), totals, set())
        before = {tally: m.tallies[tally].content for tally in totals}
        for tally in totals:
            m.write(m.tallies[tally], v.Reading(_UNCOUNTED, m.where, 0))
        yield
        for tally, total in totals.items():
            if total is not None and v.is_scalar(start := before[tally]):
                m.write(m.tallies[tally], v.lower(t.add(v.as_term(start), total)))

    def _visit(
        self, node: Plan, is_once: bool, totals: dict[Any, Term | None], seen: set[Any]
    ) -> None:
        is_once &= (node, True) not in seen
        if (node, is_once) in seen:
            return
        if isinstance(node, plan.Cache) or plan.is_exchange(node):
            is_kept = self.caches.get(node, False)
            if is_kept and self._stored.get(node) and (node, True) not in seen:
                return
            is_once &= node not in self._stored and (is_kept or plan.is_exchange(node))
            self._stored[node] = is_once
        seen.add((node, is_once))
        for tally, term in self.added.get(node, {}).items():
            so_far = totals.get(tally, t.ZERO)
            totals[tally] = t.add(so_far, term) if is_once and so_far is not None else None
        for parent in node.parents:
            self._visit(parent, is_once and not isinstance(node, _IRREGULAR), totals, seen)
