"""Attributes and calls of real objects: records, modules, stand-ins and callable instances."""

import enum
import functools
import inspect
import logging
import operator
import os
import re
import types
from collections import namedtuple
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NewType

from flowlaw.spec.errors import Refused, Unsupported, is_ours, is_user_function
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import SparkContext
from flowlaw.spec.inputs.rows import spark_names
from flowlaw.spec.lifter import containers, dicts, instances, pure_calls, readings
from flowlaw.spec.python.captures import outside_source, stands_for_builtin, why_unmodelled
from flowlaw.spec.symbolic import admission, records, times
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.admission import admit
from flowlaw.spec.symbolic.decimals import Amount
from flowlaw.spec.symbolic.machine import Machine, Raise, UnknownError
from flowlaw.spec.symbolic.values import Closure, Collection, Method

_STAND_INS = (Dataset, SparkContext, SparkSession)
_BUILT_IN = (*v.SCALARS, tuple)
_MAKE = vars(namedtuple("Pair", "x y"))["_make"].__func__.__code__
_MERGING_INTO_ZERO = ("fold", "aggregate", "treeAggregate")
_CACHED = type(functools.cache(len))


def is_liftable(function: types.FunctionType) -> bool:
    if getattr(function, "lowers", False) or stands_for_builtin(function):
        return False
    return is_user_function(function) or is_ours(function.__globals__.get("__name__"))


def attribute(m: Machine, owner: Any, name: str) -> Any:
    if isinstance(owner, v.Reading):
        return readings.attribute(m, owner, name)
    if pure_calls.is_closed(owner := m.chosen(owner)):
        return pure_calls.attribute(m, owner, name)
    if isinstance(owner, records.Owned | records.Attributes):
        return _attribute_of_record(m, owner, name)
    owner = m.force(owner)
    cls = v.class_of(owner)
    if owner is os.environ:
        m.refuse("`os.environ` is not modelled, since no proof may rest on the environment")
    if name in ("__name__", "__qualname__") and isinstance(owner, types.FunctionType):
        return getattr(owner, name)
    if name.startswith("__") or isinstance(owner, Closure | Method | v.Lazy | Raise):
        m.refuse(f"the attribute {name} is not modelled")
    if isinstance(owner, Collection | v.Match) or cls in _BUILT_IN:
        if name not in dir(cls):
            m.reject(owner, error=AttributeError)
        if not callable(getattr(cls, name, None)):
            m.refuse(f"the attribute {name} is not modelled")
        return Method(owner, name)
    if cls in (*v.TIMES, bytes, Decimal):
        if name not in dir(cls):
            m.reject(owner, error=AttributeError)
        if times.is_time(m, owner) and not callable(getattr(cls, name)):
            if (exact := times.member(m, owner, name)) is not None:
                return exact
        return pure_calls.attribute(m, owner, name)
    if spark_names(cls) and name in ("count", "index"):  # a Row gives the method, not the column
        m.refuse(f"the attribute {name} of a Row is not modelled")
    if name == "asDict" and spark_names(cls) == getattr(cls, "_fields", None):
        return Method(owner, "_asdict")
    logs = isinstance(owner, logging.Logger) and _is_inherited(cls, name, logging.Logger)
    if logs or isinstance(owner, re.Pattern) or name in ("_replace", "_asdict"):
        if callable(getattr(cls, name, None)) and not isinstance(owner, type):
            return Method(owner, name)
    if owner is SparkSession and name == "builder":  # each is a new one, which may be changed
        return m.call(SparkSession.Builder)
    if isinstance(owner, types.ModuleType | type) or (
        isinstance(owner, enum.Enum) and name in ("name", "value") and _is_plain_member(cls, name)
    ):
        if isinstance(owner, type) and admission.is_computed(owner, name):
            m.refuse(f"{owner.__name__} computes its attribute {name}, which is not modelled")
        if not hasattr(owner, name):
            m.refuse(f"{owner!r} has no attribute {name}")
        return admit(getattr(owner, name))
    return _instance_attribute(m, owner, name)


