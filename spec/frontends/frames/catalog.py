"""The views, tables, functions and settings that a session knows."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from flowlaw.spec.analysis import combination
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.errors import Refused
from flowlaw.spec.formats.options import READ
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.frames.store import TEXTS, Source, Store, Stored, key_of
from flowlaw.spec.frontends.spark.context import SparkContext, Stopped
from flowlaw.spec.relations import settings, tables
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import IN_CHECK, error, refuse, reject

FILE_FORMATS = ("csv", "json", "text", "parquet", "orc", "avro", "delta")
GLOBAL = "global_temp"
_PART = r"`(?:[^`]|``)*`|(?a:(?!\d+\b)\w+)"


class Table(NamedTuple):
    name: str
    catalog: str | None
    namespace: list[str]
    description: str | None
    tableType: str
    isTemporary: bool

    @property
    def database(self) -> str | None:
        return next(iter(self.namespace), None)


class Database(NamedTuple):
    name: str
    catalog: str = "spark_catalog"

    def __getattr__(self, name: str) -> Any:
        if name in ("description", "locationUri"):
            refuse(f"Database.{name}")
        raise AttributeError(name)


class ColumnOfTable(NamedTuple):
    name: str
    description: str | None
    dataType: str
    nullable: bool
    isPartition: bool
    isBucket: bool = False
    isCluster: bool = False


def parts_of(name: str) -> tuple[str, ...]:
    if not re.fullmatch(rf"\s*({_PART})(\s*\.\s*({_PART}))*\s*", name):
        condition = "INVALID_IDENTIFIER" if "-" in name else "PARSE_SYNTAX_ERROR"
        raise error("ParseException", condition, f"{name!r} is not the name of a table")
    found = re.findall(_PART, name)
    return tuple(part[1:-1].replace("``", "`") if part[0] == "`" else part for part in found)


def is_path(parts: Sequence[str]) -> bool:
    """Tell ``parquet.`/some/path` `` from the name of a table."""
    return len(parts) == 2 and parts[0].lower() in FILE_FORMATS and not parts[1].isidentifier()


def require_level(level: Any) -> None:
    if not hasattr(level, "useDisk"):
        raise TypeError("storageLevel must be of type pyspark.StorageLevel")


def not_found(name: str) -> Exception:
    message = f"The table or view `{name}` cannot be found"
    return error("AnalysisException", "TABLE_OR_VIEW_NOT_FOUND", message)


class Catalog:
    def __init__(
        self, context: SparkContext, store: Store, load: Callable[["Catalog", Source], Frame]
    ) -> None:
        self._context, self._store, self._load = context, store, load
        self._views: dict[str, tuple[str, Frame]] = {}
        self._functions: dict[str, Callable[[tuple[s.Syntax, ...]], s.Syntax]] = {}
        self._settings: dict[str, str] = {}
        self._database = "default"
        self._dialect = "spark"
        self._cached: set[str] = set()
        self._variables: dict[tuple[str, ...], Expr] = {}  # under each of their dotted names
        self._defaults: dict[str, Expr] = {}  # of the variables
        self._doubts: dict[str, Any] = {}  # names whose change was refused, with what they meant
        self._has_analysed = False
        self._has_notes = False  # a column may have a comment or a length
        self._named: list[Frame] = []  # what the current statement has read

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"Catalog.{name}")

    # What the analyzer asks

    def environment(self) -> Environment:
        zone = "UTC" if IN_CHECK.get() else settings.process_zone()
        own = settings.read(self._conf, zone, self._dialect)
        self._note_settings()
        self._has_analysed = True
        if Stopped in self._context._session.contexts:
            self._store.doubts.add("the job uses Spark after it has stopped it")
        names = self._database, self._functions, self._variables
        store = self._store
        return Environment(
            own, store.serials, None, *names, store.origins, store.doubts, store.wordings
        )

    def rows_of(self, frame: Frame) -> list[tuple[Any, ...]]:
        return self._rows(frame)

    def registered_function(self, name: str, args: tuple[s.Syntax, ...]) -> s.Syntax | None:
        call = self._functions.get(name.lower())
        return call(args) if call else None

    def frame_named(self, parts: tuple[str, ...]) -> Frame:
        self._named.append(frame := self._frame_named(parts))
        return frame

    def _frame_named(self, parts: tuple[str, ...]) -> Frame:
        if view := self._view(parts):
            return view.current.aliased(*parts)
        if is_path(parts):
            return self._load(self, Source(parts[1], parts[0].lower()))
        name = self._full_name(parts)
        own = name.split(".")
        qualifier = (*("spark_catalog", "default")[: max(3 - len(own), 0)], *own)
        if source := self._store.locations.get(name):
            return self._load(self, source).aliased(*qualifier)
        stored = self._stored(Source(name))
        if stored.format in TEXTS and stored.content is not None:
            kept = tuple(pair for pair in stored.options if pair[0] in READ[stored.format])
            source = Source(name, stored.format, stored.content.schema.bare, kept)
            return self._load(self, source).aliased(*qualifier)
        return self._store.read(stored, name, *qualifier)

    # What the rest of the stand-in asks

    @property
    def _conf(self) -> dict[str, str]:
        given = {key: text_of(value) for key, value in self._context.getConf().getAll()}
        return given | self._settings

    def _set(self, key: str, value: str) -> None:
        """A running session rejects most of Spark's settings that are not those of SQL."""
        if settings.is_idle(key) and not key.startswith(("spark.sql.", "spark.databricks.")):
            self._store.unseen.add((f"changing the setting {key} of a running session",))
        if key in (settings.PARSER_POLICY, settings.MAP_KEYS) and self._has_analysed:
            self._store.unseen.add((f"a late setting of {key}, which earlier steps feel", value))
        if settings.is_unknown(key, value):  # Spark may reject it, even if it is changed again
            self._store.unseen.add((f"the setting {key}", value, ""))
        self._settings[key] = value

    def _note_settings(self, table: str = "") -> None:
        unknown = (pair for pair in self._conf.items() if settings.is_unknown(*pair))
        self._store.unseen |= {(f"the setting {key}", value, table) for key, value in unknown}

    @property
    def _outputs(self) -> dict[str, Frame]:
        return self._store.titled()

    def _declare(self, name: str, frame: Frame, table: tables.Table | None = None) -> None:
        self._store.put(name, stored := Stored(frame.exposed))
        if table is not None:
            stored.partitioning, stored.lengths = table.partitioning, table.named_lengths

    def _full_name(self, parts: Sequence[str]) -> str:
        """Return the name that the store has for a table."""
        if is_path(parts):
            return parts[1]
        if dotted := next((part for part in parts if "." in part), None):
            refuse(f"the name `{dotted}`, with a dot inside its backticks,")
        return key_of(".".join([self._database, *parts] if len(parts) == 1 else parts))

    def _rows(self, frame: Frame) -> list[tuple[Any, ...]]:
        self._store.require_fresh(frame)
        self._store.note_work(frame)
        return self._context._session.backend.rows_of(frame)

    def _stored(self, source: Source) -> Stored:
        """Return what is held under a name. Nothing is fetched."""
        store, key = self._store, key_of(source.name)
        stored = store.held.get(key)
        if stored is None or stored.format is None:
            store.readings.add(source)
            self._note_settings(key)
        if stored is None and (key in store.dropped or not IN_CHECK.get()):
            raise not_found(source.name)
        if stored is None:
            stored = store.held[key] = Stored(self._input(source), source=source)
        elif stored.source not in (None, source) and source.format not in ("table", "delta"):
            stored.content, stored.source = self._input(source), source  # read in another way
        elif stored.is_partial and stored.content is not None:
            old = self._input(Source(source.name, schema=stored.content.schema.bare))
            both = combination.combined("union", [old, stored.content], True, self.environment())
            stored.content, stored.is_partial = both, False
        return stored

    def _input(self, source: Source) -> Frame:
        if self._store.find is None:
            raise Refused(
                f"the program reads {source.name}, which was not given. Describe it with "
                f"flowlaw.table(schema, name={source.name!r})"
            )
        return self._store.find(source)

    def _exists(self, name: str) -> bool:
        """In a check, only the tables that were given or made exist."""
        store, key = self._store, key_of(name)
        if not (is_there := key in store.held or key in store.locations):
            store.assumed_absent |= {name} - store.dropped
        return is_there

    def _view(self, parts: Sequence[str]) -> Frame | None:
        is_global = len(parts) == 2 and parts[0].lower() == GLOBAL
        views = self._store.global_views if is_global else self._views
        found = views.get(parts[-1].lower()) if is_global or len(parts) == 1 else None
        return found[1] if found else None

    def _register_view(
        self, name: str, frame: Frame, replaces: bool = True, is_global: bool = False
    ) -> None:
        if not re.fullmatch(_PART, name.strip()):
            reject("TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS" if "." in name else "INVALID_VIEW_NAME",
                   f"{name!r} is not the name of a temporary view")  # fmt: skip
        (name,) = parts_of(name)
        views = self._store.global_views if is_global else self._views
        if name.lower() in views and not replaces:
            message = f"Cannot create the temporary view `{name}` because it already exists"
            raise error("AnalysisException", "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", message)
        views[name.lower()] = name, frame.exposed

    def _require_database(self, name: str) -> None:
        if name.lower() not in self._store.databases and not IN_CHECK.get():
            reject("SCHEMA_NOT_FOUND", f"The schema `{name}` cannot be found")

    # PySpark's methods

    def currentCatalog(self) -> str:
        return "spark_catalog"

    def currentDatabase(self) -> str:
        return self._database

    def setCurrentDatabase(self, dbName: str) -> None:
        require(dbName, str, "dbName")
        self._require_database(dbName)
        if not self.databaseExists(dbName):
            self._store.unseen.add((f"whether they need the database {dbName.lower()}",))
        self._database = dbName.lower()

    def databaseExists(self, dbName: str) -> bool:
        return any(database.name == dbName.lower() for database in self.listDatabases())

    def listDatabases(self, pattern: str | None = None) -> list[Database]:
        given = (key.rpartition(".")[0] for key in self._store.held if "/" not in key)
        names = sorted(self._store.databases.union(filter(None, given)))
        return [Database(name) for name in names if _fits(name, pattern)]

    def tableExists(self, tableName: str, dbName: str | None = None) -> bool:
        parts = (*([dbName] if dbName else []), *parts_of(tableName))
        return self._view(parts) is not None or self._exists(self._full_name(parts))

    def listTables(self, dbName: str | None = None, pattern: str | None = None) -> list[Table]:
        self._require_database(database := (dbName or self._database).lower())
        store, found = self._store, []
        store.assumed_absent.add(f"another table of {database}")
        for key in sorted({*store.held, *store.locations}):
            owner, _, name = key.rpartition(".")
            if "/" not in key and (owner or "default") == database:
                is_view = key in store.held and store.held[key].format == "view"
                kind = "VIEW" if is_view else "MANAGED" if key in store.held else "EXTERNAL"
                found.append(Table(name, "spark_catalog", [database], None, kind, False))
        for _, (name, _) in sorted(self._views.items()):
            found.append(Table(name, None, [], None, "TEMPORARY", True))
        return [table for table in found if _fits(table.name, pattern)]

    def listColumns(self, tableName: str, dbName: str | None = None) -> list[ColumnOfTable]:
        parts = (*([dbName] if dbName else []), *parts_of(tableName))
        schema = self.frame_named(parts).schema
        stored = None if self._view(parts) else self._store.held.get(self._full_name(parts))
        keys = stored.partitioning if stored else ()
        fields = zip(schema.names, schema.parts, schema.nulls, strict=True)
        return [ColumnOfTable(name, None, str(t), null, name in keys) for name, t, null in fields]

    def dropTempView(self, viewName: str) -> bool:
        require(viewName, str, "viewName")
        self._cached.discard(viewName.lower())
        return self._views.pop(viewName.lower(), None) is not None

    def dropGlobalTempView(self, viewName: str) -> bool:
        require(viewName, str, "viewName")
        return self._store.global_views.pop(viewName.lower(), None) is not None

    def cacheTable(self, tableName: str, storageLevel: Any = None) -> None:
        if storageLevel is not None:
            require_level(storageLevel)
        self._store.note_work(self.frame_named(parts_of(tableName)))
        self._cached.add(tableName.lower())

    def uncacheTable(self, tableName: str) -> None:
        self.refreshTable(tableName)
        self._cached.discard(tableName.lower())

    def isCached(self, tableName: str) -> bool:
        self.refreshTable(tableName)
        return tableName.lower() in self._cached

    def clearCache(self) -> None:
        self._cached.clear()

    def refreshTable(self, tableName: str) -> None:
        parts = parts_of(tableName)
        if not IN_CHECK.get():
            self.frame_named(parts)
        elif not (self._view(parts) or self._full_name(parts) in self._store.held):
            self._store.unseen.add((f"whether they need the table {self._full_name(parts)}",))

    def refreshByPath(self, path: str) -> None:
        """Files are read anew each time."""


def _fits(name: str, pattern: str | None) -> bool:
    choices = (pattern or "*").lower().split("|")
    return any(fnmatch.fnmatchcase(name.lower(), choice.strip()) for choice in choices)


def text_of(value: Any) -> str:
    """Return a setting or an option as PySpark hands it to the JVM."""
    return str(value).lower() if isinstance(value, bool) else str(value)
