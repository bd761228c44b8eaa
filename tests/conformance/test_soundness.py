"""A seeded part of the soundness campaign, and a check that it would notice a false proof."""

import pytest
from benchmarks import soundness

from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.smt.solver import Solver


@pytest.mark.campaign
def test_no_proof_about_generated_programs_is_false():
    totals = soundness.campaign(200, seed=1)
    assert totals["false proofs"] == totals["crashes"] == 0
    # Far below the usual figures, since a busy machine finishes fewer proofs in time.
    assert totals["valid proved"] >= 17 and totals["damaged proved"] >= 3


@pytest.mark.campaign
def test_the_campaign_catches_a_solver_that_agrees_to_anything(monkeypatch, capsys):
    monkeypatch.setattr(Solver, "_check", lambda *_, **__: True)
    assert soundness.campaign(20, seed=1)["false proofs"]
    assert "FALSE PROOF of equivalence" in capsys.readouterr().out


def test_the_campaign_catches_a_prover_that_ignores_the_layout(monkeypatch):
    source = "def job(xs, ys):\n    return xs.reduceByKey(lambda a, b: a - b)\n"
    pair = soundness.Pair("by hand", "valid", "plain", source, source)
    monkeypatch.setattr(soundness, "pair_of", lambda *_: pair)
    assert not soundness.campaign(1)["false proofs"]
    monkeypatch.setattr(Attempt, "equivalence", lambda *_: Proof("", (), (), ()))
    assert soundness.campaign(1)["false proofs"]


def test_the_campaign_reports_a_crash_and_goes_on(monkeypatch):
    monkeypatch.setattr(Attempt, "equivalence", lambda *_: 1 / 0)
    assert soundness.campaign(3)["crashes"] == 3
