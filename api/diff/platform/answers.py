"""Stands for a service or a missing package, and for whatever is taken from one.

An answer is known by the way in which it was asked for, so both revisions get the same.
"""

import dis
import functools
import inspect
import operator
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

from flowlaw import loader
from flowlaw.diff.discovery.dependencies import digest
from flowlaw.diff.platform import ledgers
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.errors import Refused, caller_location, is_ours, is_user_frame
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.frames.store import FED, Write
from flowlaw.spec.frontends.spark.context import RUNNING

HANDED = "handed over"  # the mode of an output that a service gets
LOOPS: set[tuple[str, int]] = set()  # the tests that can end a `while`, by file and line
# What an expression leaves unevaluated, by the file, the line and the outcome of its test.
FALLBACKS: defaultdict[tuple[str, int, bool], set[str]] = defaultdict(set)
MOST_ROUNDS = 2
ITEMS = 2  # of a list, since one would hide their order and how they are combined
_IDLE = re.compile(
    r"(structlog|loguru|logzero|coloredlogs|sentry_sdk)\..*|tenacity\.(stop|wait|retry|before)_\w+"
    r"|.*\.Class\.forName|_jvm\.(java\.lang\.Runtime\.getRuntime|org\.apache\..*log4j).*"
    r"|dotenv\.(load|find)_dotenv|(?i:.*log.*\.(get_?logger|bind|debug|info|warning|error|exception))"
)
# These schedule, repeat or watch a function, and hand on what it returns.
_TRANSPARENT = re.compile(
    r"prefect\.(task|flow)|airflow\.(decorators|sdk)\.task|dagster\.(op|asset)|backoff\.on_exception"
    r"|(tenacity|retry|retrying)\.retry|typeguard\.typechecked|beartype\.beartype|loguru\.logger\.catch"
)
# A call of these shows only through what is then done with its answer.
_IN_PASSING = re.compile(
    r"[A-Z]\w*|client|resource|connect|cursor|create_engine|close|json|loads?|safe_load|read"
    r"|encode|[lr]?strip|lower|upper|split|format"
)
_QUESTION = re.compile(r"(get|head|describe|list|read|fetch|exists|has|is)(_\w+|[A-Z]\w*|one|all)?")
_SAVES = re.compile(
    r"(?i).*(write|save|put|upload|insert|upsert|export|publish|send).*"
    r"|to_sql|to_gbq|execute(many|_values|_batch)|load_table_from_\w+"
)
_LEARNS = re.compile(r"(?!DataFrame\.|spark\.sql).*\.(fit|transform|train\w*|evaluate|predict\w*)")
_OF_SPARK = ("pyspark.ml", "DataFrame.", "GroupedData.")  # which acts only by saving or showing
_MAKES_SESSION = re.compile(r"(?i)(get|create|build|init\w*|make|start)_?spark(_?session)?")
_IS_CLASS = re.compile(r"([A-Z]\w*)?(Error|Exception|Warning|NotFound)|Timeout|NoSuch\w+")
_BAD = re.compile(r"(?i)error|fail|empty|next|truncated|cancel|abort|returncode|exit_?code|^$")
_GOOD = re.compile(r"(?i)succe|^ok$|done|complet|finish|ready|^avail|^active|pass")
_STATUS = re.compile(r"(?i)stat(us|e)|^code$")
_DEPENDENCIES = "airflow.set_downstream"
_OF_A_TABLE = {"DatabaseName", "Name"}
_PLACE = re.compile(r"(?i)location$")


def _transparent(*given: Any, **_options: Any) -> Any:
    if len(given) != 1 or not inspect.isfunction(given[0]):
        return _transparent
    function: Callable[..., Any] = given[0]

    @functools.wraps(function)
    def run(*given: Any, wait_for: Any = None, **named: Any) -> Any:  # as Prefect orders tasks
        return function(*given, **named)

    return function if "wait_for" in inspect.signature(function).parameters else run


