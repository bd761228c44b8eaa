"""Makes a plain function of DataFrames out of a job that has another shape."""

import functools
import inspect
import io
import os
import re
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from inspect import Parameter
from types import ModuleType
from typing import Any

from flowlaw import targets
from flowlaw.diff.discovery import recognition
from flowlaw.diff.inputs import holders
from flowlaw.diff.platform import ledgers, schedulers
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.semantics import sandbox
from flowlaw.spec.analysis.syntax import Alias
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.columns.window import WindowSpec
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING

Function = Callable[..., Any]
Values = dict[str, Any]
_STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_WITHOUT_RESULT = {"display": None, "silent": "returns nothing", "validator": "raises nothing"}
_READS_ROWS = re.compile(r"\.(count|collect|first|take|head|toPandas|isEmpty|approxQuantile)\(")
_PRINTS_VALUES = re.compile(r"(?m)\bprint\((?!('[^']*'|[ \d*+])*\)$)")
_OWN_FRAME = re.compile(rf"\bself\.(\w+)\.(?:{recognition.OF_A_FRAME})")
_MANY = re.compile(r"(?i)\b(list|sequence|iterable|tuple)\[[\w.]*DataFrame(, \.\.\.)?\]")


def _parameters(function: Any) -> list[Parameter]:
    return list(inspect.signature(function).parameters.values())


def _call(function: Any, values: Values, *first: Any) -> Any:
    signature = inspect.signature(functools.partial(function, *first))
    bound = inspect.BoundArguments(signature, values)
    bound.arguments = {x: values[x] for x in signature.parameters if x in values}
    bound.apply_defaults()
    return function(*first, *bound.args, **bound.kwargs)


def _remade(like: Any, parameters: Iterable[Parameter], call: Callable[[Values], Any]) -> Function:
    """Return a function that takes all `parameters` by position. Those of one name are one."""
    own = {p.name: p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in parameters}
    ordered = sorted(own.values(), key=lambda p: p.default is not p.empty)
    names = [p.name for p in ordered]

    @functools.wraps(like)
    def remade(*given: Any) -> Any:
        return call(dict(zip(names, given, strict=False)))

    remade.__signature__ = inspect.Signature(ordered)  # type: ignore[attr-defined]
    return remade


def _named(*functions: Any) -> list[Parameter]:
    return [p for x in functions for p in _parameters(x) if p.kind not in _STARRED]


def _frame(name: str) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=DataFrame)


def function_in(module: ModuleType, name: str, path: Any, shape: str, inventor: Inventor) -> Any:
    owner, _, method = name.partition(".")
    cls = getattr(module, owner, None)
    if method and inspect.isabstract(cls):  # what a subclass adds is no part of this job
        setattr(cls, "__abstractmethods__", frozenset())  # noqa: B010
    # An object that starts Spark belongs to one run, so it is made in each.
    starts_spark = "getOrCreate(" in inventor.text
    is_property = not inspect.isroutine(getattr(cls, method, None))
    is_own = starts_spark or is_property or shape == "setter" or _OWN_FRAME.search(inventor.text)
    if method and targets.needs_instance(cls, method) and (is_own or _takes_any(cls, inventor)):
        function = _of_method(cls, method, inventor, shape == "setter")
    else:
        function = targets.find_function(module, name, path)
    if hasattr(function, "callback") and hasattr(function, "params"):
        function = _of_command(function)
    if not inspect.isroutine(function):
        return function
    function = _with_plain_parameters(function, inventor)
    if holders.LABEL in inventor.made:
        function = holders.opened(function, inventor.texts)
    if shape == "setter":
        return function
    if shape in _WITHOUT_RESULT:
        return _watched(function, _WITHOUT_RESULT[shape], inventor.texts)
    return (
        _applied(function, _transformed if shape == "factory" else _selected) if shape else function
    )


def _of_command(command: Any) -> Function:
    """A command of click has the defaults of its options."""
    optional = {x.name: x.to_info_dict()["default"] for x in command.params if not x.required}
    declared = _named(command.callback)
    own = (p.replace(default=optional[p.name]) if p.name in optional else p for p in declared)
    return _remade(command.callback, own, lambda values: _call(command.callback, values))


