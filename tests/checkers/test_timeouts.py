"""A check never passes because its time ran out."""

import time

import pytest

import flowlaw
from flowlaw import FlowlawError, surroundings
from flowlaw.semantics import sandbox


def totals(sales):
    return sales.groupByKey().mapValues(sum)


def hanging_when(hangs):
    def total(amounts):
        while hangs(list(amounts)):
            pass
        return sum(amounts)

    return lambda sales: sales.groupByKey().mapValues(total)


@pytest.mark.campaign
@pytest.mark.parametrize("hangs", [lambda xs: True, lambda xs: len(xs) > 1 and xs[0] < 0])
def test_a_side_that_hangs_where_the_other_returns_is_an_error(hangs):
    with pytest.raises(FlowlawError, match="where the other program ends at once") as raised:
        flowlaw.equivalent(totals, hanging_when(hangs), tuple[str, int], timeout=3)
    assert raised.value.where.file == __file__


@pytest.mark.campaign
def test_a_layout_that_hangs_is_an_error():
    def first(part):
        records = list(part)
        while not records:
            pass
        return [len(records)]

    with pytest.raises(FlowlawError, match="where another layout of them ends at once"):
        some = flowlaw.dataset(int, min_size=1)
        flowlaw.partition_independent(lambda xs: xs.mapPartitions(first).sum(), some, timeout=3)


def slowly(xs):
    time.sleep(0.1)
    return xs.count()


@pytest.mark.campaign
def test_a_test_that_time_cut_short_fails_and_names_a_timeout():
    with pytest.raises(FlowlawError, match=r"within the timeout.* timeout of \d+ seconds would do"):
        flowlaw.partition_independent(slowly, int, timeout=1.5)


@pytest.mark.campaign
def test_few_examples_pass_if_no_more_were_asked_for():
    assert flowlaw.partition_independent(slowly, int, examples=3).status == "tested"


def test_the_questions_of_a_call_share_its_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with sandbox.whole_call(60, shares=3):
        assert sandbox.allowance(60) == 20
        now[0] = 45
        assert (sandbox.allowance(60), sandbox.left(60), sandbox.timeout_for(20, 45)) == (
            5,
            15,
            105,
        )
    assert sandbox.allowance(60) == 60


def test_the_timeout_covers_loading(write, flowlaw_cli):
    write("job.py", "import time\ntime.sleep(600)\n")
    status, _, error = flowlaw_cli("optimize", "job.py:job", "--timeout", 0.3)
    assert status == 2 and "job.py:2: importing job.py did not end in time" in error


def test_a_cache_that_cannot_be_written_is_no_failure(monkeypatch):
    def store():
        raise PermissionError("read-only")

    monkeypatch.setattr(surroundings.current, "store", store)
    assert flowlaw.partition_independent(totals, tuple[str, int]).proved
