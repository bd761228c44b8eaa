"""The run that `rows=` adds. It only finds suspects, which the reference must then confirm."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flowlaw.checkers.driver.subjects import try_out
from flowlaw.checkers.options import Options
from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.large import SHAPES, Large, LargeExamples, as_layout
from flowlaw.generators.data.large_tables import LargeTables
from flowlaw.generators.data.tables import Tables
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, with_ties
from flowlaw.semantics.outcomes.large_bags import LargeComparison, Unordered
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.vector import backend
from flowlaw.semantics.vector.columns import Column
from flowlaw.semantics.vector.relations.backend import Tabular
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.spec.errors import OutOfTime, Unmodelled
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import stored
from flowlaw.spec.ir.types import Rejected
from flowlaw.spec.jobs.job import Job

GROWTH, FEWEST_ROWS = 10, 100
CUTS_PER_SIZE, SMALL_ENOUGH = 8, 8


def on_numpy(job: Job, inputs: Sequence[Input], sources: list[list[Column]]) -> Any:
    plain = {i: sources[i][0].to_python()[0] for i, given in enumerate(inputs) if given.plain}
    tables = {}
    for i, table in job.tables.items():
        rows = [row for part in sources[i] for row in part.to_python()]
        if any(kind.is_nested or kind.is_decimal for kind in table.schema.parts):
            rows = [stored(row, table.schema) for row in rows]
        tables[i] = Table.of_rows(rows, table.schema.parts)
    partitions = max((len(sources[i]) for i in tables), default=1)
    try:
        return backend.execute(job, plain, Tabular(job, sources, tables, partitions))
    except Unmodelled as stop:
        return Raised(ArithmeticError(stop.message), None)


class LargeRun:
    """Compares `jobs` with each other in two layouts, or one job with the reference."""

    def __init__(
        self, jobs: Sequence[Job], inputs: Sequence[Input], options: Options, with_reference: bool
    ) -> None:
        self.jobs, self.inputs, self.options = jobs, inputs, options
        self.with_reference = with_reference
        self.reached = dict.fromkeys(SHAPES, 0)  # the most rows on which the outcomes agreed
        self.obstacles: dict[str, str] = {}
        self._returned = False

    def __str__(self) -> str:
        shapes: dict[str, list[str]] = {}
        for shape, rows in self.reached.items():
            obstacle = self.obstacles.get(shape)
            shapes.setdefault(f"{rows:,} rows" + f", then {obstacle}" * bool(obstacle), []).append(
                shape
            )
        reached = (f"{text} ({', '.join(names)})" for text, names in shapes.items())
        return f"the large run reached {', '.join(reached)}"

    def suspects(self, source: Constants | Tables, deadline: float) -> Iterator[list[Layout]]:
        """Sizes grow by steps, so that a shape that explodes leaves time for the others."""
        sizes = [self.options.rows]
        while sizes[0] // GROWTH >= FEWEST_ROWS:
            sizes.insert(0, sizes[0] // GROWTH)
        seed = self.options.seed
        examples = (
            LargeTables(source, seed)
            if isinstance(source, Tables)
            else LargeExamples(self.inputs, source, seed)
        )
        for rows in sizes:
            for shape in (shape for shape in SHAPES if shape not in self.obstacles):
                if (large := self._try(examples, shape, rows, deadline)) is None:
                    continue
                self.obstacles[shape] = "a difference that the reference did not confirm"
                small = self._halved(large, deadline)
                # Halving may end at an effect of rounding, where the whole had a real fault.
                for suspect in [small] if small is large else [small, large]:
                    if suspect is small or time.monotonic() < deadline:
                        yield [as_layout(suspect.whole), as_layout(suspect.scattered)]

    def _try(self, examples: LargeExamples, shape: str, rows: int, deadline: float) -> Large | None:
        try:
            if time.monotonic() > deadline:
                raise OutOfTime
            with sandbox.until((time.monotonic() + deadline) / 2):
                if (large := examples.draw(shape, rows)) is None:
                    self.obstacles[shape] = "too few records met the constraints"
                elif self._differs(large):
                    return large
                elif self._returned:
                    self.reached[shape] = max(large.sizes, default=0)
                elif rows == self.options.rows:
                    self.obstacles[shape] = "the program raised"
        except Rejected as refusal:
            self.obstacles[shape] = refusal.message
        except (OutOfTime, MemoryError) as stop:
            self.obstacles[shape] = f"{'time' if isinstance(stop, OutOfTime) else 'memory'} ran out"
        return None

    def _differs(self, large: Large) -> bool:
        scattered = large.scattered
        first = on_numpy(self.jobs[0], self.inputs, scattered)
        self._returned = not isinstance(first, Raised)
        if self.jobs[0].tables and not self._returned:
            return False  # in so many rows, some operation may always fail
        if self.with_reference:
            expected = try_out(self.jobs[0], self.inputs, as_layout(scattered)).outcome
            return not LargeComparison(tolerant=True).same(expected, with_ties(first, expected))
        same = Unordered(tolerant=not self.options.ieee).same
        runs = [(job, sources) for job in self.jobs for sources in (scattered, large.whole)]
        return not all(same(first, on_numpy(job, self.inputs, data)) for job, data in runs[1:])

    def _halved(self, large: Large, deadline: float) -> Large:
        with suppress(OutOfTime, MemoryError), sandbox.until((time.monotonic() + deadline) / 2):
            count = max(large.sizes, default=0) // 2
            while count and sum(large.sizes) > SMALL_ENOUGH:
                smaller = next(filter(self._differs, self._cuts(large, count)), None)
                large = smaller or large
                count = min(count, max(large.sizes) // 2) if smaller else count // 2
        return large

    def _cuts(self, large: Large, count: int) -> Iterator[Large]:
        for index, (given, size) in enumerate(zip(self.inputs, large.sizes, strict=True)):
            if size and max(size - count, 0) >= given.min_size:
                for start in range(0, size, max(count, size // CUTS_PER_SIZE)):
                    yield large.without(index, start, count)
