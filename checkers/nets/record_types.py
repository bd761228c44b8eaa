"""Finds the type of each dataset of a plan by looking at the records that reach it."""

import dataclasses
import io
import itertools
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from typing import Any

from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.evaluator import Evaluator
from flowlaw.spec.errors import FlowlawError, OutOfTime
from flowlaw.spec.ir import plan, types
from flowlaw.spec.ir.backend import Group

MOST_RECORDS, MOST_EVALUATIONS = 30, 3_000


def observed_types(
    last: Mapping[plan.Step, plan.Plan], layouts: Sequence[Layout], timeout: float
) -> dict[plan.Step, str]:
    """Return the type of each step's last node, for those that some record reached."""
    nodes = list(plan.ancestors(*last.values()))
    seen: dict[plan.Plan, list[Any]] = {node: [] for node in nodes}
    deadline = time.monotonic() + timeout
    with suppress(OutOfTime), sandbox.until(deadline), redirect_stdout(io.StringIO()):
        for layout in layouts[: max(MOST_EVALUATIONS // max(len(nodes), 1), 1)]:
            rows: dict[plan.Plan, list[Any]] = {}
            for node in nodes:
                rows[node] = _records(node, rows, layout)
                seen[node] += map(node.content, rows[node]) if node.content else rows[node]
    return {step: text for step, node in last.items() if (text := _describe(seen[node]))}


def _records(node: plan.Plan, rows: Mapping[plan.Plan, list[Any]], layout: Layout) -> list[Any]:
    """Evaluate one node on its parents' records, so that a long chain costs linear time."""
    parents: dict[str, Any] = {
        name: plan.Records(rows[parent], 1, step=node.step)
        for name, parent in zip(node.parent_fields, node.parents, strict=True)
    }
    try:
        tasks = Evaluator(layout).run_stages(dataclasses.replace(node, **parents))
        return list(itertools.islice((x for task in tasks for x in task()), MOST_RECORDS))
    except Exception:  # these records may be ones that the program never gives the step
        return []


def _describe(values: Sequence[Any]) -> str:
    by_form: dict[Any, list[Any]] = {}
    for value in values:
        by_form.setdefault((type(value), type(value) is tuple and len(value)), []).append(value)
    options = {_describe_alike(alike) for alike in by_form.values()}
    return " | ".join(sorted(options, key=lambda text: (text == "None", text)))


def _describe_alike(values: list[Any]) -> str:
    cls = type(values[0])
    if cls is tuple and values[0]:
        return f"tuple[{', '.join(map(_describe, zip(*values, strict=True)))}]"
    if cls in (list, set, frozenset) or issubclass(cls, Group):
        name = "Bag" if issubclass(cls, Group) else cls.__name__
        inner = _describe([item for value in values for item in value][: MOST_RECORDS**2])
        return f"{name}[{inner}]" if inner else name
    if cls is dict and all(values):
        with suppress(FlowlawError):
            return types.describe(types.infer(values))
    return "None" if values[0] is None else str(cls.__name__)
