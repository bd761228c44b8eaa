"""Runs a question's programs on examples, and keeps count of how that went."""

import itertools
import math
import re
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from flowlaw.checkers.driver import discretion
from flowlaw.checkers.driver.determinism import on_one_clock, require_repeatable
from flowlaw.checkers.driver.pace import Pace
from flowlaw.checkers.driver.question import Failure, Question
from flowlaw.checkers.driver.subjects import Subject, Trial, try_out
from flowlaw.checkers.driver.vocabulary import Vocabulary, vocabulary_of
from flowlaw.generators.data import constants, examples, tables
from flowlaw.generators.data.records import InexactRecords
from flowlaw.generators.data.shrinker import Example
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes import last_digits
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.outcomes.exact import TooClose
from flowlaw.semantics.outcomes.near_ties import Rounded
from flowlaw.semantics.placement.layout import Layout, split
from flowlaw.semantics.reference import traces
from flowlaw.semantics.reference.backend import Plans
from flowlaw.semantics.sandbox import leash
from flowlaw.semantics.scripts import recorder
from flowlaw.spec.errors import FlowlawError, OutOfTime, Unmodelled, error_location
from flowlaw.spec.frontends.frames.store import require_alike
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.limits import PastLimit
from flowlaw.spec.relations.uses import Uses

GLANCE, STEPS_PER_GLANCE, CROWDS = 40, 3_000, 3
COLUMNS_PER_STEP = 40  # of a query, that cost as much as a step of an RDD
PIECES, INEXACT = 5, 300
MOST_GUARDING, GUARDING_RECORDS = 20, 4
MOST_ROUNDS, MOST_SAMPLES, MOST_SHOWN = 12, 200, 8
MOST_TRIES_FOR_A_RESULT, MOST_UNMET, MOST_RECALLED = 500, 20, 16


class Found(NamedTuple):
    example: Example
    failure: Failure


