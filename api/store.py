"""Keeps a test's last counterexample, to be replayed first in the next run.

A file is JSON with a format version. Records are rebuilt from the check's own input types, so
loading names no class and runs no code.
"""

import datetime
import decimal
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types
from flowlaw.spec.output import write_atomically

FORMAT_VERSION = 1
_AS_TEXT: dict[type, tuple[Any, Any]] = {
    float: (repr, float),
    bytes: (bytes.hex, bytes.fromhex),
    decimal.Decimal: (str, decimal.Decimal),
    datetime.date: (datetime.date.isoformat, datetime.date.fromisoformat),
    datetime.datetime: (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
}


def _encode(value: Any, kind: Any) -> Any:
    match kind:
        case types.Scalar(cls):
            return _AS_TEXT[cls][0](value) if cls in _AS_TEXT else value
        case types.OneOf(options):
            index = next(i for i, option in enumerate(options) if types.conforms(value, option))
            return [index, _encode(value, options[index])]
        case types.Struct(_, _, fields):
            return list(map(_encode, kind.split(value), fields))
        case types.Many(_, element):
            return [_encode(item, element) for item in kind.split(value)]
    return None


def _decode(data: Any, kind: Any) -> Any:
    match kind:
        case types.Scalar(cls):
            return _AS_TEXT[cls][1](data) if cls in _AS_TEXT else data
        case types.OneOf(options):
            return _decode(data[1], options[data[0]])
        case types.Struct(_, _, fields):
            return kind.build(map(_decode, data, fields))
        case types.Many(cls, element):
            return cls(_decode(item, element) for item in data)
    return kind.value


class Slot:
    """The file for one check in one test."""

    def __init__(self, folder: Path, name: str, inputs: Sequence[Input]) -> None:
        self.kinds = [given.type for given in inputs]
        signature = [name, *(kind and types.describe(kind) for kind in self.kinds)]
        self.path = folder / f"{hashlib.sha256(repr(signature).encode()).hexdigest()[:24]}.json"

    def _mapped(self, f: Any, inputs: Any) -> list[Any]:
        pairs = zip(inputs, self.kinds, strict=True)
        return [[[f(record, kind) for record in part] for part in parts] for parts, kind in pairs]

    def load(self) -> list[Layout]:
        """Return the stored layouts. A file that does not fit is only a lost shortcut."""
        with suppress(Exception):
            stored = json.loads(self.path.read_text(encoding="utf-8"))
            if stored["version"] == FORMAT_VERSION:
                return [self._layout(x["inputs"], int(x["schedule"])) for x in stored["layouts"]]
        return []

    def _layout(self, inputs: Any, schedule: int) -> Layout:
        layout = Layout(self._mapped(_decode, inputs), schedule)
        # A record of another type could refute a claim that is true.
        for records, kind in zip(layout.records, self.kinds, strict=True):
            if kind is None or not all(types.conforms(record, kind) for record in records):
                raise ValueError("a stored record is not of its input's type")
        if not all(layout):
            raise ValueError("a stored input has no partition")
        return layout

    def save(self, layouts: Sequence[Layout]) -> None:
        if None in self.kinds:
            return
        with suppress(Exception):  # the verdict matters more than the shortcut
            stored = [{"inputs": self._mapped(_encode, x), "schedule": x.schedule} for x in layouts]
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, json.dumps({"version": FORMAT_VERSION, "layouts": stored}))
