"""Holds a proof's terms against real runs, so that a wrong translation shows on ordinary values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from flowlaw.checkers.driver.subjects import Trial, try_out
from flowlaw.proofs.goals.programs import Model
from flowlaw.semantics.algebra.readings import Reading
from flowlaw.semantics.algebra.term_values import NoValue
from flowlaw.semantics.outcomes.comparison import Raised, normalise, with_bags
from flowlaw.semantics.outcomes.exact import TooClose
from flowlaw.semantics.outcomes.near_ties import Rounded
from flowlaw.spec.inputs.descriptions import Input

EFFORT, TOTAL_EFFORT = 4_000, 3  # terms for one run, and runs that may be given up
RAISES = Raised(Exception(), None)


def predicted(model: Model, records: Sequence[Sequence[Any]], effort: float = EFFORT) -> Any:
    """Return the outcome that the terms give on `records`, or raise `NoValue`."""
    reading = Reading(effort)
    for source, some in zip(model.sources, records, strict=True):
        reading.bind_input(source, some)
    paths = [path for path in model.run.paths if reading.value(path.condition, {})]
    if len(paths) != 1:
        return f"{len(paths)} paths"
    return RAISES if paths[0].error else normalise(reading.read(paths[0].value, {}))


def agree(prediction: Any, outcome: Any) -> bool:
    prediction = with_bags(prediction, outcome)
    return Rounded(tolerant=True).same(prediction, with_bags(outcome, prediction))


def contradiction(
    models: Sequence[Model], trials: Sequence[Trial], inputs: Sequence[Input]
) -> Trial | None:
    """Return a run whose outcome is not the one that the terms of its program give."""
    for model in models:
        misses = 0
        for trial in (x for x in trials if x.subject is model.job):
            try:
                prediction = predicted(model, trial.layout.records)
            except (NoValue, RecursionError):
                if (misses := misses + 1) == TOTAL_EFFORT:
                    break
                continue
            if not agree(prediction, True if model.is_of_claim else trial.outcome):
                with suppress(TooClose):  # the terms may not round
                    exact = try_out(trial.subject, inputs, trial.layout, exactly=True)
                    if model.is_of_claim or not agree(prediction, exact.outcome):
                        return trial
    return None
