"""What a run asks of that which cannot be run here. It does the same if it is asked the same."""

import functools
import os
import re
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Literal, NamedTuple

from flowlaw.diff.discovery.dependencies import digest
from flowlaw.spec.errors import Refused, is_ours, is_user_class, is_user_function
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.frames import store
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.groups import GroupedData
from flowlaw.spec.frontends.frames.readers import DataFrameReader
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.python.loader import is_users

# A question only reads. A choice is an answer that the job acts on, and a text one that it quotes.
# A fallback is what it would have used on another answer.
Kind = Literal["order", "question", "choice", "text", "fallback"]
_OF_TASKS = ("flowlaw.semantics.relations.", "flowlaw.semantics.reference.evaluator")
_HOLD_NO_DATA = re.compile(
    r"Spark\w+|SQLContext|Glue\w+|Catalog|RuntimeConfig|Utilities|_Part|Bundle|Function|JavaName"
)
_SHOWN_IN_FULL = re.compile(r"\w*Type|StructField|Row|StorageLevel")


class Entry(NamedTuple):
    kind: Kind
    name: str
    term: str


@dataclass
class Ledger:
    entries: list[Entry] = field(default_factory=list)
    of_tasks: set[Entry] = field(default_factory=set)  # these come in any order, and may repeat
    rounds: Counter[Any] = field(default_factory=Counter)  # of each test in a `while`
    sizes: list[int] = field(default_factory=list)  # of the datasets that were handed over
    steps: set[str] = field(default_factory=set)  # the orders that only Spark gets, by name

    @property
    def has_substance(self) -> bool:
        """Whether it has orders, and not only such as carry no rows."""
        return bool(self.of_kinds("order")) and (any(self.sizes) or not self.sizes)

    def count(self, pattern: str) -> int:
        """Return how many orders to Spark have such a name."""
        names = (x.name for x in self.of_kinds("order") if x.name in self.steps)
        return sum(bool(re.search(pattern, x)) for x in names)

    def of_kinds(self, *kinds: Kind) -> list[Entry]:
        return [x for x in (*self.entries, *sorted(self.of_tasks)) if x.kind in kinds]

    @property
    def grounds(self) -> list[Entry]:
        """The answers that the run has used, and the orders that may have changed them."""
        own = self.of_kinds("order", "choice", "text")
        while own and own[-1].kind == "order":
            own.pop()
        return list(dict.fromkeys(own))


def of(backend: Any) -> Ledger:
    ledger: Ledger = vars(backend).setdefault("ledger", Ledger())
    return ledger


def current() -> Ledger:
    """What is asked while a module is loaded belongs to no run."""
    session = RUNNING.get(None)
    is_run = session is not None and not getattr(session.backend, "writes", False)
    return of(session.backend) if session and is_run else Ledger()


def is_in_task() -> bool:
    modules = (x.f_globals.get("__name__", "") for x, _ in traceback.walk_stack(sys._getframe()))
    return any(x.startswith(_OF_TASKS) for x in modules)


def note(kind: Kind, name: str, term: str) -> None:
    ledger, session = current(), RUNNING.get(None)
    if is_in_task():
        ledger.of_tasks.add(Entry(kind, name, term))
    elif session is not None:
        own = session.contexts.get(store.Store)
        written = len(own.writes) if own and kind == "order" else 0  # it may rest on those
        ledger.entries.append(Entry(kind, name, f"{term} {written}"))


@functools.singledispatch
def spelled(value: Any, seen: tuple[int, ...] = ()) -> str:
    """Return a text that two values share only if a callee could not tell them apart."""
    cls = type(value)
    if id(value) in seen:
        return "..."
    if is_ours(cls.__module__) and not _SHOWN_IN_FULL.fullmatch(cls.__name__):
        if _HOLD_NO_DATA.fullmatch(cls.__name__) or isinstance(value, ModuleType):
            return cls.__name__
        raise Refused(f"a {cls.__name__} is handed to what cannot be run here")
    if cls.__module__.startswith("pandas") and hasattr(value, "to_csv"):
        current().sizes.append(len(value))
        return str(value.to_csv())
    if hasattr(cls, "tolist") or hasattr(cls, "getvalue"):
        return spelled(value.tolist() if hasattr(cls, "tolist") else value.getvalue())
    if isinstance(value, os.PathLike) or (hasattr(cls, "fileno") and hasattr(value, "name")):
        return spelled(str(value if isinstance(value, os.PathLike) else value.name))
    if is_user_class(cls) and hasattr(value, "__dict__"):
        return spelled([cls, vars(value)], (*seen, id(value)))
    if isinstance(value, Iterator):
        return spelled(list(value), seen)
    return re.sub(r" at 0x\w+", "", repr(value))


