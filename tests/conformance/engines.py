"""Runs an entry of the catalogue on a real engine, and on its stand-in."""

import os
import random

from flowlaw.semantics.outcomes.comparison import Raised, outcome_of, to_python
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job

IN_FULL = os.environ.get("FLOWLAW_CONFORMANCE") == "all"


def sliced(cases, count):
    """Return a seeded few of `cases`, or all of them under FLOWLAW_CONFORMANCE=all."""
    cases = list(cases)
    return cases if IN_FULL else random.Random(0).sample(cases, count)


def on_stand_in(program, api, *inputs, schedule=0):
    job = Job(program, api)
    backend = Reference(Layout(inputs, schedule), job.dialect, writes=True)
    outcome = execute(job, [as_input(int)] * len(inputs), backend)
    return outcome if isinstance(outcome, Raised) else to_python(outcome)


def on_spark(context, program, layout):
    def run():
        records = context.parallelize(layout, len(layout)).flatMap(iter)
        # It goes through the JVM, so that it is an input and no part of the program's first stage.
        return program(records.coalesce(len(layout)))

    return outcome_of(run)


def on_dask(dask_bag, program, layout):
    import dask

    def run():
        name = f"input-{dask.base.tokenize(layout)}"
        graph = {(name, i): list(part) for i, part in enumerate(layout)}
        result = program(dask_bag.Bag(graph, name, len(layout)))
        parts = result if isinstance(result, tuple) else [result]
        values = [x.compute() if dask.is_dask_collection(x) else x for x in parts]
        return tuple(values) if isinstance(result, tuple) else values[0]

    with dask.config.set(scheduler="sync"):
        return outcome_of(run)