def _is_dropped() -> bool:
    """Return whether the user's call is a statement, and so is made for its effect."""
    frames = (x for x, _ in traceback.walk_stack(sys._getframe()) if is_user_frame(x))
    if (caller := next(frames, None)) is None:
        return False
    later = (x for x in dis.get_instructions(caller.f_code) if x.offset > caller.f_lasti)
    return getattr(next(later, None), "opname", "") == "POP_TOP"


def _as_frame(value: Any) -> Any:
    """Rows that have left Spark, for pandas or for a list, are compared as its own are."""
    is_of_pandas = type(value).__module__.startswith("pandas") and hasattr(value, "columns")
    is_list = type(value) is list and all(isinstance(x, tuple | dict) for x in value)
    session = RUNNING.get(None)
    if session and getattr(session.backend, "queries", None) and not ledgers.is_in_task():
        with suppress(Exception, Refused):
            if (is_of_pandas or is_list) and len(value):
                # A service takes a Row as it takes any tuple, without its names.
                rows = [x if isinstance(x, dict) else (*x,) for x in value] if is_list else value
                return SparkSession.of(session).createDataFrame(rows)
    return value


def _derived(symbol: str) -> Callable[..., Any]:
    def method(self: "Answer", *others: Any) -> Any:
        if any(isinstance(x, Column) for x in others) and not self._is_of_spark:
            return NotImplemented
        if symbol.endswith("add") and isinstance(others[0], str):
            return others[0] + str(self) if symbol == "radd" else str(self) + others[0]
        found = self._next(self.__name__, self._word, symbol, ledgers.spelled(others))
        if symbol.endswith("shift") and self.__name__.startswith("airflow"):
            ledgers.note("order", _DEPENDENCIES, found._term)
        return found

    return method


