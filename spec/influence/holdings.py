"""What a function holds besides its arguments, under the names by which its code reads it."""

import argparse
import functools
import inspect
import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from flowlaw.spec.errors import is_ours, is_user_class, is_user_function
from flowlaw.spec.influence import sources
from flowlaw.spec.influence.listing import is_followed
from flowlaw.spec.python.captures import ATOMS, captured, outside_source
from flowlaw.spec.python.source import nested_code

UNNAMED = ""  # as is an argument that a `partial` gives by position
Held = Iterator[tuple[str, Any]]


class Holdings:
    """A function is `given` if code may call it by another name than its own."""

    def __init__(self, root: Any) -> None:
        self.functions: dict[FunctionType, None] = {}
        self.given: set[FunctionType] = set()
        self.values: dict[str, list[Any]] = defaultdict(list)  # plain data, as it is now
        self.outside: dict[str, str] = {}  # what each name that is itself a source draws on
        self._modules: list[ModuleType] = []
        self._mentioned: set[str] = set()
        seen: dict[tuple[str, int], Any] = {}
        stack = [(UNNAMED, root)]
        while stack:
            name, value = stack.pop()
            if type(value) in ATOMS:
                self.values[name] += [] if value is None else [repr(value)]
            elif (name, id(value)) not in seen:
                seen[name, id(value)] = value
                stack += self._inside(name, value)
            if not stack:
                named = (pair for module in self._modules for pair in vars(module).items())
                stack += (x for x in named if x[0] in self._mentioned and (x[0], 0) not in seen)
                seen |= {(name, 0): None for name, _ in stack}

    def _inside(self, name: str, value: Any) -> Held:
        cls = type(value)
        if cls is FunctionType and (is_user_function(value) or _is_of_a_job(value)):
            yield from self._of_function(name, value)
        elif cls is FunctionType and value.__closure__ and not _source_of(value):
            yield from (
                (name, x)
                for _, x in captured(value)
                if type(x) is FunctionType and is_user_function(x)
            )
            yield name, vars(value).get("__wrapped__")
        elif cls is functools.partial:
            yield from ((name, value.func), *((name, x) for x in value.args))
            yield from value.keywords.items()
        elif cls is MethodType:
            yield from ((name, value.__func__), (name, value.__self__))
        elif cls in (staticmethod, classmethod, property):
            yield name, value.fget if cls is property else value.__func__
        elif cls is ModuleType:
            self._modules += [value] * is_followed(value)
        elif issubclass(cls, type):
            if is_user_class(value) or _is_of_a_job(value):
                yield from (x for x in vars(value).items() if _is_the_users(*x))
                yield from ((name, base) for base in value.__bases__)
        elif issubclass(cls, list | tuple | set | frozenset | deque | dict):
            if issubclass(cls, set | frozenset) and any(type(x) is not int for x in value):
                self.outside.setdefault(name, sources.SET)
            self.values[name].append(len(value))
            parts = (*value, *value.values()) if issubclass(cls, dict) else value
            yield from ((name, part) for part in parts)
        elif (
            is_user_class(cls) or _is_of_a_job(cls) or cls in (SimpleNamespace, argparse.Namespace)
        ):
            slots = (x for x in getattr(cls, "__slots__", ()) if hasattr(value, x))
            yield from ((name, cls), *((x, getattr(value, x)) for x in slots))
            yield from getattr(value, "__dict__", {}).items()
        elif source := _source_of(value):
            self.outside[name] = source
        else:
            yield name, inspect.getattr_static(value, "__wrapped__", None)

    def _of_function(self, name: str, function: FunctionType) -> Held:
        code = function.__code__
        if name != code.co_name or code.co_name == "__call__":
            self.given.add(function)
        if function not in self.functions:
            self.functions[function] = None
            self._mentioned.update(*(inner.co_names for inner in nested_code(code)))
            parameters = reversed(code.co_varnames[: code.co_argcount])
            yield from zip(parameters, reversed(function.__defaults__ or ()), strict=False)
            yield from (*captured(function), *(function.__kwdefaults__ or {}).items())
            yield from vars(function).items()


def _is_of_a_job(defined: Any) -> bool:
    return is_followed(sys.modules.get(defined.__module__))


def _is_the_users(name: str, value: Any) -> bool:
    """A class also has attributes that Python, or a decorator, keeps for itself."""
    return not name.startswith("__") or type(value) is FunctionType


def _source_of(value: Any) -> str | None:
    cls = type(value)
    if value is os.environ:
        return sources.ENVIRONMENT
    if cls is FunctionType and is_ours(value.__globals__.get("__name__")):
        return None  # a wrapper of ours, whatever name it has taken over
    if inspect.isroutine(value) and not is_ours(cls.__module__):
        home, name = getattr(value, "__module__", None), getattr(value, "__name__", "")
        return outside_source(value) or (sources.source_of(f"{home}.{name}") if home else None)
    return sources.STATE if hasattr(cls, "__next__") else sources.source_of(cls.__module__)


def changed(states: Sequence[Holdings]) -> set[str]:
    """Return the names whose data is not the same in all `states`."""
    first, *later = (state.values for state in states)
    return {x for own in later for x in (*first, *own) if first.get(x, []) != own.get(x, [])}
