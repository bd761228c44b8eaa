"""Programs on real engines, and on a tiny one that is as unhelpful as a real one may be."""

import dataclasses
import datetime
import enum
import os
import pickle
import random
import subprocess
import sys
from operator import add

import cloudpickle
import pytest
from conftest import need
from engine_jobs import JOBS, word_count

import flowlaw
from flowlaw import FlowlawError
from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.engines import real_agreement
from flowlaw.checkers.engines.agreement import Agreement
from flowlaw.checkers.options import Options
from flowlaw.generators.programs import pipelines
from flowlaw.semantics.engines import started
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.runs import outcome_on
from flowlaw.semantics.outcomes.comparison import Comparison, Raised, Rows, with_bags
from flowlaw.semantics.placement.layout import Layout, split, stable_hash
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job

same = Comparison(tolerant=True).same


def sent(value):
    return pickle.loads(cloudpickle.dumps(value))


class Tiny(Engine):
    """Pickles everything, and keeps no order."""

    name = "tiny"

    def __init__(self, handle=None):
        self.chance, self.collected = random.Random(0), 0

    def owns(self, value):
        return isinstance(value, frozenset)

    def distribute(self, partitions):
        return [record for part in sent(partitions) for record in part]

    def flat_map(self, data, function):
        function = sent(function)
        return sent([y for x in self.chance.sample([*data], len(data)) for y in function(x)])

    def union(self, left, right):
        return right + left

    def fold_by_key(self, pairs, zero, add, merge):
        totals = {}
        for key, value in self.chance.sample(pairs, len(pairs)):
            totals[key] = merge(add(zero(), value), totals.get(key, zero()))
        return list(totals.items())

    def collect(self, data):
        self.collected += len(cloudpickle.dumps(data))
        return data


def both(function, layout):
    job, inputs = Job(function), [Input(None)] * len(layout)
    reference = Reference(layout)
    expected = execute(job, inputs, reference)
    outcome = outcome_on(Tiny(), job, inputs, layout, writes=False)
    return expected, with_bags(outcome, expected), reference.actions


def every_step(xs, ys):
    placed = xs.partitionBy(2)
    ordered = xs.sortBy(lambda x: x, ascending=False).cache()
    return (
        xs.mapPartitionsWithIndex(lambda i, part: [(i, list(part))]),
        xs.union(ys).union(xs).glom(),
        xs.cartesian(ys).glom(),
        xs.zip(xs.values()),
        xs.zipWithIndex(),
        ordered.zipWithIndex(),
        ordered.coalesce(2).keys(),
        xs.repartition(2).filter(lambda x: x[1]).flatMap(list).distinct(),
        xs.groupByKey(),
        xs.cogroup(ys),
        [xs.join(ys), xs.leftOuterJoin(ys), xs.rightOuterJoin(ys), xs.fullOuterJoin(ys)],
        [xs.subtract(ys), xs.intersection(ys), placed.join(placed), placed.reduceByKey(add)],
        xs.aggregateByKey([0], lambda a, x: [*a, x], add),
        xs.context.parallelize(range(5)).union(xs.context.emptyRDD().groupByKey(2)).glom(),
        [xs.count(), xs.getNumPartitions(), xs.take(2), xs.take(0), ordered.take(3), xs.top(2)],
        [xs.values().fold(1, add), xs.reduce(add), xs.treeAggregate((), add, add)],
        xs.saveAsTextFile("never written"),
    )


@pytest.mark.campaign
@pytest.mark.parametrize("count", [1, 3, 8])
def test_every_node_and_action_means_what_it_does_in_the_reference(count):
    xs = [(1, 2), (2, 0), (1.0, 5), (3, 3), (1, 2), (True, 4)]
    expected, outcome, actions = both(
        every_step, Layout([split(xs, count), [[(2, 0)], [], [(7, 1)]]])
    )
    assert not isinstance(expected, Raised)
    assert same(expected, outcome)
    nodes = plan.ancestors(*(action.source for action in actions))
    classes = {x for x in vars(plan).values() if isinstance(x, type)}
    kinds = {x for x in classes if classes.isdisjoint(x.__subclasses__())}
    steps = {x for x in kinds if issubclass(x, plan.Plan | plan.Action)}
    assert {*map(type, nodes), *map(type, actions)} == steps


