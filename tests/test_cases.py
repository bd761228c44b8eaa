"""The labelled cases: no verdict is wrong, and each family keeps its share of decided ones."""

import runpy
from pathlib import Path

import pytest

import flowlaw

FAMILIES = sorted((Path(__file__).parent / "cases").glob("*/*.py"))


def ask(case):
    options = {"floats": getattr(case, "floats", "real"), "timeout": 30, "examples": 400}
    if hasattr(case, "program"):
        return flowlaw.partition_independent(case.program, *case.inputs, **options)
    return flowlaw.equivalent(case.left, case.right, *case.inputs, **options)


@pytest.mark.parametrize("path", FAMILIES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_family(path):
    cases = [case for case in runpy.run_path(str(path)).values() if hasattr(case, "expect")]
    undecided = []
    for case in cases:
        verdict, holds = ask(case), case.expect in ("equivalent", "independent")
        assert not (verdict.refuted if holds else verdict.proved), f"{case.__name__}: {verdict}"
        assert not (verdict.refuted and verdict.reason), verdict.reason
        if verdict.status == "tested":
            assert f"{path.name}:" in verdict.reason
            undecided.append(case.__name__)
    assert len(undecided) < len(cases) * 0.61, undecided
