"""Plans a program on a sample, and asks whether its job graphs give the reference result."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flowlaw.checkers.driver import discretion, inquiry, messages
from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.driver.subjects import Trial
from flowlaw.checkers.engines.agreement import ROUGHLY, Agreement
from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import exploration
from flowlaw.checkers.surveys.tracer import require_records
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.generators.data import constants, examples
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.semantics.outcomes import exact
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.physical import kept_fields, measurements, planner
from flowlaw.semantics.physical.choices import Facts
from flowlaw.semantics.physical.execution import Cluster
from flowlaw.semantics.physical.jobs import JobGraph, job_graph
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.errors import FlowlawError, Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.jobs.job import Job

MOST_TASKS = 1_024
GENERATED_SIZES = (*[60] * 12, *[10] * 5, *[3] * 10, *[1] * 20)  # fewer records raise less often


class PhysicalPlan:
    """The job graph of each action of `job`. Sizes are measured once, on `sample`."""

    def __init__(
        self, job: Job, inputs: Sequence[Input], parallelism: int, options: Options
    ) -> None:
        if not 1 <= parallelism <= MOST_TASKS:
            raise FlowlawError(f"the parallelism is from 1 to {MOST_TASKS}, not {parallelism}")
        self.job, self.inputs, self.parallelism, self.options = job, inputs, parallelism, options
        self.jobs: list[tuple[plan.Action, JobGraph]] = []
        self._sizes: dict[Hashable, list[dict[str, int]]] = {}
        self._inferred: dict[Hashable, list[Facts]] = {}
        with exploration.in_time(
            job, options.timeout, "; give a smaller sample or a longer timeout"
        ):
            self.sample, actions = self._traced()
            for number, action in enumerate(actions):
                if not isinstance(action, plan.Probe | plan.CountPartitions):
                    graph = self.graph(action.source, actions[:number], self.sample)
                    self.jobs.append((action, graph))
        if not self.jobs:
            raise FlowlawError(f"{job.name} runs nothing; return its result", job.where)

    def graph(self, root: Plan, earlier: Sequence[plan.Action], layout: Layout) -> JobGraph:
        """Return the job graph for `root`, in a run that has performed the `earlier` actions."""
        nodes = list(plan.ancestors(root))
        results = sum(not isinstance(action, plan.Probe) for action in earlier)
        outline: Any = results, tuple((type(node), node.step.where) for node in nodes)
        if outline not in self._sizes:
            self._sizes[outline] = measurements.measured(nodes, layout, self.parallelism)
        # A function that may have captured an argument or a result differs from run to run.
        if results or any(x.plain for x in self.inputs) or outline not in self._inferred:
            self._inferred[outline] = kept_fields.inferred_facts(nodes, self.inputs)
        each = zip(nodes, self._inferred[outline], self._sizes[outline], strict=True)
        facts: dict[Plan, Facts] = {node: replace(known, **sizes) for node, known, sizes in each}  # type: ignore[arg-type]
        return job_graph(planner.choose(root, facts, self.parallelism), facts, self.parallelism)

    def _traced(self) -> tuple[Layout, list[plan.Action]]:
        """Return a sample on which the program returns and, if possible, no step is left empty."""
        require_records(self.job)
        raised, returning = None, []
        for layout in self._samples():
            outcome = execute(self.job, self.inputs, run := Reference(layout, self.job.dialect))
            if isinstance(outcome, Raised):
                raised = outcome
                continue
            returning.append((layout, run.actions))
            nodes = list(plan.ancestors(*(action.source for action in run.actions)))
            if all(x["records"] for x in measurements.measured(nodes, layout, 1)):
                return returning[-1]
        if returning:
            return returning[0]
        if raised is None:
            raise FlowlawError("no records meet the constraints; give a sample(...) of them")
        what = discretion.masked(raised, self.inputs)
        raise FlowlawError(f"{self.job.name} cannot be measured: it {what}", raised.where)

    def _samples(self) -> Iterator[Layout]:
        """Yield the user's samples, with generated records for the inputs that have none."""
        given = [x.admitted(x.samples) for x in self.inputs]
        if all(given):
            yield examples.plain_layout(given)
            return
        stream = examples.examples(
            self.inputs, constants.mine([self.job.function]), self.options.seed
        )
        for size in GENERATED_SIZES:
            drawn = [pair[0].records for pair in itertools.islice(stream, size) if pair]
            records = [
                own or x.admitted(r for some in drawn for r in some[i])[: 1 if x.plain else size]
                for i, (x, own) in enumerate(zip(self.inputs, given, strict=True))
            ]
            if all(records):
                yield examples.plain_layout(records)

    def run(self, layout: Layout, exactly: bool = False) -> Trial:
        """Run the program with each action as a job, in which one task fails."""
        data = Layout(exact.twin([*layout]), layout.schedule) if exactly else layout
        backend = Reference(data, self.job.dialect)
        backend.evaluator = Cluster(
            data, lambda root: self.graph(root, backend.actions[:-1], data), self.options.seed
        )
        if exactly:
            backend.real = exact.Exact  # type: ignore[assignment,method-assign]
        outcome = execute(self.job, self.inputs, backend, exact.twin if exactly else None)
        return Trial(self.job, layout, outcome, backend, exactly)

    def verify(self) -> Verdict:
        return inquiry.answer(_PlanAgreement(self))


