"""The stand-in for `DataFrameReader`. A check reads inputs, and anything else reads the disk."""

import dataclasses
import gzip
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.analysis.scopes import Scope
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.formats import folders, tables
from flowlaw.spec.formats import options as o
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.frames.catalog import Catalog, text_of
from flowlaw.spec.frontends.frames.store import TEXTS, Source, Stored, key_of, spelled
from flowlaw.spec.functions import coercion
from flowlaw.spec.inputs.files import is_remote
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import IN_CHECK, misuse, refuse, reject
from flowlaw.spec.relations.settings import Settings

if TYPE_CHECKING:
    from flowlaw.spec.frontends.frames.dataframe import DataFrame
    from flowlaw.spec.frontends.frames.session import SparkSession

# They say how to reach a database, and a report must not show a password.
_CONNECTION = {
    *("url", "user", "password", "driver", "fetchsize", "batchsize", "numpartitions", "ssl"),
    *("partitioncolumn", "lowerbound", "upperbound", "isolationlevel", "truncate", "sslmode"),
}
_RANGES = ("partitioncolumn", "lowerbound", "upperbound")
_PASSWORD = re.compile(r"(password|pwd)=[^&;]*|[^/@]*@", re.IGNORECASE)
_SECRET = re.compile(
    r"password|secret|token|credential|user|^kafka\.(sasl|ssl|security)\.|timeout\.ms$"
)
_PLACES = ("dbtable", "table", "collection", "topic", "subscribe", "es.resource", "query")


def _digest(text: str) -> str:
    return "#" + hashlib.sha256(_PASSWORD.sub("", text).encode()).hexdigest()[:8]


