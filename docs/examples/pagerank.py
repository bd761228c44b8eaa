"""PageRank, with its loop written as `flowlaw.iterate` so that the net keeps it as a loop."""

from __future__ import annotations

from typing import TYPE_CHECKING

import flowlaw

if TYPE_CHECKING:
    from pyspark import RDD


def shares(entry):
    neighbours, rank = entry
    return [(page, rank / len(neighbours)) for page in neighbours]


def pagerank(links: RDD[tuple[str, list[str]]]):
    def one_round(ranks):
        joined = links.join(ranks)
        entries = joined.values()
        sent = entries.flatMap(shares)
        received = sent.reduceByKey(lambda a, b: a + b)
        return received.mapValues(lambda total: 0.15 + 0.85 * total)

    start = links.mapValues(lambda _: 1.0)
    return flowlaw.iterate(one_round, 3, start)
