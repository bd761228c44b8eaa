"""Compares real engines with the reference, on a few chosen examples.

This runs in the caller's process: neither a JVM nor a live context survives a fork.
"""

import itertools
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flowlaw.checkers import budget, stories
from flowlaw.checkers.agreement import ROUGHLY, Agreement
from flowlaw.checkers.question import Failure
from flowlaw.checkers.subjects import Trial, try_out
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators import constants, examples
from flowlaw.generators.shrinking import Example, Shrinker
from flowlaw.semantics.engines import started
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.running import outcome_on
from flowlaw.semantics.layout import Layout, split
from flowlaw.semantics.outcomes import Raised, to_python, with_bags
from flowlaw.spec import plan
from flowlaw.spec.errors import FlowlawError, OutOfTime

CANDIDATES, LARGER_SIZE, MOST_SHRINKS = 60, 120, 60
FEW_STEPS = 30  # a plain argument may be a number of rounds, and each costs an engine a shuffle


def compare(question: Agreement, so_far: Verdict) -> Verdict:
    """Return `so_far` as it stands once the question's real engines have run too."""
    if so_far.refuted or not question.real_engines:
        return so_far
    trials = list(itertools.islice(_chosen(question), question.options.examples))
    if not trials:
        job = question.subjects[0]
        raise FlowlawError(f"{job.name} returned on none of the examples for an engine", job.where)
    counts = {"numpy": so_far.examples} if question.compares_engines else {}
    for handle in question.real_engines:
        with started(handle) as engine:
            runs = _Runs(question, engine)
            failure = runs.first_failure(trials)
        counts[engine.name] = runs.count
        if failure is not None:
            claim, found = question.describe(failure)
            return Verdict("refuted", claim, counterexample=found, examples=sum(counts.values()))
    ran = (f"{stories.counted(count, 'example')} ran on {name}" for name, count in counts.items())
    return replace(
        so_far, examples=sum(counts.values()), reason=f"{so_far.reason}; {', '.join(ran)}"
    )


class _Runs:
    def __init__(self, question: Agreement, engine: Engine[Any]) -> None:
        self.question, self.engine, self.count = question, engine, 0

    def first_failure(self, trials: list[Trial]) -> Failure | None:
        deadline = None
        for trial in trials:
            if deadline is not None and time.monotonic() > deadline:
                break
            self.count += 1
            if failure := self._failure(trial):
                return self._shrunk(failure) if failure.kind == "engine" else failure
            # The first job also starts the engine's workers.
            deadline = deadline or time.monotonic() + self.question.options.timeout
        return None

    def _failure(self, trial: Trial) -> Failure | None:
        question, (job,) = self.question, self.question.jobs
        # A check must leave no files, so a job that saves some is kept off the real datasets.
        may_write = not trial.backend.saved
        outcome = outcome_on(self.engine, job, question.inputs, trial.layout, writes=may_write)
        outcome = with_bags(outcome, trial.outcome)
        if ROUGHLY.same(trial.outcome, outcome):
            return None
        if isinstance(outcome, Raised) and any(
            isinstance(action, plan.Take) for action in trial.backend.actions
        ):
            return None  # an engine may read further than the reference did

        def run(subject: Any, layout: Layout) -> Trial:
            return try_out(subject, question.inputs, layout)

        return question.explained(run, trial, self.engine.name, outcome)

    def _shrunk(self, failure: Failure) -> Failure:
        found, tries = [failure], itertools.count()
        deadline = time.monotonic() + self.question.options.timeout

        def fails(candidate: Example) -> bool:
            if time.monotonic() > deadline or next(tries) > MOST_SHRINKS:
                raise OutOfTime
            trial = _returning(self.question, candidate.layouts[0])
            smaller = None if trial is None else self._failure(trial)
            if smaller is None or smaller.kind != "engine":
                return False
            found.append(smaller)
            return True

        with suppress(OutOfTime):
            Shrinker(self.question.inputs, Example.of([failure.trials[0].layout]), fails).shrink()
        return found[-1]


def _returning(question: Agreement, layout: Layout) -> Trial | None:
    """Return the reference's trial if it gives a result. How much runs before a raise varies."""
    inputs, records = question.inputs, layout.records
    if not all(given.admits(some) for given, some in zip(inputs, records, strict=True)):
        return None
    with suppress(OutOfTime), budget.until(time.monotonic() + question.options.timeout / 10):
        trial = try_out(question.subjects[0], inputs, layout)
        return None if isinstance(trial.outcome, Raised) else trial
    return None


def _chosen(question: Agreement) -> Iterator[Trial]:
    """Yield examples with empty partitions, duplicates, many skewed records, and no records."""
    inputs, options = question.inputs, question.options
    stream = examples.examples(inputs, constants.mine(question.code), options.seed, options.ieee)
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
