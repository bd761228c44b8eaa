"""The lines of a file that a script has written."""

import gzip
import sqlite3
import zlib
from contextlib import closing, suppress

from flowlaw.semantics.scripts.values import spans


def lines_in(content: bytes) -> list[str] | None:
    """Return the text of a file, or the rows of a database. Other binary files have none."""
    if content.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError, zlib.error):
            content = gzip.decompress(content)
    if content.startswith(b"SQLite format 3\0"):
        return _dump(content)
    if b"\0" in content:
        return None
    lines = [line.decode("utf-8", "backslashreplace") for line in content.splitlines()]
    return [text for _, text in spans(lines)]


def _dump(database: bytes) -> list[str] | None:
    # These two bytes ask for a write-ahead log, which a database in memory cannot have.
    database = database[:18] + b"\1\1" + database[20:]
    with suppress(sqlite3.Error), closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(database)
        return list(connection.iterdump())
    return None