@spelled.register
def _(value: str, seen: tuple[int, ...] = ()) -> str:
    """A file may be uploaded by its name, which may be a temporary one."""
    if len(value) < 500 and "\0" not in value and "." in value and os.path.isfile(value):
        with open(value, "rb") as file:
            return digest(file.read())
    return repr(store.original(value))


@spelled.register(list)
@spelled.register(tuple)
@spelled.register(dict)
def _(value: Any, seen: tuple[int, ...] = ()) -> str:
    if id(value) in seen:
        return "..."
    items = value.items() if isinstance(value, dict) else value
    return f"[{', '.join(spelled(x, (*seen, id(value))) for x in items)}]"


@spelled.register(set)
@spelled.register(frozenset)
def _(value: Any, seen: tuple[int, ...] = ()) -> str:
    return str(sorted(spelled(x, seen) for x in value))


@spelled.register
def _(value: Column, seen: tuple[int, ...] = ()) -> str:
    return repr(value)


@spelled.register(DataFrame)
@spelled.register(RDD)
def _(value: Any, seen: tuple[int, ...] = ()) -> str:
    rows = sorted(map(repr, value.collect()))
    current().sizes.append(len(rows))
    return digest(value.schema.simpleString() if isinstance(value, DataFrame) else "", *rows)


@spelled.register
def _(value: GroupedData, seen: tuple[int, ...] = ()) -> str:
    key, options = value._pivot or (None, [])  # an expression is one object wherever it is made
    pivot = key and hash(key), [x.name for x, _ in options]
    return spelled([repr(value), value._df, value._sets, pivot], seen)


@spelled.register
def _(value: DataFrameReader, seen: tuple[int, ...] = ()) -> str:
    return spelled([value._format, value._options, str(value._schema)], seen)


@spelled.register
def _(value: MethodType, seen: tuple[int, ...] = ()) -> str:
    return spelled([value.__self__, value.__func__], seen)


@spelled.register
def _(value: type, seen: tuple[int, ...] = ()) -> str:
    if id(value) in seen or not is_user_class(value):
        return value.__name__
    own = (x for cls in value.__mro__ if is_user_class(cls) for x in vars(cls).items())
    members = {x: getattr(y, "__func__", y) for x, y in own if callable(y) or x[0] != "_"}
    return spelled(members, (*seen, id(value)))


@spelled.register
def _(value: CodeType, seen: tuple[int, ...] = ()) -> str:
    return digest(value.co_code, spelled([value.co_consts, value.co_names], seen))


@spelled.register
def _(value: FunctionType, seen: tuple[int, ...] = ()) -> str:
    """It is not run here, so all the code and the values that it can reach must be the same."""
    if id(value) in seen or not is_user_function(value):
        return value.__qualname__
    names, scopes, reached = _names(value.__code__), [value.__globals__], list[Any]()
    for scope in scopes:  # it grows by the modules that are named
        for found in (scope[x] for x in names if x in scope):
            if type(found) is not ModuleType:
                reached.append(found)
            elif is_users(found) and not any(vars(found) is x for x in scopes):
                scopes.append(vars(found))
    cells = [x.cell_contents for x in value.__closure__ or () if "empty" not in repr(x)[-8:]]
    parts = [value.__code__, value.__defaults__, value.__kwdefaults__, cells, reached]
    return digest(spelled(parts, (*seen, id(value))))


def _names(code: CodeType) -> list[str]:
    inner = (name for x in code.co_consts if isinstance(x, CodeType) for name in _names(x))
    return list(dict.fromkeys((*code.co_names, *inner)))
