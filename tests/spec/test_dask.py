"""The stand-in for `dask.bag`: against the real Dask, and under the checks."""

import builtins
import math
import runpy
import sys
import time
from operator import add

import pytest

import flowlaw
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.smt.solver import QUICK
from flowlaw.semantics.outcomes.comparison import (
    Comparison,
    Raised,
    Rows,
    normalise,
    outcome_of,
    to_python,
)
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends.dask.bag import REFUSED
from flowlaw.spec.frontends.dask.modules import names_redirected
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.ir.dialect import DASK
from flowlaw.spec.jobs.job import Job

SLOW = {"timeout": 120, "examples": 40}


def parity(x):
    return x % 2


def twice_and(a, b):
    return 2 * a + b


def pairs(b):
    return b.map(lambda x: (x % 3, x))


def late_closure(b):
    for i in (1, 2, 3):
        b = b.map(lambda v: v * 10 + i)  # noqa: B023
    return b


def persisted_closure(b):
    for i in (1, 2, 3):
        b = b.map(lambda v: v * 10 + i).persist()  # noqa: B023
    return b


def computed_twice(b):
    k = 1
    counts = b.map(lambda v: v * k).frequencies()
    before = sorted(counts)
    k = 2
    return before, sorted(counts)


def append(xs, x):
    xs.append(x)
    return xs


def why_no_mean(b):
    try:
        return b.mean().compute()
    except ZeroDivisionError:
        return None


def concatenated(b):
    import dask.bag as db

    return db.concat([b, b.map(abs), db.from_sequence(range(5), npartitions=4)])


def side_by_side(b):
    from dask import bag

    return bag.zip(b, b.filter(parity), b.map(str))


def mapped_together(b):
    from dask.bag import map as bag_map

    return bag_map(lambda k, x, y, z: k * x + y - z, 3, b, b.sum(), z=b.map(abs))


def ranged(b):
    import dask.bag

    return dask.bag.range(7, npartitions=3).map_partitions(lambda p: [list(p)]).product(b)


def computed_together(b):
    import dask

    return dask.compute(b.sum(), {"n": [b.count(), 3]}, scheduler="sync")


def partitions(b):
    return b.map_partitions(lambda part: [tuple(part)])