def _attribute_of_record(m: Machine, owner: Any, name: str) -> Any:
    record = owner.cells if isinstance(owner, records.Owned) else owner
    if name in record.__dataclass_fields__:
        return getattr(record, name) if record is owner else m.read(owner.cell(m, name))
    cls = records.class_of(record)
    found = inspect.getattr_static(cls, name, dicts.MISSING)
    if isinstance(found, types.FunctionType) and not name.startswith("__"):
        return Method(owner, found)
    if type(found) is property and found.fget is not None:
        return m.call(found.fget, owner)
    is_constant = found is not dicts.MISSING and not hasattr(type(found), "__get__")
    if not (is_constant or isinstance(found, staticmethod | classmethod)):
        m.refuse(f"{cls.__name__}.{name} is not modelled")
    return attribute(m, cls, name)


def attribute_or(m: Machine, owner: Any, name: str, default: Any) -> Any:
    try:
        return attribute(m, owner, name)
    except Raise as raised:
        if raised.cls is UnknownError:
            m.refuse(f"reading {name} may raise, and the class of the exception is unknown")
        if not issubclass(raised.cls, AttributeError):
            raise
        return default


def _is_plain_member(cls: type, name: str) -> bool:
    return inspect.getattr_static(cls, name) is vars(enum.Enum)[name]


def _is_inherited(cls: type, name: str, base: type) -> bool:
    return getattr(cls, name, None) is getattr(base, name, None)


def _instance_attribute(m: Machine, owner: Any, name: str) -> Any:
    cls = type(owner)
    found = inspect.getattr_static(owner, name, dicts.MISSING)
    if found is dicts.MISSING or isinstance(cls.__getattribute__, types.FunctionType):
        m.refuse(f"{cls.__name__}.{name} is not modelled")
    if type(found) is admission.TUPLE_FIELD:
        return getattr(owner, name)
    if isinstance(found, property):
        if isinstance(owner, _STAND_INS):
            return getattr(owner, name)
        # `__getattr__` would step in if the getter raised AttributeError.
        falls_back = hasattr(cls, "__getattr__") and not is_ours(cls.__module__)
        if type(found) is not property or found.fget is None or falls_back:
            m.refuse(f"{cls.__name__}.{name} is not modelled")
        return m.call(found.fget, owner)
    is_stored = getattr(owner, "__dict__", {}).get(name, dicts.MISSING) is found
    if is_stored or isinstance(found, types.MemberDescriptorType):
        return admit(getattr(owner, name))
    if isinstance(found, types.FunctionType):
        return Method(owner, found)
    if isinstance(found, staticmethod | classmethod):
        return Method(cls, found.__func__) if isinstance(found, classmethod) else found.__func__
    if hasattr(type(found), "__get__"):
        m.refuse(f"{cls.__name__}.{name} is not modelled")
    return admit(found)


