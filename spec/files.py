"""Reading the files that programs and samples name."""

import codecs
import glob
import gzip
import json
import os
import re
from pathlib import Path
from typing import Any

from flowlaw.spec.errors import FlowlawError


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


def read_text(path: Path) -> str:
    try:
        data = (
            gzip.decompress(path.read_bytes())
            if path.suffix.lower() == ".gz"
            else path.read_bytes()
        )
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise FlowlawError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FlowlawError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None


def read_lines(pattern: str) -> list[str]:
    lines: list[str] = []
    for path in matching_files(pattern):
        pieces = re.split(r"\r\n|\r|\n", read_text(path))
        lines += pieces if pieces[-1] else pieces[:-1]
    return lines


def read_records(path: str | os.PathLike[str]) -> list[Any]:
    """Return the values of a JSON or JSON Lines file, and the lines of any other."""
    name = os.fspath(path)
    if name.lower().endswith(".json"):
        records = _parse_json(read_text(Path(name)), name, 0)
        if not isinstance(records, list):
            raise FlowlawError(f"{name} must hold one array of records")
        return records
    lines = read_lines(name)
    if name.lower().endswith((".jsonl", ".ndjson")):
        return [_parse_json(line, name, n) for n, line in enumerate(lines) if line.strip()]
    return lines


def _parse_json(text: str, name: str, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise FlowlawError(
            f"{name}, line {lines_before + error.lineno}: not valid JSON: {error.msg}"
        ) from None
