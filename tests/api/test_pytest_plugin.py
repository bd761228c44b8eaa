import json

import pytest
from conftest import need

TESTS = """
import flowlaw
from hypothesis import strategies as st

def total(xs):
    return xs.sum()

def test_proved():
    flowlaw.assert_partition_independent(total, int)

def test_tested():
    flowlaw.assert_partition_independent(total, st.integers(), examples=5)

def test_refuted():
    flowlaw.assert_partition_independent(lambda xs: xs.fold(1, lambda a, b: a + b), int)
"""


@pytest.fixture
def no_other_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "flowlaw.pytest_plugin")


@pytest.mark.campaign
@pytest.mark.parametrize("distributed", [False, True])
def test_failures_are_short_and_verdicts_are_counted(pytester, distributed):
    if distributed:
        need("xdist")
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_subprocess(*["-n2"] * distributed)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(
        ["*zero 1 is not neutral*", "flowlaw: 1 proved, 1 tested, 1 refuted"]
    )
    result.stdout.no_fnmatch_line("*checks.py*")


@pytest.mark.campaign
def test_proofs_can_be_required(pytester, no_other_plugins):
    pytester.makepyfile(TESTS)
    options = "--flowlaw-require-proof", "--flowlaw-seed=4", "--flowlaw-timeout=20"
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=1, failed=2)


@pytest.mark.campaign
def test_an_earlier_counterexample_is_replayed_first(pytester, monkeypatch, no_other_plugins):
    pytester.makepyfile("""
        import os, flowlaw

        def test_it():
            examples = int(os.environ["EXAMPLES"])
            count = lambda xs: len(xs.mapPartitions(set).collect()) + 0 * hash(0)
            flowlaw.assert_equivalent(count, lambda xs: xs.count(), int, examples=examples)
    """)
    for examples, failed in (("1", 0), ("500", 1), ("1", 1)):
        monkeypatch.setenv("EXAMPLES", examples)
        pytester.runpytest_subprocess().assert_outcomes(passed=1 - failed, failed=failed)
    (stored,) = pytester.path.glob(".pytest_cache/d/flowlaw/*.json")
    assert json.loads(stored.read_text())["version"] == 1
    stored.write_text("{damaged")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
