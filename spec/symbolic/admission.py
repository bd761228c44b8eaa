"""Finds the special methods by which a user's class changes what the lifter takes for granted."""

import dataclasses
import enum
import inspect
import types
from collections import namedtuple
from typing import Any

from flowlaw.spec.errors import is_ours, is_user_function
from flowlaw.spec.symbolic.values import foreign_base

# The lifter runs or refuses these wherever they matter.
_HANDLED = frozenset(
    {"__call__", "__repr__", "__str__", "__format__", "__bool__", "__post_init__", "__lt__"}
)
_ARITHMETIC = ("__add__", "__sub__", "__mul__", "__truediv__", "__or__", "__and__")
_GENERATORS = ("enum", "collections", "dataclasses", "copyreg")
TUPLE_FIELD = type(vars(namedtuple("Pair", "x y"))["x"])
_GETTERS = (types.FunctionType, types.MemberDescriptorType, TUPLE_FIELD)
_OPERATORS = frozenset(
    {name for cls in (tuple, int) for name in dir(cls) if callable(getattr(cls, name))}
    | {f"__i{name[2:]}" for name in _ARITHMETIC}
    | {"__getattr__", "__reversed__", "__copy__", "__deepcopy__"}
)


def is_generated(function: Any) -> bool:
    """Return whether `dataclass` or `namedtuple` wrote `function`."""
    code = getattr(function, "__code__", None)
    if code is None or code.co_filename != "<string>":
        return False
    home = function.__globals__.get("__name__", "")
    return bool(code.co_qualname.startswith("__create_fn__.") or home.startswith("namedtuple_"))


def _is_handwritten(member: Any) -> bool:
    function = getattr(member, "__func__", member)
    return (
        isinstance(function, types.FunctionType)
        and not is_generated(function)
        and function.__globals__.get("__name__") not in (*_GENERATORS, "reprlib")
        and function.__name__ not in ("__annotate__", "__annotate_func__")
    )


def _is_borrowed(cls: type, name: str, member: Any) -> bool:
    """Return whether an operator is switched off, or set to something that is no function."""
    if name == "__hash__" and member is None:
        return not dataclasses.is_dataclass(cls)
    is_function = isinstance(getattr(member, "__func__", member), types.FunctionType)
    return name in _OPERATORS and name != "__reduce_ex__" and not is_function


def own_operator(cls: type, name: str) -> types.FunctionType | None:
    """Return the user's method `name` of a record, if it is an operator that the lifter runs."""
    if name not in _ARITHMETIC or issubclass(cls, enum.Enum):
        return None
    method = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    return method if type(method) is types.FunctionType and is_user_function(method) else None


def unmodelled(cls: Any) -> str | None:
    """Return why the tuple, dataclass or enum `cls` does not act as such, if it does not."""
    if cls is tuple or is_ours(cls.__module__):
        return None
    is_dataclass = dataclasses.is_dataclass(cls)
    if is_dataclass and not issubclass(cls, enum.Enum) and (foreign := foreign_base(cls)):
        return f"the dataclass {cls.__name__} extends {foreign.__name__}, which is not modelled"
    handled = _HANDLED
    if issubclass(cls, enum.Enum):
        handled = handled - {"__lt__"} | {"__init__", "__new__", "__new_member__"}
    fields = {f.name for f in dataclasses.fields(cls)} if is_dataclass else set()
    fields.update(getattr(cls, "_fields", ()), ("_replace", "_asdict"))
    for base in cls.__mro__:
        if base.__module__ in ("builtins", "typing", "abc", "enum"):
            continue
        for name, member in vars(base).items():
            if name in fields and hasattr(type(member), "__get__"):
                is_own = not isinstance(member, _GETTERS) or _is_handwritten(member)
            else:
                is_special = name.startswith("__") and name not in handled
                is_own = is_special and (_is_handwritten(member) or _is_borrowed(cls, name, member))
            if is_own and not own_operator(cls, name):
                return f"{cls.__name__} defines its own {name}, which is not modelled"
    return None


def is_computed(cls: type, name: str) -> bool:
    """Return whether reading `cls.name` runs the user's code, which may give anything."""
    getters = (
        getattr(type(inspect.getattr_static(cls, name, None)), "__get__", None),
        getattr(inspect.getattr_static(type(cls), name, None), "fget", None),
        getattr(type(cls), "__getattr__", None),
        type(cls).__getattribute__,
    )
    return any(type(f) is types.FunctionType and is_user_function(f) for f in getters)


def shows_itself(cls: type) -> bool:
    """Return whether the user's own code turns objects of `cls` into text."""
    shown = (getattr(cls, name) for name in ("__str__", "__repr__"))
    return not is_ours(cls.__module__) and any(map(_is_handwritten, shown))
