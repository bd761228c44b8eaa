"""What PySpark does with zeros, closures and laziness: on the stand-in, and on the real engine."""

import json
import operator
import random
import runpy
import subprocess
import sys
from pathlib import Path

import networkx
import pytest
from conftest import need

import flowlaw
from flowlaw import FlowlawError, Layout
from flowlaw.generators.programs import pipelines
from flowlaw.semantics.outcomes.comparison import Comparison, Line, Rows
from flowlaw.semantics.placement.layout import split
from flowlaw.spec.frontends.spark.values import Row


def digits(close_stage):
    def program(pairs):
        for i in (1, 2, 3):
            pairs = close_stage(pairs.mapValues(lambda v: v * 10 + i))  # noqa: B023
        return pairs.values().collect()

    return program


def counted(pairs):
    pairs.count()
    return pairs


def push(items, item):
    items.append(item)
    return items


def zero_after_merge(xs):
    zero = []
    xs.aggregate(zero, push, operator.iadd)
    return zero


def driver_sees_no_task_write(xs):
    seen = []
    return xs.map(lambda x: len(push(seen, x))).collect(), seen


def task_error_is_wrapped(xs):
    try:
        return xs.map(lambda x: 1 // x).collect()
    except ZeroDivisionError:
        return "bare"
    except Exception as error:
        return type(error).__name__


def false_partitioning_claim(pairs):
    placed = pairs.partitionBy(2).map(lambda kv: (0, kv[1]), preservesPartitioning=True)
    return placed.reduceByKey(operator.add).collect()


def sorted_triples(xs):
    return outcome(lambda: xs.sortByKey().count())


FACTS = [
    (sorted_triples, [[(1, 2, 3)]], 1),
    (sorted_triples, [[(1, 2, 3)], []], "raises"),
    (lambda xs: xs.sortByKey().collect(), [[[1, 2]], []], [(1, 2)]),
    (digits(lambda rdd: rdd), [[(0, 0)]], [333]),
    (digits(counted), [[(0, 0)]], [333]),
    (digits(lambda rdd: rdd.cache()), [[(0, 0)]], [123]),
    (digits(lambda rdd: rdd.reduceByKey(operator.add, 1)), [[(0, 0)]], [133]),
    (lambda xs: xs.fold(100, operator.add), [[1], [], [2]], 403),
    (lambda xs: xs.treeAggregate(100, operator.add, operator.add), [[1], [], [2]], 303),
    (lambda xs: xs.treeReduce(operator.add), [[c] for c in "abcdefghi"], "adgbehcfi"),
    (lambda xs: xs.foldByKey(10, operator.add).collect(), [[(0, 1)], [], [(0, 2)]], [(0, 23)]),
    (zero_after_merge, [[1], [2]], [1, 2]),
    (driver_sees_no_task_write, [[5, 6], [7]], ([1, 2, 1], [])),
    (task_error_is_wrapped, [[0]], "Py4JJavaError"),
    (false_partitioning_claim, [[(0, 1), (1, 2)]], [(0, 1), (0, 2)]),
    (lambda xs: xs.map(lambda x: 1 // x).take(1), [[1, 0]], [1]),
    (lambda xs: xs.union(xs.sortBy(lambda x: 1 // x)).take(1), [[0]], [0]),
    (lambda xs: xs.intersection(xs).collect(), [[1, 1]], [1]),
    (lambda xs: xs.join(xs).collect(), [[(None, 1, "dropped")]], [(None, (1, 1))]),
    (lambda xs: xs.groupByKey().keys().collect(), [[(1, 0), (1.0, 0), (True, 0)]], [1]),
    (lambda xs: xs.mean(), [[]], 0.0),
    (
        lambda xs: xs.partitionBy(3).keys().glom().map(len).collect(),
        [[(c, 0) for c in "abcé😀"]],
        None,
    ),
]


def on_spark(context, partitions):
    return context.parallelize(partitions, len(partitions)).flatMap(iter)


@pytest.mark.parametrize(("program", "partitions", "expected"), FACTS[:-1])
def test_the_stand_in_follows_the_engine(program, partitions, expected):
    assert flowlaw.run(program, partitions=Layout([partitions])) == expected


@pytest.mark.engine
def test_real_spark_does_the_same(spark_context, pyspark, raw_java_errors):
    pyspark.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    for program, partitions, _ in FACTS:
        expected = flowlaw.run(program, partitions=Layout([partitions]))
        assert program(on_spark(spark_context, partitions)) == expected


def test_an_unmodelled_method_is_refused_by_name():
    with pytest.raises(FlowlawError, match=r"test_spark_stand_in.py:\d+: RDD.pipe cannot"):
        flowlaw.partition_independent(lambda lines: lines.pipe("cat"), str)


def test_an_estimate_is_not_proved_exact():
    verdict = flowlaw.equivalent(
        lambda xs: xs.distinct().count(), lambda xs: xs.countApproxDistinct(), bool, examples=10
    )
    assert verdict.status == "tested"


@pytest.mark.engine
def test_rows_settings_and_the_hash_work_as_imported(pyspark, write):
    source = """
        from pyspark import SparkConf
        from pyspark.rdd import portable_hash

        def job(pairs):
            SparkConf().setExecutorEnv("TZ", "UTC")
            return pairs.partitionBy(2, lambda key: portable_hash(key[0])).glom().map(len)
    """
    job = runpy.run_path(write("job.py", source))["job"]
    assert flowlaw.run(job, [((1, "a"), 0), ((1, "b"), 0)]) == [0, 2]
    ours, real = (row(a=[row(b=1)], c=2) for row in (Row, need("pyspark.sql").Row))
    assert ("c" in ours, 2 in ours, ours.asDict(True)) == (
        "c" in real,
        2 in real,
        real.asDict(True),
    )


def test_contexts_are_supplied_and_shared_variables_work():
    def program(sc, xs):
        rates, seen = sc.broadcast({1: 10}), sc.accumulator(0)
        xs.foreach(lambda x: seen.add(x))
        return sc.union([xs, sc.parallelize([1])]).map(lambda x: rates.value[x]), seen.value

    assert flowlaw.run(program, [1, 1], partitions=2) == ([10, 10, 10], 2)


def outcome(run):
    try:
        result = run()
        return result.collect() if hasattr(result, "collect") else result
    except Exception:
        return "raises"


@pytest.mark.engine
@pytest.mark.parametrize("seed", range(20))
def test_generated_programs_agree_with_real_spark(spark_context, seed):
    chance = random.Random(seed)
    source = pipelines.program(chance, most_steps=3)
    job, count = pipelines.compiled(source), chance.randint(1, 2)
    data = [[(chance.randint(0, 2), chance.randint(-3, 3)) for _ in range(6)] for _ in range(2)]
    ours = outcome(lambda: flowlaw.run(job, *data, partitions=count))
    real = outcome(lambda: job(*(on_spark(spark_context, split(xs, count)) for xs in data)))
    if isinstance(real, list) and ".top(" not in source:
        ours, real = sorted(ours), sorted(real)
    assert ours == real, source


@pytest.fixture
def shipped(pyspark, tmp_path):
    root = Path(pyspark.__file__).parent
    (tmp_path / "numbers.txt").write_text("3 10 2\n7 3\n")
    arguments = {
        "wordcount": [tmp_path / "numbers.txt"],
        "sort": [tmp_path / "numbers.txt"],
        "pagerank": [root / "data/mllib/pagerank_data.txt", 2],
        "transitive_closure": [],
    }
    folder = root / "examples/src/main/python"
    return {name: [folder / f"{name}.py", "--", *given] for name, given in arguments.items()}


# One process runs all the scripts, so that they share a JVM. A form feed ends each one's output.
RUN_EACH = """
import json, runpy, sys
for sys.argv in json.loads(sys.argv[1]):
    runpy.run_path(sys.argv[0], run_name="__main__")
    print(end="\\f")
"""
SMALL_SPARK = (
    "--master local[1] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 "
    "--conf spark.driver.bindAddress=127.0.0.1 pyspark-shell"
)


@pytest.mark.engine
def test_the_scripts_in_pyspark_print_what_real_spark_prints(shipped, flowlaw_cli, monkeypatch):
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", SMALL_SPARK)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    names = "wordcount", "sort", "pagerank"
    commands = [[str(word) for word in shipped[name] if word != "--"] for name in names]
    real = subprocess.check_output(
        [sys.executable, "-c", RUN_EACH, json.dumps(commands)], text=True
    )
    for name, expected in zip(names, real.split("\f")[:-1], strict=True):
        status, ours, _ = flowlaw_cli("run", *shipped[name])
        lines = [list(map(Line, text.splitlines())) for text in (ours, expected)]
        assert status == 0 and lines[0], name
        assert Comparison(tolerant=True).same(*(lines if name == "sort" else map(Rows, lines))), (
            name
        )


@pytest.mark.engine
@pytest.mark.parametrize("name", ["wordcount", "sort", "pagerank"])
def test_the_scripts_in_pyspark_raise_no_alarm(shipped, flowlaw_cli, name):
    assert flowlaw_cli("check", "--examples=30", "--timeout=20", *shipped[name])[0] == 0


@pytest.mark.engine
def test_the_transitive_closure_script_counts_the_closure(shipped, flowlaw_cli, write):
    text = shipped["transitive_closure"][0].read_text()
    text = text.replace("numEdges = 200", "numEdges = 20")
    script = write("closure.py", text.replace("numVertices = 100", "numVertices = 15"))
    edges = runpy.run_path(script)["generateGraph"]()
    count = networkx.transitive_closure(networkx.DiGraph(list(edges))).number_of_edges()
    assert count > len(edges) == 20
    assert flowlaw_cli("run", script)[:2] == (0, f"TC has {count} edges\n")
    assert flowlaw_cli("check", "--examples=5", "--timeout=30", script)[0] == 0


@pytest.mark.engine
def test_pagerank_without_distinct_differs_on_three_lines(shipped, flowlaw_cli, write):
    script, *rest = shipped["pagerank"]
    copy = write("copy.py", script.read_text().replace(".distinct()", ""))
    status, printed, _ = flowlaw_cli("equiv", "--json", "--timeout=60", script, copy, *rest)
    assert status == 1
    assert len(json.loads(printed)["counterexample"]["inputs"][0]) <= 3
