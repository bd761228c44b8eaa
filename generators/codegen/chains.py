"""Calls in a row."""

from dataclasses import dataclass, replace

from flowlaw.generators.codegen.layout import INDENT, laid_out

WIDTH = 88


@dataclass(frozen=True)
class Chain:
    start: str
    calls: tuple[str, ...] = ()
    link: str = "."  # Beam's is " | "

    def then(self, *calls: str) -> "Chain":
        return replace(self, calls=(*self.calls, *calls))

    def __str__(self) -> str:
        return self.link.join([self.start, *self.calls])

    def statement(self, opening: str, indent: str = INDENT) -> str:
        return laid_out(opening, str(self), indent, WIDTH)