@pytest.mark.campaign
def test_generated_programs_agree_with_the_reference():
    chance, returned = random.Random(6), 0
    for _ in range(30):
        source = pipelines.program(chance)
        data = [[(chance.randint(0, 3), chance.randint(-2, 3)) for _ in range(6)] for _ in "xy"]
        layout = Layout(split(records, chance.randint(1, 3)) for records in data)
        expected, outcome, _ = both(pipelines.compiled(source), layout)
        assert same(expected, outcome), source
        returned += not isinstance(expected, Raised)
    assert returned > 15


def test_a_join_of_dask_keeps_the_order_of_its_bag():
    job = Job(lambda b: b.join([3, 0, 1], lambda x: x % 2).take(9, npartitions=-1), "dask")
    outcome = outcome_on(Tiny(), job, [Input(None)], Layout([[[5, 2], [], [7]]]))
    assert outcome == ((3, 5), (1, 5), (0, 2), (3, 7), (1, 7))


def test_data_on_the_engine_stays_there():
    engine, job = Tiny(), Job(lambda xs: xs.keyBy(lambda x: x % 3).reduceByKey(add).values().sum())
    adopted = {0: frozenset(range(5000))}
    assert outcome_on(engine, job, [Input(None)], Layout([[[]] * 4]), adopted) == sum(range(5000))
    assert engine.collected < 500


def inverses(xs):
    return xs.map(lambda x: (x, 1 / x)).reduceByKey(add)


def assert_fails_in_inverses(engine, program=inverses):
    with pytest.raises(ZeroDivisionError) as caught:
        flowlaw.run(program, [1, 0], engine=engine, partitions=2)
    assert "1 / x" in caught.value.where.source
    assert len(str(caught.value).splitlines()) == 2


def test_an_error_is_the_users_own_and_is_raised_only_if_it_is_reached():
    assert_fails_in_inverses(Tiny())
    assert flowlaw.run(lambda xs: xs.map(lambda x: 1 / x).take(1), [1, 0], engine=Tiny()) == [1]
    with pytest.raises(TypeError, match="groupByKey"):
        flowlaw.run(lambda xs: xs.groupByKey(), [1], engine=Tiny())


def test_an_accumulator_is_refused_and_not_left_at_zero():
    def counted(sc, xs):
        seen = sc.accumulator(0)
        xs.foreach(lambda _: seen.add(1))
        return seen.value

    with pytest.raises(FlowlawError, match="Accumulator"):
        flowlaw.run(counted, [1], engine=Tiny())


class Colour(enum.Enum):
    RED, BLUE = 1, 2


@dataclasses.dataclass(frozen=True)
class Paint:
    colour: Colour

    def name(self):
        return self.colour.name


PAINTS = [Paint(Colour.RED), Paint(Colour.BLUE), Paint(Colour.RED)]


def paints_used(paints):
    return paints.map(lambda paint: (paint, paint.name())).reduceByKey(add)


def assert_paints_come_home(engine):
    method = Paint.name
    result = flowlaw.run(paints_used, PAINTS, engine=engine, partitions=2)
    assert dict(result) == {PAINTS[0]: "REDRED", PAINTS[1]: "BLUE"}
    assert Paint.name is method


def test_workers_need_neither_flowlaw_nor_the_users_module():
    worker = (
        "import pickle, sys; sys.modules['flowlaw'] = None; f, xs = pickle.load(sys.stdin.buffer);"
        "pickle.dump([y for x in xs for y in f(x)], sys.stdout.buffer)"
    )

    class Remote(Tiny):
        def flat_map(self, data, function):
            task = cloudpickle.dumps((function, data))
            return pickle.loads(
                subprocess.check_output([sys.executable, "-Ic", worker], input=task)
            )

    assert_paints_come_home(Remote())


