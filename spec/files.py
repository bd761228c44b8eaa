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


def local_path(name: str) -> Path:
    return Path(re.sub(r"^file:(//)?", "", name))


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


def read_text(path: Path) -> str:
    """Return a file in UTF-8, UTF-16 or UTF-32. Which code page a file has cannot be known."""
    data = read_bytes(path)
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = len(lines_of(error.object[: error.start].decode(encoding, "replace") + "."))
        cause = (
            "not text in UTF-8 or UTF-16"
            if b"\0" in data
            else f"not UTF-8: what the byte {error.object[error.start]:#x} means depends on a "
            "code page, such as Windows-1252, that the file does not name"
        )
        raise FlowlawError(f"{path}, line {line}: {cause}; save the file as UTF-8") from None
    if "\n\0" in text or ("\0\n" in text and text.count("\0") > len(text) // 8):
        where = Location(str(path), text.count("\n", 0, text.index("\0")) + 1)
        raise FlowlawError("this seems to be UTF-16 without a mark; save the file as UTF-8", where)
    return text


def read_parts(paths: Iterable[Path], name: str) -> Iterator[tuple[Path, str]]:
    size = 0
    for path in paths:
        text = read_text(path)
        require_small(size := size + len(text), name)
        yield path, text


def lines_of(text: str) -> list[str]:
    pieces = re.split(r"\r\n|\r|\n", text)
    return pieces if pieces[-1] else pieces[:-1]


def read_lines(pattern: str) -> list[str]:
    parts = read_parts(matching_files(pattern), pattern)
    return [line for _, text in parts for line in lines_of(text)]
