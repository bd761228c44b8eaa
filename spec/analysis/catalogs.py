"""What SQL text needs from whoever knows the tables."""

from typing import Any, Protocol

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment


class Catalog(Protocol):
    def frame_named(self, parts: tuple[str, ...]) -> Frame:
        """Return a view or a table, or raise as Spark does. `parquet.`/path`` is a name too."""

    def registered_function(self, name: str, args: tuple[s.Syntax, ...]) -> s.Syntax | None:
        """Return the call of the user's function `name`, if there is one."""

    def environment(self) -> Environment: ...

    def rows_of(self, frame: Frame) -> list[tuple[Any, ...]]: ...