def without_path(format: str, options: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return the name of a database's table, and options that place it and show no secret."""
    place = next((name for name in _PLACES if name in options), None)
    if format in o.READ or format in ("delta", "orc", "avro") or (format == "jdbc" and not place):
        refuse(f"the format {format} with no path or table")
    o.require_valid(options, format)
    rest = {name: value for name, value in options.items() if name != place}
    if format == "jdbc":
        kept = {name: value for name, value in rest.items() if name not in _CONNECTION}
        if options.keys() & _RANGES and not options.keys() >= {*_RANGES, "numpartitions"}:
            message = "A partitionColumn needs a lowerBound, an upperBound and numPartitions"
            misuse("_LEGACY_ERROR_TEMP", message, "IllegalArgumentException")
        kept["url"] = _digest(rest.get("url", ""))
    else:
        shown = (f"{name}={value};" for name, value in rest.items() if not _SECRET.search(name))
        kept = {"options": _digest("".join(sorted(_PASSWORD.sub("", x) for x in shown)))}
    return options[place] if place else format, kept


def by_name(given: Sequence[Any], named: Mapping[str, Any], parameters: str) -> dict[str, Any]:
    """Return the options of a method that takes just these `parameters`."""
    names = parameters.split()
    if unknown := [name for name in named if name not in names[len(given) :]]:
        raise TypeError(f"got an unexpected keyword argument '{unknown[0]}'")
    if len(given) > len(names):
        raise TypeError("got too many arguments")
    return {**dict(zip(names, given, strict=False)), **named}


_HISTORY = ("versionasof", "timestampasof", "readchangefeed", "readchangedata")


def format_named(name: str) -> str:
    older = (
        r"com\.databricks\.spark\.(?=csv|avro|xml)|org\.apache\.spark\.sql\.(?=json|parquet|jdbc)"
    )
    return re.sub(f"^({older})", "", name.lower())


@contextmanager
def refusing() -> Iterator[None]:
    """In a check, no handler of the job may hide that flowlaw could not go on."""
    try:
        yield
    except FlowlawError as error:
        if IN_CHECK.get():
            raise Refused(error.message) from None
        raise


def from_disk(source: Source, settings: Settings, most: int | None = None) -> o.Contents:
    if source.format not in o.READ:
        refuse(f"reading the files of the format {source.format}")
    options = o.chosen(dict(source.options), o.READ[source.format], settings)
    with refusing():
        parts = folders.parts_of([source.name, *source.more_paths], source.format, options, most)
        return tables.read(parts, source.format, source.schema, options)


def load(catalog: Catalog, source: Source) -> Frame:
    store, settings = catalog._store, catalog.environment().settings
    if travel := next((name for name, _ in source.options if name in _HISTORY), None):
        refuse(f"the option {travel} of a Delta table")
    store.notice_removal(source.name)
    held = store.held.get(key_of(source.name))
    is_held = held is not None and source.format in ("delta", held.format)
    if not (IN_CHECK.get() or is_held):
        if source.format == "delta" and not folders.roots_of(source.name):
            reject("PATH_NOT_FOUND", f"Path does not exist: {source.name}")
        schema, rows = from_disk(source, settings)
        chosen = o.chosen(dict(source.options), o.READ[source.format], settings)
        found = folders.files_of([source.name, *source.more_paths], chosen)
        files = tuple(Path(os.path.abspath(file)).as_uri() for file in found)
        return dataclasses.replace(literal_frame(rows, schema), files=files)
    is_unknown = key_of(source.name) not in store.held and not is_remote(source.name)
    if is_unknown and source == Source(source.name, "text", more_paths=source.more_paths):
        roots = map(
            Path, folders.roots_of(source.name)
        )  # a job may make the folder that it watches
        if any(x.is_file() or any(x.iterdir()) for x in roots):  # so its lines are read as an RDD's
            lines = catalog._context.textFile(",".join((source.name, *source.more_paths)))
            return literal_frame(zip(lines.collect()), tables.LINES)
    if source.more_paths:
        each = (
            source._replace(name=name, more_paths=()) for name in (source.name, *source.more_paths)
        )
        frames = [load(catalog, one) for one in each]
        if len({frame.schema.bare for frame in frames}) > 1:
            refuse("reading files of different columns at once")
        return Frame.of(n.Union(tuple(x.relation for x in frames)), frames[0].names, *frames)
    if written := _overlapping(catalog, source.name):
        refuse(f"reading {source.name} after writing {written}")
    stored = catalog._stored(source)
    frame = store.read(stored, source.name)
    if stored.format is not None:
        if re.search(r"[*?[{]", source.name):
            refuse(f"reading back {source.name}, which Spark takes for a pattern,")
        _require_same_files(stored, source)
    if stored.format in TEXTS or (stored.partitioning and stored.format == "parquet"):
        return _read_back(catalog, frame, stored, source)
    if source.format == "csv" and source.schema is None:  # as Spark makes them of the text
        options = dict(source.options)
        names = frame.names if "header" in options else [f"_c{i}" for i in frame.visible]
        texts = (
            column if name == "_metadata" else coercion.cast(settings, column, dt.STRING)
            for name, column in zip(frame.names, frame.columns, strict=True)
        )
        relation = n.project(frame.relation, frame.columns if "inferschema" in options else texts)
        return Frame.of(relation, names, frame)
    return _as_declared(catalog, frame, source) if source.schema else frame


def _overlapping(catalog: Catalog, path: str) -> str | None:
    """Return a folder that this run has written, and that `path` holds or lies in."""
    key = key_of(path).partition("*")[0].rstrip("/") + "/"
    for write in catalog._store.writes:
        own = key_of(write.target) + "/"
        if (own.startswith(key) or key.startswith(own)) and own != f"{key_of(path)}/":
            return write.target
    return None


def _require_same_files(stored: Stored, source: Source) -> None:
    """Raise unless it is known what a reader gets of what this run has written."""
    if stored.format in ("table", "delta") and source.format in ("table", "delta"):
        return
    if source.format != stored.format and not {source.format, stored.format} <= {*TEXTS}:
        refuse(f"reading as {source.format} what was written as {stored.format}")
    if source.format not in o.READ and (source.format != "orc" or stored.partitioning):
        refuse(f"reading back what was written as {source.format}")
    for name, _ in source.options:
        if name in o.FOLDERS or (source.format not in TEXTS and name != "mergeschema"):
            refuse(f"the option {name}, for what this run has written,")


def _read_back(catalog: Catalog, frame: Frame, stored: Stored, source: Source) -> Frame:
    """Text loses types and tells no empty string from a null, so the rows go through it."""
    settings, format = catalog.environment().settings, stored.format or ""
    with refusing():
        written = o.chosen(dict(stored.options), o.WRITE[format], settings)
        contents = frame.schema, catalog._rows(frame)
        parts = [
            tables.Part(where, gzip.decompress(data) if ending.endswith(".gz") else data)
            for where, (ending, data) in tables.written(
                contents, format, stored.partitioning, written
            ).items()
        ]
        options = o.chosen(dict(source.options), o.READ[source.format], settings)
        schema, rows = tables.read(parts, source.format, source.schema, options)
    return Frame.of(n.values(rows, schema), schema.names, frame)


def _as_declared(catalog: Catalog, frame: Frame, source: Source) -> Frame:
    """Return the columns that the program's schema asks of a table that was given."""
    assert source.schema is not None
    if len({name.lower() for name in source.schema.names}) < len(source.schema.names):
        refuse("a schema with a column twice")
    scope, places = Scope(frame, catalog.environment()), []
    for i, (name, kind, _) in enumerate(dt.fields_of(source.schema)):
        found = frame.visible[i : i + 1] if source.format == "csv" else scope.indexes(name)
        if len(found) != 1 or frame.columns[found[0]].type.bare is not kind.bare:
            raise Refused(
                f"the program reads the column {name} of {source.name} as {kind}, "
                f"but that table has {frame.schema}"
            )
        places += found
    relation = n.project(frame.relation, (frame.columns[i] for i in places))
    return Frame.of(relation, source.schema.names, frame)


class Configured:
    """What readers and writers share."""

    def __init__(self, spark: "SparkSession") -> None:
        self._spark = spark
        self._format: str | None = None
        self._given: dict[str, str] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{type(self).__name__}.{name}")

    def format(self, source: str) -> Self:
        require(source, str, "source")
        self._format = format_named(source)
        return self

    def option(self, key: str, value: Any) -> Self:
        require(key, str, "key")
        return self.options(**{key: value})

    def options(self, **options: Any) -> Self:
        self._given |= {k.lower(): text_of(v) for k, v in options.items() if v is not None}
        return self

    @property
    def _options(self) -> dict[str, str]:
        return o.spelled(self._given)

    def _path(self, path: Any) -> str:
        if isinstance(path, os.PathLike):
            self._spark.catalog._store.unseen.add(("a path that is no str, which PySpark rejects",))
        text = str(os.fspath(path))
        if "/" not in spelled(text):  # it is kept under the same key as a table of that name
            self._spark.catalog._store.unseen.add((f"the folder {spelled(text)}",))
        return text

    def _chosen_format(self, given: str | None) -> str:
        if given:
            self.format(given)
        return self._format or format_named(self._spark.conf.get("spark.sql.sources.default"))


# PySpark passes over any other keyword of `parquet`.
_OF_PARQUET = """mergeSchema pathGlobFilter recursiveFileLookup modifiedBefore modifiedAfter
datetimeRebaseMode int96RebaseMode""".split()
_OF_FOLDERS = "pathGlobFilter recursiveFileLookup modifiedBefore modifiedAfter"
_OF_CSV = f"""sep encoding quote escape comment header inferSchema ignoreLeadingWhiteSpace
ignoreTrailingWhiteSpace nullValue nanValue positiveInf negativeInf dateFormat timestampFormat
maxColumns maxCharsPerColumn maxMalformedLogPerPartition mode columnNameOfCorruptRecord multiLine
charToEscapeQuoteEscaping samplingRatio enforceSchema emptyValue locale lineSep {_OF_FOLDERS}
unescapedQuoteHandling"""
_OF_JSON = f"""primitivesAsString prefersDecimal allowComments allowUnquotedFieldNames
allowSingleQuotes allowNumericLeadingZero allowBackslashEscapingAnyCharacter mode
columnNameOfCorruptRecord dateFormat timestampFormat multiLine allowUnquotedControlChars lineSep
samplingRatio dropFieldIfAllNull encoding locale {_OF_FOLDERS}
allowNonNumericNumbers useUnsafeRow"""


class DataFrameReader(Configured):
    _schema: DataType | None = None

    def schema(self, schema: Any) -> Self:
        from flowlaw.spec.frontends.columns import types

        is_fit = isinstance(schema, str) or type(schema).__name__ == "StructType"
        if not is_fit:
            misuse("NOT_STR_OR_STRUCT", "Argument `schema` should be a str or a StructType")
        self._schema = types.as_schema(schema).bare
        return self

    def _source(self, path: Any, format: str | None, schema: Any, more: Any) -> Source:
        if schema is not None:
            self.schema(schema)
        options, format = dict(self.options(**more)._options), self._chosen_format(format)
        path = options.pop("path", None) if path is None else path
        if format == "jdbc" or not path:
            path, options = without_path(format, options)
            options |= {"query": path} if " " in path else {}  # its case matters
        if hasattr(path, "mapPartitions"):
            refuse(f"reading {format} from an RDD")
        first, *rest = map(self._path, path if isinstance(path, list) else [path])
        o.require_valid(options, format)
        telling = o.telling(options, format, o.READ)
        source = Source(first, format, self._schema, tuple(telling.items()), tuple(rest))
        return source.under(self._spark.catalog.environment().settings)

    def load(
        self, path: Any = None, format: str | None = None, schema: Any = None, **options: Any
    ) -> "DataFrame":
        source = self._source(path, format, schema, options)
        return self._spark._wrap(load(self._spark.catalog, source))

    def csv(self, path: Any, schema: Any = None, *more: Any, **options: Any) -> "DataFrame":
        options = by_name(more, options, _OF_CSV)
        return self.load(path, "csv", schema, **options)

    def json(self, path: Any, schema: Any = None, *more: Any, **options: Any) -> "DataFrame":
        options = by_name(more, options, _OF_JSON)
        if not hasattr(path, "mapPartitions"):
            return self.load(path, "json", schema, **options)
        source = self._source("an RDD", "json", schema, options)
        settings = self._spark._environment().settings
        chosen = o.chosen(dict(source.options) | {"multiline": "true"}, o.READ["json"], settings)
        parts = [tables.Part((), str(text).encode()) for text in path.collect() or [""]]
        found, rows = tables.read(parts, "json", source.schema, chosen)
        return self._spark._wrap(literal_frame(rows, found))

    def parquet(self, *paths: Any, **options: Any) -> "DataFrame":
        known = {key: value for key, value in options.items() if key in _OF_PARQUET}
        return self.load(list(paths), "parquet", **known)

    def orc(self, path: Any, *more: Any, **options: Any) -> "DataFrame":
        return self.load(path, "orc", **by_name(more, options, f"mergeSchema {_OF_FOLDERS}"))

    def text(self, paths: Any, wholetext: Any = False, *more: Any, **options: Any) -> "DataFrame":
        options = by_name(more, options, f"lineSep {_OF_FOLDERS}")
        self._given.pop("wholetext", None)  # even its default overrides an earlier option
        return self.load(paths, "text", wholetext=wholetext or None, **options)

    def jdbc(
        self,
        url: str,
        table: str,
        column: Any = None,
        lowerBound: Any = None,
        upperBound: Any = None,
        numPartitions: Any = None,
        predicates: Any = None,
        properties: Mapping[str, Any] | None = None,
    ) -> "DataFrame":
        if predicates is not None:
            refuse("`jdbc` with predicates")
        if column is not None:
            self.options(partitionColumn=column, lowerBound=lowerBound, upperBound=upperBound)
            self.option("numPartitions", numPartitions)
        return self.options(**properties or {}).load(format="jdbc", url=url, dbtable=table)

    def table(self, tableName: str) -> "DataFrame":
        if self._schema is not None:
            reject("_LEGACY_ERROR_TEMP_1189", "User specified schema not supported with `table`")
        for name in self._options.keys() & _HISTORY:
            refuse(f"the option {name} of a Delta table")
        return self._spark.table(tableName)
