"""Makes a call for the job: natively if that works, and else as a step that is not followed."""

import ast
import builtins
import functools
import traceback
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from flowlaw.diff.outlines import functions, lookups, loops, texts, unknowns
from flowlaw.diff.outlines.forms import StandIn, form, require_unshared
from flowlaw.diff.outlines.frames.stand_ins import Frame
from flowlaw.diff.outlines.libraries import Library
from flowlaw.diff.outlines.terms import term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import Unknown, event, is_unknown, parts_of
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.columns.window import WindowSpec

_INSPECTING = ("isinstance", "issubclass", "hasattr", "getattr", "callable")
_EXITS = ("sys.exit", "builtins.exit", "builtins.quit")
_OF_ANY_COLUMNS = (Frame.select, Frame.groupBy, WindowSpec.partitionBy)
_OF_RECORDS = ("map", "flatMap", "filter", "mapValues", "flatMapValues", "foreach")
_WITHOUT_NONE = (Column.startswith, Column.endswith)


class Spread(Unknown):
    """Stands for the arguments after a star."""

    __class__ = object

    def __init__(self, values: Unknown) -> None:
        run = values._run
        is_steady = Trait.COLLECTION in values._traits
        items = form(run, values) if is_steady else event(run, "*", values)._label
        super().__init__(term("@spread", items), run)
        self._origins, self._traits = [values], values._traits & Trait.DATA
        self._mutables, self._may_mutate = values._mutables, values._may_mutate


class Call:
    def __init__(
        self, run: Run, function: Any, given: tuple[Any, ...], named: dict[str, Any]
    ) -> None:
        self._run, self._function, self._given, self._named = run, function, given, named
        self._values, self._arguments = (*given, *named.values()), (given, (*named.items(),))

    def result(self) -> Any:
        run, function = self._run, self._function
        texts.require_bound(self._run, self._values)
        method = function.__func__ if type(function) is MethodType else None
        if method in _OF_ANY_COLUMNS and len(self._values) == len(self._given) == 1:
            if is_unknown(names := self._given[0]) and Trait.LIST in names._traits:
                return call(run, function, Spread(names))
        if Spread in map(type, self._values) and method not in _OF_ANY_COLUMNS:
            return self._made() if is_unknown(function) else self._skipped()
        if type(function) is Library:
            return self._of_a_library(function)
        if is_unknown(function):
            if function._name == "foreachBatch" and [*map(type, self._values)] == [FunctionType]:
                return loops.on_batches(run, functools.partial(call, run), function, *self._values)
            if function._name in _OF_RECORDS and [*map(type, self._values)] == [FunctionType]:
                self._given = tuple(_unwrapped(run, x) for x in self._given)
            found = functions.of_a_method(function, self._given, self._named)
            return self._elsewhere() if found is None else found
        unknowns.require_values(self._given if method in _WITHOUT_NONE else ())
        return self._of_python(function, self._given)

    def _made(self) -> Any:
        return self._function(*self._given, **self._named)

    def _skipped(self) -> Any:
        found = event(self._run, "()", self._function, *self._arguments)
        return functions.parsed(self._function, found)

    def _of_python(self, function: Any, given: tuple[Any, ...]) -> Any:
        run = self._run
        if (function is setattr or function is delattr) and issubclass(type(given[0]), StandIn):
            return given[0]._changed(function.__name__, *given[1:])
        if function is functools.reduce and given[1:] and is_unknown(given[1]):
            return loops.reduced(run, functools.partial(call, run, given[0]), *given)
        if function is str and len(self._values) == len(given) == 1:
            return texts.formatted(run, [texts.plainly(given[0])])
        is_built_in = type(function) is BuiltinFunctionType
        if is_built_in and function.__name__ == "get" and given and not self._named:
            if lookups.is_followed(function.__self__, given[0]):
                return function(lookups.matched(function.__self__, given[0]), *given[1:])
        if is_built_in and type(function.__self__) is str and function.__name__ == "format":
            with suppress(LookupError):  # a field may be more than a name
                fields = [*texts.fields_of(function.__self__, given, self._named)]
                return texts.formatted(run, fields)
        before = len(run.events), len(run.printed)
        is_of_spark = str(getattr(function, "__module__", "")).startswith("flowlaw.spec")
        outer, run.callee = run.callee, getattr(function, "__name__", "?") if is_of_spark else ""
        try:
            return self._made()
        except (Refused, Exception) as error:
            frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
            is_the_jobs = any(frame.f_code.co_filename in run.sources for frame in frames)
            if is_the_jobs or before != (len(run.events), len(run.printed)):
                raise
        finally:
            run.callee = outer
        found = functions.of_python(run, function, given, self._named)
        return self._skipped() if found is None else found

    def _of_a_library(self, function: Library) -> Any:
        path, name, given = function._path, function._name, self._given
        if "global" not in function._words:  # a function then stays the one that it is
            function._epoch = 0
        if path in ("logging.getLogger", "structlog.get_logger"):
            return Library(f"{path.partition('.')[0]}.Logger", self._run)
        if functions.only_logs(path, given, self._named):
            return None
        if path == "builtins.print":
            return self._print()
        if path == "builtins.open" and [*map(type, given[1:])] == [str] and given[1] == "r":
            return call(self._run, function, given[0], **self._named)
        if path in _EXITS:
            raise SystemExit(*given)
        if path == "builtins.display" and [*map(type, self._values)] == [Frame]:
            return self._values[0].display()
        if path == f"builtins.{name}" and name in (*_INSPECTING, "type") and given:
            self._run.inspect(given[0])
        is_known = not any(issubclass(type(x), StandIn) for x in given[:2])
        if path == f"builtins.{name}" and name in _INSPECTING and is_known:
            return vars(builtins)[name](*given)
        found = functions.of_a_library(function, given, self._named)
        return self._elsewhere() if found is None else found

    def _elsewhere(self) -> Any:
        """An unknown function may fill a list, which must then be unknown from its start."""
        file, line = unknowns.place(self._run)
        source = self._run.sources[file]
        if not functions.only_reads(self._function):
            require_unshared(self._run, self._values, {*ast.walk(source.nodes[line])})
        return functions.parsed(self._function, self._made())

    def _print(self) -> Any:
        run, named, target = self._run, self._named, self._named.get("file")
        stream = target._path if type(target) is Library else "sys.stdout" * (target is None)
        gap, end = named.get("sep", " "), named.get("end", "\n")
        is_plain = {type(gap), type(end)} == {str} and {*named} <= {"file", "sep", "end", "flush"}
        if stream not in ("sys.stdout", "sys.stderr") or not is_plain:
            return self._made()
        parts = [*[part for value in self._given for part in (gap, value)][1:], end]
        line = texts.formatted(run, [*map(texts.plainly, parts)])
        run.mark_risks()
        portion = parts_of(line) if is_unknown(line) else [line]
        run.printed.append(((len(run.events), stream), portion))
        return None


def _unwrapped(run: Run, function: FunctionType) -> Any:
    """Return `f` for `lambda x: f(x)`, if nothing else in its file has that name."""
    code = function.__code__
    if (source := run.sources.get(code.co_filename)) and not code.co_freevars:
        if name := source.wrapped_by(source.definition(code.co_firstlineno)):
            return function.__globals__.get(name, function)
    return function


def call(run: Run, function: Any, /, *given: Any, **named: Any) -> Any:
    return Call(run, function, given, named).result()
