"""The degree bound: how many records of each input a record can draw on.

With only mapping, unions, inner joins and products, the number of times that a record is output is
a polynomial in the multiplicities of the input records. Two polynomials of degree d agree
everywhere if they agree on all inputs of at most d records, and so does raising.
"""

from collections import Counter
from collections.abc import Iterable

from flowlaw.spec.ir import plan

_LINEAR = (plan.Elementwise, plan.Union, plan.Cache, plan.Repartition, plan.Records)


def degrees(roots: Iterable[plan.Plan]) -> Counter[int] | None:
    """Return the highest degree in each input of any dataset that runs, if all are polynomial."""
    found: dict[plan.Plan, Counter[int]] = {}
    highest: Counter[int] = Counter()
    for node in plan.ancestors(*roots):
        degree: Counter[int] = Counter()
        is_inner_join = isinstance(node, plan.Join) and not (node.keep_left or node.keep_right)
        if isinstance(node, plan.Source) and node.step.method != "iterate":
            degree[node.index] = 1
        elif is_inner_join or isinstance(node, plan.Product):
            degree = sum((found[parent] for parent in node.parents), degree)
        elif isinstance(node, _LINEAR):
            for parent in node.parents:
                degree |= found[parent]
        else:
            return None
        found[node] = degree
        highest |= degree
    return highest
