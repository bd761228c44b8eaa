"""Finds the user's own functions inside Beam's DoFns and CombineFns."""

import builtins
import copy
import dataclasses
import dis
import inspect
import math
import pickle
import re
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import apache_beam as beam
import cloudpickle
from apache_beam.transforms import combiners, core, userstate

from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.beam import combiners as beam_combining
from flowlaw.spec.frontends.beam.combiners import Buffered, Phases
from flowlaw.spec.frontends.beam.functions import AfterSetup, Once, Returned
from flowlaw.spec.ir.plan import Function
from flowlaw.spec.python.captures import ATOMS, captured

Curry = Callable[[Function], Function]

_SHORTHANDS = ("Map", "MapTuple", "FlatMapTuple", "Filter")
_OF_TIME = ("TimestampParam", "WindowParam")
_PURE_BUILT_INS = ("set", "frozenset", "dict", "list", "tuple", "range", "len", "sorted")
_OURS: dict[type, beam_combining.Combiner] = {
    combiners.CountCombineFn: beam_combining.Count(),
    combiners.MeanCombineFn: beam_combining.Mean(),
    combiners.ToListCombineFn: beam_combining.ToList(),
    combiners.ToSetCombineFn: beam_combining.ToSet(),
}


def shorthand(dofn: Any) -> tuple[str, Any]:
    """Return how a DoFn was written, such as "Map", and the callable that it was made from."""
    if type(dofn) is not core.CallableWrapperDoFn:
        return "ParDo", dofn
    function = dofn._fn
    if getattr(function, "__globals__", {}).get("__name__") == core.__name__:
        name = function.__code__.co_qualname.partition(".")[0]
        if name in _SHORTHANDS:
            return name, dict(captured(function))["fn"]
    return "FlatMap", adapters.identity if function is core.identity else function


def overrides(instance: Any, base: type, name: str) -> bool:
    return getattr(getattr(instance, name), "__func__", None) is not getattr(base, name)


def _parameters(method: Any) -> dict[str, str]:
    """Return the parameters that ask Beam for something, each with what that is."""
    try:
        declared = list(inspect.signature(method).parameters.values())
    except (TypeError, ValueError):
        return {}
    is_element = bool(declared) and declared[0].default is beam.DoFn.ElementParam
    asking = (x for x in declared[is_element:] if isinstance(x.default, core._DoFnParam))
    return {parameter.name: _feature(parameter.default) for parameter in asking}


def time_parameters(function: Any) -> dict[str, str]:
    asked = _parameters(function.process if isinstance(function, beam.DoFn) else function)
    return {name: what for name, what in asked.items() if what in _OF_TIME}


def obstacle(function: Any) -> str | None:
    """Return the feature that a DoFn or callable asks for and that is not modelled, if any."""
    process, ends = function, []
    if isinstance(function, beam.DoFn):
        if function._process_batch_defined or function._can_yield_batches:
            return "batches"
        process, ends = function.process, [function.start_bundle, function.finish_bundle]
    features = [what for what in _parameters(process).values() if what not in _OF_TIME]
    features += [what for method in ends for what in _parameters(method).values()]
    if not features and isinstance(function, beam.DoFn) and userstate.is_stateful_dofn(function):
        return "state and timers"
    return next(iter(features), None)


def process_of(dofn: Any) -> tuple[Function, list[Function] | None]:
    """Return the `process` of a DoFn, and if it has either, `start_bundle` and `finish_bundle`."""
    method, ends = methods_of(dofn, beam.DoFn), ("start_bundle", "finish_bundle")
    process = method("process")
    if not inspect.isgeneratorfunction(dofn.process):
        process = Returned(process)
    has_ends = any(overrides(dofn, beam.DoFn, name) for name in ends)
    return process, list(map(method, ends)) if has_ends else None


def _feature(parameter: Any) -> str:
    if isinstance(parameter, core._StateDoFnParam):
        return "state (StateParam)"
    if isinstance(parameter, core._TimerDoFnParam):
        return "timers (TimerParam)"
    return str(parameter.param_id).partition("(")[0]


def methods_of(instance: Any, base: type, curry: Curry | None = None) -> Callable[[str], Function]:
    """Return a finder of the methods of a DoFn or CombineFn, which are called after `setup`."""
    if not overrides(instance, base, "setup"):
        return lambda name: getattr(instance, name)
    if _only_sets_constants(instance) and (curry is None or curry(len) is len):
        with suppress(Exception):  # each task then meets the error for itself
            ready = copy.deepcopy(instance)
            ready.setup()
            pickle.loads(cloudpickle.dumps(vars(ready)))
            return lambda name: getattr(ready, name)
    once = Once(instance.setup if curry is None else curry(instance.setup))
    return lambda name: AfterSetup(getattr(instance, name), once)


def _only_sets_constants(instance: Any) -> bool:
    """Return whether `setup` does the same on every worker, so that it may run once, here."""
    function = getattr(instance.setup, "__func__", None)
    if not isinstance(function, types.FunctionType):
        return False
    code, outside = function.__code__, dict(captured(function))
    names = set(code.co_names) - outside.keys()
    return (
        all(x is re or x is math or _is_data(x) for x in outside.values())
        and all(_is_data(getattr(instance, name, None)) for name in names)
        and not any(hasattr(builtins, name) for name in names - {*_PURE_BUILT_INS, "compile"})
        and not any(isinstance(constant, types.CodeType) for constant in code.co_consts)
        and not {"IMPORT_NAME", "STORE_GLOBAL", "STORE_DEREF"}
        & {instruction.opname for instruction in dis.get_instructions(code)}
    )


def _is_data(value: Any) -> bool:
    if type(value) in (tuple, list, set, frozenset, dict):
        return all(map(_is_data, value.items() if type(value) is dict else value))
    return type(value) in ATOMS


def plain_callable(fn: Any) -> Any:
    """Return the callable that a combiner was made from, or None for a true CombineFn."""
    if isinstance(fn, core.CallableWrapperCombineFn):
        return fn._fn
    return None if isinstance(fn, beam.CombineFn) else fn


def phases_of(fn: Any, curry: Curry) -> Phases:
    names = [field.name for field in dataclasses.fields(Phases)]
    if (function := plain_callable(fn)) is not None:
        return Phases(*(beam_combining.Phase(Buffered(curry(function)), name) for name in names))
    ours = _OURS.get(type(fn))
    if type(fn) in (combiners.TopCombineFn, combiners.Largest, combiners.Smallest):
        ours = beam_combining.Top(max(fn._n, 0), fn._key, fn._compare(1, 0))
    if ours is not None:
        return Phases(*(beam_combining.Phase(ours, name) for name in names))
    method = methods_of(fn, beam.CombineFn, curry)
    found = {name: curry(method(name)) for name in names}
    if not overrides(fn, beam.CombineFn, "compact"):
        found["compact"] = adapters.identity
    if not overrides(fn, beam.CombineFn, "add_inputs"):
        found["add_inputs"] = beam_combining.OneByOne(found["add_input"])
    return Phases(**found)
