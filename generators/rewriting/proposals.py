"""All the rules, and what they propose for a program's text."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from flowlaw.generators.relational.columns import Untranslatable
from flowlaw.generators.rewriting import combiners, joins, needless, projecting, pushing
from flowlaw.generators.rewriting.flow import Flow
from flowlaw.generators.rewriting.frames import needless as needless_in_frames
from flowlaw.generators.rewriting.frames import passes, python, readings
from flowlaw.generators.rewriting.frames.context import Context, FrameRule
from flowlaw.generators.rewriting.pipelines import Pipeline
from flowlaw.generators.rewriting.rule import Proposal, Rule, Step
from flowlaw.generators.rewriting.sources import Source
from flowlaw.generators.rewriting.watching import Watch
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.inputs.descriptions import Input

RULES: tuple[Rule, ...] = (
    combiners.combiner,
    combiners.aggregate_before_join,
    needless.needless_distinct,
    needless.needless_sort,
    needless.hoist,
    pushing.push_filter,
    projecting.project_before_join,
    projecting.project_before_grouping,
    joins.rotate_joins,
)
FRAME_RULES: tuple[FrameRule, ...] = (
    python.built_ins,
    python.detour,
    passes.window,
    passes.one_grouping,
    passes.one_filter,
    passes.one_action,
    readings.emptiness,
    readings.narrowing,
    needless_in_frames.distinct,
    needless_in_frames.sort,
)


def _for_step(step: Step) -> Iterator[Proposal]:
    for rule in RULES:
        with suppress(OverflowError, RecursionError):  # the proposal would be too long to read
            yield from rule(step)


def for_rdds(source: Source, inputs: Sequence[Input], seconds: float = math.inf) -> list[Proposal]:
    return [found for step in Flow(source, inputs, seconds).steps() for found in _for_step(step)]


def for_beam(source: Source) -> list[Proposal]:
    pipeline = Pipeline(source)
    each = (found for step in pipeline.steps for found in _for_step(step))
    return [spelled for found in each for spelled in pipeline.as_beam(found)]


def for_run(watch: Watch) -> tuple[list[Proposal], list[FlowlawError]]:
    """Of a script or a DataFrame job. Also return why some of its Python has to stay."""
    context, found, obstacles = Context(watch), list[Proposal](), list[FlowlawError]()
    for step in context.watch.steps:
        if step.method and isinstance(step.source.result, RDD):
            found += _for_step(step)
        for rule in FRAME_RULES:
            try:
                found += map(context.with_imports, rule(step, context))
            except Untranslatable as obstacle:
                obstacles.append(FlowlawError(obstacle.message, obstacle.where or step.where))
    # Python need not be sent less where it can be left out.
    gone = {step for x in found if x.rule == "detour" for step in x.absorbs}
    return [x for x in found if not (x.rule == "project first" and x.step in gone)], obstacles


def forms_of(proposal: Proposal) -> list[Proposal]:
    return [replace(proposal, after=x) for x in (proposal.after, proposal.otherwise) if x]
