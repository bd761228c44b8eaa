"""A target is loaded as Python loads it, and each side has its own modules."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

import flowlaw
from flowlaw import FlowlawError

PAIRS = ("--input", "tuple[str, int]")
TOTALS = "def totals(orders):\n    {}\n    return orders.filter(billable).reduceByKey(max)\n"
RULE = "def billable(order):\n    return order[1] > {}\n"


@pytest.fixture
def files(write):
    def write_all(texts):
        for name, text in texts.items():
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            write(name, text)

    return write_all


def job(top="", inside="pass"):
    return f"{top}\n{TOTALS.format(inside)}"


FROM = "from {}rules import billable".format
OWN_PATH = "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/x')\n"
# The target, its text, the file with the rule, and the empty files of a checkout.
SHAPES = {
    "package": ("shop/job.py", job(FROM("shop.")), "shop/rules.py", ["shop/__init__.py"]),
    "relative, with no __init__": ("shop/job.py", job(FROM(".")), "shop/rules.py", []),
    "star": ("job.py", job("from rules import *"), "rules.py", []),
    "inside the function": ("job.py", job(inside=FROM("")), "rules.py", []),
    "src": ("jobs/job.py", job(FROM("shop.")), "src/shop/rules.py", ["pyproject.toml"]),
    "sibling folder": ("jobs/job.py", job(FROM("lib.")), "lib/rules.py", []),
    "its own sys.path": ("job.py", job(OWN_PATH + FROM("")), "x/rules.py", []),
    "named as a standard module": ("queue.py", job(FROM("")), "rules.py", []),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_checkouts_that_differ_in_a_helper_are_told_apart(shape, files, flowlaw_cli, monkeypatch):
    target, text, rules, empty = SHAPES[shape]
    for side, limit in (("base", 0), ("same", 0), ("head", 100)):
        texts = {target: text, rules: RULE.format(limit)} | dict.fromkeys(empty, "")
        files({f"{side}/{name}": content for name, content in texts.items()})
    monkeypatch.chdir("head")
    base = f"../base/{target}:totals"
    assert flowlaw_cli("equiv", base, f"{target}:totals", *PAIRS)[0] == 1
    assert flowlaw_cli("equiv", base, f"../same/{target}:totals", *PAIRS, "--require-proof")[0] == 0
    assert not list(Path("..").rglob("__pycache__"))


def test_scripts_of_two_checkouts_are_told_apart(files, flowlaw_cli):
    script = "from pyspark import SparkContext\nfrom rules import billable\n"
    script += "print(SparkContext().parallelize([('a', 50)]).filter(billable).count())"
    for side, limit in (("base", 0), ("head", 100)):
        files({f"{side}/job.py": script, f"{side}/rules.py": RULE.format(limit)})
    assert flowlaw_cli("equiv", "base/job.py", "head/job.py")[0] == 1


MODELS = """
    import dataclasses, enum

    class Kind(enum.Enum):
        SALE, REFUND = 1, 2

    @dataclasses.dataclass(frozen=True)
    class Order:
        kind: Kind
        cents: int | None

        def counts(self):
            return self.kind is Kind.SALE and (self.cents or 0) > {}
"""
COUNTED = """
    from models import Order

    def counted(orders: "RDD[Order]"):
        return orders.filter(lambda x: isinstance(x, Order) and x.counts()).count()

    def kept(orders: "RDD[Order]"):
        return orders.filter(Order.counts)
