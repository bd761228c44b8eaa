"""Nested mappings, lists and text that know their lines, from YAML or from Python.

Only PyYAML's parser is used. No object is ever constructed from a file, and every scalar stays
text, so that `on`, `no` and `1` can be names.
"""

import difflib
import linecache
import reprlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.inputs.files import read_text
from flowlaw.spec.limits import DEEPEST_DOCUMENT

MOST_REPEATED = 100_000
_PLAIN_TAGS = {None, "!", *(f"tag:yaml.org,2002:{x}" for x in ("str", "int", "bool", "seq", "map"))}
_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


@dataclass(frozen=True)
class Value:
    """A part of a description. Each method reads it as one kind of thing, or says what is wrong."""

    data: Any
    where: Location | None

    @property
    def is_empty(self) -> bool:
        return self.data is None

    def error(self, message: str) -> FlowlawError:
        return FlowlawError(message, self.where)

    def entries(self, what: str) -> dict[str, "Value"]:
        if not isinstance(self.data, Mapping):
            raise self._unlike(what, "a mapping")
        parts = {key: self._part(part) for key, part in self.data.items()}
        return {
            Value(key, part.where).name(f"a key of {what}"): part for key, part in parts.items()
        }

    def fields(self, what: str, known: Collection[str]) -> dict[str, "Value"]:
        """Return the entries that have a value. All keys must be `known`."""
        entries = self.entries(what)
        for key, part in entries.items():
            if key not in known:
                close = difflib.get_close_matches(key, known, 1)
                advice = f"did you mean {close[0]!r}?" if close else f"use {', '.join(known)}"
                raise part.error(f"unknown key {key!r} in {what}; {advice}")
        return {key: part for key, part in entries.items() if not part.is_empty}

    def each(self) -> list["Value"]:
        """Return the items of a list. Anything else stands for a list of itself."""
        is_list = isinstance(self.data, list | tuple | set | frozenset)
        return [self._part(item) for item in self.data] if is_list else [self]

    def name(self, what: str) -> str:
        text = str(self.data) if type(self.data) is int else self.data
        if not (isinstance(text, str) and text.strip() and text.isprintable()):
            raise self._unlike(what, "a name")
        return text

    def flag(self, what: str) -> bool:
        if not isinstance(self.data, str | bool) or str(self.data).lower() not in _FLAGS:
            raise self._unlike(what, "true or false")
        return _FLAGS[str(self.data).lower()]

    def count(self, what: str) -> int:
        text = str(self.data) if isinstance(self.data, str | int) else ""
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise self._unlike(what, "a whole number from 1 up")
        return int(text)

    def _part(self, data: Any) -> "Value":
        return data if isinstance(data, Value) else Value(data, self.where)

    def _unlike(self, what: str, wanted: str) -> FlowlawError:
        kinds = {dict: "a mapping", list: "a list", type(None): "nothing"}
        found = kinds.get(type(self.data)) or reprlib.repr(self.data)
        return self.error(f"{what} must be {wanted}, not {found}")


def read_yaml(path: Path) -> Value:
    text = read_text(path)
    linecache.checkcache(str(path))  # errors quote the line as it is now
    reader = _Reader(str(path), yaml.parse(text, yaml.SafeLoader))
    try:
        return reader.document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, str(path), text) from None
    except yaml.reader.ReaderError as error:
        where = Location(str(path), text.count("\n", 0, error.position) + 1)
        raise FlowlawError(f"not valid YAML: {error.reason}", where) from None
    except (ValueError, OverflowError):  # the scanner hands any escape to `chr`
        raise FlowlawError("not valid YAML: an escape names no character", reader.where) from None


def _syntax_error(error: yaml.MarkedYAMLError, file: str, text: str) -> FlowlawError:
    mark, start = error.problem_mark, error.context_mark
    assert mark is not None
    cause = error.problem
    if text[mark.index : mark.index + 1] == "\t":
        cause = "found a tab; use spaces"
    elif error.context == "while scanning an alias":
        cause = 'a bare * starts an alias; write the unknown gate as "*", with quotes'
    elif start is not None and start.line != mark.line:
        cause = f"{cause} ({error.context} that starts on line {start.line + 1})"
    line = min(mark.line, text.rstrip().count("\n") or mark.line) + 1
    return FlowlawError(f"not valid YAML: {cause}", Location(file, line))


class _Reader:
    def __init__(self, file: str, events: Iterator[Any]) -> None:
        self.where = Location(file, 1)
        self._events = events
        self._anchors: dict[str, tuple[Value, int]] = {}  # each with its size, aliases expanded
        self._written = self._repeated = 0

    def document(self) -> Value:
        found = Value(None, self.where)
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0)
                if not (found.is_empty or value.is_empty):
                    raise value.error("a second YAML document starts here; a file holds one graph")
                found = found if value.is_empty else value
        return found

    def _next(self) -> Any:
        event = next(self._events)
        self.where = Location(self.where.file, event.start_mark.line + 1)
        return event

    def _value(self, event: Any, depth: int) -> Value:
        where, before = self.where, self._written + self._repeated
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor))
        if depth > DEEPEST_DOCUMENT:
            raise FlowlawError(f"this is nested more than {DEEPEST_DOCUMENT} deep", where)
        if event.tag not in _PLAIN_TAGS:
            raise FlowlawError(
                f"the tag {event.tag!r} is not allowed; a graph is plain data", where
            )
        self._written += 1
        data: Any
        if isinstance(event, yaml.ScalarEvent):
            data = None if event.implicit[0] and event.value in ("", "~", "null") else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            data = list(self._parts(depth))
        else:
            data = self._mapping(self._parts(depth))
        value = Value(data, where)
        if event.anchor is not None:
            self._anchors[event.anchor] = value, self._written + self._repeated - before
        return value

    def _parts(self, depth: int) -> Iterator[Value]:
        while not isinstance(event := self._next(), yaml.CollectionEndEvent):
            yield self._value(event, depth + 1)

    def _mapping(self, parts: Iterator[Value]) -> dict[str, Value]:
        entries: dict[str, Value] = {}
        for key, part in zip(parts, parts, strict=True):
            if (name := key.name("a key")) in entries:
                raise key.error(f"duplicate key {name!r}; it is also at {entries[name].where}")
            entries[name] = Value(part.data, key.where)
        merged = entries.pop("<<", Value([], None))
        for defaults in merged.each():
            entries = defaults.entries("what << merges") | entries
        return entries

    def _alias(self, anchor: str) -> Value:
        if anchor not in self._anchors:
            raise FlowlawError(f"the alias *{anchor} has no finished anchor above it", self.where)
        value, size = self._anchors[anchor]
        self._repeated += size
        if self._repeated > MOST_REPEATED:
            raise FlowlawError(f"aliases expand to more than {MOST_REPEATED:,} values", self.where)
        return Value(value.data, self.where)
