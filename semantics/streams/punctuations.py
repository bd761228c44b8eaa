"""The sealing protocol: what a producer announces, and when a consumer may go on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from flowlaw.semantics.streams.witnesses import attribute, partition
from flowlaw.spec.streams.graph import Attributes, Stream

Partition = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Punctuation:
    """One producer's vote that a partition is complete. The digest counts its records.

    A `partition` of None closes all those to which nothing was sent.
    """

    key: Attributes
    partition: Partition | None
    producer: int
    digest: int

    def __repr__(self) -> str:
        if self.partition is None:
            return f"seal of the empty partitions by producer {self.producer + 1}"
        values = ", ".join(map("=".join, zip(sorted(self.key), self.partition, strict=True)))
        return f"seal of {values} by producer {self.producer + 1}, digest {self.digest}"


@dataclass(eq=False)
class Ledger:
    """The accounts of one sealed stream into one consumer."""

    stream: Stream
    key: Attributes
    producers: int
    closed: bool = False
    _sent: Counter[tuple[Partition | None, int]] = field(default_factory=Counter)
    _arrived: Counter[tuple[Partition | None, int]] = field(default_factory=Counter)
    _digests: dict[tuple[Partition | None, int], int] = field(default_factory=dict)

    def send(self, record: Any, origin: int) -> None:
        self._sent[partition(record, self.key), origin % self.producers] += 1

    def arrive(self, record: Any, origin: int) -> None:
        self._arrived[partition(record, self.key), origin % self.producers] += 1

    def close(self) -> Iterator[Punctuation]:
        self.closed = True
        for each in self._partitions():
            for producer in range(self.producers):
                yield Punctuation(self.key, each, producer, self._sent[each, producer])

    def punctuate(self, punctuation: Punctuation) -> None:
        self._digests[punctuation.partition, punctuation.producer] = punctuation.digest

    def settles(self, record: Any) -> bool:
        """Whether its partition is complete. A record that lacks the key waits for them all."""
        partitions, own = self._partitions(), partition(record, self.key)
        if all(attribute(record, name) is not None for name in self.key):
            partitions = [own if own in partitions else None]
        return all(
            self._digests.get((each, producer)) == self._arrived[each, producer]
            for each in partitions
            for producer in range(self.producers)
        )

    def _partitions(self) -> list[Partition | None]:
        return list(dict.fromkeys([*(each for each, _ in self._sent), None]))
