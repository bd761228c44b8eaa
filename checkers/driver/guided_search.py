"""Follows the comparisons in the user's code, to reach what random records seldom do.

It keeps each example that shows something new, and varies those. It only finds suspects, which are
then tested on the code as it was written.
"""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from flowlaw.checkers.driver.fuzzer import Found, Tester
from flowlaw.checkers.driver.sweeps import screened
from flowlaw.generators.data import examples, wishes
from flowlaw.generators.data.variants import Data, Variants
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.python.probes import Probes
from flowlaw.spec.python.reachability import functions_within_reach

PATIENCE, ATTEMPTS, FEW_RECORDS, CROWD = 300, 5, 12, 50


class Kept(NamedTuple):
    data: Data
    wishes: dict[int, list[wishes.Wish]]
    sites: int  # that its run has reached
    returns: bool


class Guide:
    def __init__(self, tester: Tester) -> None:
        self.tester, self.question, options = tester, tester.question, tester.options
        self._variants = Variants(tester.inputs, tester.constants, options.seed, options.ieee)
        self._chance, self._sights = self._variants.chance, wishes.Sights()
        self._kept: list[Kept] = []
        self._telling: list[Data] = []  # those kept that return, and those that grant a wish
        # The least gap and size with which each sign was shown, by runs that raise or return.
        self._best: dict[bool, dict[wishes.Sign, tuple[int, int]]] = {False: {}, True: {}}
        self._holders: dict[int, list[Kept]] = {}  # of each site's wishes
        self._waiting: list[tuple[Data, int, wishes.Wish]] = []
        self._granting: list[Data] = []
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

    @property
    def seeds(self) -> list[Data]:
        """The examples that are most worth varying. Later ones have come further."""
        full = (x for x in self._kept if x.returns)
        best = max(full, key=lambda x: (x.sites, -_size(x.data)), default=None)
        plain = (x.layout.records for x in self.tester.small_trials.values())
        first = [best.data] if best else [[list(x) for x in data] for data in plain if all(data)]
        return [*first, *reversed(self._telling)]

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
        while self._waiting and not self._granting:
            data, site, wish = self._waiting.pop()
            if (site, wish.wanted) not in self._granted:
                if changed := self._variants.exactly(data, wish):
                    self._granted.add((site, wish.wanted))
                    self._telling += changed * (type(wish.wanted) is not int)
                    self._granting = changed
        return self._granting.pop() if self._granting else None

    def _variant(self) -> Data | None:
        chance, variants = self._chance, self._variants
        if chance.random() < 0.3:
            data = self._promising(self._kept).data
            return variants.of(data, None) if _size(data) <= CROWD else None
        sites = list(self._holders)
        (site,) = chance.choices(sites, list(map(self._promise, sites)))
        self._tries[site] += 1
        kept = self._promising(self._holders[site])
        wish = chance.choice(kept.wishes[site])
        # A boundary that few records have met is not one of their number.
        if _size(kept.data) > CROWD or (self._sights.is_unmet(site) and chance.random() < 0.25):
            return variants.crowded(kept.data, wish)
        changed = variants.of(kept.data, wish)
        if changed is not None and chance.random() < 0.3:
            changed = variants.of(changed, None)
        return None if changed == kept.data else changed

    def _promise(self, site: int) -> float:
        """A boundary between numbers that no run has met yet deserves most of the tries."""
        return 1 if self._sights.is_unmet(site) else 1 / (2 + self._tries[site])

    def _promising(self, kept: list[Kept]) -> Kept:
        """Favour the examples that reach the most code, and later ones, which are closer."""
        if self._chance.random() < 0.5:
            return max(self._chance.choices(kept, k=8), key=lambda x: x.sites)
        return kept[-1 - int(len(kept) * self._chance.random() ** 3)]

    def _is_suspect(self, layouts: Sequence[Layout], deadline: float) -> bool:
        """Run the probed code. The first example on which it returns is worth a real test too."""
        self._sights.clear()
        tester, records = self.tester, layouts[0].records
        with self._probed():
            seen = screened(tester, layouts, deadline)
        if seen is None:
            return False
        fails, returns = seen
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
            self._telling += [data] * (returns and size <= FEW_RECORDS)
            self._kept.append(
                kept := Kept(data, sights.wishes(), len({x[0] for x in scores}), returns)
            )
            for site, wanted in kept.wishes.items():
                self._holders.setdefault(site, []).append(kept)
                is_new = any(sign[0] == site for sign in news) or len(self._holders[site]) == 1
                if is_new and size <= CROWD:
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
