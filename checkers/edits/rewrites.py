"""Which rewrites of a program shuffle less, and are proved to keep its result?"""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from flowlaw.checkers.driver import discretion, inquiry
from flowlaw.checkers.edits.ported_source import emitted_module, forms_of, in_time
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.surveys import tracer
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.generators.rewriting import combiners, joins, needless, projecting, pushing, traffic
from flowlaw.generators.rewriting.flow import Flow, is_shuffle
from flowlaw.generators.rewriting.rule import Proposal, Rule, Step
from flowlaw.generators.rewriting.text import Source, lines_of
from flowlaw.generators.rewriting.traffic import Traffic
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError, Location, OutOfTime
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.spark_imports import imports_redirected

T = TypeVar("T")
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
MOST_COMBINED = 8


@dataclass(frozen=True)
class Candidate:
    rule: str
    words: tuple[str, ...]  # one entry for each rewrite in it
    line: int
    text: str  # of the whole file
    traffic: Traffic | None = None  # None if it raised where the program did not
    unmeasured: str | None = None  # why its run was stopped, if it was


@dataclass(frozen=True)
class Checked:
    candidate: Candidate
    source: Source
    job: Job
    verdict: Verdict


class Optimizer:
    def __init__(self, job: Job, inputs: Sequence[Input], options: Options) -> None:
        self.job, self.inputs, self.options = job, inputs, options
        self._tell("measuring")
        self.layout, self.traffic = self._isolated(self._workload)
        self.source = self._source()

    def _tell(self, text: str) -> None:
        if self.options.progress is not None:
            self.options.progress(text)

    def _isolated(self, work: Callable[[], T]) -> T:
        return in_time(work, self.job, self.inputs, self.options)

    def _workload(self) -> tuple[Layout, Traffic]:
        """Return the first data on which the program returns soon, and what it shuffles there."""
        raised, stalls = None, 0
        for layout in traffic.workloads(self.job, self.inputs, self.options.seed):
            deadline = time.monotonic() + self.options.timeout / 4
            with suppress(OutOfTime, MemoryError), sandbox.until(deadline):
                if isinstance(found := traffic.measure(self.job, self.inputs, layout), Traffic):
                    return layout, found
                raised = found
            if all(given.samples for given in self.inputs) and raised:
                break
            if time.monotonic() > deadline and (stalls := stalls + 1) == traffic.TRIES:
                raise OutOfTime
        if raised is None:
            raise FlowlawError("no records were found that meet the constraints of the inputs")
        advice = "Is the element type right? A job that parses its records needs a sample(...)"
        what = discretion.masked(raised, self.inputs)
        raise FlowlawError(f"{self.job.name} {what}. {advice}", raised.where)

    def _source(self) -> Source:
        """Return the user's own text if it is PySpark and holds every shuffle, or else emit one."""
        is_plain = self.job.api == "spark" and type(self.job) is Job
        own = Source.of(self.job.native) if is_plain else None
        if own and self._isolated(lambda: self._flow(own).is_whole):
            return own
        try:
            module = emitted_module(forms_of(self.job)[0], self.inputs, self.options)
        except FlowlawError:
            if own is None:
                raise
            return own
        with imports_redirected():
            emitted = Source.of(compiled(module.text, module.function))
        assert emitted is not None
        return emitted

    def _flow(self, source: Source) -> Flow:
        return Flow(source, self.inputs, self.options.timeout / 4)

    def origin(self, where: Location) -> Location:
        """Return the user's line for a line of the source, which for emitted text is a guess."""
        if self.source.original is self.job.native:
            return where
        pairs = [(abs(new.line - where.line), old) for new, old in self._shuffles if new and old]
        return min(pairs, key=lambda pair: pair[0], default=(0, self.job.where or where))[1]

    @functools.cached_property
    def _shuffles(self) -> list[tuple[Location | None, Location | None]]:
        jobs, timeout = (self._job(self.source), self.job), self.options.timeout
        new, old = self._isolated(lambda: [_shuffle_lines(x, self.inputs, timeout) for x in jobs])
        return list(zip(new, old, strict=True)) if len(new) == len(old) else []

    def _proposed(self, source: Source) -> list[Candidate]:
        found: dict[str, Candidate] = {}
        for step in self._flow(source).steps():
            for proposal in _proposals(step):
                text, where = source.rewritten(proposal).text, proposal.step.where
                line = where.line if where else 0
                found.setdefault(text, Candidate(proposal.rule, (proposal.words,), line, text))
        return list(found.values())

    def _measured(self, candidate: Candidate) -> Candidate | None:
        """Return None for text that is no program, such as one that reads a name out of scope."""
        try:
            job = self._job(replace(self.source, text=candidate.text))
        except (SyntaxError, LookupError):
            return None
        found = traffic.measure(job, self.inputs, self.layout)
        if isinstance(found, Raised):
            return None if isinstance(found.error, NameError) else candidate
        return replace(candidate, traffic=found)

    def _job(self, source: Source) -> Job:
        job = Job(source.function, "spark")
        job.name = f"rewritten {self.job.name}"
        return job

    def _tempting(self, source: Source, before: Traffic) -> list[Candidate]:
        """Return the candidates that are not known to be worse, the best first."""
        self._tell("looking for rewrites")
        found = []
        for candidate in self._isolated(lambda: self._proposed(source)):
            try:
                measured = self._isolated(functools.partial(self._measured, candidate))
            except FlowlawError as error:  # it ran out of time or memory
                measured = replace(candidate, unmeasured=f"it could not be measured: {error}")
            if measured and (not measured.traffic or measured.traffic.is_less_than(before)):
                found.append(measured)
        return sorted(found, key=lambda candidate: candidate.traffic or before)

    def _checked(self, candidate: Candidate, label: str) -> Checked:
        source = replace(self.source, text=candidate.text)
        job = self._job(source)
        self._tell(label)
        options = replace(self.options, progress=lambda text: self._tell(f"{label}: {text}"))
        question = Equivalence([self.job, job], self.inputs, options)
        obstacle = candidate.unmeasured
        if name := source.unedited_use():
            obstacle = f"{name} is also reached through an object, where the edit cannot be tried"
        if obstacle is None:
            try:
                return Checked(candidate, source, job, inquiry.answer(question))
            except FlowlawError as error:
                obstacle = str(error)
        return Checked(candidate, source, job, Verdict("tested", question.holds, reason=obstacle))

    def each(self) -> list[Checked]:
        """Return a verdict on each tempting rewrite, after the best proved combination."""
        candidates = self._tempting(self.source, self.traffic)
        checked = [
            self._checked(candidate, f"rewrite {number} of {len(candidates)}")
            for number, candidate in enumerate(candidates, 1)
        ]
        best = next(filter(is_safe, checked), None)
        if best is None:
            return checked
        unsafe = {self._step_of(x.candidate, self.source) for x in checked if not is_safe(x)}
        combined = best
        for _ in range(MOST_COMBINED - 1):
            if (better := next(filter(is_safe, self._extended(combined, unsafe)), None)) is None:
                break
            combined = better
        return checked if combined is best else [combined, *checked]

    def _extended(self, start: Checked, unsafe: set[tuple[str, str]]) -> Iterator[Checked]:
        """Yield `start` with one more rewrite, each compared with the program as a whole."""
        for more in self._tempting(start.source, start.candidate.traffic or self.traffic):
            if more.traffic and (step := self._step_of(more, start.source)) not in unsafe:
                words, line = start.candidate.words + more.words, start.candidate.line
                both = replace(more, rule="combination", words=words, line=line)
                checked = self._checked(both, f"{len(words)} rewrites together")
                if not is_safe(checked):
                    unsafe.add(step)
                yield checked

    @staticmethod
    def _step_of(candidate: Candidate, source: Source) -> tuple[str, str]:
        """Names a rewrite in a way that outlasts edits to other lines."""
        return candidate.words[-1], lines_of(source.text)[candidate.line - 1]


def _proposals(step: Step) -> Iterator[Proposal]:
    for rule in RULES:
        with suppress(OverflowError, RecursionError):  # the proposal would be too long to read
            yield from rule(step)


def _shuffle_lines(job: Job, inputs: Sequence[Input], timeout: float) -> list[Location | None]:
    roots = (action.source for action in tracer.trace(job, inputs, timeout).actions)
    return [node.step.where for node in plan.ancestors(*roots) if is_shuffle(node)]


def is_safe(checked: Checked) -> bool:
    return checked.verdict.proved and checked.candidate.traffic is not None
