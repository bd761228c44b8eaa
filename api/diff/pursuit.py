"""Looks for rows that carry a change through the queries of a job to its result.

Random rows seldom get past several filters and joins. So each example that makes a step do
something new is kept, and the rarest are varied. The queries alone tell that, so few need a run.
"""

import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from io import StringIO
from typing import NamedTuple

from flowlaw.checkers.driver.fuzzer import Tester
from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Subject, Trial, try_out
from flowlaw.generators.data import examples
from flowlaw.generators.data.records import Data
from flowlaw.generators.data.tables import Tables
from flowlaw.generators.guidance.row_edits import MOST_IN_SERIES, RowEdits
from flowlaw.generators.guidance.table_sights import Seen, Sight, TableSights, Wall
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.exact import TooClose
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError, OutOfTime, Unmodelled
from flowlaw.spec.relations.failures import IN_CHECK
from flowlaw.spec.relations.nodes import Relation, all_expressions
from flowlaw.spec.relations.uses import Uses

SEEDS, PATIENCE, MOST_EXAMPLES, MANY_TABLES = 30, 600, 6_000, 8
SAMPLED_ROWS, MOST_SUSPECTS, MOST_FORKS, WEIGHT_OF_CHANGE = 4, 12, 8, 4
PERCENT, LARGEST_CROWD = 100, 2_000
LEAST_PROGRESS, SHARE_OF_WALLS = 0.05, 0.6


class Outcome(NamedTuple):
    layouts: Sequence[Layout] = ()  # on which the revisions differ
    has_rows: bool | None = None  # in a result that has changed, if there is such a query
    forks: Sequence[Sequence[Layout]] = ()  # each made a driver ask a further query


class _Kept(NamedTuple):
    nearness: int
    failures: int
    idle: int
    size: int
    gap: float
    data: Data


def pursued(question: Question) -> Outcome:
    seconds = question.options.timeout

    def work(_send: sandbox.Send) -> Outcome:
        return _Pursuit(question).outcome(time.monotonic() + seconds / 2)

    with suppress(FlowlawError):
        return sandbox.isolated(work, seconds) if question.tables else Outcome()
    return Outcome()


