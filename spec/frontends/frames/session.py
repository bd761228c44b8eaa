"""The stand-in for `SparkSession`."""

import builtins
import string
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.frontends.columns import conversions
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.frames.catalog import Catalog, parts_of, text_of
from flowlaw.spec.frontends.frames.store import Source, Store
from flowlaw.spec.frontends.spark.context import LocalSession, Partial, SparkContext
from flowlaw.spec.frontends.spark.values import SparkConf
from flowlaw.spec.limits import MOST_LIVE_RECORDS
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import settings
from flowlaw.spec.relations.failures import IN_CHECK, error, misuse, refuse, reject

if TYPE_CHECKING:
    from flowlaw.spec.frontends.frames.dataframe import DataFrame
    from flowlaw.spec.frontends.frames.readers import DataFrameReader

# The modules for DataFrames are imported when they are used, so that an RDD job does not pay.
_DEFAULTS = {
    settings.ANSI: "true",
    settings.CASE: "false",
    settings.MAP_KEYS: "EXCEPTION",
    "spark.sql.shuffle.partitions": "200",
    "spark.sql.adaptive.enabled": "true",
    "spark.sql.execution.arrow.pyspark.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "10485760b",
    "spark.sql.sources.default": "parquet",
    settings.OVERWRITE_MODE: "STATIC",
}
RANGE = dt.struct([("id", dt.BIGINT, False)])
_NO_DEFAULT: Any = object()


def _load(catalog: Catalog, source: Source) -> Frame:
    from flowlaw.spec.frontends.frames import readers

    return readers.load(catalog, source)


class RuntimeConfig:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def set(self, key: str, value: Any) -> None:
        require(key, str, "key")
        if not isinstance(value, str | int):
            self._catalog._store.unseen.add((f"the setting {key}, which is no str, int or bool",))
        self._catalog._set(key, text_of(value))

    def isModifiable(self, key: str) -> bool:
        refuse("RuntimeConfig.isModifiable")

    def unset(self, key: str) -> None:
        if not key.startswith("spark.sql."):
            self._catalog._set(key, "")  # which a running session may reject
        self._catalog._settings.pop(key, None)

    @property
    def getAll(self) -> dict[str, str]:
        return self._catalog._conf

    def get(self, key: str, default: Any = _NO_DEFAULT) -> Any:
        if key not in self.getAll and not (key.startswith("spark.sql.") or settings.is_idle(key)):
            self._catalog._store.doubts.add(f"the job asks for the setting {key}, which is not set")
        if key in self.getAll or default is not _NO_DEFAULT:
            return self.getAll.get(key, default)
        if key == settings.ZONE and self._catalog.environment().settings.zone == "UTC":
            return "UTC"
        context = self._catalog._context
        known = _DEFAULTS | {"spark.app.name": context.appName, "spark.master": context.master}
        if key not in known and key.startswith(("spark.sql.", "spark.app.", "spark.driver.")):
            refuse(f"the default of the setting {key}")
        if key not in known:
            message = f'The SQL config "{key}" cannot be found'
            raise error("SparkNoSuchElementException", "SQL_CONF_NOT_FOUND", message)
        return known[key]


class UDFRegistration:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def register(self, name: str, f: Any, returnType: Any = None) -> Any:
        from flowlaw.spec.frontends.columns import column, udfs

        if not hasattr(f, "asNondeterministic"):
            f = udfs.udf(f, "string" if returnType is None else returnType)
        elif returnType is not None:
            misuse("CANNOT_SPECIFY_RETURN_TYPE_FOR_UDF", "`f` has its return type already")

        def call(args: tuple[s.Syntax, ...]) -> s.Syntax:
            made: s.Syntax = f(*map(column.Column, args))._syntax
            return s.Udf(name, made.args, made.type, made.detail) if type(made) is s.Udf else made

        self._catalog._functions[name.lower()] = call
        return f

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"UDFRegistration.{name}")


class Builder:
    def __init__(self) -> None:
        self._options: dict[str, str] = {}

    def config(self, key: Any = None, value: Any = None, conf: Any = None, **named: Any) -> Self:
        given = dict(conf.getAll()) if conf is not None else named.get("map") or {key: value}
        self._options |= {k: text_of(v) for k, v in given.items()}
        return self

    def appName(self, name: str) -> Self:
        return self.config("spark.app.name", name)

    def master(self, master: str) -> Self:
        return self.config("spark.master", master)

    def enableHiveSupport(self) -> Self:
        return self.config("spark.sql.catalogImplementation", "hive")

    def remote(self, url: str) -> Self:
        """No server is reached: the session is the same stand-in."""
        return self

    def getOrCreate(self) -> "SparkSession":
        spark = SparkSession(SparkContext.getOrCreate(SparkConf().setAll(self._options.items())))
        spark.catalog._settings |= self._options
        spark.sparkContext.getConf().setIfMissing("spark.app.id", SparkContext.applicationId)
        return spark

    create = getOrCreate


