"""Turns the first failure that was found into the smallest."""

import itertools
import time
from collections.abc import Iterator
from contextlib import suppress

from flowlaw.checkers.searching import Searcher
from flowlaw.checkers.testing import Found, Tester
from flowlaw.generators.shrinking import Example, Shrinker, with_sums
from flowlaw.spec.errors import OutOfTime

SECOND_LOOK, MOST_DRAWS = 120, 1_000
LARGEST_TO_UNDERCUT = 8


def minimised(tester: Tester, found: Found) -> Found:
    found = _shrunk(tester, _of_preferred_kind(tester, found))
    # Shrinking can end in a local minimum, so look afresh among smaller inputs.
    while smaller := _smaller(tester, found):
        found = _shrunk(tester, smaller)
    return found


def _of_preferred_kind(tester: Tester, found: Found) -> Found:
    if tester.question.preferred_kind in (None, found.failure.kind):
        return found
    deadline = tester.share(0.3)
    others = filter(None, (tester.fuzz(1, deadline, capped=False) for _ in range(SECOND_LOOK)))
    return next((x for x in others if x.failure.kind != found.failure.kind), found)


def _smaller(tester: Tester, than: Found) -> Found | None:
    size, kind = len(than.example.places), than.failure.kind
    if not 1 < size <= LARGEST_TO_UNDERCUT:
        return None
    found, is_covered = Searcher(tester).within(size - 1, kind)
    if found or is_covered:
        return found
    deadline = tester.share(0.3)
    for example in itertools.chain(with_sums(tester.inputs, than.example), _cut(tester, size - 1)):
        if time.monotonic() > deadline:
            break
        if (found := tester.examine(example.layouts)) and found.failure.kind == kind:
            return found
    return None


def _cut(tester: Tester, size: int) -> Iterator[Example]:
    """Yield new examples, with just their first `size` records."""
    drawn = filter(None, itertools.islice(tester.stream, MOST_DRAWS))
    for example in map(Example.of, itertools.islice(drawn, SECOND_LOOK)):
        yield example.without(sorted(example.places, key=lambda place: place[1])[size:])


def _shrunk(tester: Tester, found: Found) -> Found:
    """Confirming a failure costs several runs, so that is first done for the last one alone."""
    tester.send("progress", "shrinking a counterexample")
    quick = _shrink(tester, found, tester.share(0.5), confirmed=False)
    failure = found.failure if quick is found else tester.test(quick.example.layouts)
    if failure is not None and failure.kind == found.failure.kind:
        return Found(quick.example, failure)
    return _shrink(tester, found, tester.share(0.7), confirmed=True)


def _shrink(tester: Tester, found: Found, deadline: float, confirmed: bool) -> Found:
    best = found

    def fails(candidate: Example) -> bool:
        nonlocal best
        if time.monotonic() > deadline:
            raise OutOfTime
        failure = tester.test(candidate.layouts, confirmed)
        if failure is None or failure.kind != found.failure.kind:
            return False
        best = Found(candidate, failure)
        return True

    with suppress(OutOfTime):
        Shrinker(tester.inputs, found.example, fails).shrink()
    return best
