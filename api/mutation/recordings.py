"""How the tests call a DataFrame job: its tables, their first rows, and its other arguments."""

import functools
import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import pytest

from flowlaw.generators.mutation.frames.sites import spark_function_name, spark_name
from flowlaw.generators.mutation.frames.sources import owners_within
from flowlaw.mutation.contexts import running_spark
from flowlaw.spec.errors import Refused, function_name
from flowlaw.spec.frontends.columns.conversions import from_python
from flowlaw.spec.frontends.columns.types import as_ours
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.inputs.tables import plain
from flowlaw.spec.python.source import nested_code
from flowlaw.spec.relations import settings
from flowlaw.spec.relations.tables import Table

ROWS_READ, MOST_CALLS, CALLS_OF_A_KIND = 12, 200, 12
_SETTINGS = (
    *(settings.ZONE, settings.CASE, settings.PARSER_POLICY),
    *(settings.PRECISION_LOSS, settings.MAP_KEYS),
)
_READERS = ("load", "csv", "json", "parquet", "orc", "text")


def is_spark(value: Any, name: str) -> bool:
    """Return whether `value` is of this class of `pyspark.sql`, or stands in for one."""
    homes = ("pyspark.sql", "flowlaw.")
    return any(x.__name__ == name and x.__module__.startswith(homes) for x in type(value).__mro__)


@dataclass
class Recording:
    """Calls that differ only in their rows. Named tables come after those that are arguments."""

    arguments: bytes
    tables: tuple[Table, ...]
    labels: tuple[str, ...]  # the parameter that holds each table, or its name
    conf: dict[str, str]
    fixture: str | None = None  # that gave the session
    rows: list[list[list[Any]]] = field(default_factory=list)  # of each table in some calls

    def unpacked(self, spark: Any, frames: Sequence[Any]) -> dict[str, Any]:
        """Return the arguments by their names, with this session and these DataFrames in them."""

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, key: Any) -> Any:
                if type(key) is int:
                    return frames[key]
                return spark if key == "spark" else spark_name(key)

        return dict(Unpickler(io.BytesIO(self.arguments)).load())


@dataclass(frozen=True)
class Replay:
    """A function as a test has called it. What is left to give are a session and the tables."""

    function: Callable[..., Any]
    recording: Recording
    changes: Mapping[str, Any]  # plain arguments to give in place of the test's
    shared_with_tasks = True  # each call gets new copies of the arguments

    def bound(self, spark: Any, frames: Sequence[Any]) -> inspect.BoundArguments:
        signature = inspect.signature(self.function)
        given = self.recording.unpacked(spark, frames) | dict(self.changes)
        ordered = {name: given[name] for name in signature.parameters if name in given}
        return inspect.BoundArguments(signature, ordered)

    def __call__(self, spark: Any, *frames: Any) -> Any:
        bound = self.bound(spark, frames)
        return self.function(*bound.args, **bound.kwargs)

    @property
    def __wrapped__(self) -> Any:
        return self.function

    @property
    def __name__(self) -> str:
        return function_name(self.function)

    @property
    def __signature__(self) -> inspect.Signature:
        pairs = zip(self.recording.labels, self.recording.tables, strict=True)
        names = ["spark", *(label for label, table in pairs if not table.name)]
        return inspect.Signature(
            [inspect.Parameter(x, inspect.Parameter.POSITIONAL_ONLY) for x in names]
        )


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out sessions and DataFrames, however deep they lie, and keeps them apart."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.frames: list[Any] = []
        self.sessions: list[Any] = []

    def persistent_id(self, value: Any) -> int | str | None:
        if type(value) in (str, int, tuple, dict):
            return None
        if is_spark(value, "DataFrame"):
            self.frames.append(value)
            return len(self.frames) - 1
        if is_spark(value, "SparkSession"):
            self.sessions.append(value)
            return "spark"
        return spark_function_name(value)


def _packed(value: Any) -> tuple[bytes, _Packer]:
    (packer := _Packer(file := io.BytesIO())).dump(value)
    return file.getvalue(), packer


