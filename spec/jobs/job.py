"""A program as the user wrote it, and how to call it on stand-ins."""

import functools
import inspect
import itertools
import re
import typing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import (
    FlowlawError,
    Location,
    caller_location,
    function_location,
    function_name,
    is_user_function,
)
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.bag.operators import Bag
from flowlaw.spec.frontends.beam import program as beam_program
from flowlaw.spec.frontends.beam.coders import shape_of_type
from flowlaw.spec.frontends.beam.graph import PCollection
from flowlaw.spec.frontends.dask import modules as dask_modules
from flowlaw.spec.frontends.dask.bag import DaskBag
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.flink import modules as flink_modules
from flowlaw.spec.frontends.flink.streams import DataStream
from flowlaw.spec.frontends.frames import live
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING, SparkContext
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.influence.holdings import Holdings
from flowlaw.spec.inputs import timestamps
from flowlaw.spec.inputs.descriptions import Input, as_input, param
from flowlaw.spec.ir import plan, types
from flowlaw.spec.ir.dialect import DIALECTS, Dialect
from flowlaw.spec.jobs import frame_inputs, spark_imports
from flowlaw.spec.jobs.namesakes import Conversion, conversion, namesakes
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.loader import Checkout
from flowlaw.spec.relations.failures import IN_CHECK
from flowlaw.spec.relations.settings import FrameOptions
from flowlaw.spec.relations.tables import Table

DATASETS: dict[str, type[Dataset[Any]]] = {
    "spark": RDD,
    "bag": Bag,
    "beam": PCollection,
    "dask": DaskBag,
    "flink": DataStream,
}
_REDIRECTED = {"dask": dask_modules.IMPORTS.within, "flink": flink_modules.IMPORTS.within}
_API_OF_CLASS = {cls.__name__: api for api, cls in DATASETS.items()}
# An engine may have been imported for type checkers only, so its names are spelled as ours.
_SPELLINGS = {
    r"\bpyspark[\w.]*\.": "",
    r"\b[\w.]*\bPCollection\b": "PCollection",
    r"\b[\w.]*\bDataStream\b": "DataStream",
    r"\b(db|dask\.bag[\w.]*)\.Bag\b": "DaskBag",
}
_OF_FRAMES = frozenset(
    """agg dropDuplicates dropna fillna orderBy select selectExpr unionByName where withColumn
    withColumnRenamed withColumns""".split()
)
_ONLY_OF_DASK = frozenset("foldby frequencies map_partitions pluck topk".split())
CONTEXT_OF_NAME = dict.fromkeys(("sc", "spark_context", "sparkContext"), "SparkContext")
CONTEXT_OF_NAME |= dict.fromkeys(("spark", "spark_session", "sparkSession"), "SparkSession")


@dataclass(frozen=True)
class Parameter:
    name: str
    hint: Any  # the element type of a dataset, the type of anything else, or None
    role: str | None  # an API, "plain", "SparkContext", "SparkSession", or None if unknown
    required: bool

    @property
    def is_context(self) -> bool:
        return self.role in CONTEXT_OF_NAME.values()


def _written(program: Any) -> Any:
    """Return the function that the user wrote, behind partials, decorators and callable objects."""
    if type(program) is FunctionType and not vars(program):  # each run asks, and most are
        return program
    program = inspect.unwrap(program)
    if isinstance(program, functools.partial):
        return _written(program.func)
    call = inspect.getattr_static(type(program), "__call__", None)
    return inspect.unwrap(call) if inspect.isfunction(call) and is_user_function(call) else program


def _evident_api(function: Any) -> str:
    """Return the engine of a function without annotations. Only Spark needs no evidence."""
    if not inspect.isfunction(function):
        return "spark"
    used = (value for _, value in captured(function))
    if any(inspect.ismodule(x) and x.__name__.startswith("apache_beam") for x in used):
        return "beam"
    return "spark" if _ONLY_OF_DASK.isdisjoint(function.__code__.co_names) else "dask"


