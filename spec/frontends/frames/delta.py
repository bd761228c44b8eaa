"""The stand-in for `delta.tables`. A table has only its latest version."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.formats import folders
from flowlaw.spec.frontends.frames import merges
from flowlaw.spec.frontends.frames.catalog import parts_of
from flowlaw.spec.frontends.frames.merges import MATCHED, NEW, UNMATCHED, Clause
from flowlaw.spec.frontends.frames.store import key_of, spelled
from flowlaw.spec.relations.failures import IN_CHECK, refuse, reject

if TYPE_CHECKING:
    from flowlaw.spec.frontends.frames.dataframe import DataFrame
    from flowlaw.spec.frontends.frames.session import SparkSession

Values = Mapping[str, Any]
_DETAILS = """
    format:string id:string name:string description:string location:string createdAt:timestamp
    lastModified:timestamp partitionColumns:array<string> clusteringColumns:array<string>
    numFiles:long sizeInBytes:long properties:map<string,string> minReaderVersion:int
    minWriterVersion:int tableFeatures:array<string>
"""


def _syntax(given: Any) -> s.Syntax:
    from flowlaw.spec.frontends.columns import functions

    if not isinstance(given, str) and not hasattr(given, "_syntax"):
        raise TypeError(f"a Column or SQL text is needed, not {given!r}")
    found: s.Syntax = (functions.expr(given) if isinstance(given, str) else given)._syntax
    return found


def _clause(when: str, condition: Any, values: Values | None) -> Clause:
    own = None if values is None else {parts_of(k): _syntax(v) for k, v in values.items()}
    return Clause(when, None if condition is None else _syntax(condition), own)


def _required(values: Values | None) -> Values:
    if not values:
        raise ValueError("the columns to set cannot be missing")
    return values


def configure_spark_with_delta_pip(spark_session_builder: Any, extra_packages: Any = None) -> Any:
    return spark_session_builder


class _Partial(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{cls.__name__}.{name}")


class DeltaTable(metaclass=_Partial):
    def __init__(self, spark: "SparkSession", name: str, alias: str | None = None) -> None:
        self._spark, self._name, self._alias = spark, name, alias

    def __getattr__(self, name: str) -> Any:
        return _Partial.__getattr__(DeltaTable, name)

    @classmethod
    def forPath(cls, sparkSession: "SparkSession", path: Any, hadoopConf: Any = None) -> Self:
        if not IN_CHECK.get() and not cls.isDeltaTable(sparkSession, path):
            reject("DELTA_MISSING_DELTA_TABLE", f"`{path}` is not a Delta table")
        return cls(sparkSession, str(path))

    @classmethod
    def forName(cls, sparkSession: "SparkSession", tableOrViewName: str) -> Self:
        catalog = sparkSession.catalog
        name = catalog._full_name(parts_of(tableOrViewName))
        if not IN_CHECK.get() and not catalog._exists(name):
            reject("DELTA_MISSING_DELTA_TABLE", f"`{name}` is not a Delta table")
        return cls(sparkSession, name)

    @classmethod
    def isDeltaTable(cls, sparkSession: "SparkSession", identifier: Any) -> bool:
        catalog, path = sparkSession.catalog, str(identifier)
        catalog._store.notice_removal(path)
        if catalog._exists(path):
            return catalog._store.held[key_of(path)].format in (None, "delta")
        if not IN_CHECK.get() and any(folders.local(path).glob("_delta_log/*")):
            refuse("reading the files of a Delta table")
        return False

    @classmethod
    def create(cls, sparkSession: Any = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(sparkSession, "CREATE TABLE")

    @classmethod
    def createIfNotExists(cls, sparkSession: Any = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(sparkSession, "CREATE TABLE IF NOT EXISTS")

    @classmethod
    def createOrReplace(cls, sparkSession: Any = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(sparkSession, "CREATE OR REPLACE TABLE")

    def alias(self, aliasName: str) -> Self:
        return type(self)(self._spark, self._name, aliasName)

    def _target(self) -> tuple[str, Frame]:
        name, frame = merges.target_of(self._spark.catalog, self._name)
        return name, frame.aliased(self._alias) if self._alias else frame

    def toDF(self) -> "DataFrame":
        return self._spark._wrap(self._target()[1])

    def detail(self) -> "DataFrame":
        """What only the files could tell is refused once it is read."""
        from flowlaw.spec.frontends.columns import functions, udfs

        if IN_CHECK.get():
            refuse("DeltaTable.detail in a check")
        name = self._target()[0]
        keys = self._spark.catalog._store.held[key_of(name)].partitioning
        known = {"format": "delta", "partitionColumns": list(keys)}
        if name.startswith("/") or "://" in name:
            known["location"] = "file:" * name.startswith("/") + spelled(name)

        def column(title: str, kind: str) -> Any:
            unknown = udfs.udf(lambda: refuse(f"the column {title} of DeltaTable.detail"), kind)
            return (functions.lit(known[title]).cast(kind) if title in known else unknown()).alias(
                title
            )

        columns = (column(*field.split(":")) for field in _DETAILS.split())
        found: DataFrame = self._spark.range(1).select(*columns)
        return found

    def delete(self, condition: Any = None) -> None:
        merges.update(self._spark.catalog, *self._target(), _clause(MATCHED, condition, None))

    def update(self, condition: Any = None, set: Values | None = None) -> None:
        clause = _clause(MATCHED, condition, _required(set))
        merges.update(self._spark.catalog, *self._target(), clause)

    def merge(self, source: "DataFrame", condition: Any) -> "DeltaMergeBuilder":
        return DeltaMergeBuilder(self, source._frame, _syntax(condition), ())


class DeltaTableBuilder:
    """Spells out the statement that it stands for."""

    def __init__(self, spark: "SparkSession | None", verb: str) -> None:
        from flowlaw.spec.frontends.frames.session import SparkSession

        self._spark, self._verb = spark or SparkSession.active(), verb
        self._name = self._path = ""
        self._columns: list[str] = []
        self._keys: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"DeltaTableBuilder.{name}")

    def tableName(self, identifier: str) -> Self:
        self._name = identifier
        return self

    def location(self, location: str) -> Self:
        self._path = location
        return self

    def comment(self, comment: str) -> Self:
        return self

    def addColumn(
        self, colName: str, dataType: Any, nullable: bool = True, comment: Any = None, **more: Any
    ) -> Self:
        if any(more.values()):
            refuse("a generated column")
        kind = dataType if isinstance(dataType, str) else dataType.simpleString()
        self._columns.append(f"{_quoted(colName)} {kind}{'' if nullable else ' NOT NULL'}")
        return self

    def addColumns(self, cols: Any) -> Self:
        for field in cols:
            self.addColumn(field.name, field.dataType, field.nullable)
        return self

    def partitionedBy(self, *cols: Any) -> Self:
        self._keys = [_quoted(x) for col in cols for x in ([col] if isinstance(col, str) else col)]
        return self

    def execute(self) -> DeltaTable:
        name = self._name or f"delta.{_quoted(self._path)}"
        text = f"{self._verb} {name} ({', '.join(self._columns)}) USING delta"
        text += f" PARTITIONED BY ({', '.join(self._keys)})" * bool(self._keys)
        self._spark.sql(text + f" LOCATION {self._path!r}" * bool(self._name and self._path))
        if self._name:
            return DeltaTable.forName(self._spark, self._name)
        return DeltaTable.forPath(self._spark, self._path)


def _quoted(name: str) -> str:
    return "`{}`".format(name.replace("`", "``"))


class DeltaMergeBuilder:
    def __init__(
        self, table: DeltaTable, source: Frame, condition: s.Syntax, clauses: tuple[Clause, ...]
    ) -> None:
        self._table, self._source = table, source
        self._condition, self._clauses = condition, clauses

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"DeltaMergeBuilder.{name}")

    def _with(self, when: str, condition: Any, values: Values | None) -> Self:
        clauses = (*self._clauses, _clause(when, condition, values))
        return type(self)(self._table, self._source, self._condition, clauses)

    def whenMatchedUpdate(self, condition: Any = None, set: Values | None = None) -> Self:
        return self._with(MATCHED, condition, _required(set))

    def whenMatchedUpdateAll(self, condition: Any = None) -> Self:
        return self._with(MATCHED, condition, {})

    def whenMatchedDelete(self, condition: Any = None) -> Self:
        return self._with(MATCHED, condition, None)

    def whenNotMatchedInsert(self, condition: Any = None, values: Values | None = None) -> Self:
        return self._with(NEW, condition, _required(values))

    def whenNotMatchedInsertAll(self, condition: Any = None) -> Self:
        return self._with(NEW, condition, {})

    def whenNotMatchedBySourceUpdate(self, condition: Any = None, set: Any = None) -> Self:
        return self._with(UNMATCHED, condition, _required(set))

    def whenNotMatchedBySourceDelete(self, condition: Any = None) -> Self:
        return self._with(UNMATCHED, condition, None)

    def execute(self) -> None:
        catalog, (name, target) = self._table._spark.catalog, self._table._target()
        merges.merge(catalog, name, target, self._source, self._condition, self._clauses)
