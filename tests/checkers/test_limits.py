"""Whatever a program does, flowlaw ends, says why, and leaves nothing behind."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, Flag
from pathlib import Path

import pytest

import flowlaw
from flowlaw import Bag, FlowlawError, Layout
from flowlaw.checkers.driver import batches
from flowlaw.checkers.options import Options
from flowlaw.generators.codegen.literals import Literals
from flowlaw.reports.serialization import as_json
from flowlaw.semantics import sandbox
from flowlaw.semantics.sandbox import processes
from flowlaw.spec import errors, limits
from flowlaw.spec.errors import OutOfTime
from flowlaw.spec.frontends import dataset
from flowlaw.spec.jobs.job import Job
from flowlaw.store import Slot

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_the_manual_states_each_limit():
    manual = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper():
            sizes = [f"{value // 2**20} MiB", f"{value / 2**30:g} GiB"]
            assert any(x in manual for x in (sizes if "BYTES" in name else [f"| {value:,} "])), name


def test_deep_types_and_records_are_refused():
    kind, record = int, []
    for _ in range(2_000):
        kind = list[kind]
    record.append(record)
    with pytest.raises(FlowlawError, match="type is nested more than 48"):
        flowlaw.dataset(kind)
    with pytest.raises(FlowlawError, match="record is nested more than 48"):
        flowlaw.sample([record])


@pytest.mark.campaign
def test_a_plan_that_grows_without_end_is_refused(monkeypatch):
    def long(xs):
        while True:
            xs = xs.map(abs)

    def wide(xs):
        for _ in range(70):
            xs = xs.union(xs)
        return xs

    monkeypatch.setattr(dataset, "MOST_STEPS", 100)
    for ask in (lambda: flowlaw.run(long, [1]), lambda: flowlaw.partition_independent(long, int)):
        with pytest.raises(FlowlawError, match=r"test_limits.py:\d+: the plan has over 100 steps"):
            ask()
    with pytest.raises(FlowlawError, match="over 1,000,000 partitions"):
        flowlaw.run(wide, [1])


def passed_on(xs):
    for _ in range(1_000):
        xs = xs.mapPartitions(lambda records: (x for x in records))
    return xs


@pytest.mark.parametrize("engine", ["reference", "numpy"])
def test_a_long_pipeline_needs_no_deep_stack(engine):
    def job(xs):
        xs = passed_on(xs.sortBy(abs))
        for _ in range(1_000):
            xs = xs.map(lambda x: x + 1)
        return xs.take(2)

    assert flowlaw.run(job, [3, 1, 2], engine=engine) == [1_001, 1_002]


def test_a_long_pipeline_raises_only_where_it_is_read():
    assert flowlaw.run(lambda xs: passed_on(xs.map(lambda x: 6 // x)).take(1), [2, 0]) == [3]
    with pytest.raises(ZeroDivisionError):
        flowlaw.run(lambda xs: passed_on(xs.map(lambda x: 6 // x)), [2, 0])


def test_a_loop_of_joins_on_a_bag_does_not_double_its_partitions():
    def job(xs: Bag[tuple[int, int]]):
        for _ in range(40):
            xs = xs.innerJoin(xs).map(lambda pair: (pair[0], pair[1][0] + 1))
        return xs

    assert flowlaw.run(job, [(1, 0)], partitions=2) == [(1, 40)]


@on_linux
@pytest.mark.parametrize("entry", [flowlaw.capture, flowlaw.mutants])
@pytest.mark.parametrize(
    ("function", "seconds", "message"),
    [
        (lambda x: re.match("(a+)+$", "a" * 60 + "b"), 0.1, "in time|timeout"),
        (lambda x: sum(itertools.count()), 0.1, "timeout"),
        (lambda x: bytes(2**33), 60, "ran out of memory"),
    ],
)
def test_tracing_is_confined(entry, function, seconds, message, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.1)
    with pytest.raises(FlowlawError, match=message):
        entry(lambda xs: xs.map(function), int, timeout=seconds)


@on_linux
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_command_leaves_no_process(stop, tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, time\ndef job(xs):\n    os.write(1, b'running\\n')\n    time.sleep(600)\n"
    )
    words = "-m flowlaw draw job.py:job --input int --timeout 600 --output net.svg".split()
    with subprocess.Popen(
        [sys.executable, "-B", *words],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        assert command.stdout.readline() == b"running\n"
        command.send_signal(signal.Signals[stop])
        # The pipes close only once every process that holds them has ended.
        assert command.communicate(timeout=60) == (b"", b"")
    assert command.returncode == (130 if stop == "SIGINT" else -9)
    assert os.listdir(tmp_path) == ["job.py"]


def test_a_stored_counterexample_is_whole_or_passed_over(tmp_path):
    slot = Slot(tmp_path, "check", [flowlaw.dataset(int)])
    written = [[Layout([[[n] * 200]])] for n in range(20)]

    def save_and_load(layouts):
        slot.save(layouts)
        return slot.load()

    with ThreadPoolExecutor(4) as pool:
        assert all(found in written for found in pool.map(save_and_load, written))
    assert list(tmp_path.iterdir()) == [slot.path]
    stored = json.loads(slot.path.read_text())
    changes = [{"layouts": [{"inputs": x, "schedule": 0}]} for x in ([[["1"]]], [[]], [])]
    for text in ("{", *(json.dumps(stored | change) for change in [{"version": 2}, *changes])):
        slot.path.write_text(text)
        assert slot.load() == []


def test_the_name_of_an_enum_member_stays_text():
    kind, flags = Enum("kind", ["on hold", "class", "open"]), Flag("flags", "a b")
    values = [*kind, flags.a | flags.b]
    assert eval(Literals().of(values), {"kind": kind, "flags": flags}) == values


def test_a_fault_in_a_batch_is_not_swallowed(monkeypatch):
    def search():
        jobs, inputs = [Job(lambda xs: xs)], [flowlaw.dataset(int)]
        return list(batches.suspects(jobs, inputs, Options(), float(2**31)))

    monkeypatch.setattr("flowlaw.semantics.vector.trials.RAISED", "no number")
    with pytest.raises(ValueError, match="no number"):
        search()


@on_linux
def test_an_import_is_not_cut_off_half_way(write, monkeypatch):
    write("slow_library.py", "import time\ntime.sleep(0.2)\n")
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(errors, "_LIBRARY_FOLDERS", (*errors._LIBRARY_FOLDERS, os.getcwd()))

    def work(_send):
        with pytest.raises(OutOfTime), sandbox.until(time.monotonic() + 0.05):
            import slow_library  # noqa: F401

            time.sleep(60)
        return "slow_library" in sys.modules

    assert sandbox.isolated(work, 30)


@pytest.mark.campaign
@on_linux
@pytest.mark.parametrize("is_interruptible", [True, False])
def test_a_stuck_solver_costs_only_the_proof(is_interruptible, monkeypatch):
    def stuck(*_):
        time.sleep(600) if is_interruptible else sum(itertools.count())

    monkeypatch.setattr("z3.Solver.check", stuck)
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.1)
    left, right = (lambda xs: xs.map(lambda x: 2 * x)), (lambda xs: xs.map(lambda x: x + x))
    verdict = flowlaw.equivalent(left, right, int, timeout=2)
    assert verdict.status == "tested" and "out of time" in verdict.reason


@on_linux
def test_a_claim_that_never_returns_does_not_pass():
    with pytest.raises(FlowlawError, match=r"in time|timeout"):
        flowlaw.holds(lambda xs: xs, lambda result, xs: time.sleep(600), int, timeout=1)


def test_a_result_of_thousands_of_digits_is_reported():
    verdict = flowlaw.equivalent(lambda xs: xs.count() + 10**5000, lambda xs: xs.count(), int)
    assert verdict.refuted and "0000 ... 0000" in str(verdict)
    assert json.loads(json.dumps(as_json(verdict)))["counterexample"]["outcomes"][0] == hex(
        10**5000
    )
