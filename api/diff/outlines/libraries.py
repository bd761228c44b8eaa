"""What a job gets when it imports something that is not its own. Most of it is unknown."""

import functools
import importlib
import linecache
import re
import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from flowlaw.diff.outlines.forms import WHOLE, Former, State
from flowlaw.diff.outlines.frames.scopes import Given
from flowlaw.diff.outlines.frames.stand_ins import METHODS, Frame, as_frame
from flowlaw.diff.outlines.syntax.excerpts import SHUFFLING, Excerpt
from flowlaw.diff.outlines.terms import give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import OF_SESSIONS, Unknown, event, is_unknown, place
from flowlaw.spec.frontends.columns import functions, types, window
from flowlaw.spec.frontends.columns.column import Column, column_of, value_of
from flowlaw.spec.jobs.spark_names import UNMODELLED

# These draw on nothing but their arguments, and keep nothing from one call to the next.
_WHOLE = frozenset(
    """__future__ abc collections copy dataclasses enum itertools json math operator re string
    textwrap typing""".split()
)
_SINGLE = ("functools.reduce", "functools.partial", "functools.wraps", "contextlib.contextmanager")
_CLASSES = {"Column": Column, "Window": window.Window, "Row": types.NAMES["Row"]}
_UNSTEADY = frozenset("udf pandas_udf rand randn random uuid broadcast".split())
_STARRED = {
    "pyspark.sql.functions": (*functions.NAMES, *UNMODELLED["pyspark.sql.functions"]),
    "pyspark.sql.types": (*types.NAMES,),
    "pyspark.sql.window": ("Window", "WindowSpec"),
    "pyspark.sql": (*_CLASSES, "DataFrame", "SparkSession", "SQLContext"),
    "awsglue.transforms": (),  # its names are all in capitals, and so hide none of ours
}
_OF_PYSPARK = {
    "": "pyspark",
    "pyspark": "sql storagelevel StorageLevel RDD SparkConf SparkContext",
    "pyspark.storagelevel": "StorageLevel",
    "pyspark.sql": """functions types window column dataframe session GroupedData WindowSpec
    DataFrameReader DataFrameWriter""",
    "pyspark.sql.column": "Column",
    "pyspark.sql.dataframe": "DataFrame",
    "pyspark.sql.session": "SparkSession",
}
# What these give comes from outside the job, or is made of what they are given.
_PLAIN = tuple(
    f"{x}."
    for x in """os sys.argv argparse datetime time pathlib decimal uuid configparser yaml tomllib
    awsglue.utils builtins.open builtins.dbutils.widgets""".split()
)
_READ_NO_FILES = ("pyspark", "logging", "datetime", "time", "functools", "builtins")


class Library(Unknown):
    """A module or a member of one, by its dotted name."""

    _is_users = False  # its module is one of the user's, which is skipped

    def __init__(self, path: str, run: Run) -> None:
        super().__init__(term("@library", path), run)
        self._path, self._name = path, path.rpartition(".")[2]
        self._words = OF_SESSIONS if path == "builtins.spark" else frozenset([self._name])
        self._traits = Trait.RECORD if f"{path}.".startswith(_PLAIN) else Trait.NONE
        self._kind_of_items = str if path in ("os.environ", "sys.argv") else None
        self._may_mutate, self._epoch = self._name in SHUFFLING, run.steps

    def _handed(self, former: Former) -> Any:
        reads = self._path == "builtins.open" or not self._path.startswith(_READ_NO_FILES)
        former.may_read_files |= reads
        former.has_functions |= self._is_users
        # A module's variables may change, but that is no change of the run's own state.
        return super()._handed(former), type(former) is State or self._epoch

    def __call__(self, /, *given: Any, **named: Any) -> Any:
        found = super().__call__(*given, **named)
        return _as_udf(found, given) if self._path == "pyspark.sql.functions.udf" else found

    def __getattr__(self, name: str) -> Any:
        place(self._run)
        if name == "__all__" and self._path in _STARRED:
            return [x for x in _STARRED[self._path] if x[0] != "_"]
        if self._is_users:
            return super().__getattr__(name)
        return give_up() if name.startswith("__") else member(f"{self._path}.{name}", self._run)


