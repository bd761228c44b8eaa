"""The options of readers and writers. One that is not listed here is refused."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from flowlaw.spec.relations.datatypes import DATE, STRING, TIMESTAMP, DataType
from flowlaw.spec.relations.failures import error, refuse
from flowlaw.spec.relations.settings import Settings, usual_name

Rows = list[tuple[object, ...]]
Contents = tuple[DataType, Rows]

_SYNONYMS = {"delimiter": "sep", "charset": "encoding", "codec": "compression"}
_TEXTS = {"encoding": "UTF-8", "dateformat": "", "timestampformat": "", "timezone": ""}
_PARSED = _TEXTS | {
    "mode": "permissive", "multiline": "false", "columnnameofcorruptrecord": "_corrupt_record",
}  # fmt: skip
_CSV = {"sep": ",", "quote": '"', "escape": "\\", "header": "false", "nullvalue": ""}
_TRIMS = ("ignoreleadingwhitespace", "ignoretrailingwhitespace")
FOLDERS = {"recursivefilelookup": "false", "pathglobfilter": "*", "basepath": ""}
READ = {
    "csv": FOLDERS | _PARSED | _CSV | dict.fromkeys(_TRIMS, "false")
    | {"inferschema": "false", "comment": "", "preferdate": "true", "nanvalue": "NaN"},
    "json": FOLDERS | _PARSED | {"primitivesasstring": "false"},
    "text": FOLDERS | {"wholetext": "false", "linesep": ""},
    "parquet": FOLDERS | {"mergeschema": "false"},
}  # fmt: skip
WRITE = {
    "csv": _TEXTS | _CSV | dict.fromkeys(_TRIMS, "true")
    | {"quoteall": "false", "emptyvalue": '""', "linesep": "\n"},
    "json": _TEXTS | {"ignorenullfields": "true", "linesep": "\n"},
    "text": {"linesep": "\n"},
    "parquet": {},
}  # fmt: skip
# These change no row, but what a reader of the files must do, or which writes a table accepts.
_OF_FILES = {name: {"compression": "none"} for name in ("csv", "json", "text")} | {
    "delta": {"mergeschema": "false", "overwriteschema": "false"}
}
_OF_TASKS = {"maxcolumns", "maxcharspercolumn", "maxrecordsperfile", "partitionoverwritemode"}
_OF_TASKS |= {"optimizewrite", "autocompact"}
# Spark passes over the options of other formats.
_IDLE = _OF_TASKS | {
    *("compression", "overwriteschema", "header", "inferschema", "sep", "multiline", "mergeschema")
}
_CODECS = {
    "parquet": "snappy gzip lzo brotli lz4 lz4_raw zstd",
    "orc": "snappy zlib lzo zstd lz4 brotli",
    "avro": "snappy deflate bzip2 xz zstandard",
}
_FILES = "csv json text parquet orc avro delta"
_VALUES = {
    "maxRecordsPerFile": (_FILES, r"-?\d+"),
    "partitionOverwriteMode": (_FILES, "static|dynamic"),
    **dict.fromkeys(("batchsize", "fetchsize", "numPartitions"), ("jdbc", r"\d+")),
    "mergeSchema": ("parquet orc delta", "true|false"),
    "multiLine": ("csv json", "true|false"),
    **dict.fromkeys(("header", "inferSchema"), ("csv", "true|false")),
    **dict.fromkeys(("maxColumns", "maxCharsPerColumn"), ("csv", r"-?\d+")),
}
_WORDS = ("mode", "compression")


@dataclass(frozen=True)
class Options:
    values: Mapping[str, str]
    settings: Settings

    def __getitem__(self, name: str) -> str:
        return self.values[name]

    def is_on(self, name: str) -> bool:
        if (value := self.values[name].lower()) not in ("true", "false"):
            message = f"The option {name} is true or false, not {value!r}"
            raise error("IllegalArgumentException", None, message)
        return value == "true"


def spelled(given: Mapping[str, str]) -> dict[str, str]:
    """An option's own name wins over its synonym."""
    plain = {name.lower(): value for name, value in given.items()}
    others = {_SYNONYMS[name]: plain.pop(name) for name in _SYNONYMS if name in plain}
    return others | plain


