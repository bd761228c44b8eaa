"""Reading the files that programs and samples name."""

import bz2
import codecs
import glob
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from flowlaw.spec import limits
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs import formats

MOST_PARTS = 16  # that a sample of a large folder draws on
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SPARK_PART = re.compile(r"part-(r-)?\d{5}")


class UnknownEncoding(FlowlawError):
    """A file's bytes are not the text that they were taken for."""


class Excerpt(NamedTuple):
    """The text of a file, or its start, which may end in the middle of a record."""

    path: Path
    text: str
    is_whole: bool = True

    @property
    def whole_lines(self) -> str:
        end = max(map(self.text.rfind, "\r\n")) + 1
        return self.text if self.is_whole else self.text[:end]


def is_remote(path: str) -> bool:
    return bool(re.match(r"(?!file:)[A-Za-z][\w+.-]+:/", path))


def local_path(name: str) -> Path:
    return Path(re.sub(r"^file:(//)?", "", name))


def suffix(name: str | Path) -> str:
    """Return the ending that tells a file's format."""
    path = Path(Path(name).name.lower())
    return Path(path.stem).suffix if path.suffix in _OPENERS else path.suffix


def is_spark_part(name: str | Path) -> bool:
    return bool(_SPARK_PART.match(Path(name).name))


def matching_paths(pattern: str) -> list[Path]:
    """Return the files and folders that a path, glob or comma-separated list names."""
    found: list[Path] = []
    for part in [pattern] if os.path.exists(pattern) else pattern.split(","):
        literal = local_path(part)
        paths = [literal] if literal.exists() else sorted(map(Path, glob.glob(str(literal))))
        if not paths:
            raise FlowlawError(f"no such file: {part}")
        found += (path for path in paths if path == literal or not _is_hidden(path))
    return found


def contents(folder: Path) -> list[Path]:
    """Return what a folder holds, less markers such as `_SUCCESS`."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise FlowlawError(f"cannot read {folder}: {error.strerror}") from None
    formats.require_plain_folder(folder, paths)
    return [path for path in paths if not _is_hidden(path)]


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name)


def matching_files(pattern: str) -> list[Path]:
    """Return the files that `textFile` reads. Like Spark, it refuses a folder in a folder."""
    found: list[Path] = []
    for path in matching_paths(pattern):
        found += contents(path) if path.is_dir() else [path]
    if inner := next(filter(Path.is_dir, found), None):
        raise FlowlawError(
            f"{inner} is a folder, where Spark expects a file. "
            f"Name the files with a pattern, such as {inner.parent / '*'}"
        )
    return found


def require_small(size: int, name: object) -> None:
    if size > limits.FILE_BYTES:
        raise FlowlawError(
            f"{name} holds more than {limits.FILE_BYTES // 2**20} MiB of data, which is the limit. "
            "Give a part of it"
        )


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """Return a file of text, decompressed, or its first `most` bytes."""
    formats.require_text(path)
    size = limits.FILE_BYTES + 1 if most is None else min(most, limits.FILE_BYTES + 1)
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            data: bytes = file.read(size)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FlowlawError(f"cannot read {path}: {cause}") from None
    formats.require_text(path, data)
    require_small(len(data), path)
    return data


def spread(paths: Sequence[Path], most: int | None) -> list[tuple[Path, int | None]]:
    """Return the files to read about `most` bytes of, each with its own allowance."""
    if most is None or sum(map(size_of, paths)) <= most:
        return [(path, most) for path in paths]
    filled = list(filter(size_of, paths))
    count = min(len(filled), MOST_PARTS)
    places = (i * (len(filled) - 1) // max(count - 1, 1) for i in range(count))
    return [(filled[place], most // count) for place in places]


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError as error:
        raise FlowlawError(f"cannot read {path}: {error.strerror}") from None


def _starts(
    paths: Sequence[Path], name: str, most: int | None
) -> Iterator[tuple[Path, bytes, bool]]:
    """Yield files with their bytes, and whether those are all that they have."""
    size = 0
    for path, allowance in spread(paths, most):
        data = read_bytes(path, allowance and allowance + 1)
        require_small(size := size + len(data), name)
        yield path, data, allowance is None or len(data) <= allowance
        if most is not None and size > most:  # compressed files hold more than their size
            return


def excerpts(
    paths: Sequence[Path], name: str, encoding: str | None = None, most: int | None = None
) -> list[Excerpt]:
    """Return the text of `paths`, or about `most` bytes from the starts of some of them."""
    return [
        Excerpt(path, _decoded(path, data, encoding, is_whole), is_whole)
        for path, data, is_whole in _starts(paths, name, most)
    ]


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file in UTF-8, or in `encoding`."""
    return _decoded(path, read_bytes(path), encoding, is_whole=True)


def _decoded(path: Path, data: bytes, encoding: str | None, is_whole: bool) -> str:
    codec = encoding or "utf-8-sig"
    try:
        "".encode(codec)  # some codecs, such as hex, are not for text
    except (LookupError, ValueError):
        raise FlowlawError(f"{encoding!r} is no encoding of text, such as 'cp1252'") from None
    line = 1
    try:
        text = codecs.getincrementaldecoder(codec)().decode(data, final=is_whole)
    except UnicodeError as error:
        line += data.count(b"\n", 0, getattr(error, "start", 0))
    else:
        start = text[:100]
        if start.count("\0") <= len(start) // 8:  # wide characters may pass as UTF-8 full of NULs
            return text.removeprefix("\ufeff")
    raise UnknownEncoding(
        f"{path}, line {line}: not text in {encoding or 'UTF-8'}. Save the file as UTF-8"
    )


def lines_of(text: str) -> list[str]:
    pieces = re.split(r"\r\n|\r|\n", text)
    return pieces if pieces[-1] else pieces[:-1]


def read_lines(pattern: str, most: int | None = None) -> list[str]:
    """Return the lines that `textFile` gives, or those in about `most` bytes.

    As in Spark, bytes that are not UTF-8 become U+FFFD.
    """
    lines: list[str] = []
    for path, data, is_whole in _starts(matching_files(pattern), pattern, most):
        start = Excerpt(path, data.decode("utf-8-sig", "replace"), is_whole)
        lines += lines_of(start.whole_lines)
    return lines
