"""Compares real engines with the reference, on a few chosen examples.

An engine runs in the caller's process, since neither a JVM nor a live context survives a fork. So
it gets only examples on which the reference, in the sandbox, saw the program change nothing.
"""

import itertools
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from flowlaw.checkers.driver import messages
from flowlaw.checkers.driver.subjects import Trial, try_out
from flowlaw.checkers.engines.agreement import ROUGHLY, Agreement
from flowlaw.checkers.surveys import exploration
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.data import constants, examples
from flowlaw.generators.data.disguises import Disguise
from flowlaw.generators.data.shrinker import Example, Shrinker
from flowlaw.generators.data.tables import missing
from flowlaw.generators.trace import tables
from flowlaw.semantics import sandbox
from flowlaw.semantics.engines import started
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.runs import outcome_on
from flowlaw.semantics.outcomes.comparison import Raised, to_python, with_bags
from flowlaw.semantics.placement.layout import Layout, split
from flowlaw.spec.errors import FlowlawError, OutOfTime, Unmodelled
from flowlaw.spec.ir import plan

T = TypeVar("T")
CANDIDATES, LARGER_SIZE, MOST_SHRINKS = 60, 120, 60
FEW_STEPS = 30  # a plain argument may be a number of rounds, and each costs an engine a shuffle


class _Expected(NamedTuple):
    layout: Layout
    outcome: Any
    saves: bool
    stops_early: bool

    @staticmethod
    def of(trial: Trial) -> "_Expected":
        if trial.backend.changes_files:
            name, where = trial.subject.name, trial.subject.where
            raise FlowlawError(f"{name} writes files, which a real engine would really do", where)
        takes = any(isinstance(action, plan.Take) for action in trial.backend.actions)
        return _Expected(trial.layout, trial.outcome, bool(trial.backend.saved), takes)


def _confined(question: Agreement, work: Callable[[], T]) -> T:
    return exploration.confined(work, question.job, question.inputs, question.options.timeout)


def compare(question: Agreement, so_far: Verdict) -> Verdict:
    """Return `so_far` as it stands once the question's real engines have run too."""
    if so_far.refuted or not question.real_engines:
        return so_far

    def chosen() -> list[_Expected]:
        trials = itertools.islice(_chosen(question), question.options.examples)
        return list(map(_Expected.of, trials))

    if not (cases := _confined(question, chosen)):
        job = question.subjects[0]
        raise FlowlawError(f"{job.name} returned on none of the examples for an engine", job.where)
    counts = {"numpy": so_far.examples} if question.compares_engines else {}
    for handle in question.real_engines:
        with started(handle) as engine:
            runs = _Runs(question, engine)
            refutation = runs.first_refutation(cases)
        counts[engine.name] = runs.count
        if refutation is not None:
            return replace(refutation, examples=sum(counts.values()), inferred=so_far.inferred)
    ran = (f"{messages.counted(count, 'example')} ran on {name}" for name, count in counts.items())
    return replace(
        so_far, examples=sum(counts.values()), reason=f"{so_far.reason}; {', '.join(ran)}"
    )


def _kind(verdict: Verdict | None) -> str | None:
    found = None if verdict is None else verdict.counterexample
    return None if found is None else found.kind


