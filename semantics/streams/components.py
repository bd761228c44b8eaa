"""Delivers one message to a component's step function."""

import copy
from collections.abc import Iterator
from typing import Any

from flowlaw.spec.errors import FlowlawError, error_location, function_location
from flowlaw.spec.state import ATOMS
from flowlaw.spec.streams.graph import Component

Delivery = tuple[str, Any]  # an interface and a record


class StepRaised(FlowlawError):
    """The user's step function raised an exception, which is this one's cause."""


def deliver(
    component: Component, state: Any, interface: str, record: Any
) -> tuple[Any, list[Delivery]]:
    """Return the next state and the outputs. The step may update `state` in place.

    Records are copied on the way in and out, as a network would copy them.
    """
    assert component.step is not None
    message = (interface, _sent(record)) if len(component.inputs) > 1 else _sent(record)
    try:
        match component.step(state, message):
            case (after, list() | set() | frozenset() | Iterator() as outputs):
                emitted = list(outputs)
            case (after, outputs) if type(outputs) is tuple:
                emitted = list(outputs)
            case other:
                raise _misfit(component, f"must return (state, list of outputs), not {other!r}")
    except FlowlawError:
        raise
    except Exception as error:
        where = error_location(error) or function_location(component.step)
        raise StepRaised(f"{component.name} raised {error!r} on {message!r}", where) from error
    names = component.outputs
    return after, [_addressed(component, names, _sent(output)) for output in emitted]


def _addressed(component: Component, names: tuple[str, ...], output: Any) -> Delivery:
    if type(output) is tuple and len(output) == 2 and output[0] in names:
        return output
    if len(names) == 1:
        return names[0], output
    expected = f"pairs of an interface ({', '.join(names)}) and a record"
    raise _misfit(component, f"must emit {expected}, not {output!r}")


def _misfit(component: Component, complaint: str) -> FlowlawError:
    where = function_location(component.step) or component.where
    return FlowlawError(f"the step of {component.name} {complaint}", where)


def _sent(record: Any) -> Any:
    flat = isinstance(record, tuple) and ATOMS.issuperset(map(type, record))
    return record if flat else copy.deepcopy(record)
