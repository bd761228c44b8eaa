"""Names the formats and compressions that are not text, so that none is read as if it were."""

import re
from collections.abc import Sequence
from pathlib import Path

from flowlaw.spec.errors import FlowlawError

_DECOMPRESS = "which flowlaw does not read. Decompress it, or write it with gzip"
_CONVERT = "which flowlaw does not read. Save the records as CSV, JSON or Parquet"
_RENAME = "which flowlaw reads only from a file whose name ends in {}"

# What a file is, its endings, the pattern of its first bytes, and what to do about it.
_FORMATS: list[tuple[str, tuple[str, ...], bytes | None, str]] = [
    ("compressed with snappy", (".snappy", ".sz"), rb"\xff\x06\0\0sNaPpY|\x82SNAPPY", _DECOMPRESS),
    ("compressed with lz4", (".lz4",), rb"\x04\x22\x4d\x18", _DECOMPRESS),
    ("compressed with zstd", (".zst", ".zstd"), rb"\x28\xb5\x2f\xfd", _DECOMPRESS),
    ("compressed with deflate", (".deflate", ".zlib", ".zz"), rb"\x78[\x01\x9c]", _DECOMPRESS),
    ("compressed with lzo", (".lzo", ".lzo_deflate"), rb"\x89LZO", _DECOMPRESS),
    ("compressed with brotli", (".br",), None, _DECOMPRESS),
    ("compressed with gzip", (), rb"\x1f\x8b", _RENAME.format(".gz")),
    ("compressed with bzip2", (), rb"BZh\d1AY&SY", _RENAME.format(".bz2")),
    ("compressed with xz", (), rb"\xfd7zXZ", _RENAME.format(".xz")),
    ("Parquet", (), rb"PAR1\x15", "and no text. A sample whose name ends in .parquet is read"),
    ("ORC", (".orc",), rb"ORC(?s:.{0,16})[\0-\x08]", _CONVERT),
    ("Avro", (".avro",), rb"Obj\x01", _CONVERT),
    ("a Hadoop SequenceFile", (), rb"SEQ[\x04-\x06]", _CONVERT),
    ("an Arrow file", (".arrow", ".feather"), rb"ARROW1\0", _CONVERT),
    ("an Excel workbook (xlsx)", (".xlsx", ".xlsm", ".xlsb"), None, _CONVERT),
    ("an Excel workbook (xls)", (".xls",), rb"\xd0\xcf\x11\xe0", _CONVERT),
    ("an OpenDocument spreadsheet (ods)", (".ods",), None, _CONVERT),
    ("a zip archive", (".zip",), rb"PK\x03\x04|PK\x05\x06", _DECOMPRESS),
    ("a 7z archive", (".7z",), rb"7z\xbc\xaf", _DECOMPRESS),
    ("a tar archive", (".tar", ".tgz"), rb"(?s:.{257})ustar(\0|  \0)", _DECOMPRESS),
    ("a SQLite database", (), rb"SQLite format 3\0", _CONVERT),
    ("a pickle", (".pkl", ".pickle"), rb"\x80[\x04\x05]\x95", _CONVERT),
]
_ENDINGS = {ending: (name, fix) for name, endings, _, fix in _FORMATS for ending in endings}

# The files of such a table also hold rows that its log has since replaced or deleted.
_TABLE_LOGS = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table"}


def require_text(path: Path, start: bytes = b"") -> None:
    """Refuse a file whose name or first bytes show another format."""
    shown = ((name, fix) for name, _, mark, fix in _FORMATS if mark and re.match(mark, start))
    if found := _ENDINGS.get(path.suffix.lower()) or (next(shown, None) if start else None):
        raise FlowlawError(f"{path} is {found[0]}, {found[1]}")


def require_plain_folder(folder: Path, contents: Sequence[Path]) -> None:
    """Refuse a table whose log says which of its files count."""
    for path in contents:
        is_iceberg = path.name == "metadata" and any(path.glob("*.metadata.json"))
        if table := "an Iceberg table" if is_iceberg else _TABLE_LOGS.get(path.name):
            raise FlowlawError(f"{folder} is {table} (it holds {path.name}), {_CONVERT}")
