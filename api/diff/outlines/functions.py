"""The functions and methods of Python that are known to change nothing.

Each function here returns the unknown result of such a call, or else None.
"""

import builtins
import json
import pkgutil
from typing import Any, TypeAlias

from flowlaw.diff.outlines.frames.stand_ins import Frame, as_frame
from flowlaw.diff.outlines.libraries import Library
from flowlaw.diff.outlines.sizes import length_of
from flowlaw.diff.outlines.syntax.excerpts import READING, SHUFFLING
from flowlaw.diff.outlines.terms import term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import OF_SESSIONS, Unknown, derived, is_unknown
from flowlaw.diff.restyling.logs import LEVELS

Given: TypeAlias = tuple[Any, ...]
Named: TypeAlias = dict[str, Any]


def _table(results: dict[Any, str]) -> dict[str, Any]:
    """Each name gets the class of its result if that is a plain one, and otherwise its traits."""
    return {name: result for result, names in results.items() for name in names.split()}


_OF_LIBRARIES = _table(
    {
        Trait.NONE: """os.getenv os.environ.get builtins.isinstance builtins.hasattr
        builtins.getattr builtins.type builtins.callable""",
        str: "os.path.abspath builtins.dbutils.widgets.get",
    }
)
# These draw on nothing but their arguments.
_TIMELESS = _table(
    {
        Trait.SCALAR: """pathlib.Path decimal.Decimal datetime.date datetime.datetime
        datetime.timedelta datetime.datetime.strptime datetime.date.fromisoformat""",
        str: "os.path.join os.path.dirname os.path.basename",
    }
)
_CLOCKS = _table(
    {
        float: "time.time time.perf_counter time.monotonic",
        Trait.SCALAR: "datetime.datetime.now datetime.datetime.utcnow datetime.date.today",
    }
)
_BUILT_IN = _table({int: "int len", float: "float", str: "repr", Trait.NONE: "round abs bool"})
_OF_COLLECTIONS = _table({Trait.LIST: "list sorted", Trait.NONE: "min max sum"})
_OF_TEXTS = _table(
    {str: "format lower upper strip lstrip rstrip replace title zfill", Trait.LIST: "split"}
)
_OF_DICTS = _table({Trait.NONE: "get", Trait.COLLECTION: "items keys values"})
_OF_SCALARS = _table(
    {
        Trait.SCALAR: "with_suffix with_name joinpath date weekday timestamp",
        str: "as_posix strftime isoformat",
    }
)
# Whatever has one of these methods, it only reads.
_OF_ANYTHING = _table(
    {Trait.NONE: "lower upper strip lstrip rstrip startswith endswith strftime total_seconds"}
)
_PARSERS = _table(
    {
        Trait.RECORD: "parse_args",
        Trait.RECORD | Trait.DICT: "getResolvedOptions safe_load",
        Trait.SCALAR: "resolve absolute",
    }
)
_READ_ONLY = ("pyspark.", "builtins.", "logging.", "os.", "datetime.", "random.", "pandas.")
_LEVELS = ("logging.DEBUG", "logging.INFO", "logging.WARNING", "logging.ERROR")


def _result(
    run: Run, known: Any, function: Any, given: Given, named: Named, is_sure: bool = False
) -> Unknown:
    kind, traits = (None, known) if isinstance(known, Trait) else (known, Trait.NONE)
    found = derived(run, "()", function, given, (*named.items(),), kind=kind, is_sure=is_sure)
    found._traits |= traits
    found._is_new = Trait.LIST in traits
    if found._is_new:
        found._traits &= ~Trait.FROZEN
    return found


def _timeless(function: Library, given: Given, named: Named) -> Any:
    function._traits, path = Trait.SCALAR, function._path
    are_known = {*map(type, (*given, *named.values()))} <= {str, int}
    value = pkgutil.resolve_name(path)(*given, **named) if are_known else None
    if type(value) is str:
        return value
    return _result(function._run, _TIMELESS[path], function, given, named, is_sure=are_known)