def _takes_any(cls: Any, inventor: Inventor) -> bool:
    """Return whether an object needs arguments, or has a default that gets to the change."""
    return any(p.default is p.empty or inventor.vicinity.is_reached_by(p.name) for p in _named(cls))


def _of_method(cls: Any, name: str, inventor: Inventor, is_setter: bool) -> Function:
    method = getattr(cls, name)
    method = getattr(method, "fget", None) or getattr(method, "func", method)  # of a property
    if any(p.kind is p.VAR_POSITIONAL for p in _parameters(method)):
        inventor.note("*arguments", ())
    # Of two parameters with one name, the class's keeps its default, or else is the one for both.
    own = _named(method)[1:]
    taken = [p for p in _named(cls) if p.default is p.empty or all(p.name != x.name for x in own)]
    taken = _named(cls) if name == "__init__" else taken
    parameters = [*taken, *(p for p in own if all(p.name != x.name for x in taken))]
    source = re.split(r"(?m)^ +class \w", inspect.getsource(method))[0]  # it has another `self`
    wanted = re.findall(r"\bself\.(?!__)(\w+)\b(?!\(| = )", source)
    frames = _OWN_FRAME.findall(inventor.text)

    def call(values: Values) -> Any:
        instance = _call(cls, {p.name: values[p.name] for p in taken if p.name in values})
        for x in wanted * (name != "__init__"):  # which a method that is called before may set
            if x in frames and getattr(instance, x, None) is None:
                setattr(instance, x, SparkSession.of(RUNNING.get()).table(x))
            elif not hasattr(instance, x) and re.search(rf"\bself\.{x} = ", inventor.text):
                setattr(instance, x, inventor.note(f"self.{x}", inventor.value(x, f"self.{x}"), x))
        result = None if name == "__init__" else _call(method, values, instance)
        return instance if is_setter and result is None else result

    return _remade(method, parameters, call)


def _with_keyed_frames(function: Function, text: str) -> Function:
    """A dict of DataFrames has a table for each key that the code asks for."""
    keys = {}
    for p in _parameters(function):
        item = rf"\b{p.name}(?:\[|\.get\()'(\w+)'[\])]"
        is_declared = re.search(r"(?i)(dict|mapping)\[str, [\w.]*DataFrame\]", _spelled(p))
        used = re.findall(rf"{item}\.(?:{recognition.OF_A_FRAME})", text)
        if is_declared or used:
            is_mixed = p.kind is p.VAR_KEYWORD and not is_declared
            keys[p.name] = list(dict.fromkeys(used if is_mixed else re.findall(item, text)))
    if not any(keys.values()):
        return function

    def call(values: Values) -> Any:
        held = {x: {key: values[f"{x}_{key}"] for key in own} for x, own in keys.items()}
        return _call(function, values | held)

    frames = (_frame(f"{x}_{key}") for x, own in keys.items() for key in own)
    return _remade(function, [*frames, *(p for p in _named(function) if p.name not in keys)], call)


def _with_keywords(function: Function, inventor: Inventor) -> Function:
    """A `**` parameter has each key that the code requires of it."""
    star = next((p.name for p in _parameters(function) if p.kind is p.VAR_KEYWORD), "")
    if not (star and re.search(rf"\b{star}\['", inventor.text)):
        return function

    def call(values: Values) -> Any:
        return _call(function, values | {star: schedulers.keywords(function, inventor)})

    return _remade(function, _named(function), call)


def _with_plain_parameters(function: Function, inventor: Inventor) -> Function:
    """Two tables stand for a list of DataFrames, and a required keyword gets a position."""
    function = _with_keywords(_with_keyed_frames(function, inventor.text), inventor)
    declared = _parameters(function)
    lists = [
        p.name
        for p in declared
        if _MANY.search(f"list[{_spelled(p)}]" if p.kind is p.VAR_POSITIONAL else _spelled(p))
    ]
    if stars := {p.name: _spread(p) for p in declared if _is_varied(p, lists, inventor)}:
        own, spread = [*_named(function), *stars.values()], function
        return _with_plain_parameters(_remade(spread, own, lambda x: _call(spread, x)), inventor)
    if not lists and all(
        p.kind is not p.KEYWORD_ONLY or p.default is not p.empty for p in declared
    ):
        return function
    places, count = ((1, 2, 3), "three tables") if inventor.round else ((1, 2), "two tables")
    for p in declared:
        if p.name in lists or p.kind is p.VAR_POSITIONAL:
            inventor.note(p.name, count if p.name in lists else ())

    def call(values: Values) -> Any:
        return _call(function, values | {x: [values[f"{x}_{i}"] for i in places] for x in lists})

    others = (p for p in _named(function) if p.name not in lists)
    return _remade(function, [*(_frame(f"{x}_{i}") for x in lists for i in places), *others], call)