def test_keys_spread_and_equal_keys_meet():
    day, hour = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC), datetime.timedelta(hours=1)
    keys = [*Colour, day, day + hour, day.date(), frozenset("ab"), frozenset("ac"), b"x", hour]
    assert len(set(map(stable_hash, keys))) == len(keys)
    assert stable_hash(day) == stable_hash(day.astimezone(datetime.timezone(hour)))
    assert stable_hash(frozenset([1, "a"])) == stable_hash(frozenset(["a", 1.0]))


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.delitem(sys.modules, "flowlaw.semantics.engines.adapters.spark", raising=False)
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(FlowlawError, match=r'^[^\n]*pip install "\.\[spark\]"[^\n]*$'):
        flowlaw.run(word_count, ["a"], engine="spark")


def agree(program, element, engine):
    job = Job(program)
    question = Agreement([job], job.inputs([element]), Options(60, examples=40), [engine])
    return real_agreement.compare(question, inquiry.answer(question))


@pytest.mark.campaign
def test_agreement_counts_its_runs_and_blames_only_a_faulty_engine():
    class Lossy(Tiny):
        def union(self, left, right):
            return left

    def doubled(xs):
        return xs.union(xs).collect()

    assert "4 examples ran on tiny" in str(agree(doubled, int, Tiny()))
    found = agree(doubled, int, Lossy()).counterexample
    assert (found.kind, found.inputs) == ("engine", [[0]])
    assert agree(lambda xs: xs.fold(1, add), int, Lossy()).counterexample.kind == "layout"


@pytest.fixture(params=["spark", "beam", "dask"])
def engine(request):
    if request.param == "spark":
        return request.getfixturevalue("spark_context")
    need({"beam": "apache_beam", "dask": "dask"}[request.param])
    return request.param


@pytest.mark.engine
@pytest.mark.parametrize("name", JOBS)
def test_real_engines_give_the_references_result(engine, name):
    program, data = JOBS[name]
    result = flowlaw.run(program, *data, engine=engine, partitions=2)
    assert same(Rows(result), Rows(flowlaw.run(program, *data)))


@pytest.mark.engine
def test_real_engines_keep_the_users_errors_and_classes(engine):
    assert_fails_in_inverses(engine)
    assert_paints_come_home(engine)


@pytest.mark.engine
def test_a_bag_program_is_translated_for_spark_and_adopts_an_rdd(spark_context):
    def common(xs: flowlaw.Bag[int], ys: flowlaw.Bag[int]):
        return xs.intersection(ys)

    rdd = spark_context.parallelize([1, 1, 2], 2)
    assert flowlaw.run(common, rdd, [1], engine="spark") == [1, 1]  # Spark's own gives [1]
    with pytest.raises(FlowlawError, match='engine="spark"'):
        flowlaw.run(common, rdd, [1])
    with started("spark") as running:
        assert running.context is spark_context


@pytest.mark.engine
@pytest.mark.parametrize("name", ["spark", "dask"])
def test_the_command_runs_a_script_on_an_engine(name, request, write, flowlaw_cli):
    request.getfixturevalue("spark_context") if name == "spark" else need("dask")
    script = """
        import os
        from pyspark import SparkContext
        print(*SparkContext().parallelize([1, 2]).map(lambda x: (x * x, os.getpid())).max())
    """
    status, printed, _ = flowlaw_cli("run", write("squares.py", script), "--engine", name)
    square, process = map(int, printed.split())
    assert (status, square, process != os.getpid()) == (0, 4, name == "spark")


@pytest.mark.engine
def test_a_job_is_given_the_real_datasets_of_its_own_engine(engine):
    api = engine if isinstance(engine, str) else "spark"
    result = flowlaw.run(lambda xs: (xs, type(xs).__module__), [2, 2], engine=engine, api=api)
    assert result[0] == [2, 2]
    assert result[1].startswith(("pyspark", "apache_beam", "dask"))


@pytest.mark.engine
def test_missing_java_is_one_line(pyspark, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(FlowlawError, match=r"^the spark engine needs Java[^\n]*$"):
        flowlaw.run(word_count, ["a"], engine="spark")
