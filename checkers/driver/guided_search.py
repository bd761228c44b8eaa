"""Follows the comparisons in the user's code, to reach what random records seldom do.

It keeps each example that shows something new, and varies those. It only finds suspects, which are
then tested on the code as it was written.
"""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from flowlaw.checkers.driver.fuzzer import Found, Tester
from flowlaw.checkers.driver.subjects import Subject, Trial, try_out
from flowlaw.generators.data import examples, wishes
from flowlaw.generators.data.variants import Data, Variants
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.outcomes.exact import TooClose
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.relations.queries import Unmodelled
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, OutOfTime
from flowlaw.spec.python.probes import Probes
from flowlaw.spec.python.reachability import functions_within_reach

PATIENCE, ATTEMPTS, FEW_RECORDS = 300, 5, 12


class Kept(NamedTuple):
    data: Data
    wishes: dict[int, list[wishes.Wish]]


class Guide:
    def __init__(self, tester: Tester) -> None:
        self.tester, self.question, options = tester, tester.question, tester.options
        self._variants = Variants(tester.inputs, tester.constants, options.seed, options.ieee)
        self._chance, self._sights = self._variants.chance, wishes.Sights()
        self._kept: list[Kept] = []
        # The least gap and size with which each sign was shown, by runs that raise or return.
        self._best: dict[bool, dict[wishes.Sign, tuple[int, int]]] = {False: {}, True: {}}
        self._holders: dict[int, list[Kept]] = {}  # of each site's wishes
        self._waiting: list[tuple[Data, int, wishes.Wish]] = []
        self._granted: set[tuple[int, Any]] = set()
        self._tries: Counter[int] = Counter()
        subjects = self.question.subjects
        probes = Probes(self._sights, wishes.CALLS)
        functions = functions_within_reach([self.question.code, *(x.frames for x in subjects)])
        self._versions: list[tuple[Any, str, Any]] = [
            (function, "__code__", probes.version_of(function)) for function in functions
        ]
        for script in (x for x in subjects if isinstance(x, Script)):
            probed = probes.compiled(script.checked_tree(), script.path)
            self._versions.append((script, "checked_code", probed))

    def search(self, most: int, deadline: float) -> Found | None:
        """Try `most` examples, but fewer once they show nothing new."""
        in_vain = 0
        for layouts in itertools.islice(self._examples(most), most):
            if time.monotonic() > deadline or in_vain > PATIENCE:
                break
            known = len(self._kept)
            if self._is_suspect(layouts, deadline) and (found := self.tester.examine(layouts)):
                return found
            in_vain = in_vain + 1 if len(self._kept) == known else 0
        return None

    def _examples(self, most: int) -> Iterator[Sequence[Layout]]:
        inputs = self.tester.inputs
        allowance = 3 * FEW_RECORDS * most  # of records, so that large examples stay rare
        for number in range(ATTEMPTS * most):
            if not self._holders or number % 8 == 7:
                drawn = next(self.tester.stream)
                if drawn and _size(drawn[0].records) <= FEW_RECORDS:
                    yield drawn
                continue
            # Wishes that lead to ever more wishes must not crowd out the rest.
            data = (self._next_wish() if number % 4 != 3 else None) or self._variant()
            if data and _size(data) <= max(allowance, FEW_RECORDS):
                allowance -= _size(data)
                scattered = examples.random_layout(self._chance, inputs, data)
                if self.tester.admits(layouts := (examples.plain_layout(data), scattered)):
                    yield layouts

    def _next_wish(self) -> Data | None:
        """Each value that a site wants is tried once, on the example that has come furthest."""
        while self._waiting:
            data, site, wish = self._waiting.pop()
            if (site, wish.wanted) not in self._granted:
                if changed := self._variants.exactly(data, wish):
                    self._granted.add((site, wish.wanted))
                    return changed
        return None

    def _variant(self) -> Data | None:
        chance, wish, may_crowd = self._chance, None, False
        if chance.random() < 0.7:
            sites = list(self._holders)
            (site,) = chance.choices(sites, list(map(self._promise, sites)))
            self._tries[site] += 1
            kept = self._recent(self._holders[site])
            wish = chance.choice(kept.wishes[site])
            # A boundary that few records have met is not one of their number.
            may_crowd = self._sights.is_unmet(site) or _size(kept.data) > FEW_RECORDS
        else:
            kept = self._recent(self._kept)
        data = self._variants.of(kept.data, wish, may_crowd)
        if data is not None and chance.random() < 0.3:
            data = self._variants.of(data, None)
        return None if data == kept.data else data

    def _promise(self, site: int) -> float:
        """A boundary between numbers that no run has met yet deserves most of the tries."""
        return 1 if self._sights.is_unmet(site) else 1 / (2 + self._tries[site])

    def _recent(self, kept: list[Kept]) -> Kept:
        """Later examples have come further, or are smaller."""
        return kept[-1 - int(len(kept) * self._chance.random() ** 3)]

    def _is_suspect(self, layouts: Sequence[Layout], deadline: float) -> bool:
        """Run the probed code. The first example on which it returns is worth a real test too."""
        trials: list[Trial] = []

        def run(subject: Subject, layout: Layout) -> Trial:
            trials.append(try_out(subject, self.tester.inputs, layout))
            return trials[-1]

        self._sights.clear()
        tester, records = self.tester, layouts[0].records
        end = min(deadline, time.monotonic() + tester.options.timeout / 20)
        with suppress(OutOfTime, MemoryError, TooClose, Unmodelled, FlowlawError):
            with self._probed(), sandbox.until(end):
                fails = self.question.failure(run, layouts) is not None
            returns = not any(isinstance(trial.outcome, Raised) for trial in trials)
            self._note([list(some) for some in records], returns and all(records))
            if fails or (returns and all(records) and not tester.completed):
                return True
            tester.count, tester.unraised = tester.count + 1, tester.unraised + returns
        return False

    def _note(self, data: Data, returns: bool) -> None:
        size, sights = _size(data), self._sights
        scores = dict.fromkeys(sights.signs, (0, size))
        scores |= {side: (gap.bit_length(), size) for side, gap in sights.gaps.items()}
        best = self._best[returns]
        if news := {sign: x for sign, x in scores.items() if sign not in best or x < best[sign]}:
            best |= news
            self._kept.append(kept := Kept(data, self._sights.wishes()))
            for site, wanted in kept.wishes.items():
                self._holders.setdefault(site, []).append(kept)
                if any(sign[0] == site for sign in news) or len(self._holders[site]) == 1:
                    self._waiting += ((data, site, wish) for wish in reversed(wanted))

    @contextmanager
    def _probed(self) -> Iterator[None]:
        with ExitStack() as stack:
            for owner, name, code in self._versions:
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, code)
            yield


def _size(data: Sequence[Sequence[Any]]) -> int:
    return sum(map(len, data))