class _Udf(Unknown):
    """A function of one row, or else a decorator that makes one."""

    def __init__(self, made: Unknown, given: Sequence[Any]) -> None:
        vars(self).update(vars(made))
        self._is_ready = any(type(x) is FunctionType for x in given)

    def __call__(self, /, *given: Any, **named: Any) -> Any:
        if not self._is_ready or named or not all(type(x) in (str, Column) for x in given):
            found = super().__call__(*given, **named)
            return found if self._is_ready else _as_udf(found, given)
        place(run := self._run)
        run.look_again()  # it takes its variables as they are at its first use
        run.kept.append(label := term("@argument", self._label, run.epoch))
        return Column(Given("udf", (value_of(id(label)), *map(column_of, given)), label=label))


def _as_udf(made: Unknown, given: Sequence[Any]) -> Unknown:
    return made if any(map(is_unknown, given[:1])) else _Udf(made, given)


def stand_in_for(namespace: dict[str, Any], code: Excerpt, run: Run) -> None:
    """Make a library of one of the user's modules. `code` is its own, and all that it imports."""
    text = "".join(linecache.getlines(namespace["__file__"]))
    defined = {x or y for x, y in re.findall(r"(?m)^(?:def|class) (\w+)|^(\w+) = ", text)}

    def unknown(name: str) -> Library:
        if name.startswith("__"):
            raise give_up() if name == "__all__" else AttributeError(name)
        found = Library(f"{namespace['__name__']}.{name}", run)
        found._words, found._may_mutate, found._is_users = code.words, "" in code.mutated, True
        if name not in defined:
            run.need(found._label)  # it may have no such name
        return found

    namespace.update({"__getattr__": unknown, WHOLE: (whole := unknown("*"))})
    event(run, "import", whole)


def imported(name: str, members: Sequence[str], run: Run) -> Any:
    top = name.partition(".")[0]
    if top not in (*sys.stdlib_module_names, "pyspark"):
        run.need("imports", name, run.imports.setdefault(name, run.epoch))  # it may be prepared for
    for each in members if top not in _WHOLE else ():
        if not _has(name, each):
            run.need("imports", name, each)
    if top == "pyspark" and not _has(*name.rpartition(".")[::2]):
        run.need("imports", name)
    if not members and top not in (name, "os", "pyspark"):  # the package may lack it otherwise
        run.act(term("@import", name))
    path = name if members else top
    return importlib.import_module(path) if top in _WHOLE else Library(path, run)


def _has(module: str, name: str) -> bool:
    if module.partition(".")[0] in sys.stdlib_module_names:
        return name == "*" or hasattr(sys.modules.get(module), name)
    return name in ("*", *_STARRED.get(module, ()), *_OF_PYSPARK.get(module, "").split())


def member(path: str, run: Run) -> Any:
    home, _, name = path.rpartition(".")
    if path in _SINGLE:
        return getattr(importlib.import_module(home), name)
    if path == "pyspark.sql.functions.broadcast":
        return functools.partial(_method, "hint", name="broadcast")
    is_of_frames = home.startswith("pyspark.sql") and home.endswith(".DataFrame")
    if is_of_frames and (name in METHODS or name in vars(Frame)):
        return functools.partial(_method, name)
    if home == "pyspark.sql.functions" and name in functions.NAMES and name not in _UNSTEADY:
        return functions.NAMES[name]
    if home == "pyspark.sql.types" and name in types.NAMES:
        return types.NAMES[name]
    if home in ("pyspark.sql", f"pyspark.sql.{name.lower()}") and name in _CLASSES:
        return _CLASSES[name]
    return Library(path, run)


def _method(method: str, df: Any, /, *given: Any, **named: Any) -> Any:
    frame = as_frame(df)
    return getattr(frame, method)(*given, **named) if type(frame) is Frame else give_up()
