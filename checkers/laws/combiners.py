"""Does a Beam `CombineFn` give one output, however a runner calls it?"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flowlaw.checkers.driver import messages
from flowlaw.checkers.driver.abridgement import clipped
from flowlaw.checkers.driver.question import Failure, Question, Runner
from flowlaw.checkers.laws import combiner_laws
from flowlaw.checkers.laws.combiner_calls import (
    OPTIONAL,
    REQUIRED,
    Calls,
    Combiner,
    Worker,
    added,
    beam_class,
)
from flowlaw.checkers.laws.combiner_laws import ELEMENTS_UNCHANGED, FRESH_ACCUMULATORS, Case, Law
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Counterexample
from flowlaw.proofs.goals import combiners
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.search import candidates
from flowlaw.semantics.outcomes import exact
from flowlaw.semantics.outcomes.comparison import Raised, normalise, outcome_of
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.sandbox import transportable
from flowlaw.spec.errors import FlowlawError, Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import Job

REPEATS = 12  # a difference that comes from chance will not recur this often
CHANCE = (
    "its output differs between identical runs, so it uses random numbers, the clock or outside "
    "state, and only the outputs that do not vary were compared"
)


@dataclass(frozen=True)
class Breach:
    law: Law
    layouts: Sequence[Layout]
    sides: Sequence[tuple[str, Any]]  # what was done, and its outcome


@dataclass(frozen=True)
class InOneBundle:
    """The combiner as a program, by which an inquiry tells whether the element type suits it."""

    combiner: Combiner

    def __call__(self, records: Any) -> Any:
        return (added(records.collect()).output(Worker(self.combiner.started())),)


class Lawfulness(Question):
    def __init__(self, combiner: Combiner, element: Input, options: Options) -> None:
        if element.plain:
            raise FlowlawError("combiner takes the type of an element, and not a param(...)")
        job = Job(InOneBundle(combiner))
        job.name, job.where = combiner.name, combiner.where()
        super().__init__([job], [element], options)
        self.combiner, self.holds = combiner, f"{combiner.name} obeys the laws of a CombineFn"
        self.uses_chance = False
        # Shared state is spoilt by the run that finds it, so that run cannot be repeated.
        self._sharing: dict[str, Breach] = {}

    @property
    def code(self) -> list[Any]:
        instance = self.combiner.instance
        return [getattr(instance, name, None) for name in (*REQUIRED, *OPTIONAL)]

    # Testing

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        breach = self._sharing.get(repr(layouts)) or self._shared_state(layouts)
        trial = run(self.subjects[0], layouts[0])
        breach = breach or self._breach(layouts, trial.exactly)
        if breach is None:
            return None
        # This law breaks on any input, and would hide a wrong result.
        self.preferred_kind = "merge" if breach.law is combiner_laws.ONE_PASS else None
        return Failure(breach.law.kind, (), breach, [outcome for _, outcome in breach.sides])

    def _case(self, layouts: Sequence[Layout], exactly: bool = False) -> Case:
        data = layouts[0].records[0], layouts[1][0]
        records, bundles = exact.twin(data) if exactly else data
        return Case(self.combiner, records, bundles, self.inputs[0].ordered)

    def _shared_state(self, layouts: Sequence[Layout]) -> Breach | None:
        for pair in FRESH_ACCUMULATORS.pairs(self._case(layouts)):
            worker = Worker(self.combiner.started())
            zero, again, after = (_outcome(side, worker) for side in (pair[0], *pair))
            if self.same(zero, again) and not self.same(again, after):
                sides = [(pair[0].text, zero), (pair[1].text, after)]
                return self._sharing.setdefault(
                    repr(layouts), Breach(FRESH_ACCUMULATORS, layouts, sides)
                )
        return None

    def _breach(self, layouts: Sequence[Layout], exactly: bool) -> Breach | None:
        case = self._case(layouts, exactly)
        worker = Worker(self.combiner.started(exactly))
        if exactly and isinstance(_outcome(case.whole, worker), Raised):
            # Not every method has an exact twin. The records are exact all the same.
            exactly, worker = False, Worker(self.combiner.started())
        try:
            for law in combiner_laws.LAWS:
                for pair in law.pairs(case):
                    if found := self._compare(law, pair, worker, exactly):
                        return Breach(found[0], layouts, found[1])
            return None
        finally:
            with suppress(Exception):
                worker.methods.get("teardown", tuple)()

    def _compare(
        self, law: Law, pair: Sequence[Calls], worker: Worker, exactly: bool
    ) -> tuple[Law, list[tuple[str, Any]]] | None:
        outcomes = []
        for side in pair:
            worker.lent.clear()
            outcomes.append(_outcome(side, worker))
            for before, after in worker.lent:
                if not self.same(before, after) and self.same(before, copy.deepcopy(before)):
                    return ELEMENTS_UNCHANGED, [
                        ("an element", before),
                        (f"after {side.text}", after),
                    ]
        if self.same(*outcomes):
            return None
        # Start afresh, since state that the combiner keeps must not pass for chance.
        runs = (self._afresh(pair, exactly) for _ in range(REPEATS))
        first = next(runs)
        if not all(all(map(self.same, first, other)) for other in runs):
            self.uses_chance = True
            return None
        if self.same(*first):
            return None
        return law, [(side.text, outcome) for side, outcome in zip(pair, first, strict=True)]

    def _afresh(self, pair: Sequence[Calls], exactly: bool) -> list[Any]:
        worker = Worker(self.combiner.started(exactly))
        return [_outcome(side, worker) for side in pair]

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        breach: Breach = failure.note
        records = breach.layouts[0].records
        headline = f"{self.combiner.name} {breach.law.breach}"
        table = messages.columns([(clipped(text), x) for text, x in breach.sides])
        return headline, Counterexample(
            failure.kind,
            records,
            list(breach.layouts),
            [transportable(x.error if isinstance(x, Raised) else x) for _, x in breach.sides],
            self.combiner.where(breach.law.method),
            headline,
            story=(f"on {messages.counted(len(records[0]), 'record')}:", *table),
        )

    # Proving

    def prove(self, attempt: Attempt) -> Proof:
        if self.uses_chance:
            raise Unsupported(CHANCE)
        return _proof(self.combiner, self.inputs[0], attempt.m.floats, attempt.solver.deadline)

    def searches(self, size: int) -> Iterator[candidates.Question]:
        raise Unsupported("sequences of calls are only tested")


def _outcome(calls: Calls, worker: Worker) -> Any:
    def run() -> Any:
        output = normalise(calls.output(worker))
        with suppress(Exception):  # it may be state that later calls change
            return (
                copy.deepcopy(output) if isinstance(output, set | dict | tuple | list) else output
            )
        return output

    return outcome_of(run)


def _proof(combiner: Combiner, element: Input, floats: str, deadline: float) -> Proof:
    if combiner.function is not None:
        return combiners.Combining(element, floats, deadline).function(combiner.function)
    if not (members := _members(combiner, element)):
        return combiners.Combining(element, floats, deadline).methods(combiner.started())
    proofs = [_proof(member, given, floats, deadline) for member, given in members]
    trusted = f"Beam's {combiner.name} only passes each call on to its combiners"
    return Proof(
        "induction over the calls, combiner by combiner",
        tuple(step for proof in proofs for step in proof.steps),
        tuple(dict.fromkeys([trusted, *(x for proof in proofs for x in proof.assumptions)])),
        [obligation for proof in proofs for obligation in proof.obligations],
    )


def _members(combiner: Combiner, element: Input) -> list[tuple[Combiner, Input]]:
    """Return the combiners inside one of Beam's tuples of them, each with what it is fed."""
    members, kind = combiner.members, element.type
    if beam_class(combiner.instance) == "SingleInputTupleCombineFn":
        return [(member, element) for member in members]
    if isinstance(kind, types.Struct) and issubclass(kind.cls, tuple):
        if len(kind.fields) == len(members):
            return list(zip(members, map(Input, kind.fields), strict=True))
    return []