class _Runs:
    def __init__(self, question: Agreement, engine: Engine[Any]) -> None:
        self.question, self.engine, self.count = question, engine, 0

    def first_refutation(self, cases: list[_Expected]) -> Verdict | None:
        deadline = None
        for case in cases:
            if deadline is not None and time.monotonic() > deadline:
                break
            self.count += 1
            if (found := self._refutation(case)) is not None:
                return self._simplified(case.layout, found)
            # The first job also starts the engine's workers.
            deadline = deadline or time.monotonic() + self.question.options.timeout
        return None

    def _refutation(self, case: _Expected) -> Verdict | None:
        question, job, name = self.question, self.question.job, self.engine.name
        # A check must leave no files, so a job that saves some is kept off the real datasets.
        outcome = outcome_on(self.engine, job, question.inputs, case.layout, writes=not case.saves)
        outcome = with_bags(outcome, case.outcome)
        if ROUGHLY.same(case.outcome, outcome):
            return None
        if isinstance(outcome, Raised) and case.stops_early:
            return None  # an engine may read further than the reference did

        def run(subject: Any, layout: Layout) -> Trial:
            return try_out(subject, question.inputs, layout)

        def explained() -> Verdict | None:
            if (failure := question.explained(run, run(job, case.layout), name, outcome)) is None:
                return None
            claim, found = question.describe(failure)
            return Verdict("refuted", claim, counterexample=found)

        return _confined(question, explained)

    def _simplified(self, layout: Layout, refutation: Verdict) -> Verdict:
        """Shrink a fault of the engine, and take a sample's values out of any fault."""
        question, tries = self.question, itertools.count()
        deadline = time.monotonic() + question.options.timeout
        best = Example.of([layout])

        def fails(candidate: Example) -> bool:
            nonlocal best, refutation

            def expected() -> _Expected | None:
                trial = _returning(question, candidate.layouts[0])
                return None if trial is None else _Expected.of(trial)

            case = _confined(question, expected)
            other = None if case is None else self._refutation(case)
            if other is None or _kind(other) != _kind(refutation):
                return False
            best, refutation = candidate, other
            return True

        def fails_in_time(candidate: Example) -> bool:
            if time.monotonic() > deadline or next(tries) > MOST_SHRINKS:
                raise OutOfTime
            return fails(candidate)

        if _kind(refutation) == "engine":
            with suppress(OutOfTime):
                Shrinker(question.inputs, best, fails_in_time).shrink()
        if any(given.samples for given in question.inputs):
            Disguise(question.inputs, constants.mine(question.code), best, fails).replace()
        return refutation


def _returning(question: Agreement, layout: Layout) -> Trial | None:
    """Return the reference's trial if it gives a result. How much runs before a raise varies."""
    inputs, records = question.inputs, layout.records
    if not all(given.admits(some) for given, some in zip(inputs, records, strict=True)):
        return None
    if any(missing(x, records[x.child], records[x.parent]) for x in question.links):
        return None
    deadline = time.monotonic() + question.options.timeout / 10
    with suppress(OutOfTime, Unmodelled), sandbox.until(deadline):
        trial = try_out(question.subjects[0], inputs, layout)
        return None if isinstance(trial.outcome, Raised) or trial.backend.failures else trial
    return None


def _chosen(question: Agreement) -> Iterator[Trial]:
    """Yield examples with empty partitions, duplicates, many skewed records, and no records."""
    inputs, options = question.inputs, question.options
    stream = examples.examples(inputs, constants.mine(question.code), options.seed, options.ieee)
    if question.tables:
        stream = tables.source_of(question.job, inputs).examples(options.seed)
    deadline = time.monotonic() + options.timeout / 2
    drawn = itertools.takewhile(
        lambda _: time.monotonic() < deadline, filter(None, itertools.islice(stream, CANDIDATES))
    )
    found = [trial for _, layout in drawn if (trial := _returning(question, layout))]
    if not found:
        return
    best, *others = sorted(found, key=_interest, reverse=True)
    chance, size = random.Random(options.seed), LARGER_SIZE // max(len(inputs), 1)

    def skewed(index: int, records: list[Any]) -> list[Any]:
        pool = [record for trial in found for record in trial.layout.records[index]]
        return records + records[:1] * (size // 3) + chance.sample(pool, min(len(pool), size // 2))

    def varied(change: Any, cut: Any) -> Trial | None:
        layout = Layout(
            [some] if given.plain else cut(given.admitted(change(index, some)))
            for index, (given, some) in enumerate(zip(inputs, best.layout.records, strict=True))
        )
        return _returning(question, layout)

    variants = [
        varied(lambda _, some: some, lambda some: [[], *split(some, 2), []]),
        varied(lambda _, some: some * 2, lambda some: split(some, 2)),
        varied(skewed, lambda some: split(some, 3)),
        varied(lambda _, some: [], lambda some: [[], []]),
    ]
    spare = itertools.chain(others, [best])
    yield from filter(None, (trial or next(spare, None) for trial in variants))


def _interest(trial: Trial) -> tuple[int, ...]:
    """Prefer a short run that has records in every input and something in its result."""
    result, steps = to_python(trial.outcome), trial.backend.evaluator.size
    richness = min(len(result), 3) if isinstance(result, list | dict) else 0
    size = sum(map(len, trial.layout.records))
    return -max(steps, FEW_STEPS), all(trial.layout.records), richness, min(size, 8), steps
