"""The net effect of several writes, of which one replaces only the partitions that it has rows for.

It is one such overwrite, and what is appended to the other partitions.
"""

from collections.abc import Sequence
from typing import Any

from flowlaw.spec.analysis import combination
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.frontends.frames.store import Write
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.inputs.partitions import NULL
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n

DYNAMIC = "overwrite of its partitions"
ELSEWHERE = "append to other partitions"
_BASES = ("overwrite", "error", DYNAMIC)


class Partitions:
    def __init__(self, names: Sequence[str], format: str | None, environment: Environment) -> None:
        self._names, self._format, self._environment = names, format, environment

    def _key(self, column: x.Expr) -> x.Expr:
        """An empty string, a null and the name of its folder are the same partition."""
        for text in ("", NULL) * (column.type is dt.STRING and self._format != "iceberg"):
            column = apply("nullif", self._environment.settings, column, x.literal(text, dt.STRING))
        return column

    def as_kept(self, frame: Frame) -> Frame:
        pairs = zip(frame.names, frame.columns, strict=True)
        columns = [self._key(column) if name in self._names else column for name, column in pairs]
        if columns == frame.columns:
            return frame
        return Frame.of(n.project(frame.relation, columns), frame.names, frame)

    def rows_of(self, old: Frame, new: Frame, kind: Any = "anti") -> Frame:
        """Return the rows of `old` in the partitions where `new` has none, or for "semi" some."""
        settings = self._environment.settings
        pairs = n.Join((old.relation, new.relation), kind, x.TRUE)
        both, width = pairs.but(kind="inner").columns, len(old.names)
        places = map(old.names.index, self._names)
        tests = (apply("<=>", settings, *map(self._key, both[i::width])) for i in places)
        return Frame.of(pairs.but(condition=apply("and", settings, *tests)), old.names)

    def net_effect(self, writes: Sequence[Write]) -> list[Write] | None:
        """`writes` have one target, and only the last is new. None leaves them as they are."""
        *earlier, last = writes
        modes = {write.mode for write in writes}
        is_alike = len({(write.details, write.frame.schema.bare) for write in writes}) == 1
        is_known = last.mode in (DYNAMIC, "append") and modes <= {*_BASES, "append", ELSEWHERE}
        if not (earlier and is_alike and is_known and DYNAMIC in modes):
            return None
        whole = [write.frame for write in earlier if write.mode in _BASES]
        rest = [write.frame for write in earlier if write.mode not in _BASES]
        mode = earlier[0].mode if whole else DYNAMIC
        if last.mode == DYNAMIC:
            whole = [*(self.rows_of(frame, last.frame) for frame in whole), last.frame]
            rest = [self.rows_of(frame, last.frame) for frame in rest]
        else:
            rest.append(self.rows_of(last.frame, whole[0]))
            whole.append(self.rows_of(last.frame, whole[0], "semi"))
        parts = {mode: whole, ELSEWHERE: rest}
        return [
            last._replace(mode=name, frame=self._united(frames), only_adds=frames is rest)
            for name, frames in parts.items()
            if frames
        ]

    def _united(self, frames: list[Frame]) -> Frame:
        if len(frames) == 1:
            return frames[0]
        return combination.combined("union", frames, True, self._environment)
