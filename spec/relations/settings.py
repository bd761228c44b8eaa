"""The settings that change what a query means."""

import functools
import re
import time
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any

from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.relations.failures import PySparkException, fail, refuse
from flowlaw.spec.relations.interning import Interned

DIALECTS = ("spark", "postgres")
ANSI, ZONE, CASE = "spark.sql.ansi.enabled", "spark.sql.session.timeZone", "spark.sql.caseSensitive"
PARSER_POLICY = "spark.sql.legacy.timeParserPolicy"
PRECISION_LOSS = "spark.sql.decimalOperations.allowPrecisionLoss"
MAP_KEYS = "spark.sql.mapKeyDedupPolicy"
TIME_TYPE = "spark.sql.timeType.enabled"
GROUP_ALIASES = "spark.sql.groupByAliases"
OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"
LOCAL = "local"
_MODELLED = {
    *(ANSI, ZONE, CASE, PARSER_POLICY, PRECISION_LOSS, MAP_KEYS, TIME_TYPE, GROUP_ALIASES),
    *(OVERWRITE_MODE, "spark.sql.sources.default"),
}
# Other settings that change meaning, with the one value that is modelled.
_FIXED = {
    "spark.sql.timestampType": "timestamp_ltz",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.groupByOrdinal": "true",
    "spark.sql.orderByOrdinal": "true",
    "spark.sql.retainGroupColumns": "true",
    "spark.sql.storeAssignmentPolicy": "ansi",
    "spark.sql.analyzer.failAmbiguousSelfJoin": "true",
    "spark.sql.ansi.enforceReservedKeywords": "false",
    "spark.sql.binaryOutputStyle": "",
    "spark.sql.columnNameOfCorruptRecord": "_corrupt_record",
    "spark.sql.function.concatBinaryAsString": "false",
    "spark.sql.function.eltOutputAsString": "false",
    "spark.sql.icu.caseMappings.enabled": "true",
    "spark.sql.variable.substitute": "true",
    "spark.sql.ansi.relationPrecedence": "false",
    "spark.sql.cteRecursionLevelLimit": "100",
    "spark.sql.cteRecursionRowLimit": "1000000",
    "spark.sql.jsonGenerator.ignoreNullFields": "true",
    "spark.sql.lateralColumnAlias.enableImplicitResolution": "true",
    "spark.sql.optimizer.scalarSubqueryUseSingleJoin": "true",
    "spark.sql.preserveCharVarcharTypeInfo": "false",
    "spark.sql.prioritizeOrdinalResolutionInSort.enabled": "true",
    "spark.sql.pyspark.inferNestedDictAsStruct.enabled": "false",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "true",
    "spark.sql.analyzer.lowerEmptyGroupingSetToGlobalAggregate.enabled": "true",
    "spark.sql.analyzer.preferColumnOverLcaInArrayIndex": "true",
    "spark.sql.charAsVarchar": "false",
    "spark.sql.chunkBase64String.enabled": "true",
    "spark.sql.crossJoin.enabled": "true",
    "spark.sql.enforceTypeCoercionBeforeUnionDeduplication.enabled": "true",
    "spark.sql.execution.pyspark.binaryAsBytes": "true",
    "spark.sql.functionResolution.sessionOrder": "second",
    "spark.sql.json.enableExactStringParsing": "true",
    "spark.sql.json.enablePartialResults": "true",
    "spark.sql.orderingAwareLimitOffset": "true",
    "spark.sql.pyspark.toJSON.returnDataFrame": "false",
    "spark.sql.readSideCharPadding": "true",
    "spark.sql.selfJoinAutoResolveAmbiguity": "true",
    "spark.sql.stableDerivedColumnAlias.enabled": "false",
    "spark.sql.timestampNanosTypes.enabled": "false",
    "spark.sql.variant.allowDuplicateKeys": "false",
}
_HARMLESS = re.compile(r"(?i).*(parquet|avro|rebase|timeParserPolicy|createHiveTable|Location).*")
# Any other key is the job's own, and does only what the job does with it.
_OF_THE_ENGINE = re.compile(r"(spark|hive|mapred|mapreduce|fs|dfs|parquet|orc|avro|delta|hoodie)\.")
_FLAGS = ("true", "false")
_COUNT = r"[1-9]\d{0,8}"
# What Spark takes for a setting, by the first of these patterns that the end of its key matches.
_VALUES = {
    "partitionOverwriteMode": "static|dynamic",
    "timeParserPolicy": "exception|legacy|corrected",
    "mapKeyDedupPolicy": "exception|last_win",
    "sources.default": "parquet|orc|csv|json|delta",
    "parquet.compression.codec": "none|uncompressed|snappy|gzip|lz4|zstd",
    "compression.codec": "uncompressed|snappy",
    "enabled|Pushdown|Reader|MergeJoin|wholeStage|compressed|parallelismFirst": "true|false",
    "groupByAliases|caseSensitive|allowPrecisionLoss": "true|false",
    "BroadcastJoinThreshold": r"-1|\d+([kmgt]?b?)",
    "(Partition|Cost|Size|Threshold)(In)?Bytes|minPartitionSize|InputSize": r"[1-9]\d*[kmgt]?b?",
    "broadcastTimeout": r"-1|\d+s?",
    "skewedPartitionFactor": r"\d+(\.\d+)?",
    r"\.memory(Overhead)?|maxResultSize": r"\d+[kmgt]?b?",
    r"\.(cores|instances|parallelism)": _COUNT,
    "PerFile|PerBatch": r"-1|\d{1,9}",
    "shuffle.partitions|PartitionNum|[bB]atchSize|Fields|maxNumRows|truncate|maxBuckets": _COUNT,
}
# These decide only speed, resources, logs, or the layout, which a proof leaves open anyway.
_IDLE = re.compile(
    r"""spark\.(
        app | blockManager | broadcast | checkpoint | cleaner | cores | debug | default\.parallelism
      | dynamicAllocation | eventLog | history | io | kryo | kryoserializer | local\.dir | locality
      | log | logConf | master | memory | metrics | network | port | rdd | reducer | rpc | scheduler
      | serializer | shuffle | speculation | stage | storage | submit\.deployMode | task | ui
      | (yarn\.)?(driver|executor|am)\.(
            bindAddress | cores | heartbeatInterval | host | instances | maxResultSize | memory\w*
          | port )
      | yarn\.(queue|maxAppAttempts)
      | databricks\.(io\.cache | delta\.(optimizeWrite|autoCompact))
      | sql\.(
            adaptive | autoBroadcastJoinThreshold | broadcastTimeout | cbo | codegen | debug
          | constraintPropagation | inMemoryColumnarStorage | join\.preferSortMergeJoin | repl
          | shuffle | sources\.bucketing | statistics
          | execution\.arrow\.maxRecordsPerBatch | files\.(max|min|openCost)\w+
          | optimizer\.(dynamicPartitionPruning|runtime|nestedSchemaPruning)
          | (parquet|orc|avro)\.(compression|filterPushdown|enableVectorizedReader|columnar\w+) )
    )(\..*)?""",
    re.VERBOSE,
)