class _Pursuit:
    def __init__(self, question: Question) -> None:
        self._question, self._tester = question, Tester(question, lambda *_: None)
        self._chance = random.Random(f"pursuit {question.options.seed}")
        # Which queries a driver asks may depend on the rows, and only a run of it tells.
        self._is_traced = all(x.frames is not None for x in question.subjects)
        self._kept: dict[Sight, _Kept] = {}
        self._walls: dict[Relation, tuple[Wall, Data]] = {}
        self._hits: Counter[Sight] = Counter()
        self._suspects: Counter[bool] = Counter()  # by whether ties may explain the difference
        self._in_vain = 0
        self._forks: list[Sequence[Layout]] = []
        frames = ((x.frames or {}).values() for x in question.subjects)
        self._queries = [[x.exposed.relation for x in own] for own in frames]
        self._watch()

    def _watch(self) -> None:
        question, constants = self._question, self._tester.constants
        uses = Uses([*itertools.chain(*self._queries)], question.tables, not self._is_traced)
        if not self._is_traced:  # the driver may compare a count with any of its numbers
            uses.counts = sorted({*uses.counts, *(x for x in constants.numbers if type(x) is int)})
        names = (getattr(x, "name", "") for x in all_expressions(*itertools.chain(*self._queries)))
        sizes = [PERCENT] * any("percentile" in x or "quantile" in x.lower() for x in names)
        self._sizes = sizes + [x for x in uses.counts if MOST_IN_SERIES <= x <= LARGEST_CROWD]
        source = Tables(question.inputs, question.links, uses, constants, question.options.floats)
        self._sights, self._edits = TableSights(self._queries, uses), RowEdits(source, self._chance)

    def outcome(self, deadline: float) -> Outcome:
        with suppress(OutOfTime), sandbox.until(deadline), redirect_stdout(StringIO()):
            for number, data in enumerate(itertools.islice(self._examples(), MOST_EXAMPLES)):
                with suppress(Unmodelled, TooClose, FlowlawError):
                    if layouts := self._tried(data) or (number == 4 * SEEDS and self._in_crowds()):
                        return Outcome(layouts, True)
        is_known = self._sights.has_change and self._in_vain > PATIENCE
        has_rows = self._sights.has_reached_change or (False if is_known else None)
        return Outcome((), has_rows, self._forks)

    def _examples(self) -> Iterator[Data]:
        inputs = self._question.inputs
        if all(x.samples for x in inputs):
            yield [x.admitted(x.samples[:SAMPLED_ROWS]) for x in inputs]
        for layouts in filter(None, itertools.islice(self._tester.stream, SEEDS)):
            yield self._thinned([list(rows) for rows in layouts[0].records])
        is_of_use = self._sights.has_change or not self._is_traced
        while is_of_use and self._kept and self._edits.places and self._in_vain <= PATIENCE:
            yield self._variant()

    def _in_crowds(self) -> Sequence[Layout]:
        """Try as many rows as a query counts. These are too costly to keep and vary."""
        best = min(self._kept.values(), key=lambda x: (x.failures, x.idle, x.size), default=None)
        for size in (x + more for x in self._sizes[:2] for more in (1, 0)):
            for data in self._edits.crowds(best.data, size) if best else ():
                layouts = [examples.plain_layout(data)] * 2
                if self._tester.admits(layouts) and self._differ(layouts):
                    return layouts
        return ()

    def _thinned(self, data: Data) -> Data:
        """Of the many like tables that a loop reads, the rows of a few are enough."""
        tables = self._question.tables
        for schema, count in Counter(x.schema for x in tables.values()).items():
            alike = [i for i, x in tables.items() if x.schema is schema]
            for i in self._chance.sample(alike, count - 2) if count > MANY_TABLES else ():
                data[i] = []
        return data

    def _variant(self) -> Data:
        chance, kept = self._chance, self._kept
        weights = [(WEIGHT_OF_CHANGE if x.is_of_change else 1) / self._hits[x] for x in kept]
        sight, other = chance.choices([*kept], weights, k=2)
        walls = [x for x in self._walls.values() if x[0].gaps and not self._sights.is_passed(x[0])]
        if walls and chance.random() < SHARE_OF_WALLS:
            wall, data = chance.choice(walls)
            return self._edits.of(data, kept[other].data, *chance.choice(wall.gaps))
        self._hits[sight] += 1
        aims = sight.places if sight.places and chance.random() < 0.5 else self._sights.places
        return self._edits.of(kept[sight].data, kept[other].data, aims, kept[sight].gap)

    def _tried(self, data: Data) -> Sequence[Layout] | None:
        self._in_vain += 1
        layouts = [examples.plain_layout(data)] * 2
        if not self._tester.admits(layouts):
            return None
        if not all(self._queries):
            return layouts if self._differ(layouts) else None
        token = IN_CHECK.set(True)
        try:
            seen = self._sights.of(data)
        except Exception:  # of the user's functions, which run here without their job
            return None
        finally:
            IN_CHECK.reset(token)
        is_news = self._note(data, seen)
        is_suspect = seen.differ and (is_news or self._suspects[seen.made_choices] < MOST_SUSPECTS)
        self._suspects[seen.made_choices] += is_suspect
        if (is_suspect or (is_news and not self._is_traced)) and self._differ(layouts):
            return layouts
        for fork, _ in self._forks[-2:] if is_suspect else ():  # the driver must get to the query
            each = zip(self._question.inputs, data, fork.records, strict=True)
            both = [x.admitted([*own, *more] if x.table else own) for x, own, more in each]
            if self._differ(layouts := [examples.plain_layout(both)] * 2):
                return layouts
        return None

    def _note(self, data: Data, seen: Seen) -> bool:
        """Keep an example for each sight of which it is the best, and return whether it is news."""
        size = sum(map(len, data))
        self._hits.update(seen.gaps.keys())
        for sight, gap in seen.gaps.items():
            own = _Kept(round(3 * math.log2(1 + gap)), seen.failures, seen.idle, size, gap, data)
            if (known := self._kept.get(sight)) is None or own[:2] < known[:2]:
                self._in_vain = 0
            if known is None or own[:4] <= known[:4]:
                self._kept[sight] = own
        for wall in seen.walls:
            best, rows = self._walls.get(wall.step, (None, data))
            if best is None or wall.distance < best.distance - LEAST_PROGRESS:
                self._in_vain = 0
            if best is None or (wall.distance, size) <= (best.distance, sum(map(len, rows))):
                self._walls[wall.step] = wall, data
        return not self._in_vain

    def _differ(self, layouts: Sequence[Layout]) -> bool:
        trials: dict[Subject, Trial] = {}

        def run(subject: Subject, layout: Layout) -> Trial:
            if subject not in trials:
                trials[subject] = try_out(subject, self._question.inputs, layout)
            return trials[subject]

        failure = self._question.failure(run, layouts)
        sides = zip(self._queries, (x.backend.queries for x in trials.values()), strict=True)
        queries = [list(dict.fromkeys([*known, *asked])) for known, asked in sides]
        if queries != self._queries and not self._is_traced and len(self._forks) < MOST_FORKS:
            self._forks.append(layouts)
            self._queries, self._in_vain, self._walls = queries, 0, {}
            self._watch()
        return failure is not None and failure.kind != "few rows"