# The stand-in must give these records in Dask's own order.
IN_ORDER = {
    "map": lambda b: b.map(lambda x, y, z=0: x * y + z, 2, z=1),
    "map with items": lambda b: b.map(lambda x, n, top: (x - n, top), b.count(), top=b.max()),
    "map with a bag": lambda b: b.map(add, b.map(abs)),
    "map with a shorter bag": lambda b: b.map(add, b.filter(parity)),
    "starmap": lambda b: pairs(b).starmap(lambda k, v, n: k + v + n, n=b.sum()),
    "filter": lambda b: (b.filter(parity), b.remove(parity), b.filter(None)),
    "flatten": lambda b: b.map(lambda x: [x] * (x % 3)).flatten(),
    "pluck": lambda b: (pairs(b).pluck(1), pairs(b).pluck([1, 0]), pairs(b).pluck(2, None)),
    "pluck nothing": lambda b: pairs(b).pluck(2),
    "unzip": lambda b: pairs(b).unzip(2),
    "str": lambda b: b.map("a {}".format).str.upper().str.match("*[13]").str.split(" ", maxsplit=1),
    "map_partitions": lambda b: b.map_partitions(lambda p, k: [sum(p) + k], b.count()),
    "map_partitions of two": lambda b: b.map_partitions(lambda p, q: [*p, *q], b.map(abs)),
    "lengths": lambda b: b.map_partitions(len),
    "length of a fused partition": lambda b: b.map(abs).map_partitions(len),
    "fused partitions": lambda b: b.filter(parity).map_partitions(lambda p: [next(p, 0), *p, *p]),
    "shared partitions": lambda b: (lambda m: m.map_partitions(list.copy).map(add, m.sum()))(
        b.map(abs)
    ),
    "lengths summed": lambda b: b.map_partitions(len).sum(),
    "topk": lambda b: (b.topk(2), b.topk(3, key=parity), pairs(b).topk(2, key=1).pluck(0)),
    "topk spread": lambda b: pairs(b).topk(2, lambda k, v: k - v),
    "fold": lambda b: b.fold(twice_and),
    "fold with combine": lambda b: b.fold(twice_and, add),
    "fold with initial": lambda b: b.fold(twice_and, add, initial=10),
    "fold to a set": lambda b: b.fold(lambda s, x: s | {x}, set.union, initial=set()),
    "fold in place": lambda b: b.fold(append, add, initial=[]).apply(sorted),
    "reduction": lambda b: b.reduction(list, list),
    "reduction in a tree": lambda b: b.reduction(tuple, tuple, split_every=2),
    "count and sum": lambda b: (b.count(), b.sum(), b.sum().apply(str)),
    "extremes": lambda b: (b.max(), b.min()),
    "any and all": lambda b: (b.any(), b.all(), b.map(parity).all()),
    "mean": lambda b: b.mean(),
    "no mean": why_no_mean,
    "spread": lambda b: (b.var(), b.std()),
    "sample variance": lambda b: b.var(ddof=1),
    "truth of an item": lambda b: 1 if b.any() else 2,
    "take": lambda b: (b.take(2, warn=False), b.take(3, npartitions=-1, warn=False)),
    "take from two": lambda b: b.take(3, npartitions=2, compute=False, warn=False),
    "take before an error": lambda b: b.map(lambda x: 1 // (x - 4)).take(1, warn=False),
    "fewer partitions": lambda b: partitions(b.repartition(2)),
    "more partitions": lambda b: partitions(b.repartition(npartitions=7)),
    "npartitions": lambda b: (b.npartitions, b.distinct().npartitions, b.product(b).npartitions),
    "accumulate": lambda b: b.accumulate(add),
    "accumulate from": lambda b: partitions(b.accumulate(twice_and, initial=1)),
    "product": lambda b: b.product(b.filter(parity)),
    "distinct": lambda b: (b.distinct(), b.distinct(parity), pairs(b).distinct(key=0)),
    "frequencies": lambda b: (b.frequencies(), b.map(parity).frequencies(sort=True)),
    "foldby": lambda b: b.foldby(parity, twice_and),
    "foldby with initial": lambda b: b.foldby(parity, twice_and, 5, add),
    "foldby with both": lambda b: b.foldby(parity, add, 5, twice_and, 7),
    "foldby a field": lambda b: pairs(b).foldby(0, lambda n, p: n + p[1], 0, add, 0),
    "foldby a factory": lambda b: b.foldby(parity, append, list, add, list),
    "foldby in place": lambda b: b.foldby(parity, append, [], add),
    "join a list": lambda b: b.join(["a", "bb", "cc"], abs, len),
    "join fields": lambda b: pairs(b).join(pairs(b.map(abs)).repartition(1), 0),
    "join a bag": lambda b: b.join(b, parity),
    "partitions of a join": lambda b: partitions(b.join([2, 1, 4], parity)),
    "iteration": lambda b: [x + 1 for x in b],
    **{
        f.__name__: f
        for f in (
            *(late_closure, persisted_closure, computed_twice),
            *(concatenated, side_by_side, mapped_together, ranged, computed_together),
        )
    },
}
SHUFFLED = {
    "groupby": lambda b: b.groupby(parity, shuffle="tasks").starmap(lambda k, g: (k, sorted(g))),
    "groups are lists": lambda b: b.groupby(parity).map(lambda kv: len(kv[1][1:] + kv[1])),
}
LAYOUTS = [
    [[]],
    [[], []],
    [[3]],
    [[3, 1, -4, 1, 0]],
    [[3, 1], [4, 1, 5]],
    [[], [2, -7], [], [2, 0, 9]],
    [[1], [2], [], [3], [1]],
]


def on_dask(dask_bag, program, layout):
    import dask

    def run():
        name = f"input-{dask.base.tokenize(layout)}"
        graph = {(name, i): list(part) for i, part in enumerate(layout)}
        result = program(dask_bag.Bag(graph, name, len(layout)))
        parts = result if isinstance(result, tuple) else [result]
        values = [x.compute() if dask.is_dask_collection(x) else x for x in parts]
        return tuple(values) if isinstance(result, tuple) else values[0]

    with dask.config.set(scheduler="sync"):
        return outcome_of(run)


def on_stand_in(program, layout):
    outcome = execute(Job(program, "dask"), [as_input(int)], Reference(Layout([layout]), DASK))
    return outcome if isinstance(outcome, Raised) else to_python(outcome)


@pytest.mark.engine
@pytest.mark.parametrize("name", IN_ORDER | SHUFFLED)
def test_the_stand_in_agrees_with_dask(dask_bag, name):
    program, returned = (IN_ORDER | SHUFFLED)[name], False
    for layout in LAYOUTS:
        real, ours = on_dask(dask_bag, program, layout), on_stand_in(program, layout)
        returned |= not isinstance(real, Raised)
        if isinstance(real, Raised) and isinstance(ours, Raised):
            assert type(ours.error) is type(real.error), layout
        elif name in SHUFFLED and isinstance(real, list) and isinstance(ours, list):
            assert Comparison(True).same(Rows(ours), Rows(real)), (layout, ours, real)
        else:
            assert Comparison(True).same(ours, normalise(real)), (layout, ours, real)
    assert returned or name in ("lengths summed", "length of a fused partition")


@pytest.mark.engine
def test_names_that_the_module_imported_are_redirected_and_restored(dask_bag, write):
    source = """
        import dask
        import dask.bag as db
        from dask import compute
        from dask.bag import concat as chain, from_sequence

        def job(b):
            both = chain([b, db.from_sequence([1, 2]), from_sequence([3], npartitions=1)])
            return compute(both.sum(), dask.bag.concat([b, b]).count())

        def plain(b):
            return b.sum().compute() + 6, 2 * b.count().compute()
    """
    module = runpy.run_path(write("jobs.py", source))
    assert flowlaw.run(module["job"], [10], api="dask") == (16, 2)
    assert flowlaw.equivalent(module["job"], module["plain"], int, api="dask", **SLOW).proved
    assert module["job"].__globals__["db"] is dask_bag


def test_runs_that_overlap_restore_all_names():
    namespace, real_import = {"__name__": "job", "db": type(sys)("dask.bag")}, builtins.__import__
    before = dict(namespace)
    first, second = names_redirected(namespace), names_redirected(namespace)
    first.__enter__()
    with pytest.raises(KeyError), second:
        first.__exit__(None, None, None)
        assert namespace != before
        raise KeyError
    assert namespace == before
    assert builtins.__import__ is real_import


def test_foldby_merges_in_the_order_of_partitions():
    job = Job(lambda b: b.foldby(parity, twice_and), "dask")
    for schedule in range(6):
        backend = Reference(Layout([[[1], [3], [5]]], schedule), DASK)
        assert to_python(execute(job, [as_input(int)], backend)) == [(1, 15)]


@pytest.mark.engine
def test_only_a_shuffle_by_tasks_keeps_the_order_of_a_group(dask_bag):
    layout, in_order = [[1], [3], [5], [7]], [(1, [1, 3, 5, 7])]

    def groups(shuffle):
        job = Job(lambda b: b.groupby(parity, shuffle=shuffle), "dask")
        backends = (Reference(Layout([layout], schedule), DASK) for schedule in range(6))
        return [to_python(execute(job, [as_input(int)], backend)) for backend in backends]

    assert on_dask(dask_bag, lambda b: b.groupby(parity, shuffle="tasks"), layout) == in_order
    assert groups("tasks") == [in_order] * 6 != groups("disk")


def test_no_dask_is_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    assert sorted(flowlaw.run(concatenated, [-9], api="dask")) == [-9, 0, 1, 2, 3, 4, 9]


@pytest.mark.parametrize("engine", ["reference", "numpy"])
def test_an_item_that_is_returned_is_its_value(engine):
    def job(b):
        return b.sum(), {"mean": b.mean(), "above": b.map(max, b.min().apply(abs)).max()}

    result = flowlaw.run(job, [-7, 1, 3], api="dask", engine=engine, partitions=2)
    assert result == (-3, {"mean": -1.0, "above": 7})


def spark_words(lines):
    return lines.flatMap(lambda line: line.split()).map(lambda w: (w, 1)).reduceByKey(add)


def words(lines):
    return lines.map(lambda line: line.split()).flatten()


def count_one(n, _):
    return n + 1


def identity(x):
    return x


PAIR = tuple[str, int]
SAME_AS_SPARK = {
    "frequencies": (spark_words, lambda b: b.str.split().flatten().frequencies(), str),
    "foldby": (spark_words, lambda b: words(b).foldby(identity, count_one, 0, add), str),
    "foldby from zeros": (
        spark_words,
        lambda b: words(b).foldby(identity, count_one, 0, add, 0).compute(),
        str,
    ),
    "groupby": (
        spark_words,
        lambda b: words(b).groupby(identity).starmap(lambda w, ws: (w, len(ws))),
        str,
    ),
    "groups": (lambda r: r.groupBy(parity), lambda b: b.groupby(parity), int),
    "sums by field": (
        lambda r: r.reduceByKey(add),
        lambda b: b.foldby(0, lambda n, p: n + p[1], 0, add),
        PAIR,
    ),
    "dict": (lambda r: dict(r.countByValue()), lambda b: dict(b.frequencies()), int),
    "items": (
        lambda r: (r.sum(), r.count(), r.max()),
        lambda b: (b.sum(), b.count(), b.max()),
        int,
    ),
    "fold": (lambda r: r.reduce(add), lambda b: b.fold(add), int),
    "fold from zero": (
        lambda r: r.count(),
        lambda b: b.fold(count_one, add, initial=0),
        flowlaw.dataset(int, min_size=1),
    ),
    "mean": (lambda r: r.sum() / r.count(), lambda b: b.mean(), int),
    "any": (lambda r: r.filter(parity).count() > 0, lambda b: b.map(parity).any(), int),
    "top": (lambda r: r.top(2), lambda b: b.topk(2).compute(), int),
    "item as argument": (
        lambda r: (lambda n: r.map(lambda x: x - n))(r.count()),
        lambda b: b.map(lambda x, n: x - n, n=b.count()),
        int,
    ),
    "join": (
        lambda r: r.join(r).map(lambda m: (m[1][0], -m[1][1])),
        lambda b: b.join(b.repartition(1), 0).starmap(lambda right, left: (left[1], -right[1])),
        PAIR,
    ),
    "generator": (
        lambda r: r.map(abs),
        lambda b: b.map_partitions(lambda part: (abs(x) for x in part)),
        int,
    ),
    "list": (lambda r: r.map(abs).collect(), lambda b: list(b.map(abs)), int),
    "distinct": (lambda r: r.keys().distinct(), lambda b: b.pluck(0).distinct(), PAIR),
}


@pytest.mark.parametrize("name", SAME_AS_SPARK)
def test_a_port_from_spark_is_proved(name):
    verdict = flowlaw.equivalent(*SAME_AS_SPARK[name], api=("spark", "dask"), **SLOW)
    assert verdict.proved, str(verdict)


SOME = flowlaw.dataset(int, min_size=1)
DEPENDS_ON_LAYOUT = {
    "mean of means": (lambda b: b.foldby(parity, lambda x, y: (x + y) / 2), int),
    "means of partitions": (lambda b: b.reduction(average, average), SOME),
    "initial": (lambda b: b.fold(add, initial=1), SOME),
    "initial on no records": (lambda b: b.fold(add, initial=0), int),
    "initial by key": (lambda b: b.foldby(parity, add, 1), int),
    "no combine": (lambda b: b.foldby(parity, count_one, 0), int),
    "shared initial": (lambda b: b.fold(append, add, initial=[]).apply(len), SOME),
    "initial shared by keys": (lambda b: b.foldby(parity, append, [], add).pluck(1).map(len), int),
    "reversed list": (lambda b: list(b)[::-1], int),
    "take": (lambda b: len(b.take(1)), int),
    "error of no mean": (why_no_mean, int),
    "any before an error": (lambda b: b.map(lambda x: 1 / x).any(), int),
}


def average(xs):
    xs = list(xs)
    return math.fsum(xs) / len(xs)


@pytest.mark.parametrize("name", DEPENDS_ON_LAYOUT)
def test_dependence_on_the_layout_is_refuted(name):
    verdict = flowlaw.partition_independent(*DEPENDS_ON_LAYOUT[name], api="dask", timeout=120)
    assert verdict.refuted, str(verdict)


# The reference does not show these, but Dask does.
NOT_PROVABLE = {
    "combine_initial in a tree": (lambda b: b.foldby(parity, add, 0, add, 1), int),
    "0.0 and -0.0": (lambda b: b.groupby(lambda x: x * 0.0).count(), int),
    "1 and 1.0": (lambda b: b.groupby(lambda x: 1 if x else 1.0).count(), int),
}


@pytest.mark.parametrize("name", DEPENDS_ON_LAYOUT | NOT_PROVABLE)
def test_the_prover_alone_does_not_prove_it_away(name, monkeypatch):
    monkeypatch.setattr("flowlaw.proofs.goals.programs.THOROUGH", QUICK)  # gives up sooner
    program, given = (DEPENDS_ON_LAYOUT | NOT_PROVABLE)[name]
    attempt = Attempt([as_input(given)], "real", time.monotonic() + 120)
    with pytest.raises(Unsupported):
        attempt.independence(Job(program, "dask"))


@pytest.mark.parametrize("method", [*REFUSED, "to_delayed"])
def test_the_rest_is_refused_by_name(method):
    with pytest.raises(flowlaw.FlowlawError, match=rf"{method} cannot be modelled"):
        flowlaw.run(lambda b: getattr(b, method)(), [1], api="dask")


def test_reading_a_file_that_is_no_text_is_refused_by_name():
    def job(b):
        import dask.bag as db

        return db.read_avro("log.avro")

    with pytest.raises(flowlaw.FlowlawError, match=r"dask\.bag\.read_avro cannot be modelled"):
        flowlaw.run(job, [1], api="dask")
