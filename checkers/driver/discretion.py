"""Keeps a sample's values out of types and of error messages."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from flowlaw.checkers.driver.subjects import Trial, try_out
from flowlaw.generators.data.constants import Constants, mine
from flowlaw.generators.data.disguises import Disguise
from flowlaw.generators.data.shrinker import Example, map_scalars
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import OutOfTime
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.inference import with_maps
from flowlaw.spec.jobs.job import Job

_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)(['"]).*?\1|\d+""")
_RUN = re.compile(r"[^\W\d_]+|\d+")


def without_data_keys(inputs: Sequence[Input], jobs: Sequence[Job]) -> tuple[Input, ...]:
    """Return `inputs`, with no key in their types that is data, since a type is shown as it is."""
    if not any(given.origin for given in inputs):
        return tuple(inputs)
    spelled = mine(job.function for job in jobs).texts
    return tuple(replace(x, type=x.type and with_maps(x.type, spelled)) for x in inputs)


def shown(layout: Layout, inputs: Sequence[Input], constants: Constants) -> str:
    """Return an input in words, for a run that cannot be tried again."""
    if not any(given.samples for given in inputs):
        return f"the input {layout.records!r}"
    disguise = Disguise(inputs, constants, Example.of([layout]), lambda _: True)
    if not disguise.replace_at_once(admitted_only=False):
        return "records of the sample"
    return f"an input of the shape {disguise.best.layouts[0].records!r}"


def raising(trial: Trial, inputs: Sequence[Input], constants: Constants, deadline: float) -> str:
    """Return a sentence on the records of a trial that raised, and on what it raised."""
    best, error = trial, type(trial.outcome.error)

    def raises_alike(candidate: Example) -> bool:
        nonlocal best
        other = try_out(trial.subject, inputs, candidate.layouts[0])
        outcome = other.outcome
        is_alike = isinstance(outcome, Raised) and type(outcome.error) is error
        best = other if is_alike and outcome.where == trial.outcome.where else best
        return best is other

    if any(given.samples for given in inputs):
        disguise = Disguise(inputs, constants, Example.of([trial.layout]), raises_alike)
        try:
            with sandbox.until(deadline):
                disguise.replace()
        except (OutOfTime, MemoryError):
            return f"On records of the sample it raises {error.__name__}"
    return f"On {', '.join(map(repr, best.layout.records))} it {best.outcome!r}"


def masked(raised: Raised, inputs: Sequence[Input]) -> str:
    """Return what was raised, with `*` over the values of a sample that its message quotes."""
    secrets: set[str] = set()

    def noted(value: Any) -> Any:
        secrets.update(_RUN.findall(str(value).lower()))
        return value

    for given in inputs:
        if given.type is not None:
            for record in given.samples:
                map_scalars(record, given.type, noted)

    def mask(run: re.Match[str]) -> str:
        return "*" * len(run[0]) if len(run[0]) > 1 and run[0].lower() in secrets else run[0]

    return _QUOTED_OR_NUMBER.sub(lambda quoted: _RUN.sub(mask, quoted[0]), repr(raised))
