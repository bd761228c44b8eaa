"""The rules that move filters and projections, and that reorder joins."""

import inspect
from dataclasses import dataclass, replace
from operator import add
from typing import NamedTuple, TypedDict

import pytest

import flowlaw
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.generators.rewriting.flow import Flow
from flowlaw.generators.rewriting.joins import rotate_joins
from flowlaw.generators.rewriting.projecting import project_before_grouping, project_before_join
from flowlaw.generators.rewriting.pushing import push_filter
from flowlaw.generators.rewriting.sources import Source


class Order(NamedTuple):
    id: int
    customer: int
    price: int
    status: str


@dataclass(frozen=True)
class Customer:
    id: int
    name: str
    country: str


class Visit(TypedDict):
    user: int
    page: str
    seconds: int


ORDERS = [Order(i, i % 6, i * 7 % 120, "FOP"[i % 3]) for i in range(40)]
CUSTOMERS = [Customer(i, f"c{i}", "NO" if i % 4 == 0 else "IT") for i in range(8)]
VISITS = [Visit(user=i % 7, page=f"/p{i % 3}", seconds=i * 11 % 50) for i in range(40)]
PAIRS = [(i % 8, i * 13 % 120) for i in range(40)]
OTHERS = [(i, i * 37 % 11) for i in range(10)]
FEW = [(3, 1)]


def both_sides(a, b):
    return a.join(b).filter(lambda r: r[1][0] > 100 and r[1][1] < 5 and r[1][0] != r[1][1])


def on_the_key(a, b):
    return a.fullOuterJoin(b).filter(lambda r: r[0] == 3)


def through_records(orders, customers):
    by_customer = orders.map(lambda o: (o.customer, o))
    joined = by_customer.join(customers.keyBy(lambda c: c.id))
    rows = joined.map(lambda r: {"country": r[1][1].country, "cents": r[1][0].price * 100})
    return rows.filter(lambda row: row["country"] == "NO" and row["cents"] > 5000)


def is_large_and_open(row):
    _, (order, _) = row
    if order.status == "F":
        return False
    return order.price > 60


def named_function(orders, b):
    return orders.keyBy(lambda o: o.customer).join(b).filter(is_large_and_open)


def past_a_sum(visits):
    totals = visits.map(lambda v: (v["user"], v["seconds"])).reduceByKey(add)
    return totals.filter(lambda kv: kv[0] < 2)


def past_a_group(visits):
    counts = visits.groupBy(lambda v: v["page"]).mapValues(len)
    return counts.filter(lambda kv: kv[0] == "/p1")


def past_distinct(customers):
    loud = customers.distinct().map(lambda c: replace(c, name=c.name + "!"))
    return loud.filter(lambda c: c.country == "NO")


def past_a_union(a, b):
    return a.distinct().union(b.distinct()).filter(lambda r: r[1] > 100)


def rejects_padding(a, b):
    return a.leftOuterJoin(b).filter(lambda r: r[1][1] is not None and r[1][1] > 8)


def having(a):
    return a.reduceByKey(add).filter(lambda kv: kv[1] > 100)


def keeps_padding(a, b):
    return a.leftOuterJoin(b).filter(lambda r: r[1][1] != 4)