class Settings(Interned):
    is_ansi: bool = True
    zone: str = "UTC"
    is_case_sensitive: bool = False
    dialect: str = "spark"
    is_trying: bool = False  # within `try_cast` and its like
    has_old_times: bool = False  # the lenient parser of Spark 2
    keeps_scale: bool = False  # a decimal of too many digits loses whole ones first
    keeps_last_key: bool = False  # a key may be given twice for a map
    groups_by_aliases: bool = True
    has_time_type: bool = False

    @property
    def is_postgres(self) -> bool:
        return self.dialect == "postgres"

    @property
    def is_lenient(self) -> bool:
        return self.is_trying or not self.is_ansi

    @property
    def trying(self) -> "Settings":
        return self.but(is_ansi=True, is_trying=True)

    @property
    def usual_zone(self) -> str:
        return usual_name(self.zone)

    def key(self, name: str) -> str:
        return name if self.is_case_sensitive else name.lower()

    def on_the_wall(self, instant: datetime) -> datetime:
        return on_the_wall(instant, self.zone)

    def instant(self, wall: datetime) -> datetime:
        return instant_of(wall, self.zone)


@dataclass(frozen=True)
class FrameOptions:
    """How a check runs DataFrames, and what it takes for their result."""

    checks_schema: bool = True
    checks_order: bool = True
    conf: Mapping[str, Any] = field(default_factory=dict)


def require_dialect(dialect: str) -> None:
    if dialect not in DIALECTS:
        raise FlowlawError(f"dialect= is one of {', '.join(DIALECTS)}, not {dialect!r}")


_UTC = re.compile(r"(Etc/)?(UTC|UCT|GMT|Zulu|Universal|Greenwich)|Z|(UTC|GMT)?[-+]00?(:?00)?")