def _is_named(given: Any) -> bool:
    return isinstance(given, Input) and given.table is not None and given.table.name is not None


def _with_timestamps(records: Dataset[Any]) -> Dataset[Any]:
    source = records._base
    values = records._derive(plan.Map(source, adapters.key_of, step=source.step))
    values._timed = plan.Map(source, timestamps.in_microseconds, step=source.step)
    return values


def positional(given: Sequence[Any]) -> int:
    """Return how many inputs are arguments. A named table is read through the session."""
    return sum(not _is_named(x) for x in given)


class Job:
    """A function of datasets and plain arguments. Spark contexts are supplied to it.

    `native` works on the engine's real datasets, and `function` on stand-ins.
    """

    def __init__(
        self, program: Any, api: str | None = None, checkout: Checkout | None = None
    ) -> None:
        function, where = program, function_location(_written(program))
        if beam_program.is_transform_factory(program):
            program = beam_program.made_by(program)
        if beam_program.is_transform(program):
            function, where, api = (
                beam_program.as_function(program),
                where or caller_location(),
                "beam",
            )
        if not callable(function):
            raise FlowlawError(f"a program is a function of datasets, not {function!r}")
        if api is not None and api not in DATASETS:
            raise FlowlawError(f"api= is one of {', '.join(DATASETS)}, not {api!r}")
        self.native: Callable[..., Any] = function
        self.name = function_name(function)
        self.where: Location | None = where
        self.checkout = checkout or Checkout.of(self._namespace)
        self.conversions: dict[int, Conversion] = {}  # of inputs that have another's classes
        self.where = function.where if isinstance(function, Query) else self.where
        self.tables: dict[int, Table] = {}  # the inputs that are DataFrames
        self.timed: set[int] = set()  # the inputs whose records have timestamps
        self._kinds: list[types.Type | None] = []
        self.frame_options = FrameOptions()
        self.frames: dict[str, Frame] | None = None  # its outputs, if it only builds DataFrames
        self.states: list[Holdings] = []  # of what it holds, before and after a proof's traces
        self.doubts = frame_inputs.Doubts()
        self.manners: set[tuple[Any, ...]] = set()  # in which it reads named tables
        self.shortcut: tuple[Any, dict[str, Frame]] | None = None  # its result, and what it writes
        self._parameters = list(self._read_signature())
        roles = [p.role for p in self._parameters if p.role in DATASETS]
        self.is_guessed = not (api or roles)  # its API
        self.api = api or (roles[0] if roles else _evident_api(_written(function)))
        self.function: Callable[..., Any] = (
            beam_program.BeamProgram.of(function, program) if self.api == "beam" else function
        )

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.api]

    @property
    def _namespace(self) -> dict[str, Any]:
        return getattr(_written(self.native), "__globals__", {})

    @functools.cached_property
    def _live(self) -> list[tuple[live.Variable, Any]]:
        return live.stand_ins(self.native)

    def prepare(self, inputs: Sequence[Input]) -> None:
        """Do what only the caller's process can, and learn which classes of `inputs` are alien."""
        self._live  # noqa: B018
        self._kinds = [given.as_described.type for given in inputs]
        self.timed = {i for i, given in enumerate(inputs) if timestamps.is_timed(given)}
        self.tables = {i: given.table for i, given in enumerate(inputs) if given.table}
        kinds = {i: x.type for i, x in enumerate(inputs) if x.type is not None and not x.table}
        classes = [cls for kind in kinds.values() for cls in types.classes_in(kind)]
        own = namesakes(classes, self._classes()) if classes else {}
        self.conversions = {i: f for i, kind in kinds.items() if (f := conversion(kind, own))}

    def _classes(self) -> Iterator[Any]:
        for parameter in self.parameters:
            with suppress(FlowlawError):
                yield from types.classes_in(types.from_annotation(parameter.hint))
        modules = self.checkout.modules.values() if self.checkout else ()
        for namespace in (self._namespace, *map(vars, modules)):
            yield from namespace.values()

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for parameter in self._parameters if not parameter.is_context]

    def _declared(self) -> list[inspect.Parameter]:
        try:
            return list(inspect.signature(self.native).parameters.values())
        except (TypeError, ValueError):
            return []

    def _read_signature(self) -> Iterator[Parameter]:
        for p in self._declared():
            if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
                hint, role = self._read_hint(p.annotation)
                role = role or CONTEXT_OF_NAME.get(p.name)
                yield Parameter(p.name, hint, role, p.default is p.empty)
            elif p.kind is p.VAR_POSITIONAL:
                yield Parameter("*" + p.name, *self._read_hint(p.annotation), required=False)

    def _read_hint(self, hint: Any) -> tuple[Any, str | None]:
        if isinstance(hint, str):
            classes: list[type] = [*DATASETS.values(), SparkContext, SparkSession]
            known = {cls.__name__: cls for cls in classes} | {
                "DataFrame": type("DataFrame", (), {})
            }
            for pattern, spelling in _SPELLINGS.items():
                hint = re.sub(pattern, spelling, hint)
            try:
                hint = eval(hint.strip("'\""), known | self._namespace)
            except Exception:
                return None, None
        if hint is inspect.Parameter.empty or hint is Any:
            return None, None
        cls = typing.get_origin(hint) or hint
        name = getattr(cls, "__name__", "")
        if name == "Bag" and cls.__module__.startswith("dask."):
            name = DaskBag.__name__
        if name == "DataFrame" and not cls.__module__.startswith(("pandas", "polars")):
            return None, "frame"
        if name in _API_OF_CLASS:
            return next(iter(typing.get_args(hint)), None), _API_OF_CLASS[name]
        return hint, name if name in CONTEXT_OF_NAME.values() else "plain"

    def inputs(self, given: Sequence[Any]) -> tuple[Input, ...]:
        """Return the inputs that were given, or else those that the annotations describe."""
        self.prepare(inputs := self._inputs(given))
        return inputs

    @property
    def is_of_tables(self) -> bool:
        return bool(self.tables) or isinstance(self.function, Query)

    def _inputs(self, given: Sequence[Any]) -> tuple[Input, ...]:
        if given:
            self.check_count(positional(given))
            places = itertools.count()
            return tuple(
                x if _is_named(x) else as_input(x, self.record_hint(next(places))) for x in given
            )
        needed = [p for p in self.parameters if p.required or p.role in DATASETS]
        for p in needed:
            if p.hint is None:
                advice = f"the type of {p.name!r} in {self.name} is unknown. Give it as an input"
                if p.role == "frame":
                    advice += ', as in table("id long, city string")'
                elif self.dialect.has_element_types:
                    example = f"{p.name}: {DATASETS[self.api].__name__}[tuple[str, int]]"
                    advice += f", or annotate it, as in `{example}`"
                raise FlowlawError(advice, self.where)
        return tuple(param(p.hint) if p.role == "plain" else as_input(p.hint) for p in needed)

    def check_callable(self) -> None:
        """Raise if inputs alone, given by position, cannot run the program."""
        if isinstance(self.native, type):
            advice = f"{self.name} is a class. Give an instance of it, or a method of one"
            raise FlowlawError(advice, caller_location())
        unset = (
            p.name for p in self._declared() if p.kind is p.KEYWORD_ONLY and p.default is p.empty
        )
        if name := next(unset, None):
            raise FlowlawError(
                f"{self.name} needs the keyword {name!r}, and inputs go by position. Give it a "
                f"default, or check functools.partial({self.name}, {name}=...)",
                self.where,
            )

    def record_hint(self, index: int) -> Any:
        """Return the annotated type of the records of an input, or None."""
        parameter = self.parameters[min(index, len(self.parameters) - 1)]
        return parameter.hint if parameter.role in DATASETS else None

    def takes_a_frame(self, index: int) -> bool:
        """Without an annotation, a method that only DataFrames have tells."""
        role = self.parameters[index].role if index < len(self.parameters) else "plain"
        code = getattr(_written(self.native), "__code__", None)
        names = set(code.co_names if code and self.api == "spark" else ())
        makes_them = not names.isdisjoint(["toDF", "createDataFrame", "read"])
        return role == "frame" or (role is None and bool(names & _OF_FRAMES) and not makes_them)

    def check_count(self, count: int) -> None:
        names = [p.name for p in self.parameters]
        too_many = count > len(names) and not any(name.startswith("*") for name in names)
        if too_many or count < sum(p.required for p in self.parameters):
            raise FlowlawError(
                f"{self.name} takes ({', '.join(names)}), but {count} "
                f"{'input was' if count == 1 else 'inputs were'} given"
                + ". Give the method of an instance"
                * (names[:1] == ["self"]),
                self.where,
            )

    def input_name(self, index: int) -> str:
        names = [p.name for p in self.parameters if not p.name.startswith("*")]
        if index in self.tables and (name := self.tables[index].name):
            return name
        index -= sum(i < index for i, table in self.tables.items() if table.name)
        return names[index] if index < len(names) else f"input {index + 1}"

    def arguments(self, session: Session, count: int, plain: dict[int, Any]) -> list[Any]:
        """Return a stand-in for each of `count` inputs, except for the `plain` values."""
        values: list[Any] = [
            plain[i]
            if i in plain
            else frame_inputs.stand_in(session, i, self.tables[i])
            if i in self.tables
            else DATASETS[self.api](session, plan.Source(i, step=self._source_step(i)))
            for i in range(count)
        ]
        for i, convert in self.conversions.items():
            value, lifter = values[i], session.backend.lifter
            if i not in plain:
                values[i] = value._derive(plan.Map(value._base, convert, step=value._base.step))
            else:
                values[i] = lifter.call(convert, value) if lifter else convert(value)
        for i in self.tables if self.dialect.has_event_time else ():  # it takes their rows
            values[i] = DATASETS[self.api](session, values[i].rdd._plan())
        for i in self.timed - plain.keys():
            values[i] = _with_timestamps(values[i])
        for value, kind in zip(values, self._kinds, strict=False):
            if isinstance(value, PCollection):
                value.shape = shape_of_type(kind)
        values = [x for i, x in enumerate(values) if not (i in self.tables and self.tables[i].name)]
        takes_spark = count > len(plain) or any(x.is_context for x in self._parameters)
        if takes_spark and self.api == "spark":
            SparkContext.of(session)._is_started = True
        return self.with_contexts(
            values,
            lambda role: (SparkSession if role == "SparkSession" else SparkContext).of(session),
        )

    def with_contexts(self, values: list[Any], make: Callable[[str | None], Any]) -> list[Any]:
        """Put what `make` gives for the name of its class in the place of each context."""
        for position, parameter in enumerate(self._parameters):
            if parameter.is_context and position <= len(values):
                values.insert(position, make(parameter.role))
        return values

    def written(self, session: Session) -> dict[str, Frame]:
        return frame_inputs.written(session)

    def _source_step(self, index: int) -> plan.Step:
        return plan.Step(self.input_name(index), self.where)

    @contextmanager
    def running(self, session: Session) -> Iterator[None]:
        token, checking = (
            RUNNING.set(session),
            IN_CHECK.set(not getattr(session.backend, "writes", False)),
        )
        frame_inputs.prepare(session, self.frame_options.conf, bool(self.tables))
        try:
            redirected = _REDIRECTED.get(self.api, spark_imports.names_redirected)
            with (
                self.checkout.active() if self.checkout else nullcontext(),
                redirected(self._namespace),
                live.swapped(self._live),
            ):
                yield
        finally:
            self.doubts = self.doubts.after(session)
            RUNNING.reset(token)
            IN_CHECK.reset(checking)
