"""Makes a call for the job: natively if that works, and else as a step that is not followed."""

import ast
import builtins
import functools
import traceback
from contextlib import suppress
from types import BuiltinFunctionType, MethodType
from typing import Any

from flowlaw.diff.outlines import loops, texts, unknowns
from flowlaw.diff.outlines.excerpts import READING, SHUFFLING
from flowlaw.diff.outlines.forms import StandIn, form, require_unshared
from flowlaw.diff.outlines.frames.stand_ins import Frame
from flowlaw.diff.outlines.libraries import Library
from flowlaw.diff.outlines.terms import term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.unknowns import Unknown, derived, event, is_unknown
from flowlaw.diff.restyling.logs import LEVELS
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.columns.window import WindowSpec

# These change nothing. Each stands with the class of its result, if that is a plain one.
_CALM: dict[str, Any] = {
    **dict.fromkeys(
        """os.getenv os.environ.get pathlib.Path decimal.Decimal datetime.date datetime.datetime
        datetime.timedelta datetime.datetime.strptime datetime.date.fromisoformat""".split()
    ),
    **dict.fromkeys((f"os.path.{x}" for x in ("join", "dirname", "basename", "abspath")), str),
    "builtins.dbutils.widgets.get": str,
    **dict.fromkeys(
        f"builtins.{x}" for x in "isinstance hasattr getattr type callable round abs bool".split()
    ),
    "builtins.int": int,
    "builtins.len": int,
    "builtins.float": float,
    "builtins.repr": str,
}
_READ_ONLY = ("pyspark.", "builtins.", "logging.", "os.", "datetime.", "random.", "pandas.")
_OF_VARIABLES = ("os.getenv", "os.environ.get")
_INSPECTING = ("isinstance", "issubclass", "hasattr", "getattr", "callable")
_EXITS = ("sys.exit", "builtins.exit", "builtins.quit")
_OF_TEXTS = frozenset("format lower upper strip lstrip rstrip replace title zfill".split())
# Whatever has one of these methods, it only reads.
_READING = frozenset(
    "lower upper strip lstrip rstrip startswith endswith strftime isoformat total_seconds".split()
)
_OF_DICTS = ("get", "items", "keys", "values")
_PARSERS = ("parse_args", "getResolvedOptions", "safe_load")
_CLOCKS: dict[str, Any] = {
    **dict.fromkeys(["time.time", "time.perf_counter", "time.monotonic"], float),
    **dict.fromkeys(["datetime.datetime.now", "datetime.datetime.utcnow", "datetime.date.today"]),
}
_OF_ANY_COLUMNS = (Frame.select, Frame.groupBy, WindowSpec.partitionBy)
_WITHOUT_NONE = (Column.startswith, Column.endswith)


