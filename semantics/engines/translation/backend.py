"""The backend that runs a plan's tasks on a real engine. The driver's part is the reference's."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.semantics.engines import failures
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.translation import tasks
from flowlaw.semantics.engines.translation.stages import Piece, Stages
from flowlaw.semantics.outcomes.comparison import Raised, Rows
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import Location, Refused
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.ir.plan import Plan


class Distributed(Reference):
    def __init__(
        self,
        engine: Engine[Any],
        layout: Layout,
        adopted: dict[int, Any],
        dialect: Dialect,
        writes: bool,
    ) -> None:
        """`adopted` holds the inputs that are already on the engine, in place of `layout`'s."""
        super().__init__(layout, dialect, writes)
        sources = [adopted.get(index, parts) for index, parts in enumerate(layout)]
        self._stages = Stages(engine, sources, max(map(len, layout), default=1))

    def partition_count(self, plan: Plan) -> int:
        return self._stages.count(plan)

    def has_run(self, cached: Plan) -> bool:
        return self._stages.has_lowered(cached)

    def pieces(self, root: Plan) -> list[Piece]:
        """Return the partitions of `root`, each with the error that ended it, if one did."""
        try:
            pieces = self._stages.pieces(self._stages.of(root))
        except Exception as failure:  # a sort reads its keys first
            return [([], failure)]
        for _, error in pieces:
            if isinstance(error, Refused):
                raise error
        return pieces

    def _perform(self, action: plan.Action) -> Any:
        if isinstance(action, plan.Take):
            count = action.count
            return self._read(action, [tasks.first, count], count) if count > 0 else []
        return super()._perform(action)

    def _each(self, action: plan.Action, job: Callable[..., Any], *shipped: Any) -> list[Any]:
        return self._read(action, [tasks.summarised, job, shipped])

    def _rows(self, action: plan.Action) -> Rows:
        records = self._read(action, [tasks.whole, iter])
        return Rows(records, (1,) * len(records) if self.is_ordered(action) else None)

    def _read(self, action: plan.Action, last: Sequence[Any], most: int | None = None) -> list[Any]:
        with self._in_tasks(action):
            stage = self._stages.of(action.source).then(action, *last)
            return list(itertools.islice(self._stages.collect(stage), most))


def located(raised: Raised) -> Raised:
    """Return `raised` with the line at which it arose on a worker, if it did."""
    notes = vars(raised.error)
    step = Location(*notes["flowlaw_line"]) if notes.get("flowlaw_line") else None
    where = failures.users_line(notes.get("flowlaw_frames", ())) or step or raised.where
    return Raised(raised.error, where)