def of_a_library(function: Library, given: Given, named: Named) -> Any:
    path, run = function._path, function._run
    if path in _CLOCKS and not (given or named):  # it counts only where the time is used
        run.clocks[moment := (path, len(run.events), len(run.actions))] += 1
        label = term("@time", moment, run.clocks[moment])
        return Unknown(label, run, float if _CLOCKS[path] is float else None, Trait.SCALAR)
    if path in _TIMELESS:
        return _timeless(function, given, named)
    if path in ("os.getenv", "os.environ.get") and all(type(x) is str for x in given) and not named:
        return _result(run, str if given[1:] else Trait.SCALAR, function, given, named)
    return (
        _result(run, _OF_LIBRARIES[path], function, given, named) if path in _OF_LIBRARIES else None
    )


def of_a_method(function: Unknown, given: Given, named: Named) -> Unknown | None:
    if not function._origins:
        return None
    owner, name, run = function._origins[0], function._name, function._run
    known = dict(_OF_ANYTHING)
    known |= _OF_SCALARS if Trait.FROZEN in owner._traits else {}
    known |= _OF_DICTS if Trait.MAPPING in owner._traits else {}
    known |= _OF_TEXTS if owner._kind is str else {}
    if owner._name == "conf" and owner._words >= OF_SESSIONS and len(given) == 1:
        known["get"] = Trait.SCALAR
    if name not in known or (owner._may_mutate and name in owner._words):  # it may be the user's
        return None
    found = _result(run, known[name], function, given, named)
    found._kind_of_items = str if name == "split" else None
    return found


def of_python(run: Run, function: Any, given: Given, named: Named) -> Unknown | None:
    """`function` is a real one, which has not taken an unknown among its arguments."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    unknowns = [x for x in (*given, *named.values()) if is_unknown(x)]
    are_steady = all(x._traits & (Trait.COLLECTION | Trait.FROZEN) for x in unknowns)
    known = None
    if function is len and unknowns and (length := length_of(unknowns[0])) is not None:
        return length
    if function is vars(builtins).get(name):
        is_plain = are_steady and {*named} <= {"reverse"}
        known = _BUILT_IN.get(name, _OF_COLLECTIONS.get(name) if is_plain else None)
    elif type(owner) is str and name == "join" and are_steady:
        known = str
    elif getattr(function, "__module__", "") == "re" and name == "sub":
        known = None if any(callable(x) for x in given if not is_unknown(x)) else Trait.NONE
    return None if known is None else _result(run, known, function, given, named)


def parsed(function: Any, result: Any) -> Any:
    """Note what is known of the `result` of a call that may have had effects."""
    if function is json.load or function is json.loads:
        result._traits = Trait.RECORD | Trait.DICT
    elif _gives_a_frame(function):
        return as_frame(result)
    elif is_unknown(function) and function._name == "approxQuantile":
        result._traits = Trait.RECORD | Trait.LIST
    elif is_unknown(function) and is_unknown(result) and Trait.PLAIN in result._traits:
        result._traits |= _PARSERS.get(function._name, Trait.NONE)
    return result


def _gives_a_frame(function: Any) -> bool:
    if is_unknown(function):
        return bool(function._name == "toDF")
    is_a_step = type(getattr(function, "__self__", None)) is Frame
    return is_a_step and function.__annotations__["return"] == "Frame"


def only_logs(path: str, given: Given, named: Named) -> bool:
    owner, _, method = path.rpartition(".")
    if method in LEVELS and owner in ("logging", "logging.Logger"):
        return bool(given) and {*named} <= {"exc_info"}
    if method in LEVELS and len(given) == 1:
        return (owner == "loguru.logger" and not named) or (
            owner == "structlog.Logger" and "event" not in named
        )
    if path != "logging.basicConfig":
        return False
    level, text = named.get("level", 0), named.get("format", "%(message)s")
    has_a_level = type(level) is int or (type(level) is Library and level._path in _LEVELS)
    has_a_format = type(text) is str and "%(message)s" in text
    return has_a_level and has_a_format and not given and {*named} <= {"level", "format"}


def only_reads(function: Unknown) -> bool:
    """Return whether it leaves the lists that it is given as they are."""
    if type(function) is Library:
        return function._path.startswith(_READ_ONLY) and function._name not in SHUFFLING
    return function._name in READING
