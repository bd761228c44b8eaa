"""The checks, and their `assert_` twins."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from flowlaw import store, surroundings
from flowlaw.checkers import inquiry, laws
from flowlaw.checkers.claims import Claim
from flowlaw.checkers.combiner_calls import Combiner
from flowlaw.checkers.combiners import Lawfulness
from flowlaw.checkers.contracts import Contracts
from flowlaw.checkers.equivalence import Equivalence
from flowlaw.checkers.independence import Independence
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Verdict
from flowlaw.programs import Program, as_job
from flowlaw.semantics.layout import Layout
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import Input, as_input
from flowlaw.spec.program import Job

Function = Callable[..., Any]
ROWS_FOR_ENGINES = 2_000


class Keywords(TypedDict, total=False):
    timeout: float
    floats: str
    seed: int
    examples: int
    api: str | Sequence[str]
    replay: Sequence[Layout]


class LargeKeywords(Keywords, total=False):
    rows: int


def _options(keywords: Keywords, allowed: type = Keywords) -> Options:
    if unknown := sorted(keywords.keys() - allowed.__annotations__.keys()):
        known = ", ".join(allowed.__annotations__)
        raise FlowlawError(f"there is no option {unknown[0]}=. The options are {known}")
    given: dict[str, Any] = {name: value for name, value in keywords.items() if name != "api"}
    return Options(**(surroundings.current.defaults if surroundings.current else {}) | given)


def shared_inputs(jobs: Sequence[Job], given: Sequence[Any]) -> tuple[Input, ...]:
    """Return the inputs that were given, or that the first annotated program describes."""
    annotated = [
        job for job in jobs if all(p.hint is not None for p in job.parameters if p.required)
    ]
    inputs = (annotated or jobs)[0].inputs(given)
    for job in jobs:
        job.check_count(len(inputs))
    return inputs


def api_of_each(api: str | Sequence[str] | None, count: int) -> list[str | None]:
    if not isinstance(api, list | tuple):
        return [api] * count  # type: ignore[list-item]
    if len(api) != count:
        raise FlowlawError(f"api= is one name, or one for each of {count} programs, not {api!r}")
    return list(api)


def _prepare(
    programs: Sequence[Any], given: Sequence[Any], keywords: Keywords
) -> tuple[list[Job], Any]:
    jobs = list(map(as_job, programs, api_of_each(keywords.get("api"), len(programs))))
    captured = [program.inputs for program in programs if isinstance(program, Program)]
    return jobs, shared_inputs(jobs, given or next(iter(captured), ()))


def _counted(verdict: Verdict) -> Verdict:
    if surroundings.current is not None:
        surroundings.current.statuses.append(verdict.status)
    return verdict


def _ask(question: inquiry.Question) -> Verdict:
    return _counted(_answer(question))


def _answer(question: inquiry.Question) -> Verdict:
    around = surroundings.current
    if around is None or around.store is None:
        return inquiry.answer(question)
    slot = store.Slot(around.store(), f"{around.test} {question.holds}", question.inputs)
    question.options = replace(question.options, replay=question.options.replay or slot.load())
    verdict = inquiry.answer(question)
    if verdict.counterexample is not None:
        slot.save(verdict.counterexample.layouts)
    return verdict


def equivalent(left: Any, right: Any, *inputs: Any, **options: Unpack[LargeKeywords]) -> Verdict:
    """Do two programs give the same outcome on every input, in every layout?"""
    jobs, described = _prepare([left, right], inputs, options)
    return _ask(Equivalence(jobs, described, _options(options, LargeKeywords)))


def partition_independent(program: Any, *inputs: Any, **options: Unpack[LargeKeywords]) -> Verdict:
    """Is the outcome the same however the records are split, ordered and merged?"""
    jobs, described = _prepare([program], inputs, options)
    return _ask(Independence(jobs, described, _options(options, LargeKeywords)))


def engines_agree(
    program: Any,
    *inputs: Any,
    engines: Sequence[Any] = ("numpy",),
    **options: Unpack[LargeKeywords],
) -> Verdict:
    """Does each engine give the reference's outcome? This is tested, and never proved."""
    from flowlaw.checkers import agreement, agreement_real  # loads numpy

    agreement.require_known(engines)
    options.setdefault("rows", ROWS_FOR_ENGINES)
    jobs, described = _prepare([program], inputs, options)
    question = agreement.Agreement(jobs, described, _options(options, LargeKeywords), engines)
    return _counted(agreement_real.compare(question, _answer(question)))


def holds(program: Any, claim: Function, *inputs: Any, **options: Unpack[Keywords]) -> Verdict:
    """Is `claim(result, *input_lists)` always true? Raising refutes it."""
    (job,), described = _prepare([program], inputs, options)
    return _ask(Claim(job, claim, described, _options(options)))


def contracts(program: Any, *inputs: Any, **options: Unpack[Keywords]) -> Verdict:
    """Does each step keep its output contracts, and its `preservesPartitioning=True`?"""
    (job,), described = _prepare([program], inputs, options)
    question = Contracts(job, described, _options(options))
    return _counted(question.require_a_promise(_answer(question)))


def monoid(
    op: Function,
    element: Any,
    zero: Any = laws.NO_ZERO,
    commutative: bool = True,
    **options: Unpack[Keywords],
) -> Verdict:
    """Is `op` associative and commutative, with `zero` as its identity if one is given?"""
    return _counted(laws.monoid(op, as_input(element), zero, commutative, _options(options)))


def homomorphism(
    f: Function, combine: Function, element: Any, min_size: int = 0, **options: Unpack[Keywords]
) -> Verdict:
    """Is `f(xs + ys) == combine(f(xs), f(ys))` for all lists of at least `min_size` elements?"""
    return _counted(laws.homomorphism(f, combine, as_input(element), min_size, _options(options)))


def combiner(combine_fn: Any, element: Any, **options: Unpack[Keywords]) -> Verdict:
    """Does a Beam `CombineFn` give one output, however a runner adds, merges and compacts?"""
    return _ask(Lawfulness(Combiner(combine_fn), as_input(element), _options(options)))


class CheckFailed(AssertionError):
    def __init__(self, verdict: Verdict) -> None:
        required = "" if verdict.refuted else "\n  a proof is required"
        super().__init__(f"{verdict}{required}")
        self.verdict = verdict


def asserting(check: Callable[..., Verdict]) -> Callable[..., Verdict]:
    def twin(*arguments: Any, require_proof: bool | None = None, **options: Any) -> Verdict:
        __tracebackhide__ = True
        verdict = check(*arguments, **options)
        if require_proof is None:
            require_proof = surroundings.current is not None and surroundings.current.require_proof
        if verdict.refuted or (require_proof and not verdict.proved):
            raise CheckFailed(verdict)
        return verdict

    twin.__name__ = twin.__qualname__ = f"assert_{check.__name__}"
    twin.__doc__ = (
        f"Like `{check.__name__}`, but raise AssertionError on a refutation, and with "
        "`require_proof=True` on anything short of a proof."
    )
    return twin


def assert_engines_agree(
    *arguments: Any, require_proof: bool | None = None, **options: Any
) -> Verdict:
    """Like `engines_agree`, but raise AssertionError on a refutation. No proof is ever required."""
    __tracebackhide__ = True
    return asserting(engines_agree)(*arguments, require_proof=False, **options)


assert_equivalent = asserting(equivalent)
assert_partition_independent = asserting(partition_independent)
assert_holds = asserting(holds)
assert_contracts = asserting(contracts)
assert_monoid = asserting(monoid)
assert_homomorphism = asserting(homomorphism)
assert_combiner = asserting(combiner)
