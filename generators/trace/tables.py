"""Rows on which to watch what a job of DataFrames does."""

from collections.abc import Iterator, Sequence

from flowlaw.generators.data.constants import mine
from flowlaw.generators.data.tables import Tables
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.tables import links_of
from flowlaw.spec.relations.uses import Uses


def only_builds(run: Reference, inputs: Sequence[Input]) -> bool:
    """Return whether no input can have changed the steps of a run: it read only its results."""
    reads_rows = run.actions or len(run.queries) > len(run.frames)
    return not reads_rows and all(given.table for given in inputs)


def source_of(job: Job, inputs: Sequence[Input]) -> Tables:
    """Return a source of rows that aim at the constants of `job`."""
    tables = {i: given.table for i, given in enumerate(inputs) if given.table}
    run = Reference(Layout([[]] for _ in inputs), job.dialect)
    if not any(given.plain for given in inputs):
        execute(job, inputs, run)
    uses = Uses(run.queries, tables, is_partial=not (run.frames and only_builds(run, inputs)))
    links = links_of(tables, {i: job.input_name(i) for i in tables})
    return Tables(inputs, links, uses, mine([job.function]), "rounded")


def examples(job: Job, inputs: Sequence[Input], first: Sequence[Layout] = ()) -> Iterator[Layout]:
    """Yield the `first` layouts, then empty tables, and then drawn rows without end."""
    yield from first
    if not any(given.plain for given in inputs):
        yield Layout([[]] for _ in inputs)
    yield from (pair[0] for pair in source_of(job, inputs).examples(0) if pair)