def call_object(m: Machine, function: Any, arguments: Sequence[Any], keywords: Any) -> Any:
    if getattr(function, "lowers", False) is True:
        return _lower(m, function, arguments, keywords)
    if inspect.isroutine(function) and outside_source(function):
        m.refuse(why_unmodelled(function))
    if isinstance(function, types.MethodType | types.BuiltinMethodType):
        owner = function.__self__
        if getattr(function, "__code__", None) is _MAKE and len(arguments) == 1 and not keywords:
            return instances.from_iterable(m, owner, *arguments)
        if isinstance(function, types.MethodType) and function.__module__ != "logging":
            return m.call(function.__func__, admit(owner), *arguments, **keywords)
        if owner is not None and not isinstance(owner, types.ModuleType | type):
            method = attribute(m, admit(owner), function.__name__)
            return m.call(method, *arguments, **keywords)
    elif isinstance(function, types.MethodDescriptorType) and arguments:
        receiver = m.force(arguments[0])
        if not issubclass(v.class_of(receiver), function.__objclass__):
            m.reject(receiver)
        if not _is_inherited(v.class_of(receiver), function.__name__, function.__objclass__):
            m.refuse(f"`{function.__qualname__}` is applied to a subclass that has its own")
        return m.call(Method(receiver, function.__name__), *arguments[1:], **keywords)
    elif type(function) is functools.partial:
        given = {name: admit(x) for name, x in function.keywords.items()} | keywords
        return m.call(function.func, *admit(function.args), *arguments, **given)
    elif function is functools.partial and arguments:
        if not (isinstance(first := m.force(arguments[0]), Closure | Method) or callable(first)):
            m.refuse("a partial of something that is no function is not modelled")
        return m.call(_partial, *arguments, **keywords)
    elif type(function) is _CACHED and not keywords:
        return _call_cached(m, function, arguments)
    elif type(function) in (operator.itemgetter, operator.attrgetter) and len(arguments) == 1:
        found = tuple(_fetch(m, function, arguments[0], name) for name in function.__reduce__()[1])
        return found if len(found) > 1 else found[0]
    elif type(function) is operator.methodcaller and len(arguments) == 1 and not keywords:
        recipe: Any = function.__reduce__()
        maker, held = recipe
        if maker is operator.methodcaller:  # with keywords, it is a partial
            return m.call(attribute(m, arguments[0], held[0]), *admit(held[1:]))
    elif type(function) is NewType and len(arguments) == 1 and not keywords:
        return arguments[0]
    elif function == SparkContext._joined and m.on_driver and not any(arguments):
        return SparkContext.getOrCreate()
    elif isinstance(function, type):
        return instances.construct(m, function, arguments, keywords)
    elif isinstance(
        call := inspect.getattr_static(type(function), "__call__", 0), types.FunctionType
    ):
        return m.call(call, function, *arguments, **keywords)
    elif v.class_of(function) in v.BUILT_IN:
        m.reject(function)
    m.refuse(why_unmodelled(function))


def _partial(function: Any, /, *given: Any, **named: Any) -> Any:
    """`functools.partial`, in a form that lifts."""
    return lambda *more, **also: function(*given, *more, **{**named, **also})


def _call_cached(m: Machine, function: Any, arguments: Sequence[Any]) -> Any:
    """A cache takes 1, 1.0 and True for one key, except alone, and hands out one object often."""
    classes = [v.class_of(m.force(argument)) for argument in arguments]
    if classes != [int] and any(cls is not str for cls in classes):
        m.refuse("a cached function is modelled only on strings, or on one int")
    result = m.summarise(lambda: m.call(function.__wrapped__, *arguments))
    if any(isinstance(part, v.Box) for part in v.walk(result.value)):
        m.refuse("a cached function returns an object that can be changed")
    m.assume(f"the cache of {function.__name__} holds only what it would compute now")
    m.raise_if(result.raises, UnknownError)
    return result.value


def _fetch(m: Machine, getter: Any, owner: Any, name: Any) -> Any:
    if type(getter) is operator.itemgetter:
        return containers.get_item(m, owner, name)
    return functools.reduce(functools.partial(attribute, m), name.split("."), owner)


def _lower(m: Machine, method: Any, arguments: Sequence[Any], keywords: Any) -> Any:
    """Call a front-end method, which builds the plan and hands any action to the backend."""
    if not m.on_driver:
        m.refuse("a dataset is used inside a function on records, or in a loop of unknown length")
    if m.unfinished:  # a task would get the object as it is now, and not as it ends up
        m.refuse("a dataset is used inside `__init__`")
    zeros = [*arguments[1:2], keywords.get("zeroValue")] * (method.__name__ in _MERGING_INTO_ZERO)
    if records.changing_in(m, tuple(zeros)):
        m.refuse("the driver merges into a zero that may be used elsewhere")
    given = [x if isinstance(x, Amount) else m.force(x) for x in arguments]
    try:
        result = admit(method(*given, **keywords))
        for zero in [x for x in v.walk(tuple(zeros)) if isinstance(x, records.Owned)]:
            zero.spend(m)
        return result
    except (Raise, Unsupported):
        raise
    except Refused as refusal:
        m.refuse(refusal.error.message)
    except (TypeError, ValueError, AttributeError):
        m.refuse(f"these arguments of {method.__name__} are not modelled")
