"""A program with one small fault."""

from dataclasses import dataclass, field
from typing import Any

from flowlaw.generators.trace.edits import StepId
from flowlaw.spec.errors import Location
from flowlaw.spec.jobs.job import Job


@dataclass(frozen=True)
class Mutant:
    id: str  # the operator, the step's number in the program, and the variant: "MTR-3.2"
    operator: str
    where: Location | None
    before: str
    after: str
    job: Job = field(repr=False, compare=False)
    steps: tuple[StepId, ...] = field(default=(), repr=False)  # all rounds of those it changes
    removed_by: str | None = None  # the reduction rule that would leave it out
    program: Any = field(default=None, repr=False, compare=False)  # what every check accepts

    @property
    def line(self) -> int | None:
        return None if self.where is None else self.where.line

    def __str__(self) -> str:
        return f"{self.id}  {self.where or ''}".rstrip() + f"\n  - {self.before}\n  + {self.after}"
