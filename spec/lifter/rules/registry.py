"""The tables of rules for functions and methods, and how a rule is applied."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.spec.lifter import strings
from flowlaw.spec.symbolic import comparisons
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import Method

Rule = Callable[..., Any]
RULES: dict[Any, Rule] = {}
METHODS: dict[tuple[type, str], Rule] = {}
CALLABLES: dict[type, Rule] = {}  # for every instance of a class
SPECIAL: dict[tuple[Any, Any], Rule] = {}  # for a function whose first argument is of a class
LATE: dict[str, Callable[[], dict[Any, Rule]]] = {}  # for a package that only the user imports
_signature = functools.cache(inspect.signature)


def models(*functions: Any) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.update(dict.fromkeys(functions, rule)) or rule


def method(cls: type, *names: str) -> Callable[[Rule], Rule]:
    return lambda rule: METHODS.update({(cls, name): rule for name in names}) or rule


def rule_for(function: Any, arguments: Sequence[Any]) -> Rule | None:
    if (package := type(function).__module__.partition(".")[0]) in LATE:
        return LATE[package]().get(function) if callable(function) else None
    if not inspect.isroutine(function) and type(function) is not type:
        return CALLABLES.get(type(function))
    first = type(arguments[0]) if arguments else None
    return SPECIAL.get((function, first)) or RULES.get(function)


def apply(m: Machine, rule: Rule, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    try:
        _signature(rule).bind(m, *arguments, **keywords)
    except TypeError:
        m.refuse("a call with these arguments is not modelled")
    return rule(m, *arguments, **keywords)


def call_method(m: Machine, bound: Method, arguments: Sequence[Any], keywords: Any) -> Any:
    receiver, name = bound.receiver, bound.function
    if v.class_of(receiver) is str:
        return strings.method(m, receiver, name, arguments, keywords)
    if isinstance(receiver, re.Pattern) and getattr(re, name, None) in RULES:
        return m.call(getattr(re, name), receiver, *arguments, **keywords)
    for cls in v.class_of(receiver).__mro__:
        if (rule := METHODS.get((cls, name))) is not None:
            return apply(m, rule, (receiver, *arguments), keywords)
    m.refuse(f"{v.class_name(receiver)}.{name} is not modelled")


def only_constants(m: Machine, values: Sequence[Any]) -> Sequence[Any]:
    if not all(map(comparisons.is_constant, values)):
        m.refuse("an argument that must be a constant is unknown")
    return values
