"""Finds the lines that show what each partition has contributed on the way to a result.

Like a partition count, they describe the run. The result that follows from them is still judged.
"""

from collections.abc import Sequence
from typing import Any

from flowlaw.semantics.outputs.values import Shown
from flowlaw.spec import plan

_MEASURES = (plan.Count, plan.CountPartitions, plan.Probe)


def partial_results(
    lines: Sequence[Shown], actions: Sequence[plan.Action], results: Sequence[Any]
) -> list[Shown]:
    """Return the lines that show the output of a `mapPartitions` which another action uses."""
    peeks = [x for x in lines if x.actions and _shows(x, actions[x.actions - 1], results)]
    if not peeks:
        return []
    shown = {line.actions for line in peeks}
    others = (x for number, x in enumerate(actions, 1) if number not in shown)
    used = plan.ancestors(*(x.source for x in others if type(x) not in _MEASURES))
    steps = {node.step for node in used}
    return [x for x in peeks if _origin(actions[(x.actions or 0) - 1]).step in steps]


def _origin(action: plan.Action) -> plan.Plan:
    source = action.source
    return source.source if isinstance(source, plan.Cache) else source


def _shows(line: Shown, action: plan.Action, results: Sequence[Any]) -> bool:
    is_a_look = isinstance(action, plan.Count | plan.Collect | plan.Take)
    if not (is_a_look and isinstance(_origin(action), plan.MapPartitions)):
        return False
    before, text, after = line.rpartition(repr(results[(line.actions or 0) - 1]))
    return bool(text) and not (after.strip() or before[-1:].isdigit())
