"""Holds the analysis against the simulator on many generated graphs.

python tests/benchmarks/simulator.py [SECONDS] [SEED]
"""

import itertools
import sys
import time
from collections import Counter

from flowlaw.checkers.streams.analysis import analyse
from flowlaw.checkers.streams.simulation import Search, planned_protocol, sealing_protocol
from flowlaw.generators.data.strategies import draw_many
from flowlaw.generators.data.streams import Workloads, graphs
from flowlaw.semantics.streams.network import Network

SIZES = (2, 3, 3, 4, 4, 5, 6, 6)


def examine(graph, seed, counts):
    analysis, workloads = analyse(graph), Workloads(graph)
    network = Network(graph, workloads.adapt)
    sealed = Search(network, sealing_protocol(graph))
    planned = Search(network, planned_protocol(graph, analysis))
    for search, labels in ((sealed, analysis.labels), (planned, analysis.planned_labels)):
        for number, size in enumerate(SIZES):
            search.attempt(workloads.trial(seed + number, size))
        counts["trials"] += len(SIZES)
        counts["trials that did not finish"] += search.unfinished
        counts["trials that stalled"] += search.stalled
        wrong = search.beyond(labels)
        counts["anomalies worse than their label"] += len(wrong)
        if wrong:
            print(*graph.streams, *analysis.derivation, search.exhibit(wrong[0]), sep="\n")
    counts["graphs"] += 1
    counts["graphs that wait for a seal"] += bool(sealed.protocol.waits)
    counts["graphs that stalled"] += bool(sealed.stalled)
    for port, label in analysis.labels.items():
        counts[f"outputs labelled {label.partition('_')[0]}"] += 1
        if (port, label) in sealed.found:
            counts[f"outputs labelled {label}, and shown"] += 1


def main(seconds=60, seed=0):
    counts, seen, end = Counter(), set(), time.monotonic() + seconds
    for graph in (each for n in itertools.count(seed) for each in draw_many(graphs(), n)):
        if time.monotonic() > end:
            break
        if graph not in seen:
            seen.add(graph)
            examine(graph, len(seen) * len(SIZES), counts)
    for name, count in sorted(counts.items()):
        print(f"{count:8,} {name}")
    return bool(counts["anomalies worse than their label"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
