"""Rules for regular expressions. What a pattern finds is known only to be a function."""

import functools
import re
from collections.abc import Callable
from typing import Any

from flowlaw.spec import terms as t
from flowlaw.spec.lifter import numbers, strings
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine, Raise
from flowlaw.spec.lifter.rules.registry import RULES, Rule, method, only_constants

_FINDERS = (re.match, re.search, re.fullmatch)


def _regular(function: Any, returns: type) -> Rule:
    def rule(m: Machine, pattern: Any, *arguments: Any) -> Any:
        if not isinstance(pattern, str | re.Pattern):
            m.refuse("a pattern that is no constant is not modelled")
        compiled = numbers.natively(re.compile, pattern)
        if returns is list and compiled.groups > (function is re.findall):
            m.refuse("a pattern with groups is not modelled")
        if len(arguments) != 1 + (function is re.sub) or v.terms_in(arguments[:-1]):
            m.refuse("these arguments of a pattern are not modelled")
        if returns is not bool:
            return strings.opaque(m, function, returns, (compiled, *arguments))
        text = m.force(arguments[0])
        found = v.as_term(strings.opaque(m, _takes_part(function, 0), bool, (compiled, text)))
        return v.choose([(found, v.Match(function, compiled, text)), (t.not_(found), None)])

    return rule


@functools.cache
def _takes_part(find: Any, index: int) -> Callable[..., bool]:
    return lambda *given: (found := find(*given)) is not None and found[index] is not None


@functools.cache
def _captures(find: Any, index: int) -> Callable[..., str]:
    return lambda *given: ((found := find(*given)) and found[index]) or ""


@method(re.Match, "group")
def _group(m: Machine, match: v.Match, name: Any = 0, /) -> Any:
    find, pattern = m.force(match.find), m.force(match.pattern)
    if type(name := m.force(name)) not in (int, str):
        m.refuse("a group that is not named by a constant is not modelled")
    if (index := pattern.groupindex.get(name, name)) not in range(pattern.groups + 1):
        raise Raise(IndexError)
    given = pattern, match.text
    text = strings.opaque(m, _captures(find, index), str, given)
    if index == 0:
        return text
    present = v.as_term(strings.opaque(m, _takes_part(find, index), bool, given))
    return v.choose([(present, text), (t.not_(present), None)])


@method(re.Match, "groups")
def _groups(m: Machine, match: v.Match, /) -> tuple[Any, ...]:
    return tuple(_group(m, match, i + 1) for i in range(m.force(match.pattern).groups))


RULES |= {function: _regular(function, bool) for function in _FINDERS}
RULES |= {f: _regular(f, str if f is re.sub else list) for f in (re.sub, re.split, re.findall)}
RULES[re.compile] = lambda m, *given: numbers.natively(re.compile, *only_constants(m, given))