class Tester:
    def __init__(self, question: Question, send: sandbox.Send, is_pure: bool = False) -> None:
        self.question, self.send, self._is_pure = question, send, is_pure
        self.plans: Plans | None = {}  # that pure jobs have built
        self.inputs, self.options = question.inputs, question.options
        self.deadline = time.monotonic() + self.options.timeout
        code = [*question.code, *(f for x in self.inputs for f in x.constraints)]
        self.constants = constants.mine(code)
        if self.options.floats == "rounded":
            self.constants = self.constants.with_nan()
        self.stream = examples.examples(
            self.inputs, self.constants, self.options.seed, self.options.ieee, CROWDS
        )
        self._inexact = examples.examples(
            self.inputs, self.constants, self.options.seed, kind=InexactRecords
        )
        try:
            self.table_source = self._table_source() if question.tables else None
        except OutOfTime as stop:
            raise FlowlawError("the program did not end in time", error_location(stop)) from None
        if self.table_source:
            self.stream = self.table_source.examples(self.options.seed)
        self.is_seeded = any(given.samples for given in self.inputs)
        self.count = self.steps_run = 0
        self.unraised = 0  # the examples on which no run raised
        self.completed = False  # some program has returned, with records in every input
        self.stall: FlowlawError | None = None  # why an example was first passed over
        self.fault: str | None = None  # of ours, in a part that the check has done without
        self.small_trials: dict[tuple[Subject, str], Trial] = {}  # to hold a proof against
        self.hang: FlowlawError | None = None  # one run does not end, where its twin does
        self.pace = Pace(self.options.timeout, question.subjects)
        self.rounding_decides = False  # more than the digits of a float, in some example
        self._counts_rounding = False
        self._excused: list[Sequence[Layout]] = []  # while it did not
        self._unmet = self._raises = 0
        self._can_vary = bool(self.inputs)  # or else every example is the same run
        self._has_read = any(given.plain for given in self.inputs)
        self._returned: set[Subject] = set()  # those that have returned something but None
        self._silent: set[Subject] = set()
        self._smallest_raise: Trial | None = None
        self._recent: dict[tuple[Subject, str], Trial] = {}
        self._is_deterministic = False
        self._stalled_on_import = False  # which happens once, and says nothing of the program

    def _table_source(self) -> tables.Tables:
        question, relations = self.question, []
        for subject in question.subjects:
            with sandbox.until(self.deadline):
                if isinstance(subject, Job):
                    traces.trace(subject, self.inputs)
                else:
                    recorder.trace(subject, self.inputs)
                if subject.frames is not None:
                    relations += [frame.exposed.relation for frame in subject.frames.values()]
                elif not any(given.plain for given in self.inputs):
                    empty = Layout([[]] for _ in self.inputs)
                    relations += try_out(subject, self.inputs, empty).backend.queries
        if jobs := [subject for subject in question.subjects if isinstance(subject, Job)]:
            require_alike(jobs[0].manners, jobs[-1].manners)
        is_partial = question.reads_inputs or any(x.frames is None for x in question.subjects)
        found = Uses(relations, question.tables, is_partial)
        formats = {manner[1] for subject in question.subjects for manner in subject.manners}
        reads_text = not formats.isdisjoint(("csv", "json"))
        return tables.Tables(
            self.inputs, question.links, found, self.constants, self.options.floats, reads_text
        )

    def _is_full(self, layout: Layout) -> bool:
        """Return whether each input has records. Of many tables a query may read only one."""
        pairs = list(zip(self.inputs, layout.records, strict=True))
        reads = self.table_source and self.table_source.uses.columns
        has_rows = not reads or any(records for given, records in pairs if given.table)
        return has_rows and all(records or given.table for given, records in pairs)

    def share(self, part: float) -> float:
        """Return the deadline of a phase that may take `part` of the time that is left."""
        now = time.monotonic()
        return now + (self.deadline - now) * part

    @property
    def is_costly(self) -> bool:
        """Whether the runs so far have taken more steps than a glance may."""
        return self.steps_run > STEPS_PER_GLANCE

    @property
    def has_results(self) -> bool:
        return self.completed and self._silent <= self._returned

    @property
    def fails_before_reading(self) -> bool:
        """Whether every run has raised before its first action, so that no records can help."""
        return self._smallest_raise is not None and not self._has_read

    # Sources of examples

    def try_given(self) -> Found | None:
        """Test the counterexample to replay, and the samples as they are."""
        replay = self.options.replay
        given = [[replay[0], replay[-1]]] if replay else []
        if self.inputs and all(x.samples and not x.plain for x in self.inputs):
            whole = [x.admitted(x.samples[:MOST_SAMPLES]) for x in self.inputs]
            halves = Layout([x[: len(x) // 2], x[len(x) // 2 :]] for x in whole)
            given.append([examples.plain_layout(whole), halves])
            if self.table_source:  # its own rows are made up, and seldom pass a script's checks
                twice = [x.admitted(x.samples[: MOST_SAMPLES // 4] * 2) for x in self.inputs]
                given.append([examples.plain_layout(twice)] * 2)
            if not isinstance(self.question.subjects[0], Job):
                # A script gets few examples, and real lines are the likeliest to share a key.
                pieces = [split(x, min(len(x), PIECES) or 1) for x in whole]
                given += [[examples.plain_layout(whole), Layout(pieces, n)] for n in (1, 2, 3)]
        return self.first_failing(itertools.chain(given, self.question.hints()))

    def glance(self, most: int = GLANCE) -> Found | None:
        """Test briefly. Work is counted in steps and not in seconds, so that runs repeat."""
        deadline, enough = self.share(0.3), self.steps_run + STEPS_PER_GLANCE
        for _ in range(most):
            if found := self.fuzz(1, deadline):
                return found
            if self.steps_run > enough and self.completed:
                break
        return None

    def fuzz(self, more: int, deadline: float, capped: bool = True) -> Found | None:
        for number, layouts in enumerate(itertools.islice(self.stream, more)):
            is_late = time.monotonic() > deadline and bool(self.count or self.stall)
            self.pace.is_behind |= is_late
            is_settled = not self._can_vary and self.pace.is_meaningful
            if is_late or is_settled or (capped and self.count >= self.options.examples):
                break
            if number % 50 == 49:
                self.send("progress", f"testing: {self.count} examples")
            if layouts is None:
                self._unmet += 1
            elif self.stall and self._has_large_argument(layouts[0]):
                continue
            elif found := self.examine(layouts):
                return found
            if self._unmet > MOST_UNMET and not self.count:
                break
        return None

    @property
    def may_round(self) -> bool:
        has_floats = any(x.type and float in types.classes_in(x.type) for x in self.inputs)
        return self.options.floats == "rounded" and (self.constants.rounds or has_floats)

    def aim_at_rounding(self, most: int) -> Found | None:
        if self.table_source or not self.may_round:
            return None
        usual, self.stream = self.stream, self._inexact
        found = self.glance(most) if most <= GLANCE else self.fuzz(most, self.share(0.3))
        self.stream = self.stream if found else usual
        return found

    def count_rounding(self) -> Found | None:
        """From now on rounding counts. It waits, so that a plain slip is found and told first."""
        self._counts_rounding = self.options.floats == "rounded"
        return self.first_failing(self._excused) or self.aim_at_rounding(INEXACT)

    def require_a_real_test(self, is_refuted: bool) -> None:
        """Raise if the check was empty, or if its programs cannot be what the user meant."""
        deadline = self.share(0.4)
        for _ in range(min(MOST_TRIES_FOR_A_RESULT, GLANCE + 2 * self.options.examples)):
            if self.has_results or self.fails_before_reading or time.monotonic() > deadline:
                break
            self.fuzz(1, deadline, capped=False)
        for subject in self.question.subjects:
            if subject in self._silent - self._returned:
                raise FlowlawError(self.question.silence_of(subject), subject.where)
        if self.completed and self.stall is not None and not self.count:
            raise self.pace.shortfall(self.stall)
        if self.completed:
            return
        if (trial := self._smallest_raise) is not None:
            raise FlowlawError(
                f"{trial.subject.name} raises on every non-empty input that was tried. "
                + discretion.raising(trial, self.inputs, self.constants, self.deadline)
                + _advice(trial),
                trial.outcome.where or trial.subject.where,
            )
        if self.stall is not None:
            advice = f". {self.pace.advice()}" if "in time" in self.stall.message else ""
            raise FlowlawError(self.stall.message + advice, self.stall.where)
        if not is_refuted:
            raise FlowlawError(
                "no records were found that meet the constraints of the inputs and of their "
                "classes, so nothing was checked. If there are some, give a sample(...) of them"
            )

    def objection_to_passing(self) -> FlowlawError | None:
        """Return why the examples so far do not earn the verdict "tested", if they do not."""
        if self.hang or self.pace.is_meaningful or self.count >= self.options.examples:
            return self.hang
        return self.pace.shortfall(self.stall)

    # One example

    def first_failing(self, candidates: Iterable[Sequence[Layout]]) -> Found | None:
        return next(filter(None, map(self.examine, candidates)), None)

    def examine(self, layouts: Sequence[Layout]) -> Found | None:
        """Test and count an example, if the inputs admit it."""
        if not self.admits(layouts):
            return None
        count, raises = self.count, self._raises
        self.count += 1
        failure = self.test(layouts)
        self.unraised += self.count > count and self._raises == raises  # a stall is not counted
        self.pace.full_examples += self.count > count and self._is_full(layouts[0])
        return None if failure is None else Found(Example.of(layouts), failure)

    def test(self, layouts: Sequence[Layout], confirmed: bool = True) -> Failure | None:
        """Return a failure. A `confirmed` one is no artefact of rounding, chance or the clock."""
        if not self._keeps_links(layouts[0]):
            return None
        modules = len(sys.modules)
        try:
            with sandbox.until(min(time.monotonic() + self._patience(layouts[0]), self.deadline)):
                failure = self.question.failure(self._run if confirmed else self._recall, layouts)
                if self._stalled_on_import and self.completed:
                    self.stall, self._stalled_on_import = None, False
            if failure is None or not confirmed:
                return failure
            if not self._is_deterministic:
                self._require_determinism(failure)
            with sandbox.until(self.deadline):
                if any(trial.backend.queries for trial in failure.trials):
                    again = partial(self.question.failure, self._run, layouts)
                    return on_one_clock(failure, self._run, again)
                is_final = self.options.ieee or self.vocabulary.is_exact
                return failure if is_final else self._beyond_last_digits(failure, layouts)
        except TooClose:
            return None
        except Unmodelled as stop:
            self.stall, self.count = self.stall or FlowlawError(stop.message), self.count - 1
            return None
        except (OutOfTime, MemoryError) as stop:
            self._stalled_on_import = (
                not (self.stall or self.completed) and len(sys.modules) > modules
            )
            self._note_stall(stop, layouts[0])
            if confirmed and self.hang is None:
                self._note_hang(stop, layouts)
            self.count -= 1
            return None

    def admits(self, layouts: Sequence[Layout]) -> bool:
        if any(len(layout) != len(self.inputs) for layout in layouts):
            return False
        if not self._keeps_links(layouts[0]):
            return False
        splits = (pair for layout in layouts for pair in zip(self.inputs, layout, strict=True))
        if not all(given.admits_split(partitions) for given, partitions in splits):
            return False
        return all(
            given.admits(records)
            and (given.type is None or all(types.conforms(r, given.type) for r in records))
            and not (given.ordered and repr(records) != repr(others))
            for given, records, others in zip(
                self.inputs, layouts[0].records, layouts[-1].records, strict=True
            )
        )

    def _keeps_links(self, layout: Layout) -> bool:
        links = self.question.links
        rows = layout.records if links else []
        return not any(tables.missing(link, rows[link.child], rows[link.parent]) for link in links)

    def _patience(self, layout: Layout) -> float:
        """Return the seconds that one example may take."""
        seconds = self.options.timeout / (4 if self.inputs else 1.2)
        if self.completed and self.stall is not None:
            return seconds / 10
        return seconds / 4 if self.completed and self._has_large_argument(layout) else seconds

    def _has_large_argument(self, layout: Layout) -> bool:
        """Where an example takes too long, the likely cause is a large number of rounds."""
        values = (xs[0] for x, xs in zip(self.inputs, layout.records, strict=True) if x.plain)
        return any(isinstance(value, int) and value > MOST_ROUNDS for value in values)

    def _note_stall(self, stop: BaseException, layout: Layout) -> None:
        leash.drop()
        if isinstance(stop, PastLimit):
            self.stall = self.stall or stop
        if self.stall is None and (time.monotonic() < self.deadline or not self.count):
            message = f"the program {self._stopped(stop, layout)}"
            self.stall = FlowlawError(message, error_location(stop))
        self.pace.is_behind = True

    def _note_hang(self, stop: BaseException, layouts: Sequence[Layout]) -> None:
        stuck, seconds = self.pace.running, self._patience(layouts[0])
        if stuck is None or time.monotonic() + seconds > self.deadline:
            return
        if twin := self.pace.returning_twin(layouts, self._run, seconds):
            name, where = stuck[0].name, error_location(stop) or stuck[0].where
            other = "another layout of them" if twin[0] is stuck[0] else "the other program"
            self.hang = FlowlawError(
                f"{name} {self._stopped(stop, stuck[1])}, where {other} ends at once. If your "
                "data has no such records, say so with dataset(..., where=...)",
                where,
            )

    def _stopped(self, stop: BaseException, layout: Layout) -> str:
        what = "did not return in time" if isinstance(stop, OutOfTime) else "ran out of memory"
        if (size := sum(map(len, layout.records))) > MOST_SHOWN:
            return f"{what} on {size} records"
        return f"{what} on {discretion.shown(layout, self.inputs, self.constants)}"

    def try_out(self, subject: Subject, layout: Layout, exactly: bool = False) -> Trial:
        """Run, and count nothing."""
        trial = try_out(
            subject, self.inputs, layout, exactly, is_pure=self._is_pure, plans=self.plans
        )
        if isinstance(trial.outcome, Raised) and isinstance(trial.outcome.error, RecursionError):
            leash.drop()  # the sandbox has a deeper stack
        return trial

    def _run(self, subject: Subject, layout: Layout) -> Trial:
        self.pace.running, start = (subject, layout), time.monotonic()
        trial = self.try_out(subject, layout)
        self.pace.note_run(time.monotonic() - start)
        sizes = list(map(len, records := layout.records))
        if len(self.small_trials) < MOST_GUARDING and sum(sizes) <= len(sizes) + GUARDING_RECORDS:
            self.small_trials.setdefault((subject, repr(records)), trial)
        self.question.has_queries |= bool(trial.backend.queries)
        self._can_vary |= trial.backend.made_choices
        width = sum(len(step.columns) for step, _ in trial.backend.steps)
        self.steps_run += trial.backend.evaluator.size + width // COLUMNS_PER_STEP
        self._has_read |= bool(trial.backend.actions or trial.backend.queries) or not isinstance(
            trial.outcome, Raised
        )
        if isinstance(trial.outcome, Raised):
            self._raises += 1
            known = self._smallest_raise
            if self._is_full(layout) and (not known or len(repr(layout)) < len(repr(known.layout))):
                self._smallest_raise = trial
        else:
            self.completed |= self._is_full(layout)
            (self._silent if trial.is_silent else self._returned).add(subject)
        return trial

    def _recall(self, subject: Subject, layout: Layout) -> Trial:
        """Run, unless that was just done: a shrunk example often keeps one of its layouts."""
        key = subject, repr(layout)
        if key not in self._recent:
            self._recent[key] = self._run(subject, layout)
            if len(self._recent) > MOST_RECALLED:
                del self._recent[next(iter(self._recent))]
        return self._recent[key]

    def _beyond_last_digits(self, failure: Failure, layouts: Sequence[Layout]) -> Failure | None:
        with last_digits.recorded() as ledger, suppress(TooClose):
            if self._is_more_than_rounding(failure, layouts):
                return failure
        outcomes = [trial.outcome for trial in failure.trials] or failure.outcomes
        first, *others = outcomes or [None]

        def agree(slack: float) -> bool:
            same = Rounded(True, slack, last_digits.SHARE).same
            return bool(others) and all(same(first, other) for other in others)

        if self.options.floats == "real" or agree(ledger.slack):
            return None
        if self._counts_rounding:
            return replace(failure, is_rounding=True)
        self.rounding_decides |= not agree(math.inf)
        self._excused += [layouts] * (len(self._excused) < MOST_SHOWN)
        return None

    def _is_more_than_rounding(self, failure: Failure, layouts: Sequence[Layout]) -> bool:
        outcomes = []

        def run_exactly(subject: Subject, layout: Layout) -> Trial:
            trial = self.try_out(subject, layout, exactly=True)
            outcomes.append(trial.outcome)
            return trial

        if (again := self.question.failure(run_exactly, layouts)) is not None:
            return again.kind == failure.kind
        # Code that cannot run in exact arithmetic gets no excuse from it.
        had_raised = any(isinstance(trial.outcome, Raised) for trial in failure.trials)
        return not had_raised and all(isinstance(outcome, Raised) for outcome in outcomes)

    def _require_determinism(self, failure: Failure) -> None:
        with suppress(OutOfTime), sandbox.until(self.share(0.3)):
            self._is_deterministic = True
            for trial in failure.trials:
                rerun = partial(self._run, trial.subject, trial.layout)
                self._is_deterministic &= require_repeatable(
                    trial, rerun, self.question.same, self.vocabulary.is_steady
                )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        question = self.question
        functions = [x.function for x in question.subjects if isinstance(x, Job)]
        if question.compares_engines or len(functions) < len(question.subjects):
            return Vocabulary()
        return vocabulary_of([*question.code, *functions], self.inputs)


def _advice(trial: Trial) -> str:
    """Guess why a program always raises."""
    error = trial.outcome.error
    if isinstance(error, ImportError | NameError):
        return ""
    is_spark = isinstance(trial.subject, Job) and trial.subject.api == "spark"
    is_on_driver = not hasattr(error, "flowlaw_step")
    if is_spark and is_on_driver and re.search(r"'RDD'|no attribute 'compute'", str(error)):
        return '. If this is no PySpark job, pass api="beam", "dask" or "flink", or --api'
    return ". Is the element type right? A job that parses its records needs a sample(...)"
