"""Runs one program on one engine."""

import sys
from collections.abc import Sequence
from typing import Any

from flowlaw.semantics.engines import failures, native, spark_frames
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.parcels import classes_kept
from flowlaw.semantics.engines.translation.backend import Distributed, located
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.placement.shipping import copy_record
from flowlaw.semantics.reference.backend import execute
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import SPARK
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.spark_imports import take_loaded


def outcome_on(
    engine: Engine[Any],
    job: Job,
    inputs: Sequence[Input],
    layout: Layout,
    adopted: dict[int, Any] | None = None,
    writes: bool = True,
) -> Any:
    """Return the outcome of `job`. `adopted` holds the inputs that are already on the engine.

    Unless it `writes`, the job is always translated, and the files it saves are only noted.
    """
    adopted = adopted or {}
    for dataset in adopted.values():
        if not engine.owns(dataset):
            raise FlowlawError(f"a {type(dataset).__name__} is no dataset that flowlaw can read")
    if job.is_of_tables:
        return _of_tables(engine, job, inputs, layout, writes)
    with classes_kept():
        if writes and native.suits(engine, job, adopted):
            plain = {i: copy_record(layout[i][0][0]) for i, x in enumerate(inputs) if x.plain}
            try:
                return native.call(engine, job, layout, plain | adopted)
            except FlowlawError:
                raise
            except Exception as error:
                return failures.recovered(error)
        outcome = execute(job, inputs, Distributed(engine, layout, adopted, job.dialect, writes))
    return located(outcome) if isinstance(outcome, Raised) else outcome


def _of_tables(
    engine: Engine[Any], job: Job, inputs: Sequence[Input], layout: Layout, writes: bool
) -> Any:
    """Run with the settings of a check, and in just these partitions."""
    if engine.name != "spark":
        raise FlowlawError(f"DataFrames and SQL do not run on {engine.name}", job.where)
    if not writes:
        raise FlowlawError(f"{job.name} writes tables, which Spark would really do", job.where)
    native.require_real_imports(job)
    plain = {i: copy_record(layout[i][0][0]) for i, x in enumerate(inputs) if x.plain}
    with spark_frames.frames(engine, job.tables, layout, job.frame_options) as frames:
        try:
            return native.call(engine, job, layout, plain | frames)
        except Exception as error:
            return failures.recovered(error)


def run_script(engine: Engine[Any], script: Script, layout: Layout) -> Raised | None:
    with classes_kept():
        raised = script.run(_UnderScript(engine, layout))
    return raised and located(raised)


class _UnderScript(Distributed):
    """A script imports the stand-in pyspark, so the real one is put back for each action."""

    def __init__(self, engine: Engine[Any], layout: Layout) -> None:
        super().__init__(engine, layout, {}, SPARK, writes=True)
        self._hidden = take_loaded(), list(sys.meta_path)
        sys.modules.update(self._hidden[0])

    def perform(self, action: plan.Action) -> Any:
        self._swap_imports()
        try:
            return super().perform(action)
        finally:
            self._swap_imports()

    def _swap_imports(self) -> None:
        modules, finders = self._hidden
        self._hidden = take_loaded(), list(sys.meta_path)
        sys.modules.update(modules)
        sys.meta_path[:] = finders
