"""Connected components as a bulk and as a delta iteration, after Stratosphere's example.

Each vertex ends with the smallest vertex that it reaches in `rounds` steps as its label.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import flowlaw

if TYPE_CHECKING:
    from pyspark import RDD

# Left to itself, a join adds up the partitions of its sides, round after round.
PARTITIONS = 2


def own_labels(vertices):
    return vertices.distinct().map(lambda vertex: (vertex, vertex))


def both_ways(edges):
    return edges.flatMap(lambda edge: [edge, (edge[1], edge[0])])


def offers(labels, links):
    """Send each label to the neighbours of its vertex."""
    return links.join(labels, PARTITIONS).values()


def improvements(labels, offered):
    """Return the best offer to each vertex, where it beats the vertex's label."""
    compared = offered.reduceByKey(min).join(labels, PARTITIONS)
    better = compared.filter(lambda match: match[1][0] < match[1][1])
    return better.mapValues(lambda both: both[0])


def bulk(vertices: RDD[int], edges: RDD[tuple[int, int]], rounds: int):
    links = both_ways(edges)

    def step(labels):
        candidates = offers(labels, links).union(labels).reduceByKey(min)
        # An edge may name a vertex that is not in the graph.
        return candidates.join(labels, PARTITIONS).mapValues(lambda both: both[0])

    return flowlaw.iterate(step, rounds, own_labels(vertices))


def delta(vertices: RDD[int], edges: RDD[tuple[int, int]], rounds: int):
    links = both_ways(edges)

    def step(labels, changed):
        better = improvements(labels, offers(changed, links))
        return better, better

    start = own_labels(vertices)
    return flowlaw.iterate_delta(step, rounds, start, start)
