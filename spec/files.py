"""Reading the files that programs and samples name."""

import glob
import gzip
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from flowlaw.spec import limits
from flowlaw.spec.errors import FlowlawError, Location

_CODE_PAGES = {"cp1252": "Western", "cp1250": "Central European", "cp1251": "Cyrillic"}


class UnknownEncoding(FlowlawError):
    """A file's bytes are not the text that they were taken for."""


def local_path(name: str) -> Path:
    return Path(re.sub(r"^file:(//)?", "", name))


def suffix(name: str | Path) -> str:
    """Return the ending that tells a file's format."""
    return Path(Path(name).name.lower().removesuffix(".gz")).suffix


def matching_files(pattern: str) -> list[Path]:
    """Return the files that Spark reads for a path, folder, glob or comma-separated list."""
    found: list[Path] = []
    for part in [pattern] if os.path.exists(pattern) else pattern.split(","):
        literal = local_path(part)
        paths = [literal] if literal.exists() else sorted(map(Path, glob.glob(str(literal))))
        if not paths:
            raise FlowlawError(f"no such file: {part}")
        for path in paths:
            if path.is_dir():
                found += sorted(p for p in path.iterdir() if p.is_file() and p.name[0] not in "._")
            else:
                found.append(path)
    return found


def require_small(size: int, name: object) -> None:
    if size > limits.FILE_BYTES:
        raise FlowlawError(
            f"{name} holds more than {limits.FILE_BYTES // 2**20} MiB of data, which is the limit. "
            "Give a part of it"
        )


def read_bytes(path: Path) -> bytes:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            data: bytes = file.read(limits.FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise FlowlawError(f"cannot read {path}: {cause}") from None
    require_small(len(data), path)
    return data


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file in UTF-8, UTF-16 or UTF-32, or if it shows none of these, in `encoding`."""
    data = read_bytes(path)
    shown = json.detect_encoding(data)
    codec = encoding if encoding and shown == "utf-8" else shown
    try:
        text = data.decode(codec).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = len(lines_of(error.object[: error.start].decode(codec, "replace") + "."))
        cause = f"not text in {codec}" if encoding or b"\0" in data else _under_code_pages(error)
        raise UnknownEncoding(f"{path}, line {line}: {cause}. Save the file as UTF-8") from None
    except (LookupError, ValueError):
        raise FlowlawError(f"{encoding!r} is no encoding of text, such as 'cp1252'") from None
    if "\n\0" in text or ("\0\n" in text and text.count("\0") > len(text) // 8):
        where = Location(str(path), text.count("\n", 0, text.index("\0")) + 1)
        raise FlowlawError("this seems to be UTF-16 without a mark; save the file as UTF-8", where)
    return text


def _under_code_pages(error: UnicodeDecodeError) -> str:
    start, end = max(error.start - 12, 0), error.start + 12
    before, after = error.object[start : error.start], error.object[error.start : end]
    word = re.split(rb"[\s,;|]", before)[-1] + re.split(rb"[\s,;|]", after)[0]
    readings = (f"{word.decode(x, 'replace')!r} in {x} ({area})" for x, area in _CODE_PAGES.items())
    return f"not UTF-8, and the file does not name its code page. It has {', '.join(readings)}"


def read_parts(
    paths: Iterable[Path], name: str, encoding: str | None = None
) -> Iterator[tuple[Path, str]]:
    size = 0
    for path in paths:
        text = read_text(path, encoding)
        require_small(size := size + len(text), name)
        yield path, text


def lines_of(text: str) -> list[str]:
    pieces = re.split(r"\r\n|\r|\n", text)
    return pieces if pieces[-1] else pieces[:-1]


def read_lines(pattern: str) -> list[str]:
    parts = read_parts(matching_files(pattern), pattern)
    return [line for _, text in parts for line in lines_of(text)]
