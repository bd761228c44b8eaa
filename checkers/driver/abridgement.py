"""Shortens long values for a report, around the part that matters."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any

from flowlaw.semantics.outcomes.comparison import Comparison, Line, Raised, Readings, Rows

WIDEST, WIDEST_PART, CONTEXT = 300, 80, 60
MANY = 4  # fields with one and the same value, which shrinking has left there
_ROUGHLY = Comparison(tolerant=True)


def clipped(text: str) -> str:
    return text if len(text) <= WIDEST else f"{text[: WIDEST - 60]} ... {text[-55:]}"


def _in_full(value: Any) -> str:
    if isinstance(value, Rows):
        return ", ".join(map(repr, value.records)) or "no rows"
    return repr(value)


def _fields(value: Any) -> dict[str, Any] | None:
    """Return the parts of a record, each under the text that introduces it."""
    if isinstance(value, Mapping):
        return {f"{key!r}: ": part for key, part in value.items()}
    if isinstance(value, tuple):
        names = getattr(value, "_fields", None) or getattr(value, "__fields__", None)
        names = names or (f"[{i}]" for i in range(len(value)))
        return {f"{name}=": part for name, part in zip(names, value, strict=False)}
    if dataclasses.is_dataclass(type(value)) and not isinstance(value, Rows | Raised):
        return {f"{f.name}=": getattr(value, f.name) for f in dataclasses.fields(value)}
    return None


def _enclosed(record: Any, parts: list[str]) -> str:
    name = "" if type(record) is tuple else type(record).__name__
    inside = ", ".join(parts)
    return f"{{{inside}}}" if isinstance(record, Mapping) else f"{name}({inside})"


def abridged(value: Any) -> str:
    """Return `value` as text. A wide record shows the fields that stand out."""
    text = _in_full(value)
    return text if len(text) <= WIDEST else clipped(_brief(value))


def _brief(value: Any) -> str:
    if len(text := _in_full(value)) <= WIDEST_PART:
        return text
    if isinstance(value, Rows):
        return ", ".join(map(_brief, value.records))
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    if (fields := _fields(value)) is None:
        return text
    texts = {name: _brief(part) for name, part in fields.items()}
    usual = [text for text, count in Counter(texts.values()).items() if count >= MANY]
    if not usual and type(value) is tuple:
        return _enclosed(value, list(texts.values()))
    parts = [name + text for name, text in texts.items() if text not in usual]
    rest = f"{len(texts) - len(parts)} fields that are {' or '.join(usual)}"
    return _enclosed(value, parts + [rest] * bool(usual))


def contrasted(a: Any, b: Any) -> tuple[str, str]:
    """Return two values as text. Long ones show where they differ."""
    ours, theirs = _contrasted(a, b, WIDEST)
    return clipped(ours), clipped(theirs)


def _contrasted(a: Any, b: Any, widest: int = WIDEST_PART) -> tuple[str, str]:
    texts = _in_full(a), _in_full(b)
    if max(map(len, texts)) <= widest:
        return texts
    if isinstance(a, Line) and isinstance(b, Line):
        return _of_lines(a, b) or _around_difference(*texts)
    if isinstance(a, Rows | list) and isinstance(b, Rows | list):
        xs, ys = (x.records if isinstance(x, Rows) else x for x in (a, b))
        return _of_records(xs, ys) or _around_difference(*texts)
    ours, theirs = _fields(a), _fields(b)
    if ours is None or theirs is None:
        return _around_difference(*texts) if type(a) is type(b) else (_brief(a), _brief(b))
    parts: tuple[list[str], list[str]] = [], []
    for name in ours | theirs:
        if name not in ours or name not in theirs:
            parts[name in theirs].append(name + _brief((ours | theirs)[name]))
        elif not _ROUGHLY.same(ours[name], theirs[name]):
            for side, text in zip(parts, _contrasted(ours[name], theirs[name]), strict=True):
                side.append(name + text)
    if not any(parts):
        return _around_difference(*texts)
    return _enclosed(a, [*parts[0], "..."]), _enclosed(b, [*parts[1], "..."])


def _of_records(a: list[Any], b: list[Any]) -> tuple[str, str] | None:
    only_a, only_b = _ROUGHLY.unmatched(a, b)
    if only_a and only_b:
        ours, theirs = _contrasted(only_a[0], only_b[0], WIDEST // 2)
    elif only_a or only_b:
        ours, theirs = (_brief(Rows(only)) if only else "" for only in (only_a, only_b))
    else:
        return None

    def with_rest(text: str, records: list[Any], shown: int) -> str:
        rest = len(records) - shown
        if not text:
            return f"only the {rest} that both have" if rest else "no rows"
        return text + f" and {rest} more" * bool(rest)

    return (
        with_rest(ours, a, 1 if only_a and only_b else len(only_a)),
        with_rest(theirs, b, 1 if only_a and only_b else len(only_b)),
    )


def _of_lines(a: Line, b: Line) -> tuple[str, str] | None:
    """Look into the collection in which two lines differ, since its order may hide the item."""
    for x, y in zip(a.parts(), b.parts(), strict=False):
        if not _ROUGHLY.same(x, y):
            if not (isinstance(x, Readings) and isinstance(y, Readings)):
                return None
            found, start = _of_records(x[0].records, y[0].records), a.parts()[0][:CONTEXT]
            return found and (f"{start}{found[0]} ...", f"{start}{found[1]} ...")
    return None


def _around_difference(a: str, b: str) -> tuple[str, str]:
    place = next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )
    if place == 0:
        return clipped(a), clipped(b)
    start, end = max(place - CONTEXT, 0), place + CONTEXT

    def window(text: str) -> str:
        return "... " * bool(start) + text[start:end] + " ..." * (end < len(text))

    return window(a), window(b)
