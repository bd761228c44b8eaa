"""Jupyter notebooks and Databricks notebook sources, as the scripts that they amount to."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.relations.failures import refuse

HEADER = "Databricks notebook source"
_COMMENTS = {".py": "#", ".sql": "--"}
PRELUDE = (
    "from flowlaw.diff.discovery.notebooks import magic as _magic; "
    "from flowlaw.semantics.scripts.databricks import Utilities as _Utilities; "
    "from pyspark.sql import SparkSession as _Session; "
    "dbutils = _Utilities({widgets!r}); "
    "display = lambda x, *_, **__: print(x.collect() if hasattr(x, 'collect') else x)"
)
_SESSION = "; spark = _Session.builder.getOrCreate(); sc = spark.sparkContext"
_IDLE = re.compile(
    r"[%!]+\s*(md|md-sandbox|markdown|html|pip|conda|matplotlib|load_ext|autoreload)\b"
)
_TRANSPARENT = re.compile(r"%+(python|pyspark|time|capture)\s*$")
_MAGIC = re.compile(r"(\s*)([%!]+[A-Za-z].*)")
MOST_NESTING = 8


def is_notebook(path: Path) -> bool:
    if path.suffix not in _COMMENTS:
        return path.suffix == ".ipynb"
    with path.open("rb") as file:
        return file.readline().strip() == f"{_COMMENTS[path.suffix]} {HEADER}".encode()


def is_plain_query(path: Path) -> bool:
    return path.suffix.lower() == ".sql" and not is_notebook(path)


def source(path: Path, depth: int = 0) -> str:
    """Return the cells as Python. Line 1 is free, and a Databricks source keeps its lines."""
    try:
        text = path.read_text("utf-8")
        cells = list(_jupyter(text) if path.suffix == ".ipynb" else _databricks(text, path.suffix))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FlowlawError(f"cannot read the notebook {path.name}: {error}") from None
    code = "\n".join(_python(cell, path, depth) for cell in cells) + "\n"
    is_named = "_sqldf" in code  # as Databricks calls the result of the latest cell of SQL
    return code.replace("display(spark.sql(", "display(_sqldf := spark.sql(") if is_named else code


def script(path: Path, widgets: dict[str, Any]) -> str:
    text = source(path)
    has_own = re.search(r"\bSparkContext\(", text)
    return PRELUDE.format(widgets=widgets) + _SESSION * (not has_own) + text


def _jupyter(text: str) -> Iterator[list[str]]:
    yield [""]
    for cell in json.loads(text)["cells"]:
        if cell["cell_type"] == "code":
            yield "".join(cell["source"]).split("\n")


def _databricks(text: str, suffix: str) -> Iterator[list[str]]:
    mark = _COMMENTS.get(suffix, "#")
    for cell in re.split(rf"\n{mark} COMMAND -+(?=\n)", text.replace(f"{mark} {HEADER}", "", 1)):
        cell = re.sub(rf"(?m)^{mark} DBTITLE.*", "", cell)
        if suffix == ".sql" and not cell.lstrip().startswith("-- MAGIC"):
            cell = re.sub(r"(?=\S)", "%sql ", cell, count=1)
        is_magic = cell.lstrip().startswith(f"{mark} MAGIC")  # anywhere else it is a comment
        yield [re.sub(rf"^{mark} MAGIC ?", "", x) if is_magic else x for x in cell.split("\n")]


def _python(lines: list[str], path: Path, depth: int) -> str:
    start = next((i for i, line in enumerate(lines) if line.strip()), 0)
    first, rest = lines[start].strip(), lines[start + 1 :]
    if re.match(r"%+(md|markdown|html)\b", first):
        return "\n" * (len(lines) - 1)
    if found := re.match(r"%+sql\b(.*)", first):
        code = _statements("\n".join([found[1], *rest]))
    elif re.match(r"%%|%(sh|scala|r|fs)\b", first) and not _TRANSPARENT.match(first):
        code = f"_magic({' '.join([first, *rest])!r})"
    else:
        return "\n".join(_line(line, path, depth) for line in lines)
    return "\n" * start + code + "\n" * len(rest)


def _statements(text: str) -> str:
    parts = re.findall(r"""(?:--.*|/\*[\s\S]*?\*/|'(?:\\.|[^'])*'|"[^"]*"|`[^`]*`|[^;])+""", text)
    calls = []
    for part in parts:
        if bare := re.sub(r"--.*", "", part).strip():
            is_query = re.match(r"(?i)select|with|values|from|\(", bare)
            calls.append(f"{'display' if is_query else ''}(spark.sql({part.strip()!r}))")
    return "; ".join(calls)


def _line(line: str, path: Path, depth: int) -> str:
    if not (found := _MAGIC.fullmatch(line)):
        return line
    indent, command = found.groups()
    if _IDLE.match(command) or _TRANSPARENT.match(command):
        return f"{indent}pass" * bool(indent)
    if (run := re.fullmatch(r"""%run\s+["']?([^"'$]+?)["']?\s*""", command)) and not indent:
        for suffix in ("", ".py", ".ipynb", ".sql"):
            if (other := path.parent / (run[1] + suffix)).is_file() and depth < MOST_NESTING:
                return source(other, depth + 1)
    return f"{indent}_magic({command!r})"


def magic(command: str) -> NoReturn:
    refuse(f"the notebook command {command.split()[0]}")