class _PlanAgreement(Agreement):
    def __init__(self, physical: PhysicalPlan) -> None:
        super().__init__([physical.job], physical.inputs, physical.options, ())
        self.physical = physical
        self.title = f"the plan of {physical.job.name} at parallelism {physical.parallelism}"

    @property
    def holds(self) -> str:  # type: ignore[override]
        return f"{self.title} gives the reference result, even if a task fails"

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        a, b = (run(self.physical.job, layout) for layout in layouts)
        if not self.same(a.outcome, b.outcome):
            return Failure("layout", (a, b))
        planned = self.physical.run(b.layout, b.exactly)
        if ROUGHLY.same(b.outcome, planned.outcome):
            return None
        cluster = planned.backend.evaluator
        assert isinstance(cluster, Cluster)
        for written, failed in zip(cluster.history, [*cluster.failures, None], strict=False):
            if node := measurements.wrong_step(written, cluster.layout):
                return Failure("plan", (b,), (planned, node, failed))
        # Every step did right by the records that it got, so the plan is not to blame.
        found = self.explained(run, b, "the plan", planned.outcome)
        if found is None or found.kind == "layout":
            return found
        if isinstance(planned.outcome, Raised):
            return None  # a job runs every step to its end, where the reference may stop early
        return Failure("layout", (b,), (planned, None, None))

    def prove(self, attempt: Attempt) -> Proof:
        raise Unsupported("a plan is checked by running it")

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        if failure.note is None:
            return super().describe(failure)
        (reference,), (other, node, failed) = failure.trials, failure.note
        name = self.physical.job.name
        story = [
            *messages.input_lines(reference.subject, self.inputs, reference.layout),
            *messages.columns([("reference", reference.outcome), ("the plan", other.outcome)]),
        ]
        if failure.kind == "layout":
            claim, where = f"{name} depends on partitioning", self.physical.job.where
            law = "each step of the plan is right, but the plan places or orders records otherwise"
        else:
            claim, where = f"{self.title} differs from the reference", node.step.where
            law = f"the output of {node.step.method} does not follow from its input"
            if failed and node in failed[0].steps:
                written = messages.counted(failed[2], "record")
                story.append(f"its task {failed[1]} failed after writing {written}, and ran again")
        details = {"where": where, "law": law, "story": tuple(story)}
        return claim, messages.counterexample(
            failure.kind, self.inputs, (reference, other), **details
        )
