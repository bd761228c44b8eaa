"""Two of Stratosphere's example plans, written with its contracts."""

from typing import Literal, NamedTuple

from flowlaw import Bag


def smaller_first(edge):
    return [(min(edge), max(edge))]


def open_triads(vertex, neighbours):
    """Key each two neighbours by the edge that would close their triangle."""
    return [((b, c), vertex) for b in neighbours for c in neighbours if b < c]


def triangles(edges: Bag[tuple[int, int]]):
    """Return each triangle of a simple graph once, as (a, b, c) with a < b < c."""
    ordered = edges.pactMap(smaller_first)
    triads = ordered.pactReduce(open_triads)
    closing = ordered.pactMap(lambda edge: [(edge, None)])
    return triads.pactMatch(closing, lambda edge, a, _: [(a, edge[0], edge[1])])


class Order(NamedTuple):
    shippriority: int
    status: Literal["F", "O", "P"]
    year: int
    priority: Literal["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"]


def wanted(record):
    orderkey, order = record
    if order.status == "F" and order.year > 1993 and order.priority.startswith("5"):
        yield orderkey, order.shippriority


def priced(orderkey, shippriority, extendedprice):
    return [((orderkey, shippriority), extendedprice)]


def revenue(key, prices):
    return [(key, sum(prices))]


def q3(orders: Bag[tuple[int, Order]], lineitems: Bag[tuple[int, float]]):
    """TPC-H query 3, simplified. A line item is (orderkey, extendedprice)."""
    chosen = orders.pactMap(wanted, constant=[0, 1])
    items = chosen.pactMatch(lineitems, priced, constant=[0, 1])
    return items.pactReduce(revenue, combinable=True, constant=[0, 1])
