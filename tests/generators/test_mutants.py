"""Mutants: the published counts, what each operator does, and that all routes agree on it."""

import operator
from collections import Counter
from dataclasses import dataclass

import pytest
from mutation_subjects.catalogue import PUBLISHED_BY_OPERATOR, SUBJECTS

import flowlaw
from flowlaw import Bag, FlowlawError, mutants, param, run, sample

PAIR = tuple[int, int]


def by_id(program, *inputs, **options):
    found = mutants(program, *inputs, reduce=False, timeout=60, **options)
    assert len({mutant.id for mutant in found}) == len(found)
    return {mutant.id: mutant for mutant in found}


def results(found, operator, *data, order=sorted, **options):
    chosen = (mutant for mutant in found.values() if mutant.operator == operator)
    return [order(run(mutant.program, *data, **options)) for mutant in chosen]


def as_it_is(result):
    return result


def word_count(lines):
    words = lines.flatMap(lambda line: line.split(" "))
    ones = words.map(lambda word: (word, 1))
    return ones.reduceByKey(operator.add)


def log_union(first, second):
    both = first.union(second)
    once = both.distinct()
    return once.filter(lambda line: not (line.startswith("host") and "bytes" in line))


def scaled_above(xs, k):
    large = xs.filter(lambda x: x > k)
    return large.map(lambda x: x * k)


@pytest.mark.campaign
def test_the_subject_programs_give_the_published_counts():
    """Seventeen of the 19 functions give the published count. The other two differ thus:

    Function 9 has 4 fewer (MTR). Its key is a list in Scala, which has four mapping values, one
    of which MTRR removes. A key in PySpark must be a tuple, and a triple has none.
    Function 16 has 5 more (ATR, one of which ATRC removes), since `reduce` is mutated too.
    """
    found = {s.number: by_id(s.function, *s.inputs).values() for s in SUBJECTS}
    surplus = {s.number: len(found[s.number]) - s.published for s in SUBJECTS}
    assert {number: more for number, more in surplus.items() if more} == {9: -4, 16: 5}
    everyone = [mutant for some in found.values() for mutant in some]
    expected = Counter(PUBLISHED_BY_OPERATOR)
    expected.update(MTR=-4, ATR=5)
    assert Counter(mutant.operator for mutant in everyone) == expected
    removed = Counter(mutant.removed_by for mutant in everyone if mutant.removed_by)
    assert removed == {"UTDE": 15, "FTDS": 7, "OTDS": 7, "DTIE": 15, "ATRC": 9 + 1, "MTRR": 95 - 1}


def test_reduce_has_five_mutants():
    found = by_id(lambda xs: xs.reduce(max), int)
    texts = ["x", "y", "max(x, x)", "max(y, y)", "max(y, x)"]
    assert [x.after for x in found.values()] == [f"xs.reduce(lambda x, y: {x})" for x in texts]
    assert results(found, "ATR", [1, 3, 2], order=as_it_is) == [1, 2, 1, 2, 3]


@pytest.mark.parametrize(("api", "common"), [("spark", [2]), ("bag", [2, 2])])
def test_subtract_has_five_replacements(api, common):
    found = by_id(lambda a, b: a.subtract(b), int, int, api=api)
    expected = [[1, 2, 2, 2, 3], common, [1, 2, 2], [2, 3], [3]]
    assert results(found, "STR", [1, 2, 2], [2, 3]) == expected


def test_the_log_union_is_swapped_replaced_and_deleted():
    found, logs = by_id(log_union, str, str), (["a", "host bytes"], ["a"])
    assert len(found) == 14
    assert results(found, "UTS", *logs) == [["a"]]
    assert results(found, "UTR", *logs) == results(found, "UTD", *logs)
    assert results(found, "UTD", *logs) == [["a", "a"], ["a", "host bytes"]]
    assert results(found, "NFTP", *logs) == [["host bytes"]]
    removed = {x.id: x.removed_by for x in found.values() if x.removed_by}
    assert removed == {"FTD-3": "UTDE", "DTD-2": "UTDE", "NFTP-3": "FTDS"}
    assert [x.id for x in mutants(log_union, str, str)] == [x for x in found if x not in removed]


def test_a_mutant_names_its_line_and_suits_the_checks():
    found = by_id(word_count, sample(["a b a"]))
    assert len(found) == 20
    mutant = found["MTR-2.2"]
    assert mutant.line == word_count.__code__.co_firstlineno + 2
    assert mutant.before == "words.map(lambda word: (word, 1))"
    assert mutant.after == f"{mutant.before}.map(lambda v: (v[0], 0))"
    assert flowlaw.equivalent(mutant.program, word_count, timeout=60).refuted
    assert flowlaw.equivalent(found["ATR-3.5"].program, word_count, timeout=60).proved
    assert "reduceByKey" not in str(found["UTD-3"].program)