class _NewBuilder:
    def __get__(self, _instance: object, _owner: type) -> Builder:
        return Builder()


class SparkSession(Partial):
    builder = _NewBuilder()
    Builder = Builder
    version = SparkContext.version

    sparkContext: SparkContext
    _sc: SparkContext
    _is_first: bool  # and not made by `newSession`

    def __new__(cls, sparkContext: SparkContext, *_given: Any, **_named: Any) -> "SparkSession":
        contexts = sparkContext._session.contexts
        if SparkSession not in contexts:
            contexts[SparkSession] = cls._made(sparkContext, is_first=True)
        found: SparkSession = contexts[SparkSession]
        return found

    @classmethod
    def _made(cls, context: SparkContext, is_first: bool) -> Self:
        spark = object.__new__(cls)
        spark.sparkContext = spark._sc = context
        spark._is_first = is_first
        return spark

    @classmethod
    def of(cls, session: Session) -> "SparkSession":
        return cls(SparkContext.of(session))

    @classmethod
    def getActiveSession(cls) -> "SparkSession":
        return cls.builder.getOrCreate()

    active = getActiveSession

    def newSession(self) -> Self:
        return self._made(self.sparkContext, is_first=False)

    def __getattr__(self, name: str) -> Any:
        if name in ("readStream", "streams"):
            refuse(f"streaming (SparkSession.{name})")
        return super().__getattr__(name)

    @property
    def _session(self) -> Session:
        return self.sparkContext._session

    def _stop(self) -> None:
        self.sparkContext._stop()
        if isinstance(self._session, LocalSession):  # the next test's session starts afresh
            self._session.contexts.pop(Catalog, None)
            self._session.contexts.pop(Store, None)

    @property
    def catalog(self) -> Catalog:
        """The state belongs to the run, also where this session was made before it."""
        from flowlaw.spec.frontends.frames import installed

        run: Session = getattr(self._session, "_now", self._session)
        state: dict[Any, Any] = run.contexts
        key = Catalog if self._is_first else self
        installed.adopt()  # PySpark may have been imported since
        if key not in state:
            run.backend.has_sql_session = True
            state[key] = Catalog(SparkContext.of(run), state.setdefault(Store, Store()), _load)
        catalog: Catalog = state[key]
        if run is not self._session and (self, run) not in state:
            state[self, run] = True
            self._bequeath(catalog)
        return catalog

    def _bequeath(self, catalog: Catalog) -> None:
        """Give a run what was set up before it, as on import."""
        given = {key: text_of(value) for key, value in self.sparkContext.getConf().getAll()}
        earlier = getattr(getattr(self._session, "_own", None), "contexts", {}).get(Catalog)
        if earlier is not None and earlier is not catalog:
            given |= earlier._conf
            catalog._views = earlier._views | catalog._views
            catalog._functions = earlier._functions | catalog._functions
        catalog._settings |= given

    @property
    def _dialect(self) -> str:
        return self.catalog._dialect

    @_dialect.setter
    def _dialect(self, dialect: str) -> None:
        self.catalog._dialect = dialect

    def _environment(self) -> Environment:
        return self.catalog.environment()

    def _collected(self, frame: Frame) -> list[Any]:
        def rows() -> list[Any]:
            return [conversions.to_python(row, frame.schema) for row in self._rows(frame)]

        self.catalog._store.require_fresh(frame)
        self.catalog._store.note_work(frame)
        found: list[Any] = self._session.backend.listed(frame, rows)
        return found

    def _in_pandas(self, frame: Frame, table: Callable[[], Any]) -> Any:
        self.catalog._store.note_work(frame)
        return self._session.backend.in_pandas(frame, table)

    def _rows(self, frame: Frame) -> list[tuple[Any, ...]]:
        return self.catalog._rows(frame)

    def _shown(self, frame: Frame, text: Any) -> None:
        """Print `text`. For the rows of `frame` it is a function, which a check does not call."""
        if show := getattr(self._session.backend, "show", None):
            show(frame if callable(text) else None)
        elif not IN_CHECK.get():
            print(text() if callable(text) else text)

    def _wrap(self, frame: Frame) -> "DataFrame":
        from flowlaw.spec.frontends.frames.dataframe import DataFrame

        return DataFrame(frame, self)

    @property
    def conf(self) -> RuntimeConfig:
        return RuntimeConfig(self.catalog)

    @property
    def udf(self) -> UDFRegistration:
        return UDFRegistration(self.catalog)

    @property
    def read(self) -> "DataFrameReader":
        from flowlaw.spec.frontends.frames.readers import DataFrameReader

        return DataFrameReader(self)

    def createDataFrame(
        self, data: Any, schema: Any = None, samplingRatio: Any = None, verifySchema: bool = True
    ) -> "DataFrame":
        from flowlaw.spec.frontends.columns import conversions

        if isinstance(data, Dataset) and (frame := self._session.backend.frame_of(data, schema)):
            return self._wrap(frame)
        own, arrow = self._environment().settings, self.conf.get(conversions.ARROW, None)
        return self._wrap(conversions.frame_of(data, schema, verifySchema, own, arrow))

    def range(
        self, start: int, end: int | None = None, step: int = 1, numPartitions: int | None = None
    ) -> "DataFrame":
        start, end = (0, start) if end is None else (start, end)
        numbers = builtins.range(int(start), int(end), int(step))
        frame = self._session.backend.range_of(numbers)
        if frame is None and len(numbers) > 10 * MOST_LIVE_RECORDS:
            refuse(f"a range of over {10 * MOST_LIVE_RECORDS:,} rows")
        df = self._wrap(frame or literal_frame(zip(numbers), RANGE))
        df = df.sort("id", ascending=step > 0) if frame else df  # an input comes in any order
        return df if numPartitions is None else df.coalesce(numPartitions)

    def table(self, tableName: str) -> "DataFrame":
        if not isinstance(tableName, str):
            misuse("NOT_STR", "Argument `tableName` should be a str")
        return self._wrap(self.catalog.frame_named(parts_of(tableName)))

    def sql(self, sqlQuery: str, args: Any = None, **kwargs: Any) -> "DataFrame":
        from flowlaw.spec.frontends.frames import statements

        if not isinstance(args, dict | list | None):
            misuse("INVALID_TYPE", f"Argument `args` should not be a {type(args).__name__}.")
        given = args.items() if isinstance(args, Mapping) else enumerate(args or ())
        parameters = {key: _literal(value) for key, value in given}
        formatter = _Formatter(self.catalog)
        try:
            text = formatter.format(sqlQuery, **kwargs) if kwargs else sqlQuery
            df = self._wrap(statements.run(self.catalog, text, parameters))
            df._is_report = not df._frame.parents
            return df
        finally:
            for name in formatter.views.values():
                self.catalog.dropTempView(name)


