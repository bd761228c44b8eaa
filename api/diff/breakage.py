"""Tells from its error whether a revision would fail to load wherever it is run."""

import ast
import re
from pathlib import Path

from flowlaw.diff.discovery.changes import Version

FAILS_TO_LOAD = re.compile(r"\b(Import|ModuleNotFound|Name|Syntax|Indentation)Error\b|cannot read ")
_OF_SYNTAX = re.compile(
    r"unmatched|'.' was never closed|unexpected indent|unindent does not match|expected an indented"
    r"|closing parenthesis|unterminated|expected ':'|invalid syntax"
)
# Python 2, a later Python, a notebook or a template might take such a line.
_OF_OTHERS = re.compile(
    r"""\b(print|exec|raise|except|type|async|await|lambda|r?[ft]r?['"]|ur['"]|\d+L\b)"""
    r"|(def|class) \w+\[|[`%!$?\t]|<>|\{\{"
)
_GIVEN = re.compile(
    r"spark|sc|sqlContext|glueContext|dbutils|display\w*|get_ipython|mssparkutils|notebookutils"
    r"|unicode|long|basestring|xrange|reduce|raw_input|file|cmp|unichr|reload|execfile"
)
_NO_NAME = re.compile(r"name \\?'(\w+)\\?' is not defined")
_NO_MEMBER = re.compile(r"cannot import name \\?'\w+\\?' from \\?'[\w.]+\\?' \((?!/)[^:]*?\.py\)")
_NOT_OF_SPARK = re.compile(r"cannot import name \S+ from \\?'pyspark\.sql\.(functions|types)\\?'")
_NO_MODULE = re.compile(r"No module named \\?'([\w.]+)")


def slip_in(reason: str, broken: Version, other: Version, root: Path) -> str | None:
    """Return the slip that `reason` tells of. Its paths are relative to the repository."""
    if found := _NO_MEMBER.search(reason) or _NOT_OF_SPARK.search(reason):
        return found[0]
    for file in sorted(x for x in broken.imported if Path(x).name in reason and x.endswith(".py")):
        try:
            ast.parse((root / file).read_bytes())
        except SyntaxError as error:
            is_sure = _OF_SYNTAX.match(error.msg) and not _OF_OTHERS.search(error.text or "`")
            if is_sure and error.msg in reason and "raises on every" not in reason:
                return f"{error.msg} ({file}:{error.lineno})"
    if (found := _NO_NAME.search(reason)) and "importing" in reason:
        source = "\n".join((root / x).read_text("utf-8", "replace") for x in broken.imported)
        is_bound = (
            rf"import \*|(import|def|class|as|for) [\w, (\n]*\b{found[1]}\b|\b{found[1]}[\w, ]*="
        )
        return None if _GIVEN.fullmatch(found[1]) or re.search(is_bound, source) else found[0]
    if found := _NO_MODULE.search(reason):
        file = f"/{found[1].replace('.', '/')}.py"
        named = sorted(x for x in other.imported if re.search(rf"{file[:-3]}[/.]", f"/{x}"))
        gone = (x if x.endswith(file[1:]) else found[1] for x in named if not (root / x).exists())
        # A module of its own package is no dependency, though it may be one that is generated.
        package, _, name = file.removesuffix(".py").rpartition("/")
        is_own = package and any(
            f"/{x}".endswith(f"{package}/__init__.py") for x in broken.imported
        )
        ignores = "".join(x.read_text("latin-1") for x in root.glob(".gitignore"))
        is_lost = is_own and name not in ignores and not any(root.rglob(f"{name}[.]*"))
        lost = [file[1:]] * bool(is_lost and not any(name in x for x in other.imported))
        return next((f"it imports {x}, which is not there" for x in (*gone, *lost)), None)
    return None
