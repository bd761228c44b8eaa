"""The classes from which a job derives its functions, and the contexts that they are given."""

import dis
from dataclasses import dataclass
from typing import Any, NoReturn

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.beam.functions import AfterSetup, Once
from flowlaw.spec.frontends.dataset import Session, refusal
from flowlaw.spec.frontends.windows.spans import MILLISECOND
from flowlaw.spec.ir import plan

NO_STATE, NO_TIMERS = "keyed state is not modelled", "timers are not modelled"
NO_CLOCK = "it depends on when records arrive"


class Inert:
    """Settings and metrics, on which no result depends."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("get_", "__")):
            raise AttributeError(name)
        return lambda *_arguments, **_keywords: self


class RuntimeContext:
    def get_metrics_group(self) -> Inert:
        return Inert()

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        why = NO_STATE if name.endswith("_state") else "it depends on how the job is deployed"
        raise Refused(f"RuntimeContext.{name} cannot be modelled: {why}")


@dataclass(frozen=True)
class Context:
    """What a process function knows of its record."""

    _time: int
    _key: Any

    timer_service = refusal("Context", "timer_service", NO_TIMERS)

    def __class_getitem__(cls, _types: Any) -> Any:
        return cls

    def timestamp(self) -> int:
        return self._time // MILLISECOND

    def get_current_key(self) -> Any:
        return self._key


@dataclass(frozen=True)
class WindowContext:
    _window: Any

    window_state = refusal("Context", "window_state", NO_STATE)
    global_state = refusal("Context", "global_state", NO_STATE)
    current_watermark = refusal("Context", "current_watermark", NO_CLOCK)
    current_processing_time = refusal("Context", "current_processing_time", NO_CLOCK)

    def window(self) -> Any:
        return self._window


class Function:
    is_interface = True  # for the lifter, which creates only objects of the user's own classes

    Context = OnTimerContext = Context

    def __class_getitem__(cls, _types: Any) -> Any:
        return cls

    def open(self, runtime_context: Any) -> None:
        pass

    def close(self) -> None:
        pass


_INTERFACES = """
    AggregateFunction AllWindowFunction CoFlatMapFunction CoMapFunction CoProcessFunction
    FilterFunction FlatMapFunction KeyedCoProcessFunction KeyedProcessFunction KeySelector
    MapFunction ProcessAllWindowFunction ProcessFunction ProcessWindowFunction ReduceFunction
    SessionWindowTimeGapExtractor TimestampAssigner WindowFunction
"""
INTERFACES = {
    name: type(name, (Function,), {"__module__": __name__}) for name in _INTERFACES.split()
}
globals().update(INTERFACES)  # so that they can be pickled by name


def implements(function: Any, *interfaces: str) -> bool:
    """The job's classes may derive from those of the real PyFlink."""
    return any(base.__name__ in interfaces for base in type(function).__mro__)


def overrides(function: Any, name: str) -> bool:
    owner = next((base for base in type(function).__mro__ if name in vars(base)), Function)
    return owner is not Function and not owner.__module__.startswith("pyflink.")


def reads_last_argument(method: Any) -> bool:
    code = method.__code__
    name, instructions = code.co_varnames[code.co_argcount - 1], dis.get_instructions(code)
    named = (x.argval if isinstance(x.argval, tuple) else (x.argval,) for x in instructions)
    return any(name in names for names in named)


@dataclass(frozen=True)
class _Opening:
    open: plan.Function

    def __call__(self) -> None:
        self.open(RuntimeContext())


def methods_of(session: Session, function: Any, interface: str, *names: str) -> list[Any]:
    """Return the methods `names` of a copy of `function`, since PyFlink pickles it at once."""
    if not implements(function, interface):
        raise TypeError(f"{session.step('').method} takes a {interface}")
    if overrides(function, "on_timer"):
        raise Refused(f"{type(function).__name__}.on_timer cannot be modelled: {NO_TIMERS}")
    function = session.backend.snapshot(function)
    methods = [getattr(function, name) for name in names]
    if not overrides(function, "open"):
        return methods
    once = Once(_Opening(function.open))
    return [AfterSetup(method, once) for method in methods]


def callable_of(session: Session, function: Any, interface: str, name: str) -> Any:
    """As `methods_of`, where a plain callable will do too."""
    is_lifted = session.backend.lifter is not None
    if implements(function, interface) or not (callable(function) or is_lifted):
        return methods_of(session, function, interface, name)[0]
    return session.backend.snapshot(function)
