"""Does each step keep what it promises, on the records that can reach it?"""

import copy
import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flowlaw.checkers.driver import messages
from flowlaw.checkers.driver.abridgement import clipped
from flowlaw.checkers.driver.question import Failure, Question, Runner
from flowlaw.checkers.driver.subjects import Subject, Trial
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.independence import rearrangements
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.plans import runs
from flowlaw.proofs.plans.backend import Data, Symbolic
from flowlaw.proofs.plans.promises import breach, require_kept
from flowlaw.proofs.search import candidates
from flowlaw.semantics.outcomes.comparison import Raised, outcome_of
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.frontends.bag import pact
from flowlaw.spec.frontends.bag.pact import Promise
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.symbolic import values as v


@dataclass(frozen=True)
class Breach:
    step: plan.Step
    promise: Promise
    words: str


class Contracts(Question):
    def __init__(self, subject: Subject, inputs: Sequence[Input], options: Options) -> None:
        super().__init__([subject], inputs, options)
        self._met: set[tuple[Location | None, str, object]] = set()  # by any run so far
        self._vacuous = f"{subject.name} promises nothing"

    @property
    def holds(self) -> str:  # type: ignore[override]
        promises = messages.counted(len(self._met), "promise")
        return f"{self.subjects[0].name} keeps its {promises}" if self._met else self._vacuous

    def require_a_promise(self, verdict: Verdict) -> Verdict:
        if verdict.claim == self._vacuous:
            raise FlowlawError(
                f"{self._vacuous} in any step that was seen to run, so nothing was checked. A "
                "promise is promises= or constant= on a contract, preservesPartitioning=True, "
                "or a constraint of a given table that the job writes to",
                self.subjects[0].where,
            )
        return verdict

    def note(self, node: Plan, promise: Promise) -> None:
        self._met.add((node.step.where, node.step.method, promise))

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        (subject,) = self.subjects
        for layout in layouts:
            trial = run(subject, layout)
            for node, promise in _promised(
                [x.source for x in trial.backend.actions], subject.dialect
            ):
                self.note(node, promise)
                if words := _breach(promise, _witnesses(trial, node, promise)):
                    return Failure("contract", (trial,), Breach(node.step, promise, words))
        return None

    def prove(self, attempt: Attempt) -> Proof:
        sources, backend = attempt.any_sources(), functools.partial(_Auditing, self)
        runs.run(attempt.m, self.jobs[0], self.inputs, sources, backend)
        return attempt.conclude("each promise holds of all records that reach its step", [])

    def searches(self, size: int) -> Iterator[candidates.Question]:
        audited = copy.copy(self.jobs[0])
        audited.function = functools.partial(_audited, audited.function)
        for arrangement in ([range(size)], *rearrangements(size)):
            yield candidates.Question([audited], [arrangement], _is_true)

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        (trial,), broken = failure.trials, failure.note
        found = messages.counterexample(
            "contract",
            self.inputs,
            [trial],
            where=broken.step.where,
            law=clipped(broken.words),
            story=tuple(messages.input_lines(trial.subject, self.inputs, trial.layout)),
        )
        step = f"{broken.step.method} in {trial.subject.name}"
        return f"{step} breaks its promise {broken.promise.words}", found


def _promised(roots: Sequence[Plan], dialect: Dialect) -> list[tuple[Plan, Promise]]:
    nodes = plan.ancestors(*roots)
    return [(node, promise) for node in nodes for promise in pact.promises_of(node, dialect)]


def _witnesses(trial: Trial, node: Plan, promise: Promise) -> list[tuple[list[Any], Any]]:
    """Run `node` again, behind the same shuffles. A task that raises emits nothing more."""
    found: list[Any] = []

    def run() -> None:
        for task in trial.backend.evaluator.run_stages(pact.witnessed(node, promise)):
            with suppress(Exception):
                found.extend(task())

    outcome_of(run)
    return found


def _breach(promise: Promise, witnesses: list[tuple[list[Any], Any]]) -> str | None:
    """Return the first record that breaks `promise`, in words."""
    earlier: dict[Any, Any] = {}
    for given, output in witnesses:
        kept = outcome_of(functools.partial(pact.keeps, promise, given, output))
        if kept is not True:
            sources = ", ".join(map(repr, given)) or "an empty partition"
            keyless = ", and one of them has no usable key" * isinstance(kept, Raised)
            return f"it emits {output!r} for {sources}{keyless}"
        if promise.kind == "unique_key":
            if output[0] in earlier:
                return f"it emits {earlier[output[0]]!r} and {output!r}, which have one key"
            earlier[output[0]] = output
    return None


class _Auditing(Symbolic):
    """Gives up at the first promise that it cannot prove."""

    def __init__(self, question: Contracts, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._question = question

    def require_promises(self, node: Plan, *parents: Data) -> None:
        for promise in pact.promises_of(node, self.dialect):
            self._question.note(node, promise)
            require_kept(self, node, promise, parents[0].items)


def _audited(program: Any, *arguments: Any) -> Any:
    """A program for the solver to search: it returns whether `program` kept its promises."""
    return _all_kept(program(*arguments))


def _all_kept(result: Any) -> Any:
    backend: Any = RUNNING.get().backend
    roots = [action.source for action in backend.actions]
    roots += [part._plan() for part in v.walk(result) if isinstance(part, Dataset)]
    breaches = [
        breach(backend, node, promise, backend.data(node.parents[0]).items)
        for node, promise in _promised(roots, backend.dialect)
    ]
    return v.lower(t.not_(t.or_(*breaches)))


_all_kept.lowers = True  # type: ignore[attr-defined]


def _is_true(kept: Any, *_: Any) -> Any:
    return kept
