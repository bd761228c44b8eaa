"""A Beam `CombineFn`, and the sequences of calls that a runner may make on it."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from flowlaw.semantics.outcomes import exact
from flowlaw.spec.errors import FlowlawError, Location, function_location, function_name
from flowlaw.spec.frontends.beam.functions import ReiterableChain

REQUIRED = ("create_accumulator", "add_input", "merge_accumulators", "extract_output")
OPTIONAL = ("add_inputs", "compact", "setup", "teardown")
Methods = dict[str, Callable[..., Any]]


@dataclass(frozen=True)
class FromCallable:
    """A function of an iterable. As in Beam, it is applied to its own results."""

    function: Callable[[Any], Any]

    def create_accumulator(self) -> list[Any]:
        return []

    def add_input(self, accumulator: list[Any], element: Any) -> list[Any]:
        return [*accumulator, element]

    def merge_accumulators(self, accumulators: Iterable[list[Any]]) -> list[Any]:
        values = [x for accumulator in accumulators for x in accumulator]
        # Lists come first, so that a wrong result is not hidden by a call of `len`.
        is_list = isinstance(accumulators, list)
        return [self.function(values if is_list else ReiterableChain(values))]

    def compact(self, accumulator: list[Any]) -> list[Any]:
        return accumulator if len(accumulator) <= 1 else [self.function(accumulator)]

    def extract_output(self, accumulator: list[Any]) -> Any:
        return self.function(accumulator)


def beam_class(value: Any) -> str | None:
    """Return the name of the class of `value`, if that is one of Beam's own."""
    cls = type(value)
    return cls.__name__ if cls.__module__.startswith("apache_beam.transforms.") else None


def _own_method(instance: Any, name: str) -> Callable[..., Any] | None:
    """Return the method `name`, unless it is missing or is the default of Beam's base class."""
    method = getattr(instance, name, None)
    function = getattr(method, "__func__", method)
    origin = getattr(function, "__module__", None), getattr(function, "__qualname__", None)
    is_default = origin == ("apache_beam.transforms.core", f"CombineFn.{name}")
    return method if callable(method) and not is_default else None


class Combiner:
    shared_with_tasks = True  # `started` makes the copies

    def __init__(self, given: Any) -> None:
        if isinstance(given, type) and any(hasattr(given, name) for name in REQUIRED):
            given = _instance_of(given)
        if (beam_class(given) or "").endswith("CallableWrapperCombineFn"):
            given = given._fn
        self.name = function_name(given).replace("<lambda>", "the function")
        if not any(hasattr(given, name) for name in REQUIRED):
            if not callable(given):
                raise FlowlawError(
                    f"expected a CombineFn or a function of an iterable, not {given!r}"
                )
            given = _from_callable(given)
        self.instance = given
        if missing := [name for name in REQUIRED if _own_method(given, name) is None]:
            raise FlowlawError(f"{self.name} does not define {', '.join(missing)}", self.where())

    @property
    def function(self) -> Callable[[Any], Any] | None:
        return self.instance.function if isinstance(self.instance, FromCallable) else None

    @property
    def members(self) -> list["Combiner"]:
        """Return the combiners inside one of Beam's tuples of them."""
        is_tuple = beam_class(self.instance) in ("TupleCombineFn", "SingleInputTupleCombineFn")
        return [*map(Combiner, self.instance._combiners)] if is_tuple else []

    @functools.cached_property
    def has_functions(self) -> bool:
        return self.function is not None or any(part.has_functions for part in self.members)

    def where(self, method: str = "add_input") -> Location | None:
        return function_location(self.function or _own_method(self.instance, method))

    def defines(self, method: str) -> bool:
        return _own_method(self.instance, method) is not None

    def started(self, exactly: bool = False) -> Methods:
        """Return the methods of a copy that has been set up, as a worker has them."""
        instance = self.instance
        with suppress(Exception):
            instance = copy.deepcopy(instance)
        if exactly and self.function is not None:
            instance = exact.twin(instance)
        found = {name: _own_method(instance, name) for name in (*REQUIRED, *OPTIONAL)}
        methods = {name: method for name, method in found.items() if method is not None}
        try:
            methods.get("setup", tuple)()
        except Exception as error:
            raise FlowlawError(f"{self.name}.setup raised {error!r}", self.where("setup")) from None
        return exact.twin(methods) if exactly else methods


def _instance_of(cls: type) -> Any:
    try:
        return cls()
    except Exception as error:
        message = f"{cls.__name__}() raised {error!r}. Give an instance"
        raise FlowlawError(message, function_location(cls.__init__)) from None  # type: ignore[misc]


def _from_callable(function: Callable[..., Any]) -> FromCallable:
    try:
        with suppress(ValueError):  # some built-ins have no signature
            inspect.signature(function).bind([])
    except TypeError:
        raise FlowlawError(
            f"{function_name(function)} must take one iterable. For a function of two values, "
            "use flowlaw.monoid",
            function_location(function),
        ) from None
    return FromCallable(function)


@dataclass
class Worker:
    methods: Methods
    lent: list[tuple[Any, Any]] = field(default_factory=list)  # each element, and its copy

    def lend(self, element: Any) -> Any:
        self.lent.append((element, copy.deepcopy(element)))
        return self.lent[-1][1]


@dataclass(frozen=True)
class Calls:
    """One way to reach an accumulator. Each use builds it anew, so none is ever copied."""

    text: str
    build: Callable[[Worker], Any]

    def output(self, worker: Worker) -> Any:
        return worker.methods["extract_output"](self.build(worker))


ZERO = Calls("create()", lambda worker: worker.methods["create_accumulator"]())


def added(elements: Sequence[Any], start: Calls = ZERO) -> Calls:
    def build(worker: Worker) -> Any:
        add = worker.methods["add_input"]
        return functools.reduce(add, map(worker.lend, elements), start.build(worker))

    text = f"add({', '.join([start.text, *map(repr, elements)])})"
    return Calls(text, build) if elements else start


def added_at_once(elements: Sequence[Any], start: Calls = ZERO) -> Calls:
    return Calls(
        f"add_inputs({start.text}, {list(elements)!r})",
        lambda w: w.methods["add_inputs"](start.build(w), [*map(w.lend, elements)]),
    )


def merged(*parts: Calls, as_iterable: bool = False) -> Calls:
    def build(worker: Worker) -> Any:
        accumulators = [part.build(worker) for part in parts]
        return worker.methods["merge_accumulators"](
            ReiterableChain(accumulators) if as_iterable else accumulators
        )

    listed = f"[{', '.join(part.text for part in parts)}]"
    return Calls(f"merge(iterable({listed}))" if as_iterable else f"merge({listed})", build)


def compacted(part: Calls) -> Calls:
    return Calls(f"compact({part.text})", lambda w: w.methods["compact"](part.build(w)))


def left_by_merge(parts: Sequence[Calls], index: int) -> Calls:
    def build(worker: Worker) -> Any:
        accumulators = [part.build(worker) for part in parts]
        with suppress(Exception):  # that is for another law to report
            worker.methods["merge_accumulators"](accumulators[:])
        return accumulators[index]

    return Calls(f"accumulator {index + 1} after {merged(*parts).text}", build)


def beside(own: Calls, other: Calls) -> Calls:
    """Return `own`, as it is once `other` has been built too."""

    def build(worker: Worker) -> Any:
        accumulator = own.build(worker)
        with suppress(Exception):
            other.build(worker)
        return accumulator

    return Calls(f"{own.text}, after a separate {other.text}", build)
