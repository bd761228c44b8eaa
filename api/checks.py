"""The checks, and their `assert_` twins."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

from flowlaw import calls, surroundings
from flowlaw.calls import (
    AllKeywords,
    Keywords,
    LargeKeywords,
    ScriptKeywords,
    answer,
    ask,
    counted,
    read_options,
    within_timeout,
)
from flowlaw.checkers.laws import monoids
from flowlaw.checkers.laws.combiner_calls import Combiner
from flowlaw.checkers.laws.combiners import Lawfulness
from flowlaw.checkers.programs.claims import Claim
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.verdict import Verdict
from flowlaw.spec.inputs.descriptions import as_input

Function = Callable[..., Any]
ROWS_FOR_ENGINES = 2_000


@within_timeout
def equivalent(left: Any, right: Any, *inputs: Any, **options: Unpack[AllKeywords]) -> Verdict:
    """Do two programs give the same outcome on every input, in every layout?"""
    return ask(
        Equivalence(*calls.prepare_with_scripts([left, right], inputs, options, AllKeywords))
    )


@within_timeout
def partition_independent(program: Any, *inputs: Any, **options: Unpack[AllKeywords]) -> Verdict:
    """Is the outcome the same however the records are split, ordered and merged?"""
    return ask(Independence(*calls.prepare_with_scripts([program], inputs, options, AllKeywords)))


def engines_agree(
    program: Any,
    *inputs: Any,
    engines: Sequence[Any] = ("numpy",),
    **options: Unpack[LargeKeywords],
) -> Verdict:
    """Does each engine give the reference's outcome? This is tested, and never proved."""
    from flowlaw.checkers.engines import (
        agreement,  # loads numpy
        real_agreement,
    )

    agreement.require_known(engines)
    options.setdefault("rows", ROWS_FOR_ENGINES)
    jobs, described = calls.prepare([program], inputs, options)
    question = agreement.Agreement(jobs, described, read_options(options, LargeKeywords), engines)
    return counted(real_agreement.compare(question, answer(question)))


@within_timeout
def holds(
    program: Any, claim: Function, *inputs: Any, **options: Unpack[ScriptKeywords]
) -> Verdict:
    """Is `claim(result, *input_lists)` always true? Raising refutes it."""
    subjects, described, read = calls.prepare_with_scripts(
        [program], inputs, options, ScriptKeywords
    )
    if any(given.table for given in described):
        from flowlaw.checkers.programs.table_claims import TableClaim  # loads their prover

        return ask(TableClaim(subjects[0], claim, described, read))
    return ask(Claim(subjects[0], claim, described, read))


@within_timeout
def contracts(program: Any, *inputs: Any, **options: Unpack[Keywords]) -> Verdict:
    """Does each step keep what it promises, and each write the constraints of its table?"""
    (job,), described = calls.prepare([program], inputs, options)
    question = calls.contracts_of(job, described, read_options(options))
    return counted(question.require_a_promise(answer(question)))


@within_timeout
def monoid(
    op: Function,
    element: Any,
    zero: Any = monoids.NO_ZERO,
    commutative: bool = True,
    **options: Unpack[Keywords],
) -> Verdict:
    """Is `op` associative and commutative, with `zero` as its identity if one is given?"""
    return counted(monoids.monoid(op, as_input(element), zero, commutative, read_options(options)))


@within_timeout
def homomorphism(
    f: Function, combine: Function, element: Any, min_size: int = 0, **options: Unpack[Keywords]
) -> Verdict:
    """Is `f(xs + ys) == combine(f(xs), f(ys))` for all lists of at least `min_size` elements?"""
    return counted(
        monoids.homomorphism(f, combine, as_input(element), min_size, read_options(options))
    )


@within_timeout
def combiner(combine_fn: Any, element: Any, **options: Unpack[Keywords]) -> Verdict:
    """Does a Beam `CombineFn` give one output, however a runner adds, merges and compacts?"""
    return ask(Lawfulness(Combiner(combine_fn), as_input(element), read_options(options)))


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
