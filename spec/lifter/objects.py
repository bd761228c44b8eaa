"""Attributes and calls of real objects: records, modules, stand-ins and callable instances."""

import dataclasses
import enum
import functools
import inspect
import logging
import operator
import re
import types
from collections.abc import Sequence
from typing import Any

from flowlaw.spec.backend import Group
from flowlaw.spec.errors import Refused, Unsupported, function_name, is_ours, is_user_function
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.spark_context import SparkContext, SparkSession
from flowlaw.spec.frontends.spark_modules import ResultIterable
from flowlaw.spec.lifter import containers, hooks, loops, scopes
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine, Raise
from flowlaw.spec.lifter.values import Closure, Collection, Method

_STAND_INS = (Dataset, SparkContext, SparkSession)
_BUILT_IN = (bool, int, float, str, tuple, type(None))


def is_liftable(function: types.FunctionType) -> bool:
    if getattr(function, "lowers", False):
        return False
    return is_user_function(function) or is_ours(function.__globals__.get("__name__"))


def attribute(m: Machine, owner: Any, name: str) -> Any:
    owner = m.force(owner)
    cls = v.class_of(owner)
    if name.startswith("__") or isinstance(owner, Closure | Method | v.Lazy | Raise):
        m.refuse(f"the attribute {name} is not modelled")
    if isinstance(owner, Collection) or cls in _BUILT_IN:
        if not hasattr(cls, name) and cls not in (Group, v.DictView):
            raise Raise(AttributeError)
        if not callable(getattr(cls, name, None)):
            m.refuse(f"the attribute {name} is not modelled")
        return Method(owner, name)
    if cls in v.MOMENTS or isinstance(owner, v.Match):
        if not hasattr(cls, name):
            raise Raise(AttributeError)
        if name in v.MOMENT_FIELDS:
            return m.call(Method(owner, name))
        if not callable(getattr(cls, name)):
            m.refuse(f"the attribute {name} is not modelled")
        return Method(owner, name)
    if isinstance(owner, re.Pattern | logging.Logger) or name in ("_replace", "_asdict"):
        if callable(getattr(cls, name, None)) and not isinstance(owner, type):
            return Method(owner, name)
    if isinstance(owner, types.ModuleType | type) or (
        isinstance(owner, enum.Enum) and name in ("name", "value")
    ):
        if not hasattr(owner, name):
            m.refuse(f"{owner!r} has no attribute {name}")
        return scopes.adopt(getattr(owner, name))
    if isinstance(owner, tuple) and name in getattr(cls, "_fields", ()):
        return owner[cls._fields.index(name)]  # type: ignore[attr-defined]
    return _instance_attribute(m, owner, name)


def _instance_attribute(m: Machine, owner: Any, name: str) -> Any:
    cls = type(owner)
    found = inspect.getattr_static(owner, name, containers.MISSING)
    if found is containers.MISSING and not hasattr(cls, "__getattr__"):
        if isinstance(owner, tuple) or v.is_record(owner):
            raise Raise(AttributeError)
    if found is containers.MISSING or isinstance(cls.__getattribute__, types.FunctionType):
        m.refuse(f"{cls.__name__}.{name} is not modelled")
    if isinstance(found, property):
        return getattr(owner, name) if isinstance(owner, _STAND_INS) else m.call(found.fget, owner)
    if name in getattr(owner, "__dict__", ()) or isinstance(found, types.MemberDescriptorType):
        return scopes.adopt(getattr(owner, name))
    if isinstance(found, types.FunctionType):
        return Method(owner, found)
    if isinstance(found, staticmethod | classmethod):
        return Method(cls, found.__func__) if isinstance(found, classmethod) else found.__func__
    if hasattr(type(found), "__get__"):
        m.refuse(f"{cls.__name__}.{name} is not modelled")
    return scopes.adopt(found)


