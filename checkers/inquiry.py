"""How every question about programs is answered: test a little, prove, search, then test more."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from flowlaw.checkers import budget
from flowlaw.checkers.large_bags import LargeComparison
from flowlaw.checkers.near_ties import Rounded
from flowlaw.checkers.options import Options
from flowlaw.checkers.repeating import require_repeatable
from flowlaw.checkers.subjects import Subject, Trial, try_out
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.generators import constants, examples
from flowlaw.generators.shrinking import Example, Shrinker
from flowlaw.proofs import search
from flowlaw.proofs.programs import Attempt, Proof
from flowlaw.semantics.exact import TooClose
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import Raised
from flowlaw.spec import types
from flowlaw.spec.errors import FlowlawError, OutOfTime, Unsupported, error_location
from flowlaw.spec.inputs import Input
from flowlaw.spec.limits import PastLimit
from flowlaw.spec.program import Job

GLANCE, SECOND_LOOK = 40, 120
STEPS_PER_GLANCE = 3_000
LARGEST_SEARCH, MOST_ROUNDS = 4, 12
# A longer timeout is meant for the proof and the main search, and not for these.
PROBE_SECONDS, SMALLER_SECONDS = 1.5, 4
Runner = Callable[[Subject, Layout], Trial]


@dataclass(frozen=True)
class Failure:
    kind: str
    trials: tuple[Trial, ...]
    note: Any = None


class Question(ABC):
    """A claim about `subjects` on all `inputs`."""

    holds: str  # the claim in words
    preferred_kind: str | None = None  # a failure of any other kind is reported only if alone
    compares_engines = False
    suits_batches = False  # it fails just where the outcomes of its programs differ

    def __init__(self, subjects: Sequence[Subject], inputs: Sequence[Input], options: Options):
        self.subjects, self.inputs, self.options = subjects, inputs, options
        self.same = (LargeComparison if options.rows else Rounded)(not options.ieee).same

    @property
    def code(self) -> list[Any]:
        return [s.function if isinstance(s, Job) else s.code for s in self.subjects]

    @property
    def jobs(self) -> list[Job]:
        jobs = [subject for subject in self.subjects if isinstance(subject, Job)]
        if len(jobs) < len(self.subjects):
            raise Unsupported("a whole script is only tested; name a function in it for a proof")
        return jobs

    @abstractmethod
    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        """Test the claim on one set of records, in two layouts."""

    @abstractmethod
    def prove(self, attempt: Attempt) -> Proof: ...

    @abstractmethod
    def searches(self, size: int) -> Iterator[search.Question]: ...

    def likeliest_search(self) -> search.Question | None:
        """Return one small search that is worth its cost before any proof is tried."""
        return None

    @abstractmethod
    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        """Return what is wrong in words, and the counterexample."""


def answer(question: Question) -> Verdict:
    classes = [cls for x in question.inputs if x.type for cls in types.classes_in(x.type)]
    options = question.options
    if options.rows and not all(isinstance(subject, Job) for subject in question.subjects):
        raise FlowlawError("a large run needs a function, and not a whole script")
    search.load_solver()
    work = lambda send: Inquiry(question, send).verdict()  # noqa: E731
    return budget.isolated(work, options.timeout, classes, options.progress)


class Inquiry:
    def __init__(self, question: Question, send: budget.Send) -> None:
        self.question, self.send = question, send
        self.inputs, self.options = question.inputs, question.options
        self.deadline = time.monotonic() + self.options.timeout
        code = [*question.code, *(f for x in self.inputs for f in (x.where, x.unique))]
        self.constants = constants.mine(code)
        self.stream = examples.examples(
            self.inputs, self.constants, self.options.seed, self.options.ieee
        )
        self.count = self.unmet = self.steps_run = 0
        self.raises = self.unraised = 0  # the runs that raised, and the examples without one
        self.bound: int | None = None
        self.completed = False  # some program has returned, with records in every input
        self.returned: set[Subject] = set()  # those that have returned something but None
        self.silent: set[Subject] = set()
        self.last_raise: Trial | None = None
        self.is_deterministic = False
        self.stall: FlowlawError | None = None
        self.large_run = ""  # how far it came, in words

    def _share(self, part: float) -> float:
        now = time.monotonic()
        return now + (self.deadline - now) * part

    def verdict(self) -> Verdict:
        self.send(
            "so far",
            FlowlawError("no example finished within the timeout", self.question.subjects[0].where),
        )
        found = self._try_given() or self._glance()
        proof: Proof | str = "a counterexample was found first"
        if found is None:
            if self.completed:
                self.send("so far", self._tested("the solver ran out of time"))
            found = self._probe()
        if found is None:
            proof = self._prove()
            if isinstance(proof, Proof):
                found = self._glance() or self._run_large(proof)
            else:
                found = self._fuzz(5 * GLANCE, self._share(0.2)) or self._search()
                found = found or self._run_large(proof) or self._fuzz_in_batches()
                found = found or self._fuzz(self.options.examples, self._share(0.8))
        self._require_a_real_test(found)
        if found is not None:
            fault = "A fault in flowlaw: it had proved the opposite. Please report it."
            return replace(
                self._refuted(*found), reason=fault if isinstance(proof, Proof) else None
            )
        return self._unrefuted(proof)

    def _unrefuted(self, proof: Proof | str) -> Verdict:
        if not isinstance(proof, Proof):
            return self._tested(proof)
        scripts = tuple(o.smtlib() for o in proof.obligations) if self.options.smtlib else ()
        verdict = Verdict("proved", self.question.holds, proof.method, proof.assumptions)
        return self._counted(replace(verdict, steps=proof.steps, obligations=scripts))

    def _counted(self, verdict: Verdict) -> Verdict:
        is_seeded = any(given.samples for given in self.inputs)
        return replace(verdict, examples=self.count, completed=self.unraised, is_seeded=is_seeded)

    def _tested(self, reason: str) -> Verdict:
        reason += (
            f"; and {self.stall.where or 'the program'}: {self.stall.message}" if self.stall else ""
        )
        reason += self.large_run and f"; {self.large_run}"
        return self._counted(
            Verdict("tested", self.question.holds, bound=self.bound, reason=reason)
        )

    # Testing

    def _run(self, subject: Subject, layout: Layout) -> Trial:
        trial = try_out(subject, self.inputs, layout)
        self.steps_run += trial.backend.evaluator.size
        if isinstance(trial.outcome, Raised):
            self.raises += 1
            if all(layout.records) and (
                self.last_raise is None or len(repr(layout)) < len(repr(self.last_raise.layout))
            ):
                self.last_raise = trial
        else:
            self.completed |= all(layout.records)
            (self.silent if trial.outcome is None else self.returned).add(subject)
        return trial

    def _test(self, layouts: Sequence[Layout]) -> Failure | None:
        """Return a failure that is no artefact of rounding."""
        limit = self.options.timeout / (4 if self.inputs else 1.2)
        if self.stall is not None and self.completed:
            limit /= 10
        elif self.completed and _has_large_argument(self.inputs, layouts[0]):
            limit /= 4
        try:
            with budget.until(min(time.monotonic() + limit, self.deadline)):
                failure = self.question.failure(self._run, layouts)
                if failure is not None and not self.is_deterministic:
                    self._require_determinism(failure)
                if failure is None or self.options.ieee:
                    return failure
                exactly = lambda subject, layout: try_out(subject, self.inputs, layout, True)  # noqa: E731
                again = self.question.failure(exactly, layouts)
                return failure if again is not None and again.kind == failure.kind else None
        except TooClose:
            return None
        except (OutOfTime, MemoryError) as stop:
            if isinstance(stop, PastLimit):
                self.stall = self.stall or stop
            if self.stall is None and (time.monotonic() < self.deadline or not self.count):
                what = (
                    "ran out of memory"
                    if isinstance(stop, MemoryError)
                    else "did not return in time"
                )
                records = layouts[0].records
                shown = (
                    f"the input {records!r}"
                    if _size(layouts[0]) <= 8
                    else f"{_size(layouts[0])} records"
                )
                self.stall = FlowlawError(f"the program {what} on {shown}", error_location(stop))
            self.count -= 1
            return None

    def _glance(self) -> tuple[Example, Failure] | None:
        """Test briefly. Work is counted in steps and not in seconds, so that runs repeat."""
        deadline, enough = self._share(0.3), self.steps_run + STEPS_PER_GLANCE
        for _ in range(GLANCE):
            if found := self._fuzz(1, deadline):
                return found
            if self.steps_run > enough and self.completed:
                break
        return None

    def _try_given(self) -> tuple[Example, Failure] | None:
        replay = list(self.options.replay)
        given = [[replay[0], replay[-1]]] if replay and self._admits(replay[0]) else []
        if self.inputs and all(x.samples and not x.plain for x in self.inputs):
            whole = [x.admitted(x.samples[:200]) for x in self.inputs]
            given += [
                [
                    examples.plain_layout(whole),
                    Layout([x[: len(x) // 2], x[len(x) // 2 :]] for x in whole),
                ]
            ]
        return next(filter(None, map(self._examine, given)), None)

    def _admits(self, layout: Layout) -> bool:
        return len(layout) == len(self.inputs) and all(
            given.admits(records)
            and (given.type is None or all(types.conforms(r, given.type) for r in records))
            for given, records in zip(self.inputs, layout.records, strict=True)
        )

    def _examine(self, layouts: Sequence[Layout]) -> tuple[Example, Failure] | None:
        sides = zip(self.inputs, *(layout.records for layout in layouts), strict=True)
        if not self._admits(layouts[0]) or any(
            x.ordered and repr(a) != repr(b) for x, a, b in sides
        ):
            return None
        count, raises = self.count, self.raises
        self.count += 1
        failure = self._test(layouts)
        self.unraised += self.count > count and self.raises == raises  # a stall is not counted
        return None if failure is None else (Example.of(layouts), failure)

    def _fuzz(
        self, more: int, deadline: float, capped: bool = True
    ) -> tuple[Example, Failure] | None:
        for number, layouts in enumerate(itertools.islice(self.stream, more)):
            if (time.monotonic() > deadline and self.count) or (
                capped and self.count >= self.options.examples
            ):
                break
            if number % 50 == 49:
                self.send("progress", f"testing: {self.count} examples")
            self.unmet += layouts is None
            if layouts is not None and self.stall and _has_large_argument(self.inputs, layouts[0]):
                continue
            if layouts is not None and (found := self._examine(layouts)):
                return found
            if self.unmet > 20 and not self.count:
                break
        return None

    def _fuzz_in_batches(self) -> tuple[Example, Failure] | None:
        jobs = [subject for subject in self.question.subjects if isinstance(subject, Job)]
        if not (self.question.suits_batches and jobs and self.completed) or self.stall:
            return None
        from flowlaw.checkers import batches  # loads numpy

        self.send("progress", "testing in batches")
        suspects = batches.suspects(jobs, self.inputs, self.options, self._share(0.4))
        return next(filter(None, map(self._examine, suspects)), None)

    def _run_large(self, proof: Proof | str) -> tuple[Example, Failure] | None:
        if not self.options.rows or all(given.plain for given in self.inputs):
            return None
        from flowlaw.checkers.large_runs import LargeRun  # loads numpy

        self.large_run = "the large run did not end in time"
        if self.completed and self.silent <= self.returned:
            self.send("so far", self._unrefuted(proof))
        self.send("progress", f"testing with up to {self.options.rows:,} rows")
        question = self.question
        run = LargeRun(question.jobs, self.inputs, self.options, question.compares_engines)
        suspects = run.suspects(self.constants, self._share(0.8))
        found = next(filter(None, map(self._examine, suspects)), None)
        self.large_run = str(run)
        return found

    def _require_a_real_test(self, found: Any) -> None:
        """Raise if the check was empty, or if its programs cannot be what the user meant."""
        if not self.count and found is None and self.stall is None:
            self._solve_constraints()
        deadline = self._share(0.4)
        for _ in range(500):
            if (self.completed and self.silent <= self.returned) or time.monotonic() > deadline:
                break
            self._fuzz(1, deadline, capped=False)
        if silent := [s for s in self.question.subjects if s in self.silent - self.returned]:
            raise FlowlawError(
                f"{silent[0].name} returns nothing; return its result", silent[0].where
            )
        if self.completed:
            return
        if self.last_raise is not None:
            trial = self.last_raise
            raise FlowlawError(
                f"{trial.subject.name} raises on every non-empty input that was tried. On "
                f"{', '.join(map(repr, trial.layout.records))} it {trial.outcome!r}. "
                "Is the element type right? A job that parses its records needs a sample(...)",
                trial.outcome.where or trial.subject.where,
            )
        if self.stall is not None:
            raise self.stall
        if found is None:
            raise FlowlawError(
                "no records were found that meet the constraints of the inputs, so nothing was "
                "checked. If there are some, give a sample(...) of them"
            )

    def _solve_constraints(self) -> None:
        """Random records never met the constraints, so ask the solver for some."""
        with suppress(Unsupported, OutOfTime), budget.until(deadline := self._share(0.5)):
            records = search.Search(self.inputs, self.options.ieee, deadline).admitted()
            if records is not None:
                self._examine([examples.plain_layout(records)] * 2)

    # Proving and searching

    def _prove(self) -> Proof | str:
        self.send("progress", "proving")
        reason = "the proof ran out of time or memory; a longer timeout may help"
        try:
            with budget.until(deadline := self._share(0.6)):
                return self.question.prove(Attempt(self.inputs, self.options.ieee, deadline))
        except Unsupported as obstacle:
            return str(
                Unsupported(obstacle.message, obstacle.where or self.question.subjects[0].where)
            )
        except (OutOfTime, MemoryError, RecursionError):
            pass
        except Exception as fault:
            if time.monotonic() < deadline and budget.DEBUGGING:
                raise
            # An interruption inside Z3's bindings arrives as one of their own errors.
            reason = f"the prover failed with {fault!r}" if time.monotonic() < deadline else reason
        return str(Unsupported(reason, self.question.subjects[0].where))

    @contextmanager
    def _searching(
        self, part: float, most: int | None = None, seconds: float = math.inf
    ) -> Iterator[search.Search]:
        """A search that fails, or outlasts its part of the time, only leaves the block early."""
        deadline = min(self._share(part), time.monotonic() + seconds)
        solver = search.Search(self.inputs, self.options.ieee, deadline, most)
        try:
            with budget.until(deadline):
                yield solver
        except (Unsupported, OutOfTime, MemoryError, RecursionError):
            pass
        except Exception:
            if time.monotonic() < deadline and budget.DEBUGGING:
                raise

    def _replay(self, candidates: Iterable[Sequence[Any]]) -> tuple[Example, Failure] | None:
        pairs = ((Layout(each[0]), Layout(each[-1])) for each in candidates)
        return next(filter(None, map(self._examine, pairs)), None)

    def _probe(self) -> tuple[Example, Failure] | None:
        """The prover is slowest on false claims, so first ask the solver for a tiny fault."""
        if self.steps_run > STEPS_PER_GLANCE or self.question.compares_engines:
            return None
        with self._searching(0.15, seconds=PROBE_SECONDS) as solver:
            if question := self.question.likeliest_search():
                return self._replay(solver.candidates(question, search.BRIEF_RLIMIT))
        return None

    def _search(self) -> tuple[Example, Failure] | None:
        complete = True
        with self._searching(0.6) as solver:
            for size in range(1, LARGEST_SEARCH + 1):
                self.send("progress", f"searching all inputs of up to {size} records")
                for question in self.question.searches(size):
                    if found := self._replay(solver.candidates(question)):
                        return found
                    complete &= solver.exhausted
                self.bound = size if complete else self.bound
        return None

    # Reporting

    def _refuted(self, example: Example, failure: Failure) -> Verdict:
        self.send("so far", self._report(failure))
        if self.question.preferred_kind not in (None, failure.kind):
            deadline = self._share(0.3)
            others = filter(
                None, (self._fuzz(1, deadline, capped=False) for _ in range(SECOND_LOOK))
            )
            example, failure = next(
                (x for x in others if x[1].kind != failure.kind), (example, failure)
            )
        example, failure = self._shrunk(example, failure)
        # Shrinking can end in a local minimum, so look afresh among smaller inputs.
        while (size := len(example.places)) > 1 and (smaller := self._smaller(size, failure.kind)):
            example, failure = self._shrunk(*smaller)
        return self._report(failure)

    def _smaller(self, size: int, kind: str) -> tuple[Example, Failure] | None:
        if size > 8:
            return None
        most = size - 1
        with self._searching(0.4, most, SMALLER_SECONDS) as solver:
            questions = list(self.question.searches(min(most, 3)))
            covered = bool(questions) and most <= 3 and self.question.preferred_kind in (None, kind)
            for question in questions:
                found = self._replay(solver.candidates(question))
                if found and found[1].kind == kind:
                    return found
                covered &= solver.exhausted
            if covered:
                return None
        deadline = self._share(0.3)
        for layouts in itertools.islice(
            filter(None, itertools.islice(self.stream, 1000)), SECOND_LOOK
        ):
            example = Example.of(layouts)
            longest = sorted(example.places, key=lambda place: place[1])
            if time.monotonic() > deadline:
                break
            found = self._examine(example.without(longest[most:]).layouts)
            if found and found[1].kind == kind:
                return found
        return None

    def _shrunk(self, example: Example, failure: Failure) -> tuple[Example, Failure]:
        latest, deadline = [failure], self._share(0.7)
        passed: set[str] = set()  # the shrinker comes back to the same candidates

        def fails(candidate: Example) -> bool:
            if time.monotonic() > deadline:
                raise OutOfTime
            layouts = candidate.layouts
            text = repr([(list(layout), layout.schedule) for layout in layouts])
            found = None if text in passed else self._test(layouts)
            if found is None or found.kind != failure.kind:
                passed.add(text)
                return False
            latest.append(found)
            return True

        self.send("progress", "shrinking a counterexample")
        shrinker = Shrinker(self.inputs, example, fails)
        with suppress(OutOfTime):
            shrinker.shrink()
        return shrinker.best, latest[-1]

    def _require_determinism(self, failure: Failure) -> None:
        with suppress(OutOfTime), budget.until(self._share(0.3)):
            self.is_deterministic = True
            for trial in failure.trials:
                rerun = partial(self._run, trial.subject, trial.layout)
                self.is_deterministic &= require_repeatable(trial, rerun, self.question.same)

    def _report(self, failure: Failure) -> Verdict:
        claim, counterexample = self.question.describe(failure)
        return self._counted(Verdict("refuted", claim, counterexample=counterexample))


def _has_large_argument(inputs: Sequence[Input], layout: Layout) -> bool:
    """Where an example takes too long, the likely cause is a large number of rounds."""
    values = [some[0] for given, some in zip(inputs, layout.records, strict=True) if given.plain]
    return any(isinstance(value, int) and value > MOST_ROUNDS for value in values)


def _size(layout: Layout) -> int:
    return sum(map(len, layout.records))
