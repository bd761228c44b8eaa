import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SALES = Path(__file__).parents[2] / "docs/examples/sales.py"
SCRIPT = """
    import sys
    from pyspark import SparkContext

    words = SparkContext("local", "count").textFile(sys.argv[1]).flatMap(str.split)
    counts = words.map(lambda w: (w, 1)).reduceByKey({reducer})
    counts.saveAsTextFile("out")
    with open("report.txt", "w") as report:
        print(counts.count(), file=report)
"""


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["equiv", f"{SALES}:before", f"{SALES}:after", "--require-proof"], 0, "PROVED"),
        (["equiv", f"{SALES}:before", f"{SALES}:after", "--explain"], 0, "adds up"),
        (["check", f"{SALES}:mean_of_means"], 1, "mean2 is not associative"),
        (["check", f"{SALES}:after", "--input", "tuple[int, str]"], 1, "not commutative"),
        (["run", f"{SALES}:after", "--input", "[(1, 2), (1, 3)]"], 0, "(1, 5)"),
        (["check", f"{SALES}:befor"], 2, "has no function 'befor'. It has: before"),
        (["check", "missing.py:f"], 2, "no such file: missing.py"),
        (["check", f"{SALES}:after", "--input", "data.txt"], 2, "no file, and no type"),
        (["check", f"{SALES}:after", "--input", "int"], 2, "sales.py:16: after raises"),
        (["check", f"{SALES}:after", "--", "data.txt"], 2, "is for a whole script"),
    ],
)
def test_exit_status_and_message(flowlaw_cli, words, status, text):
    found, printed, errors = flowlaw_cli(*words)
    assert found == status and text in printed + errors and "Traceback" not in errors


def test_json_has_the_fields_of_the_verdict(flowlaw_cli):
    printed = flowlaw_cli("equiv", f"{SALES}:before", f"{SALES}:after_without_refunds", "--json")[1]
    verdict = json.loads(printed)
    assert (verdict["version"], verdict["status"]) == (1, "refuted")
    assert verdict["counterexample"]["inputs"] == [[["a", 0]]]
    assert verdict["counterexample"]["where"]["line"] == 20


@pytest.mark.campaign
def test_a_check_of_a_script_writes_nothing_and_a_run_does(flowlaw_cli, write):
    good = write("good.py", SCRIPT.format(reducer="lambda a, b: a + b"))
    bad = write("bad.py", SCRIPT.format(reducer="lambda a, b: a + 1"))
    data = write("words.txt", "to be\nor not to be\n")
    assert flowlaw_cli("check", good, "--examples=50", "--require-proof", "--", data)[0] == 3
    assert flowlaw_cli("check", bad, "--", data)[0] == 1
    assert sorted(os.listdir()) == ["bad.py", "good.py", "words.txt"]
    assert flowlaw_cli("run", good, "--", data)[0] == 0
    assert "('to', 2)" in Path("out/part-00000").read_text()
    assert Path("report.txt").read_text() == "4\n"


@pytest.mark.campaign
def test_the_emitted_test_fails_until_the_job_is_mended(flowlaw_cli, write):
    job = """
        from typing import NamedTuple

        class Bid(NamedTuple):
            price: int
            bidder: str

        def best(bids):
            return bids.max({key})
    """
    write("jobs.py", job.format(key="key=lambda bid: bid.price"))
    status, test, _ = flowlaw_cli("check", "jobs.py:best", "--input", "Bid", "--emit-test")
    command = [sys.executable, "-B", "-m", "pytest", write("test_jobs.py", test)]
    assert (
        status == 1 and "REFUTED" in subprocess.run(command, capture_output=True, text=True).stdout
    )
    write("jobs.py", job.format(key=""))
    assert subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("target", "given"),
    [
        ("shop/first.py:Job.first", "Tuple[datetime.datetime, Decimal, Size]"),
        ("first-job.py:first", "sales.csv"),
        ("first-job.py:first", "dataset(int, where=lambda x: x > LEAST)"),
    ],
)
def test_the_emitted_test_runs_on_public_names(flowlaw_cli, write, target, given):
    os.mkdir("shop")
    write("shop/__init__.py", "import enum\nSize = enum.Enum('Size', 'S L')")
    method = "class Job:\n    def first(self, xs):\n        return xs.repartition(2).first()"
    write("shop/first.py", f"from shop import Size\n{method}")
    write("first-job.py", "LEAST = 3\nfirst = lambda xs: xs.repartition(2).first()")
    write("sales.csv", "class,eur\nx,2\ny,3\n")
    test = flowlaw_cli("check", target, "--input", given, "--emit-test", "--seed=7")[1]
    assert "seed=7" in test and "from flowlaw." not in test
    exec(test, namespace := {})
    (function,) = (x for name, x in namespace.items() if name.startswith("test_"))
    with pytest.raises(AssertionError, match="depends on partitioning"):
        function()


def test_an_output_never_replaces_an_input(flowlaw_cli, write):
    data = write("sales.csv", "shop,eur\nx,2\n")
    status, _, errors = flowlaw_cli("net", f"{SALES}:after", "--input", data, "--output", data)
    assert status == 2 and "would overwrite" in errors


def test_a_command_keeps_its_status_and_its_json_apart_from_the_program(flowlaw_cli, write):
    write(
        "noisy.py",
        "import sys\ndef job(xs, n):\n    return print(xs.count()) or (n and sys.exit(n))",
    )
    words = "run", "noisy.py:job", "--input=[5]", "--json"
    assert flowlaw_cli(*words, "--input=0") == (0, "0\n", "1\n")
    assert flowlaw_cli(*words, "--input=1")[0] == 2
    assert "at most" in flowlaw_cli(*words, "--input=0", "--partitions=2000000")[2]
    write("counting.py", "def job(xs):\n    return print('counting') or xs.count()")
    printed = flowlaw_cli("net", "counting.py:job", "--input=int", "--json")[1]
    assert json.loads(printed)["arcs"] == 2


def test_a_fault_is_not_taken_for_a_refutation(flowlaw_cli, monkeypatch):
    monkeypatch.setattr("flowlaw.cli.verdicts.check", lambda _: 1 // 0)
    status, _, errors = flowlaw_cli("check", "jobs.py:job")
    assert status == 2 and "a fault in flowlaw itself" in errors


@pytest.mark.parametrize("flag", ["--timeout=nan", "--timeout=0", "--time=1"])
def test_a_bad_flag_is_refused(flowlaw_cli, flag):
    with pytest.raises(SystemExit, match="2"):
        flowlaw_cli("run", "jobs.py:job", flag)


def test_help_and_the_plugin_import_nothing_heavy():
    code = (
        "import sys, flowlaw.cli, flowlaw.pytest_plugin; flowlaw.cli.build_parser();"
        "print({'z3', 'numpy', 'sympy', 'cloudpickle', 'flowlaw.spec'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
