"""The numpy engine against the reference, and against what Python itself does."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import flowlaw
from flowlaw import FlowlawError
from flowlaw.semantics.vector import columns, folds, hash_tables, sorts

PAIRS = [(1, 5), (2, -7), (1, 2**62), (3, 0), (1, 2**62), (2, -(2**63))]
WORDS = ["to be", "or not", "", "to be", "Ünï cödé"]


@dataclass(frozen=True)
class Sale:
    shop: str
    amount: float | None


SALES = [Sale("a", 1.5), Sale("b", None), Sale("a", -0.25)]
COMPILED = {
    "overflow": (lambda xs: xs.mapValues(lambda v: v * v - abs(-v)), PAIRS),
    "sum overflows": (lambda xs: xs.reduceByKey(operator.add), PAIRS),
    "floor division": (lambda xs: xs.mapValues(lambda v: (v // -1, v % -3, v // 2)), PAIRS),
    "branch not taken": (lambda xs: xs.mapValues(lambda v: 9 // v if v else None), PAIRS),
    "any reducer": (lambda xs: xs.reduceByKey(lambda a, b: 2 * a - b), PAIRS),
    "extremes": (
        lambda xs: xs.mapValues(lambda v: (v, v)).reduceByKey(
            lambda a, b: (min(a[0], b[0]), max(a[1], b[1]))
        ),
        PAIRS,
    ),
    "zero": (lambda xs: xs.aggregateByKey(10, lambda n, v: n + v % 3, operator.add), PAIRS),
    "groups": (lambda xs: xs.groupByKey().mapValues(lambda g: (sum(g), len(g))), PAIRS),
    "joins": (lambda xs: xs.fullOuterJoin(xs.map(lambda r: (r[0] + 1, r[1] > 0))), PAIRS),
    "flatMap": (lambda xs: xs.flatMap(lambda r: [r[0], r[1]] if r[1] else []), PAIRS),
    "lists": (lambda xs: xs.flatMap(lambda r: [x + len(r) for x in r if x]), [[1, 0], [], [2]]),
    "words": (lambda xs: xs.flatMap(str.split).map(lambda w: (w.upper() + "!", 1)), WORDS),
    "sort": (lambda xs: xs.sortBy(lambda w: (len(w), w), ascending=False), WORDS),
    "records": (lambda xs: xs.filter(lambda s: s.amount), SALES),
    "optional": (
        lambda xs: xs.map(lambda s: {"shop": s.shop, "half": (s.amount or 0.0) / 2}),
        SALES,
    ),
    "mixed keys": (lambda xs: xs.distinct(), [1, 1.0, True, None, "1", 2]),
    "actions": (lambda xs: (xs.count(), xs.top(2), xs.take(1), xs.values().sum()), PAIRS),
}


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize("name", COMPILED)
def test_kernels_give_the_reference_result(name, partitions):
    program, data = COMPILED[name]
    notes = []
    result = flowlaw.run(
        program, data, engine="numpy", partitions=partitions, on_fallback=notes.append
    )
    expected = flowlaw.run(program, data, partitions=partitions)
    in_order = name in ("sort", "actions")
    assert notes == []
    assert (
        result == expected if in_order else sorted(map(repr, result)) == sorted(map(repr, expected))
    )


def test_any_reducer_runs_in_rounds_of_kernels(monkeypatch):
    monkeypatch.setattr(folds, "FEWEST_PER_ROUND", 3)
    data = [(i * i % 11, i) for i in range(60)]

    def program(xs):
        return xs.reduceByKey(lambda a, b: (3 * a - b) % 1000)

    assert dict(flowlaw.run(program, data, engine="numpy")) == dict(flowlaw.run(program, data))


def test_a_step_that_does_not_lift_falls_back_alone_and_says_why():
    def program(xs):
        return xs.map(lambda x: x + 1).map(lambda x: hex(x)).filter(lambda s: s != "0x2")

    notes = []
    assert flowlaw.run(program, [0, 1], engine="numpy", on_fallback=notes.append) == ["0x1"]
    assert len(notes) == 1 and "test_vector.py" in notes[0] and "`hex`" in notes[0]


def test_a_record_with_an_operator_of_its_own_runs_row_by_row():
    class Absorbing(NamedTuple):
        x: int

        def __radd__(self, _):
            return (7,)

    result = flowlaw.run(lambda xs: xs.map(lambda x: (1,) + x), [Absorbing(1)], engine="numpy")  # noqa: RUF005
    assert result == [(7,)]


def test_a_row_that_raises_raises_the_users_own_error():
    with pytest.raises(ZeroDivisionError, match=r"test_vector.py:\d+"):
        flowlaw.run(lambda xs: xs.map(lambda x: 1 // x), [1, 0], engine="numpy")
    assert flowlaw.run(lambda xs: xs.map(lambda x: 1 // x).take(1), [1, 0], engine="numpy") == [1]


def test_arrays_go_in_and_come_out_with_no_row_made(monkeypatch):
    for cls in (columns.Numbers, columns.Text, columns.Fields):
        monkeypatch.setattr(cls, "to_python", None)
    data = np.array(["b", "a", "b"]), np.array([1, 2, 3], np.int32)
    options = {"engine": "numpy", "partitions": 2, "columns": True}
    words, sums = flowlaw.run(lambda xs: xs.reduceByKey(operator.add).sortByKey(), data, **options)
    assert (words.tolist(), sums.tolist()) == (["a", "b"], [2, 4])
    with pytest.raises(FlowlawError, match="differ in length"):
        flowlaw.run(lambda xs: xs, (np.arange(2), np.arange(3)), **options)


def rows_of(program, *data, partitions=2):
    return sorted(flowlaw.run(program, *data, engine="numpy", partitions=partitions))


@pytest.mark.parametrize("dtype", ["<U", ">U"])
@pytest.mark.parametrize(
    "words",
    [["", "a", "a\0b", "\0a", "ÿé"], ["12345678", "1234567ÿ"], ["ā", "\1", "😀"], ["x" * 9, "x"]],
)
def test_texts_of_any_width_are_counted(words, dtype):
    def program(xs):
        return xs.map(lambda w: (w, 2)).reduceByKey(operator.add)

    assert rows_of(program, np.array(words * 3, dtype)) == sorted((w, 6) for w in words)


@pytest.mark.parametrize("skewed", [False, True])
def test_a_hash_table_gives_every_value_back(skewed):
    chance = np.random.default_rng(0)
    values = chance.zipf(1.3, 200_000) - 2 if skewed else chance.integers(-(2**63), 2**63, 200_000)
    codes, distinct = hash_tables.numbered(values)
    assert np.array_equal(distinct[codes], values)
    assert len(distinct) == len(set(values.tolist()))


@pytest.mark.parametrize("partitions", [1, 2, 40])
@pytest.mark.parametrize(
    "keys",
    [
        [0, 3, 5],
        [-4, 0, 2],
        [2**63 - 1, 2**63 - 3],
        [-(2**63), 1 - 2**63],
        [-(2**63), 0, 2**63 - 1],
    ],
)
def test_integer_keys_at_their_edges(keys, partitions):
    pairs = [(key, i - 3) for i, key in enumerate(keys * 4)]
    arrays = tuple(map(np.array, zip(*pairs, strict=True)))
    for program in (
        lambda xs: xs.reduceByKey(lambda a, b: b + a),
        lambda xs: xs.join(xs.filter(lambda r: r[1] > -3).reduceByKey(max)),
        lambda xs: xs.filter(lambda r: r[1] == -3).join(xs),
        lambda xs: xs.keys().distinct(),
        lambda xs: xs.map(lambda r: (r[0] % -1, r[0] % 7, r[0] % -(2**63), r[0] % (2**63 - 1))),
    ):
        assert rows_of(program, arrays, partitions=partitions) == sorted(
            flowlaw.run(program, pairs)
        )
    ordered = flowlaw.run(lambda xs: xs.sortByKey(), arrays, engine="numpy", partitions=partitions)
    assert ordered == sorted(pairs, key=lambda pair: pair[0])


def test_a_sum_of_negative_zeros_stays_negative():
    sums = rows_of(lambda xs: xs.reduceByKey(operator.add), [(1, -0.0)] * 3)
    assert repr(sums) == "[(1, -0.0)]"


def test_a_count_of_words_allows_an_empty_partition():
    def program(lines):
        return lines.flatMap(str.split).map(lambda w: (w, 1)).reduceByKey(operator.add)

    assert rows_of(program, ["a", ""]) == rows_of(program, ["a"]) == [("a", 1)]


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("low, high", [(0, 3), (-500, 10**6), (-(2**63), 2**63 - 1)])
def test_a_large_sort_is_stable_and_keeps_each_key_in_one_partition(low, high, ascending):
    keys = np.random.default_rng(0).integers(low, high, 70_000)
    records = columns.from_arrays((keys, np.arange(140_000)[::2]))
    parts = [part.to_python() for part in sorts.sort(records, records.fields[0], not ascending, 5)]
    expected = sorted(records.to_python(), key=lambda r: r[0], reverse=not ascending)
    assert [record for part in parts for record in part] == expected
    assert sum(len({key for key, _ in part}) for part in parts) == len(set(keys.tolist()))
    assert len(parts) == 5 and sum(map(bool, parts)) >= 3
