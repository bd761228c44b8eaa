"""Runs one program on one engine."""

from collections.abc import Sequence
from typing import Any

from flowlaw.semantics.engines.backend import Distributed, located
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.parcels import classes_kept
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Raised
from flowlaw.semantics.reference import execute
from flowlaw.spec.inputs import Input
from flowlaw.spec.program import Job


def outcome_on(
    engine: Engine[Any],
    job: Job,
    inputs: Sequence[Input],
    layout: Layout,
    adopted: dict[int, Any] | None = None,
    writes: bool = False,
) -> Any:
    """Return the outcome of `job`. `adopted` holds the inputs that are already on the engine."""
    with classes_kept():
        outcome = execute(job, inputs, Distributed(engine, layout, adopted or {}, job.api, writes))
    return located(outcome) if isinstance(outcome, Raised) else outcome
