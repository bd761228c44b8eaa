"""Unknown numbers of items. To compare one with zero is to ask whether there are any."""

from typing import Any

from flowlaw.diff.outlines.forms import form
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import Unknown, place, require_values


class Size(Unknown):
    def __init__(self, label: Term, run: Run) -> None:
        super().__init__(label, run, int)

    def __gt__(self, other: Any) -> Any:
        return bool(self) if type(other) is int and other == 0 else super().__gt__(other)

    def __eq__(self, other: Any) -> Any:
        return not self if type(other) is int and other == 0 else super().__eq__(other)

    def __ne__(self, other: Any) -> Any:
        return bool(self) if type(other) is int and other == 0 else super().__ne__(other)

    def __le__(self, other: Any) -> Any:
        return not self > other if type(other) is int else super().__le__(other)

    def __lt__(self, other: Any) -> Any:
        return not self > other - 1 if type(other) is int else super().__lt__(other)

    def __ge__(self, other: Any) -> Any:
        return self > other - 1 if type(other) is int else super().__ge__(other)

    __hash__ = give_up


class _Length(Size):
    def __init__(self, whole: Unknown) -> None:
        self._whole = form(whole._run, whole)  # as it is now
        super().__init__(term("@length", self._whole), whole._run)

    def __bool__(self) -> bool:
        return self._run.ask(place(self._run), "is true", self._whole)


def length_of(value: Unknown) -> Unknown | None:
    """Return `len(value)`, if it is of a kind that is true just when it has items."""
    if (known := value._length()) is not None:
        return known
    if value._kind is not str and Trait.COLLECTION not in value._traits:
        return None
    require_values([value])
    if Trait.MAPPING in value._traits and not value._is_new:  # a file may have held something else
        value._run.need("has a length", value._label)
    return _Length(value)
