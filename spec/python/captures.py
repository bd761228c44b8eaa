"""What a function can reach besides its arguments, and whether any of it can change."""

import dataclasses
import datetime
import decimal
import dis
import enum
import fractions
import functools
import operator
import os
import random
import re
import types
from collections.abc import Iterator
from typing import Any

from flowlaw.spec.errors import function_name, is_ours, is_user_class, is_user_function

ATOMS = frozenset(
    {type(None), bool, int, float, complex, str, bytes, range, re.Pattern}
    | {datetime.date, datetime.datetime, datetime.timedelta, datetime.timezone}
    | {decimal.Decimal, fractions.Fraction}
)
CODE = (
    *(type, types.ModuleType, types.MethodDescriptorType, types.WrapperDescriptorType),
    *(operator.itemgetter, operator.attrgetter, enum.Enum),
)

_CHANCE = ("random", "numpy.random", "uuid", "secrets")
_CLOCKS = ("now", "utcnow", "today")


class Reach(enum.IntEnum):
    FIXED = 0  # nothing can change, so a copy is no different
    REBINDABLE = 1  # only the driver can change it, by assigning to a variable
    MUTABLE = 2  # a task can change it


@functools.lru_cache(maxsize=65_536)
def _scan(code: types.CodeType) -> tuple[frozenset[str], bool]:
    """Return the globals that `code` reads, and whether it assigns a variable it does not own."""
    names, assigns = set(), False
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.add(instruction.argval)
        assigns |= instruction.opname == "STORE_GLOBAL"
        assigns |= instruction.opname == "STORE_DEREF" and instruction.argval in code.co_freevars
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            names |= _scan(inner)[0]
            assigns |= _scan(inner)[1]
    return frozenset(names), assigns


def global_names(code: types.CodeType) -> frozenset[str]:
    """Return the globals and built-ins that `code`, or a function inside it, may read."""
    return _scan(code)[0]


def captured(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """Yield the closure variables and globals that `function` may read, by name."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:
            continue
    for name in sorted(_scan(function.__code__)[0]):
        if name in function.__globals__:
            yield name, function.__globals__[name]


def outside_source(function: Any) -> str | None:
    """Return what a library's function draws on, if its arguments do not decide its result."""
    owner, name = getattr(function, "__self__", None), function_name(function)
    home = f"{getattr(function, '__module__', None) or type(owner).__module__}."
    if isinstance(owner, random.Random) or home.startswith(tuple(f"{x}." for x in _CHANCE)):
        return "chance"
    if function is os.urandom:
        return "chance"
    if isinstance(owner, type) and issubclass(owner, datetime.date):
        return "the clock" if name in _CLOCKS else None
    if home == "time." and name not in ("sleep", "strptime", "mktime"):
        return "the clock"
    return "the environment" if function is os.getenv else None


def why_unmodelled(function: Any) -> str:
    source, name = outside_source(function), function_name(function)
    if source is None:
        return f"`{name}` is not modelled"
    return f"`{name}` is not modelled, since no proof may rest on {source}"


def stands_for_builtin(function: types.FunctionType) -> bool:
    """Return whether `function` is the sandbox's `open`, or one of its like."""
    is_builtin = isinstance(getattr(function, "__wrapped__", None), types.BuiltinFunctionType)
    return is_builtin and is_ours(function.__globals__.get("__name__"))


def is_marker(value: Any) -> bool:
    """Return whether `value` is nothing but an identity, as `object()` is."""
    cls: Any = type(value)
    if cls is object or cls.__eq__ is not object.__eq__ or callable(value):
        return cls is object
    return getattr(value, "__dict__", None) == {} and is_user_class(cls) and cls.__base__ is object


def is_copied(function: types.FunctionType) -> bool:
    """Return whether workers get their own copy of `function`, and do not just import it."""
    ours = is_ours(function.__globals__.get("__name__"))
    return is_user_function(function) or (
        ours and function.__closure__ is not None and not stands_for_builtin(function)
    )


def _is_closed(function: types.FunctionType) -> bool:
    """Most functions on records use nothing but their arguments, which is quick to see."""
    held = function.__closure__, function.__defaults__, function.__kwdefaults__, function.__dict__
    return not any(held) and not any(_scan(function.__code__))


def reach(value: Any) -> Reach:
    """Return how `value`, or anything that it refers to, can change."""
    worst, seen, stack = Reach.FIXED, set(), [value]
    while stack:
        item = stack.pop()
        cls = type(item)
        if cls in ATOMS or id(item) in seen:
            continue
        seen.add(id(item))
        if cls is tuple:
            stack += item
        elif cls is types.FunctionType:
            if _is_closed(item) or not is_copied(item):
                continue
            if _scan(item.__code__)[1] or item.__dict__.keys() - {"__wrapped__"}:
                return Reach.MUTABLE
            variables = [found for _, found in captured(item)]
            if item.__closure__ or not all(callable(v) or isinstance(v, CODE) for v in variables):
                worst = Reach.REBINDABLE
            stack += (*variables, item.__defaults__, *(item.__kwdefaults__ or {}).values())
        elif isinstance(item, tuple | frozenset):
            stack += item
        elif cls is types.BuiltinFunctionType:
            stack.append(item.__self__)
        elif cls is functools.partial:
            stack += (item.func, *item.args, *item.keywords.values())
        elif isinstance(item, CODE) or getattr(cls, "shared_with_tasks", False):
            continue
        elif dataclasses.is_dataclass(item) and cls.__dataclass_params__.frozen:
            stack += (getattr(item, name) for name in cls.__dataclass_fields__)
        else:
            return Reach.MUTABLE
    return worst
