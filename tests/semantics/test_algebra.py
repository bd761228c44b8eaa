"""The laws of the six primitives, and the transformations defined by them."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowlaw
from flowlaw import Bag, Layout, strategies
from flowlaw.semantics.algebra import operators as model
from flowlaw.semantics.algebra import primitives

pairs = strategies.datasets(tuple[int, int], max_size=6)


def as_bag(value):
    """Forget the order of every list inside `value`."""
    if isinstance(value, list):
        return sorted(map(as_bag, value), key=repr)
    return tuple(map(as_bag, value)) if isinstance(value, tuple) else value


def keys(sorted_pairs):
    return [key for key, _ in sorted_pairs], as_bag(sorted_pairs)


HOMOMORPHISMS = {
    "flatmap": (
        lambda xs: primitives.flatmap(lambda x: [x] * (x[1] % 3), xs),
        operator.add,
        as_bag,
    ),
    "groupby": (primitives.groupby, primitives.merge_groups, as_bag),
    "cogroup": (
        lambda xs: primitives.cogroup([x for x in xs if x[1] % 2], [x for x in xs if x[1] % 3]),
        primitives.merge_cogroups,
        as_bag,
    ),
    "orderby": (primitives.orderby, primitives.merge_sorted, keys),
    "reduce": (
        lambda xs: primitives.reduce(operator.add, [0, *(v for _, v in xs)]),
        operator.add,
        int,
    ),
}


@pytest.mark.parametrize("name", HOMOMORPHISMS)
@given(pairs, pairs, pairs)
def test_each_primitive_is_a_homomorphism_into_a_commutative_monoid(name, xs, ys, zs):
    h, merge, meaning = HOMOMORPHISMS[name]
    a, b, c = h(xs), h(ys), h(zs)
    assert meaning(h(xs + ys)) == meaning(merge(a, b)) == meaning(merge(b, a))
    assert meaning(merge(merge(a, b), c)) == meaning(merge(a, merge(b, c)))
    assert meaning(merge(a, h([]))) == meaning(a)


def test_repeat_continues_while_its_condition_holds_and_is_no_homomorphism():
    def grow(xs):
        return primitives.repeat(lambda b: b + b, lambda b: len(b) < 4, 10, xs)

    assert len(grow([1])) == len(grow([1, 2])) == 4
    assert primitives.repeat(lambda b: b + b, bool, 0, [1]) == [1]


def positive(x):
    return x[1] > 0


def swap(x):
    return x[1], x[0]


UNARY = {
    "flatMap": (model.flat_map, lambda x: [x, swap(x)]),
    "map": (model.map_, swap),
    "filter": (model.filter_, positive),
    "groupByKey": (model.group_by_key,),
    "groupBy": (model.group_by, positive),
    "some": (model.some, positive),
    "all": (model.all_, positive),
    "distinct": (model.distinct,),
    "reduceByKey": (model.reduce_by_key, operator.add),
    "orderBy": (model.order_by, True),
    "orderByKey": (model.order_by_key, True),
}
BINARY = {
    "union": model.union,
    "intersection": model.intersection,
    "subtract": model.subtract,
    "cogroup": primitives.cogroup,
    "innerJoin": model.join,
    "leftOuterJoin": model.left_outer_join,
    "rightOuterJoin": model.right_outer_join,
    "fullOuterJoin": model.full_outer_join,
}


@pytest.mark.parametrize("name", [*UNARY, *BINARY])
@settings(max_examples=40)
@given(pairs, pairs, st.data())
def test_each_transformation_gives_its_definition_in_every_layout(name, xs, ys, data):
    def program(left: Bag, right: Bag):
        return getattr(left, name)(*([right] if name in BINARY else UNARY[name][1:]))

    expected = BINARY[name](xs, ys) if name in BINARY else UNARY[name][0](xs, *UNARY[name][1:])
    parts = [data.draw(strategies.layouts(records)) for records in (xs, ys)]
    result = flowlaw.run(program, partitions=Layout(parts, data.draw(st.integers(0, 9))))
    assert as_bag(result) == as_bag(expected)
    if name.startswith("orderBy"):
        assert keys(result) == keys(expected)


def test_the_values_in_the_paper():
    assert Bag([1, 2, 3, 4, 5]).filter(lambda x: x >= 3) == Bag([5, 4, 3])
    groups = Bag([1, 2, 3, 2, 3, 3]).groupBy(lambda x: x)
    assert {key: list(group) for key, group in groups} == {1: [1], 2: [2, 2], 3: [3, 3, 3]}
    assert Bag([1, 3, 2, 5, 4]).orderBy(True).collect() == [5, 4, 3, 2, 1]
    assert Bag([1, 1, 2]).intersection(Bag([1])) == Bag([1, 1]) != Bag([1])
    doubled = Bag([1]).iterateWithCondition(lambda b: b.union(b), lambda b: b.count() < 4, 9)
    assert doubled.collect() == model.iterate([1], lambda b: b + b, 9, lambda b: len(b) < 4)
    with pytest.raises(ValueError, match="empty"):
        Bag([]).reduce(max)
