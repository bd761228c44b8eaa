"""Is an operation a monoid, and is a function a homomorphism?

A law is an equation between two small programs of plain arguments, so it is proved, searched and
tested like any other equivalence.
"""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.checkers.driver import blame, inquiry, messages
from flowlaw.checkers.driver.abridgement import clipped
from flowlaw.checkers.driver.blame import Expression
from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.proofs.goals.closure import is_closed
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.search import candidates
from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError, Unsupported, function_location, function_name
from flowlaw.spec.inputs.descriptions import Input, param
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import Job

NO_ZERO: Any = type("NoZero", (), {"__repr__": lambda _: "..."})()
NOT_CLOSED = "a result may be no element, and the laws could not be proved for such values"
Function = Callable[..., Any]


@dataclass(frozen=True)
class Law:
    name: str
    breach: str
    arity: int
    # Each side takes the functions, the constants, and `arity` values.
    left: Function
    right: Function


ASSOCIATIVITY = Law(
    "associativity", "is not associative", 3,
    lambda op, a, b, c: op(op(a, b), c), lambda op, a, b, c: op(a, op(b, c)),
)  # fmt: skip
COMMUTATIVITY = Law(
    "commutativity", "is not commutative", 2, lambda op, a, b: op(a, b), lambda op, a, b: op(b, a)
)
IDENTITIES = (
    Law("identity", "has no such zero", 1, lambda op, zero, a: op(zero, a), lambda op, zero, a: a),
    Law("identity", "has no such zero", 1, lambda op, zero, a: op(a, zero), lambda op, zero, a: a),
)
HOMOMORPHISM = Law(
    "homomorphism", "is no homomorphism", 2,
    lambda f, combine, xs, ys: f(xs + ys), lambda f, combine, xs, ys: combine(f(xs), f(ys)),
)  # fmt: skip


@dataclass(frozen=True)
class Side:
    equation: Function
    functions: tuple[Function, ...]
    constants: tuple[Any, ...]

    def __call__(self, *values: Any) -> Any:
        # The functions may update their arguments in place.
        return (self.equation(*self.functions, *copy.deepcopy((*self.constants, *values))),)


class Equation(Equivalence):
    preferred_kind = None

    def __init__(
        self,
        law: Law,
        functions: Sequence[Function],
        constants: Sequence[Any],
        inputs: Sequence[Input],
        options: Options,
    ) -> None:
        sides = [Job(Side(side, (*functions,), (*constants,))) for side in (law.left, law.right)]
        for job in sides:
            job.name, job.where = function_name(functions[0]), function_location(functions[0])
        super().__init__(sides, inputs, options)
        self.law, self.functions, self.constants = law, functions, constants

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        left, right = (run(subject, layouts[0]) for subject in self.subjects)
        agree = self.same(left.outcome, right.outcome)
        return None if agree else Failure(self.law.name, (left, right))

    def prove(self, attempt: Attempt) -> Proof:
        """The laws of a monoid are of use only if they hold of its own results too."""
        proof = super().prove(attempt)
        if self.law is not HOMOMORPHISM and not is_closed(attempt, self.functions[0]):
            attempt = copy.copy(attempt)
            attempt.inputs = [replace(given, where=None) for given in attempt.inputs]
            attempt.start(attempt.m.floats, attempt.solver.deadline)
            with suppress(Unsupported):
                if is_closed(attempt, self.functions[0]):
                    return super().prove(attempt)
            raise Unsupported(NOT_CLOSED, self.subjects[0].where)
        return proof

    def searches(self, size: int) -> Iterator[candidates.Question]:
        if size == 1 or not self.inputs[0].plain:
            yield candidates.Question(self.jobs, [[range(size)]] * 2)

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        found = messages.counterexample(self.law.name, self.inputs, failure.trials)
        arguments = (
            *map(blame.applied, self.functions),
            *map(Expression, [*self.constants, *found.inputs]),
        )
        sides = [side(*arguments) for side in (self.law.left, self.law.right)]
        headline = f"{self.subjects[0].name.replace('<lambda>', 'f')} {self.law.breach}"
        found = replace(
            found,
            inputs=found.inputs if self.law is HOMOMORPHISM else [found.inputs],
            outcomes=[x[0] if isinstance(x, tuple) else x for x in found.outcomes],
            where=self.subjects[0].where,
            law=clipped(f"{headline}: {', '.join(str(side) for side in sides if side.text)}"),
        )
        return headline, found


def _all_of(
    claim: str, equations: Sequence[Callable[[Options], Equation]], options: Options
) -> Verdict:
    deadline, verdicts = time.monotonic() + sandbox.left(options.timeout), []
    for left, equation in zip(range(len(equations), 0, -1), equations, strict=True):
        share = max(deadline - time.monotonic(), 0.1) / left
        question = equation(replace(options, timeout=share))
        verdict = inquiry.answer(question)
        if verdict.refuted:
            return verdict
        verdicts.append(replace(verdict, steps=(f"{question.law.name} holds for all values",)))
    examples = sum(verdict.examples for verdict in verdicts)
    if unproved := [verdict for verdict in verdicts if not verdict.proved]:
        return replace(unproved[0], claim=claim, examples=examples, bound=None, steps=())
    merged: dict[str, Any] = {
        name: tuple(dict.fromkeys(x for verdict in verdicts for x in getattr(verdict, name)))
        for name in ("assumptions", "steps", "obligations", "inferred")
    }
    return Verdict("proved", claim, "the solver, law by law", examples=examples, **merged)


def _require_functions(*functions: Any) -> None:
    for function in functions:
        if not callable(function):
            raise FlowlawError(f"expected a function, not {function!r}")


def monoid(op: Function, element: Input, zero: Any, commutative: bool, options: Options) -> Verdict:
    _require_functions(op)
    value = param(replace(element, unique=None, min_size=0))

    def equation(law: Law, *constants: Any) -> Callable[[Options], Equation]:
        return lambda options: Equation(law, [op], constants, [value] * law.arity, options)

    equations = [equation(ASSOCIATIVITY), *[equation(COMMUTATIVITY)] * commutative]
    equations += [equation(law, zero) for law in IDENTITIES if zero is not NO_ZERO]
    structure = "commutative " * commutative + ("semigroup" if zero is NO_ZERO else "monoid")
    return _all_of(f"{function_name(op)} forms a {structure}", equations, options)


def homomorphism(
    f: Function, combine: Function, element: Input, min_size: int, options: Options
) -> Verdict:
    _require_functions(f, combine)
    if element.unique is not None:
        raise FlowlawError("homomorphism does not take unique=, since two lists are joined")
    size, test = max(min_size, element.min_size), element.where

    def admits(xs: list[Any]) -> bool:
        return len(xs) >= size and (test is None or all(test(x) for x in xs))

    if element.type is None:
        from hypothesis.strategies import lists

        some = Input(None, strategy=lists(element.strategy, min_size=size, max_size=size + 6))
    else:
        pieces = (list(element.samples[i : i + size + 2]) for i in range(len(element.samples[:50])))
        some = Input(types.Many(list, element.type), samples=tuple(pieces))
    inputs = [param(some, admits)] * 2
    claim = f"{function_name(f)} is a homomorphism under {function_name(combine)}"
    return _all_of(claim, [lambda o: Equation(HOMOMORPHISM, [f, combine], [], inputs, o)], options)
