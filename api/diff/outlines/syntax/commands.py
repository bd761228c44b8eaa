"""The functions of a script that click or Typer calls, with the values of its command line."""

import ast
import re

from flowlaw.diff.discovery.modules import chain_of, is_main_guard

_REGISTERS = re.compile(r"(\w+)\.(command|group)\(")
_DECLARES = re.compile(r"click\.(option|argument|pass_\w+|\w+_option)\b")
_BUILDING = ("add_command", "command", "group")


def commands_of(tree: ast.Module) -> set[str]:
    """There are none unless the script's last statement is the only one that can run any."""
    names, owners = set[str](), set[str]()
    for node in (x for x in tree.body if isinstance(x, ast.FunctionDef)):
        texts = (x for x in map(ast.unparse, node.decorator_list) if not _DECLARES.match(x))
        match [*map(_REGISTERS.match, texts)]:
            case [re.Match() as found]:
                names.add(node.name)
                owners.add(found[1])
    starters = (names | owners) - {"click"}
    calls = [x for x in ast.walk(tree) if isinstance(x, ast.Call) and _may_start(x, starters)]
    last = tree.body[-1] if names else None
    last = last.body[-1] if isinstance(last, ast.If) and is_main_guard(last) else last
    imports = {getattr(y, "name", "") for x in tree.body for y in getattr(x, "names", ())}
    is_last = isinstance(last, ast.Expr) and calls == [last.value]
    return names if is_last and imports & {"click", "typer"} else set()


def _may_start(call: ast.Call, starters: set[str]) -> bool:
    chain = chain_of(call.func)
    return bool(chain) and chain[0] in starters and chain[-1] not in _BUILDING