def test_binary_steps_exchange_their_methods():
    found = by_id(lambda a, b, c: a.union(b).subtract(c), int, int, int)
    data = [1, 2], [2], [2, 3]
    assert results(found, "BTS", *data) == [[1, 2, 3]]
    assert results(found, "BTR", *data) == [[1], [1, 2, 2, 2, 3]]


def test_a_moved_function_holds_the_parameters_of_its_own_run():
    def by_hand(xs, k):
        return xs.map(lambda x: x * k).filter(lambda x: x > k)

    swap = by_id(scaled_above, int, param(int))["UTS-1.2"].program
    assert run(swap, [1, 2, 9], 7) == run(swap, [1, 2, 9], 7, engine="numpy") == [14, 63]
    assert flowlaw.equivalent(swap, by_hand, timeout=60).proved


def test_a_function_that_needs_a_later_result_is_not_moved_before_it():
    def shifted(xs):
        doubled = xs.map(lambda x: x * 2)
        count = doubled.count()
        counted = doubled.map(lambda x: x + count)
        return counted.map(lambda x: x - 1)

    found = by_id(shifted, int)
    assert not {"UTR-1.2", "UTS-1.2"} & found.keys()
    assert run(found["UTR-1.3"].program, [5, 7]) == [5, 7]
    assert run(found["UTR-3.2"].program, [5, 7]) == [14, 18]


def test_list_values_raise_on_an_empty_list():
    found = by_id(lambda xs: xs.map(lambda n: [1, 2, 3][: n % 4]), int)
    assert results(found, "MTR", [3]) == [[[1]], [[2, 3]], [[3, 2, 1]], [[]]]
    for name in ("MTR-1.1", "MTR-1.2"):
        with pytest.raises(IndexError):
            run(found[name].program, [0])


@dataclass
class Unfrozen:
    x: int


@pytest.mark.parametrize("record", [lambda x: (0, [x]), lambda x: {x}, lambda x: {0: x}, Unfrozen])
def test_distinct_drops_duplicates_that_have_no_hash(record):
    mutant = by_id(lambda xs: xs.map(record), int)["DTI-1"]
    found = run(mutant.program, [1, 2, 1], partitions=2)
    assert sorted(found, key=repr) == [record(1), record(2)]


def test_another_join_keeps_the_type_of_the_original():
    data, inputs = ([(1, 5), (2, 6)], [(1, "a"), (3, "c")]), (PAIR, tuple[int, str])
    inner = results(by_id(lambda a, b: a.join(b), *inputs), "JTR", *data)
    assert inner[2] == [(1, (5, "a")), (2, (6, "")), (3, (0, "c"))]
    left = results(by_id(lambda a, b: a.leftOuterJoin(b), *inputs), "JTR", *data)
    assert left[2] == [(1, (5, "a")), (2, (6, None)), (3, (0, "c"))]
    bags = results(by_id(lambda a, b: a.leftOuterJoin(b), *inputs, api="bag"), "JTR", *data)
    assert bags[2] == [(1, (5, ["a"])), (2, (6, [])), (3, (0, ["c"]))]


def test_a_sort_is_inverted_and_deleted():
    found = by_id(lambda xs: xs.sortBy(lambda x: x, False), int)
    assert found["OTI-1"].after == "xs.sortBy(lambda x: x, True)"
    assert [run(found[x].program, [2, 3, 1]) for x in ("OTI-1", "OTD-1")] == [[1, 2, 3], [2, 3, 1]]


def test_declared_loops():
    def counting(xs: Bag[int], n: int):
        return flowlaw.iterate_while(lambda d: d.map(lambda x: x + 1), lambda d: d.count(), n, xs)

    def one_more(xs: Bag[int], n: int):
        return counting(xs, n + 1)

    found = by_id(counting, int, param(int, where=lambda n: n <= 4))
    outcomes = {name: run(found[f"{name}-1"].program, [0], 3) for name in ("LRI", "LRD", "LSD")}
    assert outcomes == {"LRI": [4], "LRD": [2], "LSD": [0]}
    assert run(found["NLC-1"].program, [0], 3) == [0]
    more, few = found["LRI-1"].program, param(int, where=lambda n: -2 <= n <= 4)
    assert flowlaw.equivalent(more, one_more, int, few, timeout=60).proved
    assert flowlaw.equivalent(more, counting, int, few, timeout=60).refuted


