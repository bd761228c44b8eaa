"""Delivers one message to a component's step function."""

import copy
from collections.abc import Iterator
from typing import Any

from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location, function_location
from flowlaw.spec.python.captures import ATOMS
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
    record = copied(component, record)
    message = (interface, record) if len(component.inputs) > 1 else record
    try:
        match component.step(state, message):
            case (after, list() | set() | frozenset() | Iterator() as outputs):
                emitted = [x for x in outputs]  # a timer cannot interrupt `list`
            case (after, outputs) if type(outputs) is tuple:
                emitted = list(outputs)
            case other:
                raise _misfit(component, f"must return (state, list of outputs), not {other!r}")
    except FlowlawError:
        raise
    except (OutOfTime, MemoryError) as stop:
        what = "ran out of memory" if isinstance(stop, MemoryError) else "did not return in time"
        raise _misfit(component, f"{what} on {message!r}", stop) from None
    except (Exception, SystemExit) as error:
        where = error_location(error) or function_location(component.step)
        raise StepRaised(f"{component.name} raised {error!r} on {message!r}", where) from error
    names = component.outputs
    return after, [_addressed(component, names, copied(component, output)) for output in emitted]


def _addressed(component: Component, names: tuple[str, ...], output: Any) -> Delivery:
    if type(output) is tuple and len(output) == 2 and output[0] in names:
        return output
    if len(names) == 1:
        return names[0], output
    expected = f"pairs of an interface ({', '.join(names)}) and a record"
    raise _misfit(component, f"must emit {expected}, not {output!r}")


def _misfit(component: Component, what: str, cause: BaseException | None = None) -> FlowlawError:
    where = (cause and error_location(cause)) or function_location(component.step)
    return FlowlawError(f"the step of {component.name} {what}", where or component.where)


def copied(component: Component, value: Any) -> Any:
    """Return a copy of a record or a state of `component`."""
    if isinstance(value, tuple) and ATOMS.issuperset(map(type, value)):
        return value
    try:
        return copy.deepcopy(value)
    except MemoryError:
        raise
    except Exception as error:
        raise _misfit(component, f"has a state or record that cannot be copied: {error}") from None
