"""What may vary in a stream, besides the order of its records."""

from dataclasses import dataclass
from enum import IntEnum


class Anomaly(IntEnum):
    """The labels of the conference paper. Each allows all that the ones before it allow."""

    Async = 0
    Run = 1
    Inst = 2
    Diverge = 3


class Cause(IntEnum):
    """The labels of the journal paper: whether a read or stored state is to blame."""

    Async = 0
    NDRead = 1
    Taint = 2


@dataclass(frozen=True, slots=True)
class Label:
    """A stream's label in both vocabularies. `a | b` labels the merged stream."""

    anomaly: Anomaly = Anomaly.Async
    cause: Cause = Cause.Async

    def __or__(self, other: "Label") -> "Label":
        return Label(max(self.anomaly, other.anomaly), max(self.cause, other.cause))

    def __str__(self) -> str:
        return "Async" if self == ASYNC else f"{self.anomaly.name} ({self.cause.name})"


ASYNC = Label()
