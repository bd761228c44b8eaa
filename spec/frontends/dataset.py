"""What all stand-in datasets share: steps, and the moment their functions are captured."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, NoReturn, Self, TypeVar, cast

from flowlaw.spec.errors import Refused
from flowlaw.spec.ir.backend import Backend, repeat
from flowlaw.spec.ir.plan import Action, Collect, Plan, Step, Unary
from flowlaw.spec.limits import MOST_STEPS, PastLimit

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Pending = tuple[Callable[..., Plan], dict[str, Any], Step]


class Session:
    """One run of one program: its backend, and the user's call that is being lowered."""

    is_shared = False  # by files that would not be run together

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.current: Step | None = None
        self.contexts: dict[type, Any] = {}

    def step(self, method: str) -> Step:
        return self.current or Step(method, self.backend.locate())


class ScriptSession(Session):
    """The session of a whole script, which may save files and show how it runs."""

    backend: Any


def lowering(method: F) -> F:
    """Mark a method that only builds plan nodes and performs at most one action.

    All nodes that it makes share one step. The lifter calls such a method as it is, so it must not
    look into records or results; any other method of a stand-in is lifted like user code.
    """

    @functools.wraps(method)
    def lower(self: Any, *arguments: Any, **keywords: Any) -> Any:
        session = self._session
        if session.current is not None:
            return method(self, *arguments, **keywords)
        session.current = Step(method.__name__, session.backend.locate(), arguments, keywords)
        try:
            result = method(self, *arguments, **keywords)
            if isinstance(result, Dataset) and result is not self:
                result._length = getattr(self, "_length", 0) + 1
                if result._length > MOST_STEPS:
                    message = f"the plan has over {MOST_STEPS:,} steps in a row"
                    raise PastLimit(message, session.current.where)
            return result
        finally:
            session.current = None

    lower.lowers = True  # type: ignore[attr-defined]
    return cast(F, lower)


def refusal(owner: str, name: str, why: str) -> Callable[..., NoReturn]:
    """Return a method that ends the run, in place of one that is not modelled."""

    def refuse(*_arguments: Any, **_keywords: Any) -> NoReturn:
        raise Refused(f"{owner}.{name} cannot be modelled: {why}")

    return refuse


class Dataset(Generic[T]):
    """A finished plan, followed by steps whose functions have not been captured yet."""

    _length = 0  # the number of steps that led to it
    _timed: Plan | None = None  # its records as (value, microseconds), if they have timestamps

    def __init__(self, session: Session, base: Plan, pending: tuple[Pending, ...] = ()) -> None:
        self._session = session
        self._base = base
        self._pending = pending
        self._captured: Plan | None = None

    def __reduce__(self) -> NoReturn:
        raise TypeError("a dataset cannot be used inside a function that runs on its records")

    @property
    def _step(self) -> Step:
        return self._session.step("return")

    def _derive(self, base: Plan, pending: tuple[Pending, ...] = ()) -> Self:
        derived = object.__new__(type(self))
        Dataset.__init__(derived, self._session, base, pending)
        return derived

    def _then(self, node: Callable[..., Unary], **fields: Any) -> Self:
        """Return this dataset followed by a node whose functions are captured later."""
        return self._derive(self._base, (*self._pending, (node, fields, self._step)))

    def _build(self, *, certain: bool = True) -> Plan:
        """Capture the pending functions as they are now, and return the whole plan."""
        if not self._pending:
            return self._base
        live = tuple(tuple(fields.values()) for _, fields, _ in self._pending)
        copies = self._session.backend.snapshot(live, certain=certain)
        plan = self._base
        for (node, fields, step), values in zip(self._pending, copies, strict=True):
            plan = node(plan, **dict(zip(fields, values, strict=True)), step=step)
        return plan

    def _plan(self) -> Plan:
        """Return the plan, with its functions as they were when this was first asked."""
        if self._captured is None:
            self._captured = self._build()
        return self._captured

    def _perform(self, action: Callable[..., Action], *fields: Any) -> Any:
        return self._submit(action(self._build(), *fields, step=self._step))

    def _collect(self) -> Any:
        return self._submit(Collect(self._plan(), step=self._step))

    def _submit(self, action: Action) -> Any:
        return self._session.backend.perform(action)


def with_merge(combined: Any, *, merge: Any, step: Step) -> Plan:
    """Complete a `Combine` whose merge is captured later than its other functions."""
    return cast(Plan, replace(combined, merge=merge))


def iterate(step: Callable[[Any], Any], n: int, data: Any) -> Any:
    """Apply `step` to `data` `n` times. It stays a loop in the model, and works on real RDDs."""
    return iterate_while(step, None, n, data)


def iterate_while(
    step: Callable[[Any], Any], condition: Callable[[Any], Any] | None, n: int, data: Any
) -> Any:
    """Apply `step` to `data` while `condition(data)` holds, at most `n` times."""
    for part in data if isinstance(data, tuple) else (data,):
        if isinstance(part, Dataset):
            return part._session.backend.iterate(step, condition, n, data)
    return repeat(step, condition, n, data)