def chosen(given: Mapping[str, str], defaults: Mapping[str, str], settings: Settings) -> Options:
    for name in given:
        if name not in defaults and name not in _IDLE:
            refuse(f"the option {name} of this format")
    values = {**defaults, **given}
    if "sep" in defaults:
        values["sep"] = values["sep"].replace("\\t", "\t")
        if not values["sep"] or "\\" in values["sep"] or len(values["quote"]) != 1:
            refuse(f"the separator {values['sep']!r} with the quote {values['quote']!r}")
    return Options(values, settings.but(zone=values.get("timezone") or settings.zone))


def require_valid(given: Mapping[str, str], format: str) -> None:
    """Spark rejects some values even of the options that change no row."""
    for name, (formats, pattern) in _VALUES.items():
        if name.lower() in given and format in formats.split():
            if not re.fullmatch(pattern, value := given[name.lower()], re.IGNORECASE):
                message = f"The option {name} cannot be {value!r}"
                raise error("IllegalArgumentException", None, message)


def require_writable(given: Mapping[str, str], format: str) -> None:
    require_valid(given, format)
    codec = given.get("compression", "none").lower()
    if format in _CODECS and codec not in ("none", "uncompressed", *_CODECS[format].split()):
        raise error("IllegalArgumentException", "CODEC_NOT_AVAILABLE", f"{format} has no {codec}")
    if codec in ("lzo", "brotli") and format == "parquet":
        refuse(f"the codec {codec}, which Spark does not come with,")


def _is_flag(value: str, default: str | None) -> bool:
    return value.lower() in ("true", "false") and default in ("true", "false", None)


def telling(
    given: Mapping[str, str], format: str, known: Mapping[str, Mapping[str, str]]
) -> dict[str, str]:
    """Return the options that change what is read or written, in one spelling.

    `known` is `READ` or `WRITE`. Of a format that we know nothing about, any option may matter.
    """
    defaults = {**known.get(format, {}), **(_OF_FILES.get(format, {}) if known is WRITE else {})}
    defaults |= {"mergeschema": "false"} if format == "orc" and known is READ else {}
    idle = _IDLE if format in (*known, "delta", "orc", "avro", "jdbc") else _OF_TASKS
    found = {
        name: value.lower() if name in _WORDS or _is_flag(value, defaults.get(name)) else value
        for name, value in sorted(given.items())
        if name not in idle or name in defaults
    }
    if found.get("compression") == "uncompressed":
        found["compression"] = "none"
    if known is WRITE and found.get("dateformat") == "yyyy-MM-dd":
        del found["dateformat"]
    if "timezone" in found:
        found["timezone"] = usual_name(found["timezone"])
    if "sep" in found:
        found["sep"] = found["sep"].replace("\\t", "\t")
    if "encoding" in found:
        found["encoding"] = found["encoding"].upper().replace("UTF8", "UTF-8")
    return {name: value for name, value in found.items() if value != defaults.get(name)}


def shows(name: str, format: str, schema: DataType) -> bool:
    """Return whether an option that is not at its default surely changes some files of `schema`."""
    kinds = set(schema.within())
    if format not in (*WRITE, "orc"):
        return True
    if name in ("quote", "escape", "emptyvalue", *_TRIMS):
        return format == "csv" and STRING in kinds
    needs = {
        "sep": len(schema.parts) > 1,
        "nullvalue": any(schema.nulls),
        "ignorenullfields": any(any(kind.nulls) for kind in kinds),
        "dateformat": DATE in kinds,
        **dict.fromkeys(("timestampformat", "timezone"), TIMESTAMP in kinds),
    }
    is_known = name in WRITE.get(format, ()) or name in _OF_FILES.get(format, ())
    return is_known and needs.get(name, True)