def call_object(m: Machine, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
    if getattr(function, "lowers", False) is True:
        return _lower(m, function, arguments, keywords)
    if isinstance(function, types.MethodType | types.BuiltinMethodType):
        owner = function.__self__
        if isinstance(function, types.MethodType) and not isinstance(owner, logging.Logger):
            return m.call(function.__func__, scopes.adopt(owner), *arguments, **keywords)
        if owner is not None and not isinstance(owner, types.ModuleType | type):
            method = attribute(m, scopes.adopt(owner), function.__name__)
            return m.call(method, *arguments, **keywords)
    elif isinstance(function, types.MethodDescriptorType) and arguments:
        receiver = m.force(arguments[0])
        if not issubclass(v.class_of(receiver), function.__objclass__):
            raise Raise(TypeError)
        if function.__objclass__ is dict and receiver.cls is not dict:
            m.refuse("a method of dict is applied to a subclass, which may have its own")
        return m.call(Method(receiver, function.__name__), *arguments[1:], **keywords)
    elif type(function) is functools.partial:
        given = {name: scopes.adopt(x) for name, x in function.keywords.items()} | keywords
        return m.call(function.func, *scopes.adopt(function.args), *arguments, **given)
    elif type(function) in (operator.itemgetter, operator.attrgetter) and len(arguments) == 1:
        found = tuple(_fetch(m, function, arguments[0], name) for name in function.__reduce__()[1])
        return found if len(found) > 1 else found[0]
    elif function is SparkContext and m.on_driver and not arguments and keywords == {"conf": None}:
        return SparkContext()
    elif isinstance(function, type):
        return construct(m, function, arguments, keywords)
    elif isinstance(
        call := inspect.getattr_static(type(function), "__call__", 0), types.FunctionType
    ):
        return m.call(call, function, *arguments, **keywords)
    elif not callable(function) and (
        v.class_of(function) in _BUILT_IN or isinstance(function, Collection)
    ):
        raise Raise(TypeError)
    m.refuse(f"`{function_name(function)}` is not modelled")


def _fetch(m: Machine, getter: Any, owner: Any, name: Any) -> Any:
    if type(getter) is operator.itemgetter:
        return containers.get_item(m, owner, name)
    return functools.reduce(functools.partial(attribute, m), name.split("."), owner)


def _lower(m: Machine, method: Any, arguments: Sequence[Any], keywords: Any) -> Any:
    """Call a front-end method, which builds the plan and hands any action to the backend."""
    if not m.on_driver:
        m.refuse("a dataset is used inside a function on records, or in a loop of unknown length")
    try:
        return scopes.adopt(method(*map(m.force, arguments), **keywords))
    except (Raise, Unsupported):
        raise
    except Refused as refusal:
        m.refuse(refusal.error.message)
    except (TypeError, ValueError, AttributeError):
        m.refuse(f"these arguments of {method.__name__} are not modelled")


def construct(m: Machine, cls: Any, arguments: Sequence[Any], keywords: Any) -> Any:
    if issubclass(cls, Exception):
        makers = cls.__init__, cls.__new__
        if (
            keywords
            or issubclass(cls, UnicodeError | OSError | ExceptionGroup)
            or any(isinstance(maker, types.FunctionType) for maker in makers)
        ):
            m.refuse(f"creating {cls.__name__} objects is not modelled")
        return Raise(cls)
    if cls in (Group, ResultIterable):
        return Collection(Group, loops.drain(m, *arguments))
    if hasattr(cls, "__total__") and issubclass(cls, dict):
        return m.call(dict, *arguments, **keywords)
    generated = cls.__new__ if issubclass(cls, tuple) else cls.__init__
    if getattr(getattr(generated, "__code__", None), "co_filename", "") != "<string>" or any(
        hasattr(cls, hook) for hook in ("__post_init__", "__getattr__")
    ):
        m.refuse(f"creating {cls.__name__} objects is not modelled")
    if reason := hooks.unmodelled(cls):
        m.refuse(reason)
    try:
        bound = inspect.signature(generated).bind(cls, *arguments, **keywords)
    except TypeError:
        raise Raise(TypeError) from None
    given = dict(list(bound.arguments.items())[1:])
    if issubclass(cls, tuple):
        values = {n: scopes.adopt(x) for n, x in cls._field_defaults.items()} | given
        return tuple.__new__(cls, [values[name] for name in cls._fields])
    record = object.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name in given:
            value = given[field.name]
        elif field.default_factory is not dataclasses.MISSING:
            value = m.call(field.default_factory)
        elif field.default is dataclasses.MISSING:
            m.refuse(f"the field {field.name} of {cls.__name__} has no value")
        else:
            value = scopes.adopt(field.default)
        object.__setattr__(record, field.name, value)
    return record