def guarded_by_the_join(a, b):
    return a.join(b).filter(lambda r: 100 // (r[1][1] + 1) > 20)


def wide_join(orders, customers):
    joined = orders.keyBy(lambda o: o.customer).join(customers.keyBy(lambda c: c.id))
    return joined.map(lambda r: (r[1][1].name, r[1][0].price, r[1][0].id))


def wide_groups(visits):
    groups = visits.keyBy(lambda v: v["user"]).groupByKey()
    return groups.mapValues(lambda vs: (len(vs), sum(v["seconds"] for v in vs)))


def wide_group_by(orders):
    return orders.groupBy(lambda o: o.status).map(lambda g: (g[0], sum(o.price for o in g[1])))


def same_key(a, b, c):
    return a.join(b).join(c)


def other_key(orders, b, c):
    joined = orders.keyBy(lambda o: o.customer).join(b)
    return joined.map(lambda r: (r[1][0].id, (r[1][0].price, r[1][1]))).join(c)


def reads_the_whole_match(a, b):
    return a.join(b).filter(lambda r: max(r[1]) > 100).map(lambda r: r[1])


def shared_join(a, b):
    joined = a.join(b)
    return joined.filter(lambda r: r[1][0] > 100).union(joined)


def past_a_flat_map(orders):
    parts = orders.distinct().flatMap(lambda o: [(o.id, o.price), (o.id, -o.price)])
    return parts.sortByKey().filter(lambda kv: kv[0] > 30 and kv[1] > 0)


def second_on_the_left(a, b, c):
    return c.join(a.join(b).map(lambda r: (r[1][1], r[1][0])))


def inputs_of(job):
    data = {"a": PAIRS, "b": OTHERS, "c": FEW}
    data |= {"orders": ORDERS, "customers": CUSTOMERS, "visits": VISITS}
    return [flowlaw.sample(data[name]) for name in inspect.signature(job).parameters]


def proposals(job, *rules):
    source = Source.of(job)
    steps = Flow(source, inputs_of(job)).steps()
    found = [proposal for step in steps for rule in rules for proposal in rule(step)]
    return [(proposal, source.rewritten(proposal).function) for proposal in found]


SAFE = [
    (both_sides, push_filter, "a.filter(lambda r: r[1] > 100).join(b.filter(lambda r: r[1] < 5))"),
    (on_the_key, push_filter, "fullOuterJoin(b.filter(lambda r: r[0] == 3))"),
    (through_records, push_filter, "filter(lambda row: row[1].price * 100 > 5000)"),
    (named_function, push_filter, "row[1].price > 60).join(b)"),
    (past_a_sum, push_filter, "filter(lambda kv: kv[0] < 2).reduceByKey(add)"),
    (past_a_group, push_filter, "visits.filter(lambda v: v['page'] == '/p1')"),
    (past_distinct, push_filter, "customers.filter(lambda c: c.country == 'NO')"),
    (past_a_union, push_filter, "union(b.filter(lambda r: r[1] > 100).distinct())"),
    (past_a_flat_map, push_filter, "orders.filter(lambda kv: kv.id > 30)"),
    (rejects_padding, push_filter, "a.join(b.filter("),
    (wide_join, project_before_join, "mapValues(lambda v: (v.price, v.id))"),
    (wide_groups, project_before_grouping, "mapValues(lambda v: v['seconds']).groupByKey()"),
    (wide_group_by, project_before_grouping, "map(lambda o: (o.status, o.price)).groupByKey()"),
    (same_key, rotate_joins, "a.join(c).join(b)"),
    (other_key, rotate_joins, "keyBy(lambda r: r[1].id).join(c)"),
    (second_on_the_left, rotate_joins, "b.keyBy(lambda r: r[1]).join(c)"),
]


@pytest.mark.campaign
@pytest.mark.parametrize(("job", "rule", "text"), SAFE, ids=[job.__name__ for job, *_ in SAFE])
def test_a_safe_move_is_readable_and_proved(job, rule, text):
    (proposal, rewritten), *_ = proposals(job, rule)
    assert text in proposal.after
    assert "although" not in proposal.words
    assert flowlaw.equivalent(job, rewritten, *inputs_of(job), examples=10, timeout=120).proved


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (having, "the filter reads field 1, which the reduceByKey at"),
        (keeps_padding, "sets to None for a record without a match"),
        (guarded_by_the_join, "may raise on field 1.1, for a record that the join drops"),
    ],
)
def test_a_tempting_move_is_rejected_with_its_reason(job, reason):
    found = flowlaw.rewrites(job, *inputs_of(job), examples=10, timeout=120)
    (rejection,) = found.rejected
    assert not found
    assert rejection.verdict.refuted
    assert reason in rejection.description


def test_a_filter_passes_many_maps():
    maps = ".mapValues(abs)" * 30
    job = compiled(f"def job(a):\n    return a.distinct(){maps}.filter(lambda r: r[0] > 3)\n")
    ((proposal, _),) = proposals(job, push_filter)
    assert proposal.after == f"a.filter(lambda r: r[0] > 3).distinct(){maps}"


@pytest.mark.parametrize("job", [reads_the_whole_match, shared_join])
def test_nothing_moves_that_both_sides_or_another_step_need(job):
    assert not proposals(job, push_filter, project_before_join)