class SQLContext:
    """The way into DataFrames before there were sessions."""

    def __init__(self, sparkContext: Any, sparkSession: Any = None) -> None:
        self.sparkSession = sparkSession or SparkSession(getattr(sparkContext, "_sc", sparkContext))

    @classmethod
    def getOrCreate(cls, sc: SparkContext) -> Self:
        return cls(sc)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "setConf":
            return self.sparkSession.conf.set
        if name not in ("createDataFrame", "range", "read", "sql", "table", "udf"):
            refuse(f"SQLContext.{name}")
        return getattr(self.sparkSession, name)

    def getConf(self, key: str, defaultValue: Any = _NO_DEFAULT) -> Any:
        return self.sparkSession.conf.get(key, defaultValue)

    def registerDataFrameAsTable(self, df: "DataFrame", tableName: str) -> None:
        df.createOrReplaceTempView(tableName)


def _literal(value: Any) -> s.Syntax:
    from flowlaw.spec.frontends.columns import functions

    syntax: s.Syntax = functions.lit(value)._syntax
    if isinstance(syntax, s.Name | s.Bound):
        reject("INVALID_SQL_ARG", "An argument of `sql` is a literal, and not a column")
    return syntax


class _Formatter(string.Formatter):
    """Puts DataFrames, their columns and values in the braces of a query."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.views: dict[Frame, str] = {}

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        value, first = super().get_field(field_name, args, kwargs)
        return self._text(value), first

    def _text(self, value: Any) -> Any:
        match getattr(value, "_syntax", None) or getattr(value, "_frame", None):
            case Frame() as frame:
                name = self.views.setdefault(frame, f"_pyspark_{len(self.views)}")
                self.catalog._register_view(name, frame)
                return name
            case s.Bound(frame, index):
                return "`{}`".format(frame.attributes[index].name.replace("`", "``"))
            case s.Name(parts):
                return ".".join("`{}`".format(part.replace("`", "``")) for part in parts)
            case None if isinstance(value, str):
                return "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))
            case None:
                return value
        misuse("VALUE_NOT_PLAIN_COLUMN_REFERENCE", "Only a plain column fits", "PySparkValueError")
