"""A backend that notes when each step was made, and by which calls."""

import sys
from types import FrameType
from typing import NamedTuple

from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.errors import Location, caller_location, is_user_frame
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.python.calls import CallSite


class Stamp(NamedTuple):
    time: int
    path: tuple[object, ...]  # through all code, a library's too
    calls: tuple[CallSite, ...]  # the user's, innermost first
    where: Location | None


class Stamping(Reference):
    """Gives each step a location object of its own, which so identifies it."""

    def __init__(self, layout: Layout, dialect: Dialect) -> None:
        super().__init__(layout, dialect)
        self.dialect = dialect
        self.stamps: dict[int, Stamp] = {}

    def locate(self) -> Location | None:
        where, frames = self._line(), []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code is not execute.__code__:
            frames.append(frame)
            frame = frame.f_back
        path = tuple((x.f_code, x.f_lasti) for x in frames)
        calls = tuple(map(CallSite.of, filter(is_user_frame, frames)))
        self.stamps[id(where)] = Stamp(len(self.stamps), path, calls, where)
        return where

    def _line(self) -> Location | None:
        return caller_location()

    def stamp(self, where: Location | None) -> Stamp:
        return self.stamps.get(id(where), Stamp(-1, (), (), where))
