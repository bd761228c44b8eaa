"""Reads the arguments of a bag's methods, which under the lifter may be unknown values."""

import inspect
from typing import Any

from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.dask import tasks
from flowlaw.spec.frontends.dask.tasks import NO_DEFAULT
from flowlaw.spec.ir.plan import Function
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import values as lifted


def of_one_type(value: Any) -> Any:
    if isinstance(value, lifted.Choice | lifted.Poison):
        raise TypeError("the type of this argument depends on the data")
    return value


def known(option: Any) -> Any:
    """Return an option that shapes the plan. The prover gives up on one that it does not know."""
    if isinstance(of_one_type(option), Term | lifted.Box):
        raise TypeError("this option depends on the data")
    return option


def _is_function(value: Any) -> bool:
    return callable(of_one_type(value)) or isinstance(value, lifted.Closure | lifted.Method)


def getter(key: Any) -> Any:
    return key if _is_function(key) else tasks.Field(key)


def first_step(function: Function, initial: Any) -> Function:
    if initial is NO_DEFAULT:
        return adapters.identity
    return tasks.FromInitial(function, initial, _is_function(initial))


def takes_several(function: Any) -> bool:
    """Return whether `topk` spreads a record over the arguments of its key."""
    if isinstance(function, lifted.Method):
        raise TypeError("the arguments of a method are not known")
    if isinstance(function, lifted.Closure):
        given = function.node.args
        needed = len(given.posonlyargs) + len(given.args) - len(given.defaults)
        return given.vararg is not None or needed > 1
    if not inspect.isfunction(function) and not inspect.ismethod(function):
        return False
    spec = inspect.getfullargspec(function)
    return spec.varargs is not None or len(spec.args) - len(spec.defaults or ()) > 1