"""


@pytest.mark.campaign
def test_each_side_gets_records_of_its_own_classes(files, flowlaw_cli):
    for side, limit in (("base", 0), ("same", 0), ("head", 5)):
        files({f"{side}/job.py": COUNTED, f"{side}/models.py": MODELS.format(limit)})
    assert flowlaw_cli("equiv", "base/job.py:counted", "head/job.py:counted")[0] == 1
    status, out, _ = flowlaw_cli("equiv", "base/job.py:counted", "same/job.py:counted")
    assert (status, out[:6]) == (0, "PROVED")
    assert flowlaw_cli("equiv", "base/job.py:kept", "same/job.py:kept", "--examples", 50)[0] == 0


def test_an_emitted_test_loads_each_side_alone(files, flowlaw_cli):
    for side, limit in (("base", 0), ("head", 100)):
        files({f"{side}/job.py": SHAPES["star"][1], f"{side}/rules.py": RULE.format(limit)})
    text = flowlaw_cli("equiv", "base/job.py:totals", "head/job.py:totals", *PAIRS, "--emit-test")[
        1
    ]
    exec(text, names := {})
    with pytest.raises(AssertionError, match="differ"):
        names["test_totals_and_totals_agree"]()
    assert "rules" not in sys.modules


def test_a_package_may_reexport_its_target(files, flowlaw_cli):
    files(
        {
            "depot/__init__.py": "from depot.stock import on_hand",
            "depot/stock.py": "import depot\ndef on_hand(xs):\n    return xs.reduceByKey(max)",
        }
    )
    assert flowlaw_cli("check", "depot/stock.py:on_hand", *PAIRS, "--require-proof")[0] == 0


def test_a_file_may_start_spark_at_its_top_level(files, flowlaw_cli):
    text = """
        from pyspark import SparkContext
        sc = SparkContext()
        rates = sc.broadcast({"eur": 2})
        shops = sc.parallelize([("a", 1)]).mapValues(abs)

        def total(xs):
            return xs.union(shops).map(lambda x: x[1] * rates.value.get(x[0], 1)).sum()

        def balance():
            return sc.textFile("n.txt").map(int).reduce(lambda a, b: a - b)

        print(total(shops), balance())
        """
    files({"job.py": text, "n.txt": "1\n2\n4\n"})
    assert flowlaw_cli("check", "job.py:total", *PAIRS, "--require-proof")[0] == 0
    assert flowlaw_cli("check", "job.py:balance")[0] == 1


def test_a_target_may_be_a_call(write, flowlaw_cli):
    text = """
        class Above:
            def __init__(self, least):
                self.least = least

            def __call__(self, xs):
                least = self.least
                return xs.filter(lambda x: x > least)
        """
    write("job.py", text)
    assert (
        flowlaw_cli("equiv", "job.py:Above(3)", "job.py:Above(least=3)", "--input", "int")[0] == 0
    )
    assert flowlaw_cli("equiv", "job.py:Above(3)", "job.py:Above(4)", "--input", "int")[0] == 1
    assert "Above(x) raised NameError" in flowlaw_cli("check", "job.py:Above(x)")[2]


@pytest.mark.engine
def test_a_ptransform_fn_is_a_program(beam, write, flowlaw_cli):
    text = """
        import apache_beam as beam

        @beam.ptransform_fn
        def Above(xs, least):
            return xs | beam.Filter(lambda x: x > least)

        @beam.ptransform_fn
        def Total(xs):
            return xs | beam.CombineGlobally(sum)
        """
    write("job.py", text)
    for name in ("Total", "Above(3)"):
        assert flowlaw_cli("check", f"job.py:{name}", "--input", "int", "--require-proof")[0] == 0
    assert "as in Above(...)" in flowlaw_cli("check", "job.py:Above", "--input", "int")[2]


@pytest.mark.engine
def test_a_function_may_use_a_live_context(spark_context, monkeypatch):
    sc, rates = spark_context, spark_context.broadcast({"eur": 2})
    shops = sc.parallelize([("eur", 1)])

    def converted(rows, more):
        return rows.union(more).map(lambda r: r[1] * rates.value.get(r[0], 1)).sum()

    def balance():
        return sc.parallelize([1, 2, 4]).reduce(lambda a, b: a - b)

    job = functools.partial(converted, more=shops)
    assert flowlaw.partition_independent(job, tuple[str, int]).proved
    assert flowlaw.partition_independent(balance).refuted
    assert flowlaw.partition_independent(lambda xs: xs.count(), flowlaw.sample(shops)).proved
    assert job(shops) == 4  # it has its live objects back
    monkeypatch.setattr("flowlaw.spec.frontends.frames.live.MOST_LIVE_RECORDS", 0)
    with pytest.raises(FlowlawError, match="the live RDD more has over 0 records"):
        flowlaw.partition_independent(job, tuple[str, int])


def test_the_version_is_printed():
    words = [sys.executable, "-m", "flowlaw", "--version"]
    assert subprocess.check_output(words, text=True).startswith("flowlaw 0.")
