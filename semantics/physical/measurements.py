"""Runs the nodes of a plan one at a time: to measure their sizes, and to audit a job's run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass, replace
from typing import Any

from flowlaw.semantics.outcomes.comparison import Comparison, Rows, normalise
from flowlaw.semantics.physical.choices import MATCHING, is_combinable, is_optional_combiner
from flowlaw.semantics.physical.execution import Output, combined
from flowlaw.semantics.placement.layout import Layout, Partitions, split
from flowlaw.semantics.reference.evaluator import Evaluator
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.plan import Plan

SCALAR_BYTES = 8


def size_of(value: Any) -> int:
    """Return the bytes of a record in a plain binary format, which stores no names."""
    if isinstance(value, str | bytes):
        return 1 + len(value)
    if isinstance(value, tuple | list | set | frozenset | Group):
        return sum(map(size_of, value))
    if isinstance(value, dict):
        return size_of(list(value.values()))
    if is_dataclass(value) and not isinstance(value, type):
        return size_of([getattr(value, name) for name in value.__dataclass_fields__])
    return SCALAR_BYTES


def alone(node: Plan, given: Sequence[Partitions], layout: Layout) -> list[Any]:
    """Return what the reference makes of one node, if its parents hold `given`."""
    if is_optional_combiner(node):
        return Layout(given).records[0]
    changes: dict[str, Any] = {
        name: plan.Source(i, step=node.step) for i, name in enumerate(node.parent_fields)
    }
    if isinstance(node, plan.GroupByKey | plan.Combine | plan.Distinct | MATCHING):
        changes["shuffle"] = plan.Shuffle(1)
    tasks = Evaluator(Layout(given) if given else layout).run_stages(replace(node, **changes))
    return [record for task in tasks for record in task()]


def measured(nodes: Sequence[Plan], layout: Layout, parallelism: int) -> list[dict[str, int]]:
    """Return the sizes among the facts of `nodes`. Parents must come first."""
    rows: dict[Plan, list[Any]] = {}
    found = []
    for node in nodes:
        rows[node], shipped = [], 0
        with suppress(Exception):  # these may be records that the program never gives the step
            rows[node] = alone(node, [[rows[parent]] for parent in node.parents], layout)
            if is_combinable(node):
                pieces = split(rows[node.parents[0]], parallelism)
                shipped = size_of([combined(node, piece) for piece in pieces])
        found.append({"records": len(rows[node]), "size": size_of(rows[node]), "combined": shipped})
    return found


def wrong_step(written: Mapping[Plan, list[Output]], layout: Layout) -> Plan | None:
    """Return the first node whose output in a job is not what its input there calls for."""
    parts = {n: [[x for _, x in output] for output in outputs] for n, outputs in written.items()}
    for node, outputs in parts.items():
        found, given = Layout([outputs]).records[0], [parts[parent] for parent in node.parents]
        with suppress(Exception):  # whether a step raises may depend on the layout
            expected = alone(node, given, layout)
            if is_combinable(node) and not isinstance(node, plan.Distinct):
                # What a combiner gives may depend on the layout too, but no key may come twice.
                found = [key for key, _ in found]
                keys = [key for key, _ in expected] if isinstance(node, plan.Combine) else found
                expected = list(dict.fromkeys(keys))
            bags = (Rows(list(map(normalise, some))) for some in (found, expected))
            if not Comparison(tolerant=True).same(*bags):
                return node
    return None
