"""Texts of JSON in the form that a query reads from a column."""

import json
import random
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from flowlaw.spec.relations.datatypes import DataType

LONGEST_LIST = 10
_STEP = re.compile(r"\.([^.\[]+)|\[([0-9]+)\]")


def document(
    kind: DataType, leaf: Callable[[DataType, str], Any], chance: random.Random, gaps: float
) -> str:
    """`leaf` gets the name of a field too. `gaps` is the share that are missing or null."""

    def is_there() -> bool:
        return chance.random() >= gaps / 2

    def value(kind: DataType, field: str = "") -> Any:
        if kind.name == "struct":
            fields = [x for x in zip(kind.names, kind.parts, strict=True) if is_there()]
            return {name: value(part, name) if is_there() else None for name, part in fields}
        if kind.is_nested:
            items = [value(kind.parts[-1]) for _ in range(chance.choice((0, 1, 2, 3)))]
            return dict(zip("abc", items, strict=False)) if kind.name == "map" else items
        return leaf(kind, field)

    return json.dumps(value(kind), separators=(",", ":"), default=_plain)


def along(paths: Sequence[str], leaf: Callable[[], Any], chance: random.Random, gaps: float) -> str:
    """Return a document that has a value at most of `paths`, such as `$.user.tags[0]`."""
    root: dict[Any, Any] = {}
    for path in (x for x in dict.fromkeys(paths) if chance.random() >= gaps):
        value = leaf()
        for name, index in reversed(_STEP.findall(path)):
            value = {name: value} if name else [value] * min(int(index) + 1, LONGEST_LIST)
        root = _merged(root, value) if type(value) is dict else root
    return json.dumps(root, separators=(",", ":"), default=_plain)


def _merged(a: Any, b: Any) -> Any:
    if not (type(a) is type(b) is dict):
        return a
    return a | {name: _merged(a[name], x) if name in a else x for name, x in b.items()}


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else str(value)
