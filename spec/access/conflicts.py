"""When two steps may change places: the conditions of Hueske et al., "Opening the Black Boxes in
Data Flow Optimization" (2012), and one for exceptions.

The conditions are sufficient, not necessary. Each check returns why it fails, or None.
"""

from dataclasses import dataclass

from flowlaw.spec.access import fields
from flowlaw.spec.access.fields import Access, Fields, Path
from flowlaw.spec.errors import Location
from flowlaw.spec.ir import types


@dataclass(frozen=True)
class Operator:
    """A step, as far as reordering is concerned."""

    method: str
    access: Access
    where: Location | None = None
    key: Fields | None = None  # if it works on whole groups

    def __str__(self) -> str:
        return f"the {self.method}" + (f" at {self.where}" if self.where else "")


def aggregation(
    method: str, record: types.Type, key: Path = (0,), where: Location | None = None
) -> Operator:
    """Return a step that keeps the key, and makes one record of all the rest of each group."""
    keys = frozenset(path for path in fields.leaves(record) if fields.is_within(path, key))
    rest = frozenset(fields.leaves(record)) - keys
    copies = {path: path for path in keys}
    access = Access(record, record, copies, dict.fromkeys(rest, rest), decides=keys)
    return Operator(method, access, where, keys)


def overlap(some: Fields, others: Fields) -> Fields:
    """Return those of `some` that are one of `others`, or lie inside or around one."""
    return frozenset(
        a for a in some if any(fields.is_within(a, b) or fields.is_within(b, a) for b in others)
    )


def read_only_conflict(first: Operator, second: Operator) -> str | None:
    """ROC: all that the two share is fields that both only read."""
    for reader, writer in ((second, first), (first, second)):
        if shared := overlap(reader.access.reads, writer.access.writes):
            return f"{reader} reads {fields.describe(shared)}, which {writer} writes"
    if shared := overlap(first.access.writes, second.access.writes):
        return f"{first} and {second} both write {fields.describe(shared)}"
    return None


def key_group_preservation(step: Operator, grouping: Operator) -> str | None:
    """KGP: `step` passes on or drops each group of `grouping` as a whole."""
    if grouping.key is None:
        return None
    if step.key is not None:
        return None if step.key == grouping.key else f"{step} and {grouping} group by other keys"
    most = step.access.emits[1]
    if most is None or most > 1:
        return f"{step} may emit several records for one, which changes the groups of {grouping}"
    if others := step.access.decides - grouping.key:
        return f"{step} drops records by {fields.describe(others)}, outside the key of {grouping}"
    return None


def exposure(step: Operator, other: Operator) -> str | None:
    """Whether `step` raises must not depend on whether `other` has dropped records before it."""
    if step.access.raises is None or other.access.emits[0] > 0:
        return None
    cause = f" on {fields.describe(step.access.raises)}" if step.access.raises else ""
    return f"{step} may raise{cause}, for a record that {other} drops"


def obstacle(first: Operator, second: Operator) -> str | None:
    """Return why `second`, which takes the output of `first`, may not run before it as it is."""
    if conflict := read_only_conflict(first, second):
        return conflict
    for step, other in ((second, first), (first, second)):
        if reason := key_group_preservation(step, other) or exposure(step, other):
            return reason
        # A function can tell types and lengths apart without reading any field.
        if step.access.result != step.access.record:
            return f"{step} changes the type of the records"
    return None
