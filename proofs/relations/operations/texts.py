"""The functions of strings that the solver knows. None means that a call is not modelled."""

import re

from flowlaw.proofs.relations.operations.synonyms import plain_text
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations.expressions import Call

_TESTS = {"startswith": t.prefix, "endswith": t.suffix, "contains": t.contains}
_PLACE = t.Symbol("instr", t.INT, compute=lambda text, part: text.find(part) + 1)
_TO_THE_END = 2**31 - 1  # no string is longer


def _like(text: Term, pattern: str) -> Term | None:
    if (found := re.fullmatch(r"(%*)([^%_\\]*)(%*)", pattern)) is None:
        return None
    if pattern and not found[2]:
        return t.TRUE
    tests = [[t.eq, t.prefix], [t.suffix, t.contains]]
    return tests[bool(found[1])][bool(found[3])](text, t.const(found[2]))


def _searched(text: Term, pattern: str) -> Term | None:
    """A pattern of plain words. `$` is left out, since it also matches before a last newline."""
    pattern = re.sub(r"\A\.\*(?=\w)|(?<=\w)\.\*\Z", "", pattern)  # which a search does not need
    if (plain := plain_text(pattern.removeprefix("^"))) is not None:
        return (t.prefix if pattern[0] == "^" else t.contains)(text, t.const(plain))
    parts = pattern.split("|")
    if group := re.fullmatch(r"([^()|]*)\((?:\?:)?([^()]*)\)([^()|]*)", pattern):
        parts = [group[1] + part + group[3] for part in group[2].split("|")]
    options = [re.fullmatch(r"(\^?)([\w @/:,-]*)", part, re.ASCII) for part in parts]
    if None in options:
        return None
    return t.or_(*((t.prefix if o[1] else t.contains)(text, t.const(o[2])) for o in options if o))


def _part(call: Call, text: Term, position: Term, size: Term) -> Term | None:
    if not t.is_const(position, size) or size.data < 0:
        return None
    if position.data >= 1:
        size = t.length(text) if size.data == _TO_THE_END else size
        return t.substring(text, t.const(position.data - 1), size)
    if call.settings.is_postgres or not 0 < -position.data <= size.data:
        return None
    start = t.add(t.length(text), position)
    return t.ite(t.lt(start, t.ZERO), text, t.substring(text, start, t.neg(position)))


def computed(call: Call, values: list[Term]) -> Term | None:
    match (name := call.name), values:
        case "concat_text", _:
            return t.concat(*values)
        case "length_text", [text]:
            return t.length(text)
        case "like", [text, pattern] if t.is_const(pattern):
            return _like(text, pattern.data)
        case "rlike", [text, pattern] if t.is_const(pattern):
            return _searched(text, pattern.data)
        case "instr", [text, part]:
            place = _PLACE(text, part)
            return t.ite(t.contains(text, part), t.ite(t.lt(place, t.ONE), t.ONE, place), t.ZERO)
        case "substring_text", [text, position, size]:
            return _part(call, text, position, size)
        case "left_text", [text, size]:
            return _part(call, text, t.ONE, size)
        case _, [text, part] if name in _TESTS:
            return _TESTS[name](text, part)
    return None
