"""Chooses how to run every node of a plan, at the least cost."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from flowlaw.semantics.physical.choices import GROUPING, MATCHING, Choice, Chooser, Facts, copies_of
from flowlaw.semantics.physical.costs import Cost
from flowlaw.semantics.physical.properties import Fields, Properties, traced
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Plan


@dataclass(frozen=True, eq=False)
class _Candidate:
    choice: Choice
    inputs: tuple["_Candidate", ...]
    cost: Cost  # with that of its inputs


def choose(root: Plan, facts: Mapping[Plan, Facts], parallelism: int) -> dict[Plan, Choice]:
    """Return the choice for each node that `root` needs, parents first."""
    nodes = list(plan.ancestors(root))
    interesting = interesting_keys(nodes, facts)
    readers = Counter(parent for node in nodes for parent in node.parents)
    kept: dict[Plan, list[_Candidate]] = {}
    for node in nodes:
        chooser = Chooser(node, facts, parallelism, interesting[node])
        candidates = [
            _Candidate(choice, inputs, sum((x.cost for x in inputs), choice.cost))
            for inputs in itertools.product(*(kept[parent] for parent in node.parents))
            for choice in chooser.choices([x.choice.properties for x in inputs])
        ]
        kept[node] = _pruned(candidates, interesting[node])
        if readers[node] > 1:  # all its readers must agree on it, and it is paid for only once
            kept[node] = [replace(kept[node][0], cost=Cost())]
    chosen = {root: kept[root][0]}
    for node in reversed(nodes):
        chosen.update(zip(node.parents, chosen[node].inputs, strict=True))
    return {node: chosen[node].choice for node in nodes}


def interesting_keys(
    nodes: Sequence[Plan], facts: Mapping[Plan, Facts]
) -> dict[Plan, list[Fields]]:
    """Pass the keys of steps towards the sources, for as long as their fields are copies."""
    wanted: dict[Plan, list[Fields]] = {node: [] for node in nodes}
    for node in reversed(nodes):
        own = [facts[node].key] if isinstance(node, GROUPING | MATCHING) else []
        for parent, copies in zip(node.parents, copies_of(node, facts[node]), strict=True):
            later = filter(None, (traced(key, copies) for key in wanted[node]))
            wanted[parent] = list(dict.fromkeys([*wanted[parent], *own, *later]))
    return wanted


def _pruned(candidates: Sequence[_Candidate], keys: Sequence[Fields]) -> list[_Candidate]:
    """Return the cheapest candidate, and then the cheapest with each interesting property."""
    cheapest: dict[Properties, _Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
        cheapest.setdefault(candidate.choice.properties.useful_for(keys), candidate)
    return list(cheapest.values())
