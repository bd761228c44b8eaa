"""The algebra is the meaning: terms, the reference and a plan's denotation all give it."""

import itertools
import os
import time
from collections import Counter

import pytest
from conformance.programs import ALL_ENDINGS, SALES, Sale, drawn_program
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import flowlaw
from flowlaw.checkers.driver import proof_guard
from flowlaw.checkers.driver.subjects import try_out
from flowlaw.proofs.goals.programs import Attempt, Model
from flowlaw.semantics.algebra.denotation import denotation
from flowlaw.semantics.algebra.term_values import NoValue
from flowlaw.semantics.outcomes.comparison import Raised, Rows, normalise
from flowlaw.semantics.placement.layout import Layout, split
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job

INPUTS = [as_input(Sale)]
PROGRAMS = int(os.environ.get("FLOWLAW_PROGRAMS", 60))
BAGS = st.lists(st.lists(SALES, min_size=1, max_size=3), min_size=6, max_size=6)
drawn = settings(
    max_examples=PROGRAMS,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)


def is_monotone(root):
    """Whether a plan is a homomorphism from bags to bags."""
    linear = plan.Source | plan.Elementwise | plan.Union
    return all(isinstance(node, linear) for node in plan.ancestors(root))


def check_denotation(trial, records):
    if isinstance(trial.outcome, Raised):
        return
    (action,) = (x for x in trial.backend.actions if not isinstance(x, plan.Probe))
    if isinstance(action, plan.Collect):
        whole = normalise(denotation(action.source, [records]))
        assert proof_guard.agree(whole, trial.outcome)
        if is_monotone(action.source):
            halves = (denotation(action.source, [half]) for half in split(records, 2))
            assert proof_guard.agree(Rows([x for half in halves for x in half]), Rows(whole))


def check_program(program, bags, tally):
    job, attempt = Job(program.function()), Attempt(INPUTS, "real", time.monotonic() + 3_600)
    try:
        model = Model(job, sources := attempt.any_sources(), attempt.run(job, sources, "it"), False)
    except Unsupported:
        model = None
    tally["lifted" if model else "refused"] += 1
    for records in [[], *bags]:
        trial = try_out(job, INPUTS, Layout([[records]]))
        check_denotation(trial, records)
        if model is not None and not model.run.tags:  # so it is proved free of the layout
            scattered = Layout([[[], *split(records[::-1], 2)]], schedule=1)
            assert proof_guard.agree(try_out(job, INPUTS, scattered).outcome, trial.outcome)
            try:
                prediction = proof_guard.predicted(model, [records], 200_000)
            except NoValue:
                tally["no value"] += 1
                continue
            assert proof_guard.agree(prediction, trial.outcome), (program, records)
            tally["compared"] += 1


def campaign():
    tally, endings = Counter(), itertools.cycle(ALL_ENDINGS)  # a short run meets each of them

    @drawn
    @given(st.randoms(use_true_random=True), BAGS)
    def check(chance, bags):
        check_program(drawn_program(chance, next(endings)), bags, tally)

    check()
    return tally


def test_terms_the_reference_and_the_denotation_agree():
    tally = campaign()
    print(tally)
    assert tally["lifted"] > 2 * tally["refused"] and tally["compared"] > 4 * tally["no value"]


def test_the_guard_takes_back_a_proof_whose_terms_are_wrong(monkeypatch):
    monkeypatch.setattr("flowlaw.spec.errors.DEBUGGING", False)
    monkeypatch.setattr("flowlaw.spec.ir.terms.mod", lambda a, b: a)

    def job(xs):
        return xs.map(lambda x: x % 2)

    verdict = flowlaw.equivalent(job, job, int, examples=50)
    assert verdict.status == "tested" and "a fault in flowlaw itself" in verdict.reason


class Novel(plan.Unary):
    shuffle = plan.Shuffle()


def with_a_novel_node(xs):
    return xs._derive(Novel(xs._plan(), step=xs._step))


@pytest.mark.parametrize(
    "read",
    [
        lambda: flowlaw.run(with_a_novel_node, [(1, 2)]),
        lambda: flowlaw.run(with_a_novel_node, [(1, 2)], engine="numpy"),
        lambda: flowlaw.equivalent(with_a_novel_node, lambda xs: xs, tuple[int, int]),
        lambda: flowlaw.capture(with_a_novel_node, tuple[int, int]),
        lambda: flowlaw.mutants(with_a_novel_node, tuple[int, int]),
    ],
)
def test_an_unknown_node_is_our_fault_and_no_outcome(read):
    with pytest.raises(flowlaw.FlowlawError, match="a fault in flowlaw itself"):
        read()


def test_a_slip_in_the_reference_is_no_refutation(monkeypatch):
    monkeypatch.delattr("flowlaw.semantics.algebra.operators.groupby")
    with pytest.raises(flowlaw.FlowlawError, match="a fault in flowlaw itself"):
        flowlaw.equivalent(lambda xs: xs, lambda xs: xs.distinct(), int)
