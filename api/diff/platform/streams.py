"""Runs a job of Structured Streaming on one batch that holds all of its input."""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Self

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.relations.failures import refuse

# One batch does not show what these do, so both revisions must have them alike.
_OF_STREAMS = re.compile(r"\.(?:readStream|writeStream|(?:withWatermark|outputMode)\([^()]*\))")
_PACING = re.compile(r"(?i)checkpointLocation|.*PerTrigger|.*schemaLocation|failOnDataLoss")
# Its key and value are bytes, but a job takes them as text, and examples of that are better.
_KAFKA = (
    "key string, value string, topic string, partition int, offset bigint, timestamp timestamp, "
    "timestampType int"
)


def _idle(*_given: Any, **_named: Any) -> None:
    pass


class _Settings:
    def __init__(self, owner: Any) -> None:
        self._owner, self._format = owner, "parquet"
        self._options: dict[str, Any] = {}

    def format(self, source: str) -> Self:
        self._format = source
        return self

    def option(self, key: str, value: Any) -> Self:
        return self.options(**{key: value})

    def options(self, **options: Any) -> Self:
        self._options |= {x: y for x, y in options.items() if not _PACING.fullmatch(x)}
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{name} of a stream")


class _Reader(_Settings):
    _schema: Any = None

    def schema(self, schema: Any) -> Self:
        self._schema = schema
        return self

    def load(self, path: Any = None, format: str | None = None, **options: Any) -> Any:
        given = self.options(**options)._options
        kind = given.pop("cloudFiles.format", format or self._format)
        schema = given.pop("schema", _KAFKA if kind == "kafka" else self._schema)
        name = path or given.pop("path", None) or given.pop("subscribe", None)
        if name is None:
            refuse(f"a stream of the format {kind} with no path or topic")
        return self._owner.read.options(**given).load(name, kind, schema)

    def table(self, tableName: str) -> Any:
        return self._owner.read.options(**self._options).table(tableName)

    def __getattr__(self, name: str) -> Any:
        if name in ("csv", "json", "parquet", "orc", "text"):
            return lambda path, **options: self.load(path, name, **options)
        return super().__getattr__(name)


class _Writer(_Settings):
    _each: Callable[[Any, int], Any] | None = None
    _columns: tuple[Any, ...] = ()

    def _itself(self, *_given: Any, **_named: Any) -> Self:
        return self

    outputMode = trigger = queryName = _itself

    def partitionBy(self, *cols: Any) -> Self:
        self._columns = cols
        return self

    def foreachBatch(self, func: Callable[[Any, int], Any]) -> Self:
        self._each = func
        return self

    def _batch(self) -> Any:
        writer = self._owner.write.format(self._format).mode("append").options(**self._options)
        return writer.partitionBy(*self._columns) if self._columns else writer

    def start(self, path: Any = None) -> Any:
        if self._each:
            self._each(self._owner, 0)
        elif self._format == "console":
            self._owner.show()
            return SimpleNamespace(**vars(_QUERY), shown=self._owner)  # if a function returns it
        else:
            named = self._options.pop("path", None) or self._options.pop("topic", self._format)
            self._batch().save(path or named)
        return _QUERY

    def toTable(self, tableName: str) -> Any:
        self._batch().saveAsTable(tableName)
        return _QUERY

    table = toTable


_QUERY = SimpleNamespace(
    **dict.fromkeys("awaitTermination processAllAvailable stop exception".split(), _idle),
    **dict.fromkeys(("id", "runId", "name", "status"), "query"),
    isActive=False,
    lastProgress=None,
    recentProgress=(),
)


def install(inventor: Inventor) -> None:
    """Change the stand-ins of this process, which is the sandbox of one job."""
    before, after = (sorted(_OF_STREAMS.findall(text)) for text in inventor.texts)
    if before and before == after:
        inventor.note("a stream", "one batch")
        manager = SimpleNamespace(awaitAnyTermination=_idle, active=())
        for owner, name, member in (
            (SparkSession, "readStream", property(_Reader)),
            (SparkSession, "streams", manager),
            (DataFrame, "writeStream", property(_Writer)),
            (DataFrame, "withWatermark", lambda df, *_given, **_named: df),
        ):
            setattr(owner, name, member)