def _is_varied(parameter: Parameter, lists: list[str], inventor: Inventor) -> bool:
    return parameter.kind in _STARRED and not lists and inventor.may_vary(parameter.name)


def _spread(starred: Parameter) -> Parameter:
    """Return a parameter for all that a starred one takes."""
    hint: Any = list[Column] if _spelled(starred) == "Column" else list[str]
    hint = dict[str, int] if starred.kind is starred.VAR_KEYWORD else hint
    return Parameter(starred.name, Parameter.POSITIONAL_OR_KEYWORD, annotation=hint)


def _spelled(parameter: Parameter) -> str:
    hint = parameter.annotation
    return hint.__name__ if isinstance(hint, type) else str(hint)


def _applied(function: Function, apply: Callable[[Any, Any], Any]) -> Function:
    """Give the job a table, to which what `function` returns is applied."""
    parameters = _named(function)
    name = "df" + "_" * any(p.name == "df" for p in parameters)
    stars = [p.name for p in _parameters(function) if p.kind is p.VAR_POSITIONAL]
    listed = [Parameter(x, Parameter.POSITIONAL_OR_KEYWORD, annotation=list[Column]) for x in stars]

    def call(values: Values) -> Any:
        return apply(values[name], _call(function, values))

    return _remade(function, [_frame(name), *parameters, *listed], call)


def _transformed(df: Any, transform: Any) -> Any:
    is_for_batches = sum(p.default is p.empty for p in _named(transform)) == 2
    return transform(df, 0) if is_for_batches else transform(df)


def _selected(df: Any, result: Any) -> Any:
    """The name that Spark derives from an expression is no part of what its author meant."""
    if isinstance(result, WindowSpec):
        return df.withColumn("result", functions.NAMES["count"]("*").over(result))
    if not isinstance(result, Column):
        return df.select(result) if isinstance(result, list) else result
    return df.select(result if isinstance(result._syntax, Alias) else result.alias("result"))


def _watched(function: Function, otherwise: str | None, code: tuple[str, str]) -> Function:
    """If a function returns and saves nothing, its result is what it shows, files or prints.

    So are the views that it leaves, and its requests, if another revision has some to compare.
    """
    has_twin = code[0] != code[1]
    prints_values = any(_READS_ROWS.search(x) and _PRINTS_VALUES.search(x) for x in code)

    @functools.wraps(function)
    def watched(*given: Any, **named: Any) -> Any:
        session, shown = RUNNING.get(), list[Any]()
        vars(session.backend)["show"] = shown.append
        try:
            with sandbox.fresh_view() as view, redirect_stdout(io.StringIO()) as printed:
                result = function(*given, **named)
                files = view.written() if view else {}
        except FlowlawError as error:  # a view ends a refusal, which must not become an outcome
            raise Refused(error.message, error.where) from None
        spark = SparkSession.of(session)
        frames = [spark._wrap(x) for x in shown if x is not None]
        if spark.catalog._store.has_written:
            return result
        if result is not None:  # which may only tell that all went well
            return [result, *frames] if frames and isinstance(result, int | str) else result
        if not (frames or otherwise) and (views := spark.catalog._views):
            return {f"the view {name}": spark._wrap(x) for name, x in views.values()}
        texts = {os.path.basename(x): y.decode(errors="replace") for x, y in files.items()}
        texts = {name: text for name, text in texts.items() if not name.endswith(".log")}
        texts = texts or {"printed": printed.getvalue()}
        # The order of lines may be that of rows. Text that rests on no rows says nothing of them.
        lines = {name: sorted(text.splitlines()) for name, text in texts.items() if text}
        has_read = getattr(session.backend, "queries", None)
        if (ledger := ledgers.current()).of_kinds("order") and has_twin and not frames:
            return ["makes its requests"] * ledger.has_substance
        if frames and prints_values and not otherwise:
            return [*frames, lines]
        return frames or otherwise or (lines if lines and has_read else None)

    return watched