def _labels(arguments: Mapping[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        count = len(_packed(value)[1].frames)
        stem = "table" if name in ("self", "cls", "spark") else name
        yield from [stem] if count == 1 else (f"{stem}{i + 1}" for i in range(count))


def _active_session() -> Any:
    if (running := RUNNING.get(None)) is not None:
        return running.contexts.get(SparkSession)
    return running_spark() and sys.modules["pyspark.sql"].SparkSession._instantiatedSession


def _listed(spark: Any) -> dict[str, Any]:
    """Return the views and tables of a session."""
    found = {}
    for database in spark.catalog.listDatabases():
        for table in spark.catalog.listTables(database.name):
            is_bare = table.isTemporary or database.name == spark.catalog.currentDatabase()
            name = table.name if is_bare else f"{database.name}.{table.name}"
            found[name] = spark.table(name)
    return found


class Recorder:
    def __init__(self, root: Any) -> None:
        self.recordings: dict[Any, Recording] = {}
        self.obstacle: str | None = None  # why a call with DataFrames could not be kept
        self._root, self._calls = root, 0
        self._unread: list[tuple[Recording, Any, list[Any]]] = []

    @functools.cached_property
    def _words(self) -> set[str]:
        codes = [x.__code__ for x in owners_within(self._root) if hasattr(x, "__code__")]
        names = {name for code in codes for x in nested_code(code) for name in x.co_names}
        return names if codes else {"sql"}

    @contextmanager
    def watching(self, arguments: Mapping[str, Any]) -> Iterator[None]:
        """Keep the call that runs in this block, if it is given or reads any table."""
        self._calls += 1
        packed, named, spark = None, dict[str, Any](), None
        with pytest.MonkeyPatch.context() as patch:
            with suppress(Exception, Refused):  # the test must go on as if it were not watched
                packed = self._pack(arguments) if self._calls <= MOST_CALLS else None
                if packed is not None:
                    sessions = [*packed[1].sessions, *(x.sparkSession for x in packed[1].frames)]
                    spark = next(iter(sessions), None) or _active_session()
                    labels = list(_labels(arguments))
                if spark is not None and not self._words.isdisjoint(("sql", "table")):
                    named = _listed(spark)
                if spark is not None and "read" in self._words:
                    _watch_reading(patch, type(spark.read), named)
            try:
                yield
            finally:
                if packed is not None and spark is not None and (packed[1].frames or named):
                    with suppress(Exception, Refused):
                        self._keep(
                            packed[0], spark, [*zip(labels, packed[1].frames, strict=True)], named
                        )

    def _pack(self, arguments: Mapping[str, Any]) -> tuple[bytes, _Packer] | None:
        for name, value in arguments.items():
            try:
                _packed(value)
            except (Exception, Refused) as error:
                if any(is_spark(x, "DataFrame") for x in arguments.values()):
                    self.obstacle = f"its argument {name} cannot be copied: {error}"
                return None
        return _packed(dict(arguments))

    def _keep(
        self, arguments: bytes, spark: Any, given: list[tuple[str, Any]], named: dict[str, Any]
    ) -> None:
        tables = [Table(as_ours(frame.schema)) for _, frame in given]
        tables += [Table(as_ours(frame.schema), name) for name, frame in named.items()]
        conf = {key: value for key in _SETTINGS if (value := spark.conf.get(key, None))}
        conf[settings.ANSI] = spark.conf.get(settings.ANSI)
        labels = (*(label for label, _ in given), *named)
        key = arguments, *((table.name, table.schema) for table in tables), *conf.items()
        recording = self.recordings.setdefault(
            key, Recording(arguments, tuple(tables), labels, conf)
        )
        self._unread.append((recording, spark, [*(frame for _, frame in given), *named.values()]))

    def read_rows(self, fixtures: Mapping[str, Any]) -> None:
        while self._unread:
            recording, spark, frames = self._unread.pop(0)
            givers = (name for name, value in fixtures.items() if value is spark)
            recording.fixture = recording.fixture or next(givers, None)
            if len(recording.rows) < CALLS_OF_A_KIND:
                with suppress(Exception, Refused):  # a test may feed it faulty data
                    recording.rows.append([*map(_first_rows, frames, recording.tables)])


def _first_rows(frame: Any, table: Table) -> list[Any]:
    rows = (from_python(row, table.schema) for row in frame.take(ROWS_READ))
    return [plain(row, table.schema, lambda _, cells: tuple(cells)) for row in rows]


def _watch_reading(patch: pytest.MonkeyPatch, reader: type, found: dict[str, Any]) -> None:
    def noting(read: Callable[..., Any]) -> Callable[..., Any]:
        def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
            frame = read(self, *arguments, **keywords)
            if type(path := next(iter(arguments), keywords.get("path"))) is str:
                found.setdefault(path, frame)
            return frame

        return method

    for name in _READERS:
        patch.setattr(reader, name, noting(getattr(reader, name)))
