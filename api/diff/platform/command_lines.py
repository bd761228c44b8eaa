"""A command line for a script that was given none, from what its code asks of one."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from flowlaw.diff.platform.inventions import Inventor

_DECLARERS = ("add_argument", "option", "argument")  # of argparse and of click
_POSITION = re.compile(r"(?:(\w+) = (\w+\()?)?(?:sys\.)?\bargv\[([1-9])\]")


def made_up(text: str, inventor: Inventor) -> list[str]:
    words = [word for call in _declarations(text) for word in _words(call, inventor)]
    return words or _by_position(text, inventor)


def _declarations(text: str) -> list[ast.Call]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError:
        return []
    decorators = [x for node in nodes for x in getattr(node, "decorator_list", ())]
    calls = (
        node
        for node in nodes
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args
        if node.func.attr == _DECLARERS[0] or (node.func.attr in _DECLARERS and node in decorators)
    )
    return sorted(calls, key=lambda x: x.lineno)


def _literal(node: ast.expr | None) -> Any:
    try:
        return ast.literal_eval(node) if node else None
    except ValueError:
        return None


def _words(call: ast.Call, inventor: Inventor) -> Iterator[str]:
    flag = max((str(_literal(x)) for x in call.args), key=lambda x: (x.startswith("-"), len(x)))
    named = {x.arg: x.value for x in call.keywords}
    is_optional = "default" in named or _literal(named.get("nargs")) in ("?", "*")
    if not _literal(named.get("required")) and (flag.startswith("-") or is_optional):
        return
    name, kind = flag.lstrip("-"), named.get("type")
    choices = kind.args[0] if isinstance(kind, ast.Call) and kind.args else named.get("choices")
    value = inventor.string(name)
    if getattr(kind, "id", "") in ("int", "float") and not value.isdigit():
        value = "2"
    if isinstance(listed := _literal(choices), list | tuple) and listed:
        value = str(listed[0])
    yield from [flag] * flag.startswith("-")
    yield inventor.note(flag, value, name)


def _by_position(text: str, inventor: Inventor) -> list[str]:
    values: dict[int, str] = {}
    for name, conversion, place in sorted(_POSITION.findall(text)):
        is_number = conversion in ("int(", "float(")
        values[int(place)] = "2" if is_number else inventor.string(name or f"argument_{place}")
    places = range(1, max(values, default=0) + 1)
    # Both revisions get the same word, whatever each calls it.
    words = (inventor.made.get(f"argv[{i}]", values.get(i, f"argument_{i}")) for i in places)
    return [inventor.note(f"argv[{i}]", word, "argv") for i, word in enumerate(words, 1)]
