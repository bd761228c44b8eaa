"""Finds the prints that show what each partition has contributed on the way to a result.

Like a partition count, they describe the run. The result that follows from them is still judged.
"""

from typing import Any

from flowlaw.semantics.outcomes.comparison import Raised, Rows
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.recorder import PRINTED, Recorder
from flowlaw.semantics.scripts.values import Shown
from flowlaw.spec.ir import plan

PARTITIONS = 3  # in one, a partial result would look like the whole
_MEASURES = (plan.Count, plan.CountPartitions, plan.Probe)


def partial_prints(plain: Recorder) -> set[Any]:
    """Return the statements that print the output of a `mapPartitions` which is then used."""
    if not any(map(_looks_at_partitions, plain.actions)):
        return set()
    run = Recorder(Layout([[[]] * PARTITIONS]), plain.script)
    if isinstance(run.outcome(), Raised):
        return set()
    lines: list[Shown] = run.outputs[PRINTED].records
    peeks = {
        x.actions - 1: x for x in reversed(lines) if x.actions and _shows(x, run, x.actions - 1)
    }
    uses = (
        action.source
        for number, action in enumerate(run.actions)
        if type(action) not in _MEASURES
        and (number not in peeks or _is_merged_on_driver(run.results[number], peeks[number], lines))
    )
    used = {node.step for node in plan.ancestors(*uses)}
    return {x.calls for number, x in peeks.items() if _origin(run.actions[number]).step in used}


def _origin(action: plan.Action) -> plan.Plan:
    source = action.source
    return source.source if isinstance(source, plan.Cache) else source


def _looks_at_partitions(action: plan.Action) -> bool:
    is_a_look = isinstance(action, plan.Count | plan.Collect | plan.Take)
    return is_a_look and isinstance(_origin(action), plan.MapPartitions)


def _shows(line: Shown, run: Recorder, number: int) -> bool:
    if not (line.calls and _looks_at_partitions(run.actions[number])):
        return False
    before, text, after = line.rpartition(repr(run.results[number]))
    return bool(text) and not (after.strip() or before[-1:].isdigit())


def _is_merged_on_driver(result: Any, peek: Shown, lines: list[Shown]) -> bool:
    """Return whether each partition gave one record, and another result follows from no action."""
    if not isinstance(result, Rows) or len(result.records) != PARTITIONS:
        return False
    return any(x is not peek and x.is_result and x.actions == peek.actions for x in lines)