def read(conf: Mapping[str, str], zone: str, dialect: str) -> Settings:
    for key, value in conf.items():
        is_legacy = re.match(r"(?i)spark\.sql\..*legacy", key) and not _HARMLESS.fullmatch(key)
        if value.lower() != _FIXED.get(key, "false" if is_legacy else value.lower()):
            refuse(f"the setting {key}={value}")
        if key in (ANSI, CASE, PRECISION_LOSS) and value.lower() not in _FLAGS:
            refuse(f"the setting {key}={value}")
    return Settings(
        conf.get(ANSI, "true").lower() == "true",
        "UTC" if _UTC.fullmatch(zone := conf.get(ZONE, zone)) else zone,
        conf.get(CASE, "false").lower() == "true",
        dialect,
        has_old_times=conf.get(PARSER_POLICY, "").lower() == "legacy",
        keeps_scale=conf.get(PRECISION_LOSS, "true").lower() == "false",
        keeps_last_key=conf.get(MAP_KEYS, "").lower() == "last_win",
        has_time_type=conf.get(TIME_TYPE, "").lower() == "true",
        groups_by_aliases=conf.get(GROUP_ALIASES, "true").lower() == "true",
    )


def is_idle(key: str) -> bool:
    return bool(_IDLE.fullmatch(key))


def _is_well_formed(key: str, value: str) -> bool:
    """Spark rejects some values even of a setting that changes no result."""
    if key == ZONE:
        try:
            return zone_named(value) is not None
        except PySparkException:
            return False
    each = (pattern for end, pattern in _VALUES.items() if re.search(f"({end})$", key))
    pattern = next(each, None if key.startswith("spark.sql.") else ".*")
    return pattern is not None and bool(re.fullmatch(pattern, value.lower()))


@functools.cache
def is_unknown(key: str, value: str) -> bool:
    """Return whether a setting may change results in a way that is not modelled."""
    is_known = key in _FIXED or ((key in _MODELLED or is_idle(key)) and _is_well_formed(key, value))
    return bool(_OF_THE_ENGINE.match(key)) and not is_known


def process_zone() -> str:
    return "UTC" if time.timezone == time.altzone == 0 else LOCAL


@functools.cache
def zone_named(name: str) -> tzinfo | None:
    if name == LOCAL:
        return None
    if found := re.fullmatch(r"(?:UTC|GMT|UT)?([-+])(\d\d?)(?::?(\d\d?)(?::?(\d\d))?)?", name):
        hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
        offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if offset <= timedelta(hours=18):
            return timezone(-offset if found[1] == "-" else offset)
    if name in ("UTC", "GMT", "UT", "Z"):
        return UTC
    if name in (
        "ACT AET AGT ART AST BET BST CAT CNT EAT IET MIT NET NST PLT PNT PRT SST VST".split()
    ):
        refuse(f"the time zone {name}")
    short = {"PST": "America/Los_Angeles", "CST": "America/Chicago", "JST": "Asia/Tokyo",
             "IST": "Asia/Kolkata", "CTT": "Asia/Shanghai", "ECT": "Europe/Paris"}  # fmt: skip
    try:
        return zoneinfo.ZoneInfo(short.get(name, name))
    except (KeyError, ValueError, OSError):
        fail("INVALID_TIMEZONE", f"{name!r} is no time zone", "DateTimeException")


@functools.cache
def _aliases() -> dict[str, str]:
    files = (path for home in zoneinfo.TZPATH if (path := Path(home, "tzdata.zi")).is_file())
    text = next((path.read_text("utf-8") for path in files), "")
    return {alias: name for name, alias in re.findall(r"(?m)^L (\S+) (\S+)$", text)}


def usual_name(name: str) -> str:
    """Return the one name that all aliases of a time zone share, such as `Asia/Kolkata`."""
    try:
        zone = zone_named(name)
    except (PySparkException, Refused):  # which counts only where a time needs it
        return name
    if zone and (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    return _aliases().get(key := getattr(zone, "key", name), key)


def on_the_wall(instant: datetime, zone: str) -> datetime:
    if zone == "UTC":
        return instant
    return instant.replace(tzinfo=UTC).astimezone(zone_named(zone)).replace(tzinfo=None)


def instant_of(wall: datetime, zone: str) -> datetime:
    if zone == "UTC":
        return wall
    return wall.replace(tzinfo=zone_named(zone)).astimezone(UTC).replace(tzinfo=None)
