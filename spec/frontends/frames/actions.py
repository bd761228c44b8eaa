"""The part of `DataFrame` that tells its schema, gives its rows or hands it on."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

from flowlaw.spec.analysis import selection
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.frontends.columns import types
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.columns.column import StandIn
from flowlaw.spec.frontends.frames import display, placement
from flowlaw.spec.frontends.frames.catalog import require_level
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.frontends.spark.values import StorageLevel
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.failures import IN_CHECK, misuse, refuse, reject

_IN_MEMORY_AND_ON_DISK = StorageLevel(True, True, False, True)


def _view(replaces: bool, is_global: bool) -> Callable[..., None]:
    def method(self: "Actions", name: str) -> None:
        catalog = self.sparkSession.catalog
        catalog._register_view(name, self._frame, replaces=replaces, is_global=is_global)

    return method


class _JavaObject:
    def __init__(self, **methods: Callable[..., Any]) -> None:
        vars(self).update(methods)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        refuse(f"{name} of the Java object of a DataFrame")


class Observation:
    _measures: Any = None

    def __init__(self, name: str | None = None) -> None:
        self._name = name

    @property
    def get(self) -> dict[str, Any]:
        if self._measures is None:
            misuse("NO_OBSERVE_BEFORE_GET", "Call `observe` first", "PySparkAssertionError")
        return dict(self._measures.first().asDict())


class Actions(StandIn):
    _home = "dataframe"
    isStreaming, is_cached, storageLevel = False, False, StorageLevel.NONE
    _inside: Environment | None = None  # while it is built as a correlated subquery
    _keys: tuple[s.Syntax, ...] = ()  # by which it was just partitioned
    _is_report = False  # of a statement such as SHOW TABLES

    def __init__(self, frame: Frame, spark: Any) -> None:
        self._frame, self._spark = frame, spark

    @property
    def sparkSession(self) -> Any:
        return self._spark

    sql_ctx = sparkSession

    @property
    def _environment(self) -> Environment:
        found: Environment = self._inside or self._spark._environment()
        return found

    @property
    def _scope(self) -> Scope:
        return Scope(self._frame, self._environment)

    def _note_work(self) -> None:
        self._spark.catalog._store.note_work(self._frame)

    def _new(self, frame: Frame) -> Self:
        made = type(self)(frame, self._spark)
        made._inside = self._inside
        return made

    @functools.cached_property  # as in PySpark, where some code changes it in place
    def schema(self) -> Any:
        metadata = [attribute.metadata for attribute in self._frame.exposed.attributes]
        return types.as_theirs(self._frame.schema, metadata)

    @property
    def columns(self) -> list[str]:
        return self._frame.names

    @property
    def dtypes(self) -> list[tuple[str, str]]:
        return list(zip(self.columns, map(str, self._frame.schema.parts), strict=True))

    def __repr__(self) -> str:
        return f"DataFrame[{', '.join(map(': '.join, self.dtypes))}]"

    def __dir__(self) -> list[str]:
        return sorted({*dir(type(self)), *filter(str.isidentifier, self.columns)})

    def _limited(self, count: int | None, offset: int = 0) -> Self:
        if min(count or 0, offset) < 0:
            reject("INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE", "A limit cannot be negative")
        return self._new(self._frame.then(lambda source: n.Limit((source,), count, offset)))

    def limit(self, num: int) -> Self:
        require(num, int, "num")
        return self._limited(num)

    def collect(self) -> list[Any]:
        rows: list[Any] = self._spark._collected(self._frame)
        return rows

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[Any]:
        return iter(self.collect())

    def take(self, num: int) -> list[Any]:
        return self.limit(num).collect()

    def tail(self, num: int) -> list[Any]:
        require(num, int, "num")
        return self.collect()[-num:] if num > 0 else []

    def head(self, n: int | None = None) -> Any:
        return next(iter(self.take(1)), None) if n is None else self.take(n)

    def first(self) -> Any:
        return self.head()

    def count(self) -> int:
        total = selection.select(self._frame, [s.Apply("count", (s.Star(),))], self._environment)
        count: int = self._spark._rows(total)[0][0]
        return count

    def isEmpty(self) -> bool:
        return self.limit(1).count() == 0

    def isLocal(self) -> bool:
        if isinstance(self._frame.relation, n.Values) and not self._is_report:
            refuse("whether rows that were given or read are local")
        return self._is_report

    def inputFiles(self) -> list[str]:
        if IN_CHECK.get():
            refuse("DataFrame.inputFiles in a check")
        return sorted({name for step in self._frame.lineage() for name in step.files})

    def observe(self, observation: Any, *exprs: Any) -> Self:
        measures = self.agg(*exprs)  # type: ignore[attr-defined]
        measures._note_work()
        name = observation._name if isinstance(observation, Observation) else observation
        require(name, str | None, "observation")
        self._spark.catalog._store.unseen.add(("what `observe` measures", name, *measures.columns))
        if isinstance(observation, Observation):  # a name is only for listeners
            observation._measures = measures
        return self

    def foreach(self, f: Callable[[Any], None]) -> None:
        self.rdd.foreach(f)

    def foreachPartition(self, f: Callable[[Any], None]) -> None:
        self.rdd.foreachPartition(f)

    @property
    def rdd(self) -> Any:
        if own := getattr(type(self._spark), "_rdd", None):
            return own(self._spark, self._frame)
        session = self._spark._session
        self._note_work()
        if (records := session.backend.plan_of(self._frame)) is not None:
            return RDD(session, records)
        return placement.rdd_of(self)

    def toJSON(self, use_unicode: bool = True) -> Any:
        text = s.Apply("to_json", (s.Apply("struct", (s.Star(),)),))
        rows = self._spark._rows(selection.select(self._frame, [text], self._environment))
        return self._spark.sparkContext.parallelize([row[0] for row in rows])

    def toPandas(self) -> Any:
        from flowlaw.spec.frontends.columns import pandas_tables

        def table() -> Any:
            rows = self._spark._rows(self._frame)
            return pandas_tables.table_of(rows, self._frame.schema, self._scope.settings)

        if self._shown_zone != "UTC":
            self._spark.catalog._store.unseen.add(("the time zone of pandas", self._shown_zone))
        return self._spark._in_pandas(self._frame, table)

    @property
    def _shown_zone(self) -> str:
        has_times = dt.TIMESTAMP in self._frame.schema.within()
        return self._scope.settings.usual_zone if has_times else "UTC"

    def toArrow(self) -> Any:
        from flowlaw.spec.frontends.columns import pandas_tables

        return pandas_tables.arrow_table_of(self._spark._rows(self._frame), self._frame.schema)

    def show(self, n: int = 20, truncate: Any = True, vertical: bool = False) -> None:
        require(n, int, "n")
        require(vertical, bool, "vertical")
        width = 20 if truncate is True else int(truncate)
        self._limited(max(n, 0) + 1)._note_work()
        self._spark.catalog._store.shows.append((n, width, vertical, self._shown_zone))
        self._spark._shown(self._frame, lambda: self._table_text(n, width, vertical))

    def _table_text(self, count: int, width: int, is_vertical: bool) -> str:
        rows, settings = (
            self._spark._rows(self._limited(max(count, 0) + 1)._frame),
            self._scope.settings,
        )
        return display.shown(rows, self._frame.schema, settings, count, width, is_vertical)

    @property
    def _jdf(self) -> "_JavaObject":
        """Code asks it for the texts that `show` and `printSchema` only print."""
        schema = _JavaObject(treeString=functools.partial(types.tree, self._frame.schema))
        return _JavaObject(showString=self._table_text, schema=lambda: schema)

    def printSchema(self, level: int | None = None) -> None:
        require(level, int | None, "level")
        self._spark._shown(self._frame, types.tree(self._frame.schema, level))

    def explain(self, extended: bool | str | None = None, mode: str | None = None) -> None:
        require(extended, bool | str | None, "extended")
        require(mode, str | None, "mode")
        if extended is not None and mode is not None:
            misuse("CANNOT_SET_TOGETHER", "Give `extended` or `mode`", "PySparkValueError")
        mode = extended if isinstance(extended, str) else mode or "simple"
        if str(mode).lower() not in ("simple", "extended", "codegen", "cost", "formatted"):
            misuse(
                "_LEGACY_ERROR_TEMP", f"Unknown explain mode: {mode}", "IllegalArgumentException"
            )
        self._spark._shown(self._frame, "== Physical Plan ==\n(Spark's plans are not modelled)\n")

    def persist(self, storageLevel: Any = _IN_MEMORY_AND_ON_DISK) -> Self:
        require_level(storageLevel)
        if not self.is_cached:
            self._note_work()
            self.is_cached, self.storageLevel = True, storageLevel
            self._spark._session.backend.keep_rows(self._frame.relation, True)
        return self

    def cache(self) -> Self:
        return self.persist()

    def unpersist(self, blocking: bool = False) -> Self:
        require(blocking, bool, "blocking")
        self.is_cached, self.storageLevel = False, StorageLevel.NONE
        self._spark._session.backend.keep_rows(self._frame.relation, False)
        return self

    def checkpoint(self, eager: bool = True) -> Self:
        """Spark raises if it has no folder for this, but the job's caller may have given one."""
        if self._spark.sparkContext.getCheckpointDir() is None:
            self._spark.catalog._store.unseen.add(("a checkpoint that may have no folder",))
        return self.localCheckpoint(eager)

    def localCheckpoint(self, eager: bool = True, storageLevel: Any = None) -> Self:
        require(eager, bool, "eager")
        if storageLevel is not None:
            require_level(storageLevel)
        self._note_work()
        shown = self._frame.exposed
        return self._new(Frame(shown.relation, shown.attributes, (shown,), is_checkpoint=True))

    createTempView, createGlobalTempView = _view(False, False), _view(False, True)
    createOrReplaceTempView = registerTempTable = _view(True, False)
    createOrReplaceGlobalTempView = _view(True, True)

    @property
    def write(self: Any) -> Any:
        from flowlaw.spec.frontends.frames import writers

        return writers.DataFrameWriter(self)

    def writeTo(self: Any, table: str) -> Any:
        require(table, str, "table")
        from flowlaw.spec.frontends.frames import writers

        return writers.DataFrameWriterV2(self, table)