def test_a_delta_iteration_has_a_count_and_a_step_but_no_condition():
    def step(solution, workset):
        later = workset.mapValues(lambda value: value + 1)
        return later, later

    def counting(pairs):
        return flowlaw.iterate_delta(step, 2, pairs, pairs)

    found = by_id(counting, PAIR)
    assert found["LRI-1"].after == "flowlaw.iterate_delta(step, 2 + 1, pairs, pairs)"
    assert "(lambda solution, workset: " in found["LSD-1"].after and "NLC-1" not in found
    outcomes = [results(found, x, [(0, 0)]) for x in ("LRI", "LRD", "LSD")]
    assert outcomes == [[[(0, 3)]], [[(0, 1)]], [[(0, 0)]]]


def test_the_rounds_of_a_plain_loop_are_mutated_together():
    def growing(xs, n):
        for _ in range(n):
            xs = xs.map(lambda x: x + 1).map(lambda x: x * 2)
        return xs

    found = by_id(growing, int, param(int, where=lambda n: 0 <= n <= 3))
    assert results(found, "UTD", [0], 6) == [[0], [6]]  # more rounds than were ever seen
    assert results(found, "UTS", [0], 3) == [[7]]
    assert [results(found, x, [0], 3) for x in ("LRI", "LRD", "LSD")] == [[[30]], [[6]], [[0]]]
    assert found["LRI-1"].before == "for _ in range(n):"


def test_one_round_more_of_a_plain_loop_that_also_reads_its_first_state():
    def closure(rounds):
        def paths_of(edges):
            paths = edges
            for _ in range(rounds):
                longer = paths.map(lambda p: (p[1], p[0])).join(edges).values()
                paths = paths.union(longer).distinct().cache()
            return paths

        return paths_of

    found, chain = by_id(closure(2), PAIR), [(i, i + 1) for i in range(6)]
    assert results(found, "LRI", chain) == [sorted(run(closure(3), chain))]
    assert results(found, "LRD", chain) == [sorted(run(closure(1), chain))]


def test_beam_programs(beam):
    def counts(lines):
        ones = lines | beam.FlatMap(str.split) | beam.Map(lambda word: (word, 1))
        return ones | beam.CombinePerKey(sum)

    def sizes(pairs):
        kept = pairs | beam.GroupByKey() | beam.Filter(lambda entry: entry[0] > 0)
        return kept | beam.MapTuple(lambda _, values: len(values))

    found = by_id(counts, str, api="beam")
    assert found.keys() == by_id(word_count, str).keys()
    assert run(found["ATR-3.1"].program, ["a a"]) == [("a", 1)]
    found, pairs = by_id(sizes, PAIR, api="beam"), [(1, 1), (1, 2), (0, 3)]
    assert results(found, "DTI", pairs) == [[2]] * 3
    assert results(found, "UTD", pairs) == [[1, 2]]


def test_dask_programs():
    found = by_id(
        lambda b: b.map(lambda x: x + 1).filter(lambda x: x > 2).fold(max), int, api="dask"
    )
    assert results(found, "UTR", [1, 2, 5, 3], order=as_it_is) == [5, 7]
    assert results(found, "ATR", [1, 2, 5, 3], order=as_it_is) == [3, 4, 3, 4, 6]


def test_too_many_steps_are_refused_and_rounds_do_not_count(monkeypatch):
    def looped(xs):
        for _ in range(3):
            xs = xs.map(abs)
        return xs

    monkeypatch.setattr("flowlaw.mutation.generation.MOST_MUTATED_STEPS", 2)
    assert "UTD-1" in by_id(looped, int)
    with pytest.raises(FlowlawError, match="over 2 steps"):
        by_id(lambda xs: xs.map(abs).map(abs).map(abs), int)


def test_a_function_with_an_odd_name_is_mutated():
    def keep(x):
        return x > 0

    keep.__name__ = "is 'positive'\n"
    found = by_id(lambda xs: xs.filter(*[keep]), int)
    assert found["NFTP-1"].after == "rdd.filter(lambda x: not f(x))"


def test_a_program_that_always_raises_is_refused():
    with pytest.raises(FlowlawError, match="on every input tried"):
        mutants(word_count, int)


@pytest.mark.engine
def test_mutants_run_on_real_spark(spark_context):
    sets = by_id(lambda xs: xs.map(lambda x: ({x}, {"x": x})), int)["DTI-1"].program
    assert run(sets, [1, 1], engine=spark_context, partitions=2) == [({1}, {"x": 1})]
    swap = by_id(scaled_above, int, param(int))["UTS-1.2"].program
    assert run(swap, [1, 2, 9], 7, engine=spark_context) == [14, 63]
    count = by_id(word_count, str)["MTR-2.6"].program
    assert run(count, ["a a"], engine=spark_context) == [("a", -2)]