def _compared(test: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    def method(self: "Answer", other: Any) -> Any:
        if isinstance(other, Column):
            return NotImplemented
        if is_ours(sys._getframe(1).f_globals.get("__name__")):  # as outcomes are compared
            return test(isinstance(other, Answer) and self._term == other._term, True)
        if isinstance(other, int | float):
            truth = test(self._number(), other)
        elif test not in (operator.eq, operator.ne):
            is_sibling = isinstance(other, Answer) and other._word == self._word
            truth = test(self._term, other._term) if is_sibling else test(1, 0)
        elif isinstance(other, str):
            is_fit = _GOOD.search(other) if _STATUS.search(self._word) else not _BAD.search(other)
            truth = test(bool(is_fit), True)
        else:
            return test(isinstance(other, Answer) and self._term == other._term, True)
        found = self._next(self.__name__, self._word, test.__name__, ledgers.spelled(other))
        vars(found)["_truth"] = truth
        return found

    return method


class _Keys(list[str]):
    def __init__(self, owner: "Answer") -> None:
        super().__init__(map(str, owner))
        self._owner = owner

    def __contains__(self, key: object) -> bool:
        return key in self._owner


class Answer(ModuleType):
    """It is a module, so that it can be imported, and is never copied for a task."""

    inventor: Inventor  # of this process, which is the sandbox of one job
    _term: str
    _word: str  # the key or the attribute that gave it, which hints at its value
    _is_of_spark: bool  # it may be a DataFrame or a Column
    _truth: bool
    _table = ""  # of Glue's catalog, if it tells about one

    def __init__(self, name: str, term: str = "", word: str = "", is_of_spark: bool = False):
        super().__init__(name)
        word = word or name.rpartition(".")[2]
        vars(self).update(_term=term or digest(name), _word=word, _is_of_spark=is_of_spark)
        vars(self)["_truth"] = not _BAD.search(word)

    def _next(self, name: str, word: str, *how: str) -> "Answer":
        found = Answer(name, digest(self._term, *how), word, self._is_of_spark)
        vars(found)["_table"] = self._table
        return found

    def __getattr__(self, name: str) -> Any:
        is_private = name.startswith(("_", "flowlaw")) and not is_user_frame(sys._getframe(1))
        if is_private or name.startswith("__"):
            raise AttributeError(name)
        if _IS_CLASS.fullmatch(name):  # for `except`, and for filters
            return _error_class(name)
        own = f"{self.__name__}.{name}"
        return _transparent if _TRANSPARENT.fullmatch(own) else Answer._member(self, name)

    def _member(self, name: str) -> "Answer":
        own = f"{self.__name__}.{name}"
        is_of_module = self._term == digest(self.__name__)  # however that is imported
        found = Answer(own) if is_of_module else self._next(own, name, name)
        vars(found).update(_owner=self, _is_of_spark=self._is_of_spark)
        return found

    def __getitem__(self, key: Any) -> "Answer":
        word = key if isinstance(key, str) else self._word
        return self._next(self.__name__, word, "[]", ledgers.spelled(key))

    def __call__(self, *given: Any, **named: Any) -> Any:
        name, word, owner = self.__name__, self._word, vars(self).get("_owner")
        if _IDLE.fullmatch(name):
            return self
        if _MAKES_SESSION.fullmatch(word):
            return SparkSession.of(loader.standing_session())
        if owner is not None and owner._term != digest(owner.__name__):
            if word == "get" and given and str(type(given[0]) is str and given[0]).isidentifier():
                if default := [x for x in (*given[1:], *named.values()) if x is not None]:
                    ledgers.note("fallback", owner.__name__, ledgers.spelled([given[0], default]))
                return owner[given[0]]
            if word == "decode":
                return str(owner._next(name, owner._word, ledgers.spelled([given, named])))
            if word in ("keys", "items") and not given:
                return _Keys(owner) if word == "keys" else [(x, owner[x]) for x in map(str, owner)]
        if name.startswith(_OF_SPARK):
            ledgers.current().steps.add(name)
        if _SAVES.fullmatch(word):
            given, named = tuple(map(_as_frame, given)), {x: _as_frame(y) for x, y in named.items()}
        values = [*given, *sorted(named.items())]
        frames = [x for x in (*given, *named.values()) if isinstance(x, DataFrame)]
        if frames and _SAVES.fullmatch(word):
            return self._saved(frames, [*given, *named, *named.values()], HANDED)
        if frames and _LEARNS.fullmatch(name):  # which may have no use for a further column
            schemas = [x.schema.simpleString() for x in frames]
            found = self._saved(frames, [*given, *named, *named.values(), *schemas], FED)
            vars(found)["_is_of_spark"] = True
            return found
        is_passing = _IN_PASSING.fullmatch(word)
        hint = owner._word if owner is not None and is_passing else word.removeprefix("get_")
        found = self._next(name, hint, "()", ledgers.spelled(values))
        vars(found)["_is_of_spark"] |= bool(frames)
        if name == "boto3.client.get_table" and named.keys() == _OF_A_TABLE and not _is_dropped():
            # What is taken from this is noted when it is used, unless that is the table's place.
            vars(found)["_table"] = f"{named['DatabaseName']}.{named['Name']}"
        elif frames or not is_passing or (word != "close" and _is_dropped()):
            ledgers.note("question" if _QUESTION.fullmatch(word) else "order", name, found._term)
        return found

    def _saved(self, frames: list[DataFrame], values: list[Any], mode: str) -> "Answer":
        """The rows that it is given are an output, like those that Spark writes."""
        rest = ledgers.spelled([x for x in values if not isinstance(x, DataFrame)])
        found = self._next(self.__name__, self._word, "()", rest)
        ledgers.note("choice", self.__name__, found._term)
        for df in frames:
            writes = df.sparkSession.catalog._store.writes
            writes.append(Write(self.__name__, mode, (), df._frame))
        return found

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("__"):
            super().__setattr__(name, value)
        elif not (isinstance(value, Answer) and value.__name__ == f"{self.__name__}.{name}"):
            self[name] = value

    def __setitem__(self, key: Any, value: Any) -> None:
        ledgers.note("order", self.__name__, ledgers.spelled([self, key, value]))

    # As a plain value

    def _plain(self) -> Any:
        """Return the value that Spark gets for it."""
        return [str(self)] if self.inventor.is_plural(self._word) else str(self)

    def _note(self, kind: ledgers.Kind) -> None:
        if not _IDLE.fullmatch(self.__name__):
            ledgers.note(kind, self.__name__, self._term)

    def __str__(self) -> str:
        usual = self.inventor.suggested(self._word)
        self._note("text" if usual is None else "choice")
        word = re.sub(r"\W", "_", self._word)
        own = f"{'/' * bool(_PLACE.search(word))}{word}_{self._term[:6]}"
        return own if usual is None else str(usual)

    def __repr__(self) -> str:
        self._note("text")
        return f"<answer {self._term[:6]} of {self.__name__}>"

    def __format__(self, _specification: str) -> str:
        return str(self)

    def _number(self) -> int:
        usual = 2 + int(self._term, 16) % 7
        return 0 if _BAD.search(self._word) else 200 if _STATUS.search(self._word) else usual

    def __index__(self) -> int:
        ledgers.note("choice", self.__name__, self._term)
        return self._number()

    def __float__(self) -> float:
        return float(self.__index__())

    def __bool__(self) -> bool:
        """It takes the way on which all is well, and leaves a loop after a few rounds."""
        if self.__spec__ is not None:
            return True
        ledgers.note("choice", self.__name__, self._term)
        where, rounds = caller_location(), ledgers.current().rounds
        if where and (where.file, where.line) in LOOPS:
            rounds[where] += 1
        truth = self._truth == (rounds[where] <= MOST_ROUNDS)
        for text in FALLBACKS.get((where.file, where.line, truth), ()) if where else ():
            ledgers.note("fallback", self.__name__, text)
        return truth

    def __contains__(self, key: Any) -> bool:
        return bool(self[key])

    def __len__(self) -> int:
        return ITEMS * bool(self)

    def __iter__(self) -> Iterator["Answer"]:
        caller = sys._getframe(1)
        operation, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        ledgers.note("choice", self.__name__, self._term)
        is_unpacked = dis.opname[operation] == "UNPACK_SEQUENCE"
        items = (self[i] for i in range(count if is_unpacked else ITEMS))
        return (x._next(x.__name__, x._word.removesuffix("s")) for x in items)

    def __enter__(self) -> "Answer":
        return self

    def __exit__(self, *_error: Any) -> None:
        pass

    def __mro_entries__(self, _bases: Any) -> tuple[type]:
        """An object of a subclass is an answer too."""

        def new(cls: type, *given: Any, **named: Any) -> Any:
            return self(cls, *given, **named)

        return (type("Absent", (), {"__new__": new, "__init_subclass__": lambda *_, **__: None}),)

    def __hash__(self) -> int:
        return hash(self._term)

    def __reduce__(self) -> tuple[Any, ...]:
        return Answer, (self.__name__, self._term, self._word, self._is_of_spark)

    __fspath__ = __str__
    __int__ = __round__ = lambda self, *_digits: self.__index__()


_error_class = functools.cache(lambda name: type(name, (Warning,), {}))
for _symbol in "add sub mul truediv floordiv mod pow and or lshift rshift".split():
    setattr(Answer, f"__{_symbol}__", _derived(_symbol))
    setattr(Answer, f"__r{_symbol}__", _derived(f"r{_symbol}"))
for _symbol in ("neg", "invert", "abs"):
    setattr(Answer, f"__{_symbol}__", _derived(_symbol))
for _symbol in "eq ne lt le gt ge".split():
    setattr(Answer, f"__{_symbol}__", _compared(getattr(operator, _symbol)))
ledgers.spelled.register(Answer, lambda value, _seen=(): value._term)
