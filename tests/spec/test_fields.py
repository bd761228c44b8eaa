"""Read and write sets, and the conditions under which steps change places."""

import itertools
import operator
import random
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, TypedDict

import pytest

import flowlaw
from flowlaw.spec.access import conflicts
from flowlaw.spec.access.fields import access
from flowlaw.spec.errors import Location, Unsupported
from flowlaw.spec.ir import types

PAIR = types.from_annotation(tuple[int, int])
A, B = (0,), (1,)


class Order(NamedTuple):
    id: int
    discount: int | None
    parts: list[int]
    placed: datetime


@dataclass(frozen=True)
class Item:
    name: str
    price: int


class Visit(TypedDict):
    page: str
    seconds: int


def of(function, hint, role="map"):
    return access(function, types.from_annotation(hint), role)


def test_a_map_reads_what_it_computes_from_and_writes_what_it_changes():
    found = of(lambda r: (r[0], r[1] + r[2], r[2]), tuple[int, int, int])
    assert (found.reads, found.writes, found.constant) == ({B, (2,)}, {B}, {A, (2,)})
    assert (found.emits, found.raises) == ((1, 1), None)


def test_dropped_fields_are_written_and_moved_ones_are_followed():
    found = of(lambda o: (o.id, o), Order)
    assert (found.origin(A), found.origin(B)) == (("id",), ())
    assert found.origin((1, "placed")) == ("placed",)
    assert ("parts",) in of(lambda o: o.id, Order).writes


def test_a_record_of_another_class_is_no_copy():
    found = of(lambda r: Item(*r), tuple[str, int])
    assert found.origin(()) is None
    assert found.origin(("price",)) == B


def test_dataclasses_dicts_and_optional_fields():
    assert of(lambda i: replace(i, price=i.price * 2), Item).constant == {("name",)}
    assert of(lambda r: {**r, "seconds": len(r["page"])}, Visit).reads == {("page",)}
    found = of(lambda o: o._replace(id=o.discount or 0), Order)
    assert (found.reads, found.writes) == ({("discount",)}, {("id",)})


def test_a_field_that_only_chooses_a_branch_is_read():
    found = of(lambda r: (r[0], 1) if r[0] > 0 else (r[0], r[1]), tuple[int, int])
    assert (found.reads, found.writes, found.decides) == ({A, B}, {B}, set())


def test_emit_cardinality():
    assert of(lambda r: r[0] > 0, tuple[int, int], "filter").emits == (0, 1)
    assert of(lambda r: [r, r], tuple[int, int], "flatMap").emits == (2, 2)
    found = of(lambda o: [(o.id, part) for part in o.parts], Order, "flatMap")
    assert (found.emits, found.decides, found.origin(A)) == ((0, None), {("parts",)}, ("id",))


def test_raising_names_its_fields():
    assert of(lambda r: (r[0], r[0] // r[1]), tuple[int, int]).raises == {B}
    assert of(lambda o: o.discount > 5, Order, "filter").raises == {("discount",)}


def test_code_that_does_not_lift_is_refused():
    with pytest.raises(Unsupported):
        of(lambda r: (r[0], random.random()), tuple[int, int])


def step(method, function, kind=PAIR, where=None):
    if method == "reduceByKey":
        return conflicts.aggregation(method, kind)
    return conflicts.Operator(method, access(function, kind, method), where)


def test_a_filter_passes_a_map_that_leaves_its_field_alone():
    positive = step("filter", lambda r: r[0] > 0)
    assert conflicts.obstacle(step("map", lambda r: (r[0], abs(r[1]))), positive) is None
    adding = step("map", lambda r: (r[0] + r[1], r[1]), where=Location("jobs.py", 4))
    assert conflicts.obstacle(adding, positive) == (
        "the filter reads field 0, which the map at jobs.py:4 writes"
    )


def test_a_filter_passes_a_sum_only_if_it_keeps_groups_whole():
    total = step("reduceByKey", operator.add)
    assert conflicts.obstacle(total, step("filter", lambda r: r[0] % 2 == 1)) is None
    odd_value = step("filter", lambda r: r[1] % 2 == 1)
    assert "reads field 1" in conflicts.obstacle(total, odd_value)
    assert "outside the key" in conflicts.key_group_preservation(odd_value, total)


def test_a_step_that_raises_stays_behind_its_guard():
    guard, dividing = step("filter", lambda r: r[1] != 0), step("filter", lambda r: 6 // r[1] > 1)
    assert "may raise on field 1" in conflicts.obstacle(guard, dividing)


STEPS = [
    ("map", lambda r: (r[0], abs(r[1]), r[2])),
    ("map", lambda r: (r[0] + r[1], r[1], r[2])),
    ("map", lambda r: (r[0], r[1], 7)),
    ("map", lambda r: (r[0], r[2], r[1])),
    ("map", lambda r: (r[0], r[1], r[2] + 1) if r[0] > 0 else r),
    ("map", lambda r: (r[0], r[1], 6 // r[2])),
    ("map", lambda r: (r[0], r[1], r[2] > 0)),
    ("map", lambda r: (r[0], r[1], r[2], r[0])),
    ("filter", lambda r: r[0] % 2),
    ("filter", lambda r: r[1] > 0 or r[0] == 2),
    ("filter", lambda r: r[2] != 0),
    ("filter", lambda r: 6 // r[1] > 1),
    ("filter", lambda r: isinstance(r[2], bool)),
    ("filter", lambda r: len(r) == 3),
    ("flatMap", lambda r: [r, r]),
    ("flatMap", lambda r: [r] if r[0] < 1 else []),
    ("flatMap", lambda r: [(r[0], i, r[2]) for i in range(r[1])]),
    ("reduceByKey", lambda x, y: (x[0] + y[0], max(x[1], y[1]))),
]


def outcome(steps, records):
    def program(data):
        for method, function in steps:
            if method == "reduceByKey":
                totals = data.map(lambda r: (r[0], r[1:3])).reduceByKey(function)
                data = totals.map(lambda r: (r[0], *r[1]))
            else:
                data = getattr(data, method)(function)
        return data.collect()

    try:
        return Counter(map(repr, flowlaw.run(program, records)))
    except ZeroDivisionError:
        return "raises"


@pytest.mark.campaign
def test_steps_that_may_change_places_commute_on_the_reference():
    rng, triple = random.Random(8), types.from_annotation(tuple[int, int, int])
    inputs = [
        [tuple(rng.randint(-2, 3) for _ in range(3)) for _ in range(size)]
        for size in (1, 2, 2, 3, 3, 4, 4, 6, 8, 30)
    ]
    operators = [step(method, function, triple) for method, function in STEPS]
    seen = Counter()
    for i, j in itertools.combinations(range(len(STEPS)), 2):
        pair = [STEPS[i], STEPS[j]]
        commutes = all(outcome(pair, data) == outcome(pair[::-1], data) for data in inputs)
        allowed = conflicts.obstacle(operators[i], operators[j]) is None
        assert commutes or not allowed, (i, j)
        seen[allowed, commutes] += 1
    assert seen[True, True] > 30
    assert seen[False, False] > 30
