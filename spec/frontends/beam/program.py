"""A Beam program as a function of stand-in datasets. Beam is imported only once there is one."""

import functools
import importlib
import inspect
import itertools
import os
import pickle
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from flowlaw.spec.errors import FlowlawError, function_location, is_user_function
from flowlaw.spec.frontends.beam.graph import Graph, PCollection, Typed, instantiate
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.python.captures import captured, outside_source
from flowlaw.spec.python.source import nested_code

MOST_GRAPHS = 512


def is_transform(value: Any) -> bool:
    beam = sys.modules.get("apache_beam")
    return beam is not None and isinstance(value, beam.PTransform)


def is_transform_factory(value: Any) -> bool:
    """Return whether `value` is a function under `@beam.ptransform_fn`."""
    home = getattr(value, "__globals__", {}).get("__name__")
    return home == "apache_beam.transforms.ptransform" and hasattr(value, "__wrapped__")


def made_by(factory: Any) -> Any:
    try:
        inspect.signature(factory.__wrapped__).bind(None)
    except TypeError as error:
        advice = f"Give its arguments, as in {factory.__name__}(...)"
        where = function_location(factory.__wrapped__)
        raise FlowlawError(f"{factory.__name__} is {error}. {advice}", where) from None
    return factory()


def as_function(transform: Any) -> Callable[..., Any]:
    """Return a function that applies `transform` to one PCollection, or to a tuple of several."""

    def apply(records: Any, *more: Any) -> Any:
        return ((records, *more) if more else records) | transform

    apply.__name__ = apply.__qualname__ = transform.label
    return apply


@dataclass(frozen=True, eq=False)
class BeamProgram:
    """Its fields are what the search for constants reads, and what an exact run copies."""

    native: Callable[..., Any]
    code: tuple[Any, ...]  # the methods and settings of the classes that it uses
    build: Callable[..., Graph]
    latest: dict[bytes, Graph] = field(default_factory=dict)

    shared_with_tasks = True

    @staticmethod
    def of(native: Callable[..., Any], given: Any) -> "BeamProgram":
        try:
            importlib.import_module("apache_beam")
        except ImportError:
            advice = 'run pip install ".[beam]" in a clone of flowlaw'
            raise FlowlawError(f"a Beam program needs Beam: {advice}") from None
        importlib.import_module("flowlaw.spec.frontends.beam.rules")
        return BeamProgram(native, tuple(_code_behind(given, {})), _builder())

    @property
    def outside_source(self) -> str | None:
        """What the user's code may draw on as it builds the pipeline, which is not lifted."""
        functions = (x for x in self.code if isinstance(x, types.FunctionType))
        for value in itertools.chain.from_iterable(map(_named_by, functions)):
            if value is os.environ:
                return "the environment"
            if callable(value) and (source := outside_source(value)):
                return source
        return None

    def graph(self, arguments: Sequence[Any]) -> Graph:
        shape = tuple(Typed() if isinstance(x, PCollection) else x for x in arguments)
        try:
            key = pickle.dumps(shape)
        except Exception:
            return self.build(self.native, _Arguments(shape, object()))
        if key not in self.latest:
            graph = self.build(self.native, _Arguments(shape, key))
            self.latest.clear()
            self.latest[key] = graph
        return self.latest[key]

    def __call__(self, *arguments: Any) -> Any:
        return instantiate(self.graph(arguments), RUNNING.get(), arguments)


@dataclass(frozen=True)
class _Arguments:
    values: tuple[Any, ...] = field(compare=False)
    key: object


def _builder() -> Callable[..., Graph]:
    from flowlaw.spec.frontends.beam.windowed_reader import read

    cached = functools.lru_cache(MOST_GRAPHS)
    return cached(lambda native, arguments: read(native, arguments.values))


def _named_by(function: types.FunctionType) -> list[Any]:
    """Return what `function` captures, and the members that it names of modules and classes."""
    names, found = sorted(names_in(function.__code__)), [x for _, x in captured(function)]
    for value in found:
        if isinstance(value, types.ModuleType | type):
            present = set(dir(value))  # a module may make up a new member for any other name
            members = (getattr(value, name, None) for name in names if name in present)
            found += [x for x in members if not any(x is known for known in found)]
    return found


def names_in(code: types.CodeType) -> set[str]:
    """Return the globals and attributes that `code`, or a function inside it, names."""
    return {name for inner in nested_code(code) for name in inner.co_names}


def _code_behind(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """Yield the user's functions that `value` reaches, also through classes and transforms."""
    if id(value) in seen:
        return
    seen[id(value)] = value
    inside: list[Any] = []
    if isinstance(value, types.FunctionType):
        if is_user_function(value):
            yield value
            inside = [found for _, found in captured(value)]
        else:
            inside = [found for name, found in captured(value) if name == "fn"]
    elif isinstance(value, list | tuple):
        inside = list(value[:50])
    elif isinstance(value, type):
        members = (member for base in value.__mro__ for member in vars(base).values())
        inside = [x for x in members if isinstance(x, types.FunctionType)]
    elif any(base.__name__ in ("PTransform", "DoFn", "CombineFn") for base in type(value).__mro__):
        settings = [x for name, x in vars(value).items() if "label" not in name]
        yield from (x for x in settings if isinstance(x, int | float | str))
        inside = [type(value), *settings]
    for part in inside:
        yield from _code_behind(part, seen)
