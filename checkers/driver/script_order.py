"""Tells whether two runs of scripts that give the same lines differ in an order that is meant.

Lines are a bag unless a script sorts them, which it may do on the driver and in any way. So the
script is asked: an order is meant if it stays however the engine delivers its unsorted records.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from flowlaw.checkers.driver.subjects import Trial
from flowlaw.semantics.outcomes.comparison import Rows
from flowlaw.semantics.scripts.recorder import Recorder

SHUFFLES = 8
Pair = tuple[str, str, str]  # an output, and two of its lines


def misplaced(a: Trial, b: Trial) -> Pair | None:
    """Return two lines that one run means to give in this order, and the other does not."""
    for one, other in itertools.permutations((a.backend, b.backend)):
        if isinstance(one, Recorder) and isinstance(other, Recorder) and one.sorts:
            pairs = _broken(_ordered(list(_neighbours(one)), one), other)
            for deliver in _deliveries() if pairs else ():
                probe = Recorder(one.evaluator.layout, one.script, deliver)
                probe.outcome(a.exactly)
                if not (pairs := _ordered(pairs, probe)):
                    break
            if pairs:
                return pairs[0]
    return None


def _texts(run: Recorder) -> list[tuple[str, Rows]]:
    return [pair for pair in run.outputs.items() if pair[0] not in run.results_of_frames]


def _neighbours(run: Recorder) -> Iterator[Pair]:
    """Yield the lines that follow one another in a file, or from one statement."""
    for name, rows in _texts(run):
        streams = defaultdict(list)
        for line in rows.records:
            if line.site is not None or name in run.by_driver or name in run.laid_out:
                streams[line.site].append(line)
        for lines in streams.values():
            yield from ((name, x, y) for x, y in itertools.pairwise(lines))


def _orders(pairs: Sequence[Pair], run: Recorder) -> Iterator[tuple[Pair, bool]]:
    """Yield each pair that `run` has, and whether all of its first line precede the second."""
    first: dict[tuple[str, str], int] = {}
    last: dict[tuple[str, str], int] = {}
    for name, rows in _texts(run):
        for place, line in enumerate(rows.records):
            first.setdefault((name, line), place)
            last[name, line] = place
    for name, x, y in pairs:
        if (name, x) in last and (name, y) in first:
            yield (name, x, y), last[name, x] < first[name, y]


def _ordered(pairs: Sequence[Pair], run: Recorder) -> list[Pair]:
    return [pair for pair, is_kept in _orders(pairs, run) if is_kept]


def _broken(pairs: Sequence[Pair], run: Recorder) -> list[Pair]:
    return [pair for pair, is_kept in _orders(pairs, run) if not is_kept]


def _deliveries() -> Iterator[Callable[[list[Any]], list[Any]]]:
    yield lambda records: records[::-1]
    yield lambda records: sorted(records, key=repr)
    yield lambda records: sorted(records, key=repr, reverse=True)
    chance = random.Random(0)
    for _ in range(SHUFFLES):
        yield lambda records: chance.sample(records, len(records))
