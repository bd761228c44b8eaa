"""What an operator proposes, before it has a name and a job."""

from collections.abc import Callable
from dataclasses import dataclass

from flowlaw.generators.mutation.steps import SourceStep
from flowlaw.generators.trace.edits import Edit, LoopEdit, Node, Site, StepId
from flowlaw.spec.errors import Location


@dataclass(frozen=True)
class Change:
    label: str  # the step's number, and the variant's or the other step's
    where: Location | None
    before: str
    after: str
    edits: tuple[Edit | LoopEdit, ...]
    steps: tuple[StepId, ...] = ()
    is_redundant: bool = False  # by the rule that belongs to its operator


def change_of(
    step: SourceStep,
    after: object,
    change: Callable[[Site], Node | None],
    variant: int | None = None,
    is_redundant: bool = False,
) -> Change:
    label = f"{step.number}.{variant}" if variant else str(step.number)
    edits = (step.edit(change),)
    return Change(
        label, step.where, str(step.call), str(after), edits, step.ids, is_redundant=is_redundant
    )
