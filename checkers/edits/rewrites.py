"""Which rewrites of a program do less work, and are proved to keep its result?"""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from flowlaw.checkers.driver import discretion
from flowlaw.checkers.edits.drafts import Draft
from flowlaw.checkers.edits.edit_checks import EditCheck
from flowlaw.checkers.edits.ported_source import in_time
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.rewriting import proposals, traffic
from flowlaw.generators.rewriting.text import Text, lines_of
from flowlaw.generators.rewriting.traffic import Traffic
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, OutOfTime
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.settings import FrameOptions

T = TypeVar("T")
MOST_COMBINED = 8


@dataclass(frozen=True)
class Candidate:
    rule: str
    words: tuple[str, ...]  # one entry for each rewrite in it
    line: int
    text: str  # of the whole file
    base: str  # the text that its last rewrite was made to
    otherwise: tuple[str, ...] = ()  # texts to try if the first is not proved
    condition: str | None = None  # on the data, without which it may cost time
    traffic: Traffic | None = None  # None if it raised where the program did not
    unmeasured: str | None = None  # why its run was stopped, if it was


@dataclass(frozen=True)
class Checked:
    candidate: Candidate
    source: Text
    verdict: Verdict
    where_it_returns: Verdict | None = None  # a proof, if the program fails where the edit does not


class Optimizer:
    def __init__(self, job: Job | Script, inputs: Sequence[Input], options: Options) -> None:
        self.job, self.inputs, self.options = job, inputs, options
        job.frame_options = FrameOptions(conf=options.conf)
        self._tell("measuring")
        self.layout, self.traffic = self._isolated(self._workload)
        self.draft = Draft(job, inputs, options, self.layout, self.traffic.passes > 0)
        self.source = self.draft.source
        self.obstacles: list[FlowlawError] = []  # why some Python of the program has to stay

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

    def _proposed(self, source: Text) -> tuple[list[Candidate], list[FlowlawError]]:
        found: dict[str, Candidate] = {}
        proposed, obstacles = self.draft.proposed(source)
        for proposal in proposed:
            text, *others = (source.rewritten(x).text for x in proposals.forms_of(proposal))
            where = proposal.step.where
            made = proposal.rule, (proposal.words,), where.line if where else 0
            texts = text, source.text, tuple(others)
            found.setdefault(text, Candidate(*made, *texts, proposal.condition))
        return list(found.values()), obstacles

    def _measured(self, candidate: Candidate) -> Candidate | None:
        """Return None for text that is no program, such as one that reads a name out of scope."""
        try:
            job = self.draft.loaded(replace(self.source, text=candidate.text))
        except (SyntaxError, LookupError):
            return None
        found = traffic.measure(job, self.inputs, self.layout)
        if not isinstance(found, Raised):
            return replace(candidate, traffic=found)
        is_no_program = isinstance(found.error, NameError) or self.draft.is_watched
        return None if is_no_program else candidate

    def _tempting(self, source: Text, before: Traffic) -> list[Candidate]:
        """Return the candidates that are not known to be worse, the best first."""
        self._tell("looking for rewrites")
        found, (candidates, obstacles) = [], self._isolated(lambda: self._proposed(source))
        self.obstacles = obstacles if source is self.source else self.obstacles
        for candidate in candidates:
            try:
                measured = self._isolated(functools.partial(self._measured, candidate))
            except FlowlawError as error:  # it ran out of time or memory
                measured = replace(candidate, unmeasured=f"it could not be measured: {error}")
            if measured and (not measured.traffic or measured.traffic.is_less_than(before)):
                found.append(measured)
        return sorted(found, key=lambda candidate: (candidate.traffic or before).counts)

    def _checked(self, candidate: Candidate, label: str, after: Checked | None = None) -> Checked:
        """With `after`, the candidate adds a rewrite to one that is proved."""
        self._tell(label)
        options = replace(self.options, progress=lambda text: self._tell(f"{label}: {text}"))
        source, base = (replace(self.source, text=x) for x in (candidate.text, candidate.base))
        edit = EditCheck(self.draft, base, source, options)
        obstacle, earlier = candidate.unmeasured, after.verdict if after else None
        if name := source.unedited_use():
            obstacle = f"{name} is also reached through an object, where the edit cannot be tried"
        verdict = edit.untried(obstacle) if obstacle else edit.verdict(earlier)
        if not (verdict.proved or after) and (lenient := edit.where_it_returns()) is not None:
            return Checked(candidate, source, verdict, lenient)
        if verdict.proved or not candidate.otherwise:
            return Checked(candidate, source, verdict)
        text, *others = candidate.otherwise
        return self._checked(replace(candidate, text=text, otherwise=tuple(others)), label, after)

    def each(self) -> list[Checked]:
        """Return a verdict on each tempting rewrite, after the best proved combination."""
        candidates = self._tempting(self.source, self.traffic)
        checked = [
            self._checked(candidate, f"rewrite {number} of {len(candidates)}")
            for number, candidate in enumerate(candidates, 1)
        ]
        best = next((x for x in checked if is_safe(x) and not x.candidate.condition), None)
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
            step = self._step_of(more, start.source)
            if more.traffic and not more.condition and step not in unsafe:
                words, line = start.candidate.words + more.words, start.candidate.line
                both = replace(more, rule="combination", words=words, line=line)
                checked = self._checked(both, f"{len(words)} rewrites together", start)
                if not is_safe(checked):
                    unsafe.add(step)
                yield checked

    @staticmethod
    def _step_of(candidate: Candidate, source: Text) -> tuple[str, str]:
        """Names a rewrite in a way that outlasts edits to other lines."""
        return candidate.words[-1], lines_of(source.text)[candidate.line - 1]


def is_safe(checked: Checked) -> bool:
    return checked.verdict.proved and checked.candidate.traffic is not None
