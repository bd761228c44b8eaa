"""What is known about where records lie, and what is left of that after a step."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from flowlaw.spec.access.fields import Path, is_within

Fields = tuple[Path, ...]
Copies = Mapping[Path, Path]  # for a field of each output, the field of the input that it equals

EVERYTHING: Copies = {(): ()}
KEY: Path = (0,)


@dataclass(frozen=True)
class Properties:
    """Globally, records that agree on `fields` share a task. Locally, they follow `order`."""

    partitioning: Literal["random", "hash", "range"] = "random"
    fields: Fields = ()
    order: Fields = ()

    def gathers(self, key: Fields) -> bool:
        """Return whether records with equal `key` are sure to be in one task."""
        return bool(self.fields) and all(
            any(is_within(field, part) for part in key) for field in self.fields
        )

    def is_ordered(self, key: Fields) -> bool:
        return self.order[: len(key)] == key

    def is_grouped(self, key: Fields) -> bool:
        return set(self.order[: len(key)]) == set(key)

    def after(self, copies: Copies) -> "Properties":
        sources = {source: copy for copy, source in reversed(list(copies.items()))}
        fields, order = traced(self.fields, sources), self.order
        while len(traced(order, sources)) < len(order):
            order = order[:-1]
        if len(fields) < len(self.fields):
            return Properties(order=traced(order, sources))
        return Properties(self.partitioning, fields, traced(order, sources))

    def useful_for(self, keys: Collection[Fields]) -> "Properties":
        """Return the part of these properties that a step with one of `keys` could use."""
        order = self.order if any(map(self.is_grouped, keys)) else ()
        if any(map(self.gathers, keys)):
            return Properties(self.partitioning, self.fields, order)
        return Properties(order=order)

    def __str__(self) -> str:
        placed = f"{self.partitioning} on {spelled(self.fields)}" if self.fields else "random"
        return placed + (f", ordered by {spelled(self.order)}" if self.order else "")


def traced(fields: Fields, links: Mapping[Path, Path]) -> Fields:
    """Return where `links` take each of `fields`, less those that they take nowhere."""
    found = (
        next((to + f[len(start) :] for start, to in links.items() if is_within(f, start)), None)
        for f in fields
    )
    return tuple(path for path in found if path is not None)


def value_at(record: Any, path: Path) -> Any:
    """Return a field of `record`. All records that lack the field agree on it."""
    try:
        for part in path:
            is_attribute = isinstance(part, str) and not isinstance(record, Mapping)
            record = getattr(record, part) if is_attribute else record[part]
    except (LookupError, AttributeError, TypeError):
        return None
    return record


def spelled(fields: Fields) -> str:
    return ", ".join(
        "r" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
        for path in fields
    )
