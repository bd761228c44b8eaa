"""The numpy backend for a job that may have DataFrames."""

from collections.abc import Mapping, Sequence
from typing import Any

from flowlaw.semantics.outcomes.comparison import Rows
from flowlaw.semantics.relations.results import sheet
from flowlaw.semantics.vector.backend import Vectorized
from flowlaw.semantics.vector.columns import Column
from flowlaw.semantics.vector.relations import execution
from flowlaw.semantics.vector.relations.arrays import Arrays
from flowlaw.semantics.vector.relations.tables import Row, Table
from flowlaw.spec.analysis.frames import Frame, frame_of
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.nodes import Relation


class Tabular(Vectorized):
    """`tables` holds the inputs that are DataFrames. Unless it `writes`, it runs as in a check."""

    def __init__(
        self,
        job: Job,
        sources: Sequence[Sequence[Column]],
        tables: Mapping[int, Table],
        partitions: int = 1,
        writes: bool = False,
    ) -> None:
        super().__init__(sources, job.dialect)
        self.writes, self._options = writes, job.frame_options
        self._tables, self._partitions_of_tables = tables, partitions
        self._notes: dict[str, None] = {}

    @property
    def fallbacks(self) -> list[str]:
        return [*super().fallbacks, *self._notes]

    def _table(self, frame: Frame | None, relation: Relation) -> Table:
        def note(node: Relation, reason: str) -> None:
            makers = [f.where for f in (frame.lineage() if frame else ()) if f.relation is node]
            place = f"{makers[-1]}: " if makers and makers[-1] else ""
            self._notes[f"{place}a DataFrame's step ran row by row: {reason}"] = None

        return execution.query(relation, self._tables, self._partitions_of_tables, note)

    def query(self, relation: Relation) -> list[Row]:
        return self._table(None, relation).rows()

    def rows_of(self, frame: Frame) -> list[Row]:
        return self._table(frame, frame.exposed.relation).rows()

    def as_rows(self, value: Any) -> Rows | None:
        if (frame := value if isinstance(value, Frame) else frame_of(value)) is None:
            return super().as_rows(value)
        options = self._options
        return sheet(frame, self.rows_of(frame), options.checks_schema, options.checks_order)

    def as_arrays(self, value: Any) -> Any:
        if (frame := value if isinstance(value, Frame) else frame_of(value)) is None:
            return super().as_arrays(value)
        return Arrays(frame.schema, self._table(frame, frame.exposed.relation))