class Spread(Unknown):
    """Stands for the arguments after a star."""

    __class__ = object

    def __init__(self, values: Unknown) -> None:
        run = values._run
        items = form(run, values) if values._is_a_list else event(run, "*", values)._label
        super().__init__(term("@spread", items), run)
        self._origins, self._is_data = [values], values._is_data
        self._holds_mutables, self._may_mutate = values._holds_mutables, values._may_mutate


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
            if is_unknown(names := self._given[0]) and names._is_a_list:
                run.need("is a list", form(run, names))  # and no tuple
                return call(run, function, Spread(names))
        if Spread in map(type, self._values) and method not in _OF_ANY_COLUMNS:
            return self._made() if is_unknown(function) else self._skipped()
        if type(function) is Library:
            return self._of_a_library(function)
        if is_unknown(function):
            owner = function._origins and function._origins[0]
            if function._name in _OF_TEXTS and is_unknown(owner) and owner._kind is str:
                return derived(self._run, "()", function, *self._arguments, kind=str)
            if function._name == "split" and is_unknown(owner) and owner._kind is str:
                found = derived(run, "()", function, *self._arguments)
                found._is_a_list, found._kind_of_items = True, str
                return found
            is_a_lookup = function._name in _OF_DICTS and is_unknown(owner) and owner._is_a_dict
            if is_a_lookup or function._name in _READING:
                found = derived(run, "()", function, *self._arguments)
                found._is_a_list = is_a_lookup and function._name != "get"
                return found
            return self._elsewhere()
        unknowns.require_values(self._given if method in _WITHOUT_NONE else ())
        return self._of_python(function, self._given)

    def _made(self) -> Any:
        return self._function(*self._given, **self._named)

    def _skipped(self) -> Unknown:
        return event(self._run, "()", self._function, *self._arguments)

    def _of_python(self, function: Any, given: tuple[Any, ...]) -> Any:
        run = self._run
        if (function is setattr or function is delattr) and issubclass(type(given[0]), StandIn):
            return given[0]._changed(function.__name__, *given[1:])
        if function is functools.reduce and given[1:] and is_unknown(given[1]):
            return loops.reduced(run, functools.partial(call, run, given[0]), *given)
        if function is len and len(given) == 1 and is_unknown(given[0]):
            if (length := given[0]._length()) is not None:
                return length
        if function is str and len(self._values) == len(given) == 1:
            return texts.formatted(run, [texts.plainly(given[0])])
        is_built_in = type(function) is BuiltinFunctionType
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
        path = f"builtins.{function.__name__}" if is_built_in or type(function) is type else ""
        if path in _CALM and function is vars(builtins)[function.__name__]:
            return derived(run, path, *self._arguments, kind=_CALM[path])
        return self._skipped()

    def _of_a_library(self, function: Library) -> Any:
        path, name, given = function._path, function._name, self._given
        function._epoch = 0  # a function stays the one that it is
        if path == "logging.getLogger":
            return Library("logging.Logger", self._run)
        if path.startswith("logging.") and name in LEVELS and given:
            return None if {*self._named} <= {"exc_info"} else self._made()
        if path == "logging.basicConfig" and not given and {*self._named} <= {"level", "format"}:
            if _is_a_level(self._named.get("level", 0)) and _is_a_format(self._named.get("format")):
                return None
        if path in _CLOCKS and not self._values:
            return self._time(path)
        if path == "builtins.print":
            return self._print()
        if path in _EXITS:
            raise SystemExit(*given)
        if path == "builtins.display" and [*map(type, self._values)] == [Frame]:
            return self._values[0].display()
        is_known = not any(issubclass(type(x), StandIn) for x in given[:2])
        if path == f"builtins.{name}" and name in _INSPECTING and is_known:
            return vars(builtins)[name](*given)
        if path in _CALM:
            has_a_default = path in _OF_VARIABLES and [*map(type, given)] == [str, str]
            kind = str if has_a_default else _CALM[path]
            return derived(self._run, function, *self._arguments, kind=kind)
        return self._elsewhere()

    def _time(self, clock: str) -> Unknown:
        """To read a clock changes nothing, so it counts only where the time is used."""
        run = self._run
        run.clocks[moment := (clock, len(run.events), len(run.actions))] += 1
        found = Unknown(term("@time", moment, run.clocks[moment]), run, _CLOCKS[clock])
        found._is_plain = found._is_data = found._is_a_time = True
        return found

    def _elsewhere(self) -> Any:
        """An unknown function may fill a list, which must then be unknown from its start."""
        file, line = unknowns.place(self._run)
        source = self._run.sources[file]
        if not _only_reads(self._function):
            require_unshared(self._run, self._values, {*ast.walk(source.nodes[line])})
        if is_unknown(found := self._made()) and self._function._name in _PARSERS:
            found._is_data = found._is_a_dict = found._is_plain
        return found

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
        run.printed.append((len(run.events), stream, form(run, line)))
        return None


def _is_a_level(level: Any) -> bool:
    names = ("logging.DEBUG", "logging.INFO", "logging.WARNING", "logging.ERROR")
    return type(level) is int or (type(level) is Library and level._path in names)


def _is_a_format(text: Any) -> bool:
    return text is None or (type(text) is str and "%(message)s" in text)


def _only_reads(function: Unknown) -> bool:
    if type(function) is Library:
        return function._path.startswith(_READ_ONLY) and function._name not in SHUFFLING
    return function._name in READING


def call(run: Run, function: Any, /, *given: Any, **named: Any) -> Any:
    return Call(run, function, given, named).result()
