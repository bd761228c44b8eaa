"""A `distinct` or a sort that changes nothing, and that Spark would still carry out."""

from collections.abc import Iterator

from flowlaw.generators.rewriting.frames.context import Context, is_call
from flowlaw.generators.rewriting.frames.groupings import grouping_of
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.generators.rewriting.traffic import queries_of
from flowlaw.generators.rewriting.work import wasted_sorts

_DISTINCT = ("distinct", "dropDuplicates", "drop_duplicates")


def distinct(step: Step, context: Context) -> Iterator[Proposal]:
    """Spark itself drops one that comes right after a grouping."""
    if is_call(step, *_DISTINCT) and not grouping_of(step.source, context):
        yield Proposal("needless distinct", f"drop the {step.method}", step, str(step.source))


def sort(step: Step, context: Context) -> Iterator[Proposal]:
    if is_call(step, "sort", "orderBy"):
        if step.result._frame.relation.sort in wasted_sorts(queries_of(context.watch.backend)):
            yield Proposal("needless sort", f"drop the {step.method}", step, str(step.source))
