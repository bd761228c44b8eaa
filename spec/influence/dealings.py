"""What a driver does to files, or tells Hadoop, past all that a proof follows."""

import ast
import re

from flowlaw.spec.influence.calls import name_of

DIFFER = "they do other things to files, or give Hadoop other settings"
_OF_FILES = re.compile(
    r"(shutil|subprocess|dbutils\.fs)\.\w+|os\.(remove|rename|replace|system)"
    r"|(.*\.)?(rmtree|unlink|rmdir|makedirs|mkdir|touch)"
)
_OF_HADOOP = re.compile(r"spark\.hadoop\.|mapred(uce)?\.|textinputformat|hadoopConfiguration")
_SETTING = ("set", "setAll", "config")


def differ(old: str, new: str) -> bool:
    try:
        return _Driver(old).dealings() != _Driver(new).dealings()
    except SyntaxError:  # they are queries
        return False


class _Driver:
    def __init__(self, text: str) -> None:
        self._nodes = list(ast.walk(ast.parse(text)))
        self._parents = {y: x for x in self._nodes for y in ast.iter_child_nodes(x)}

    def dealings(self) -> list[str]:
        found = []
        for call in (x for x in self._nodes if isinstance(x, ast.Call)):
            given, name = list[ast.AST]([*call.args, *call.keywords]), name_of(call.func)
            if _OF_FILES.fullmatch(ast.unparse(call.func)):
                found.append(self._with_causes([call, *self._tests_around(call)]))
            elif name == "saveAsTextFile" and given[1:]:
                found.append(self._with_causes(given[1:]))
            elif name in _SETTING:
                text = self._with_causes([*given, *self._tests_around(call)])
                found += [text] * bool(_OF_HADOOP.search(f"{text} {ast.unparse(call.func)}"))
        return sorted(found)

    def _tests_around(self, node: ast.AST) -> list[ast.AST]:
        if (parent := self._parents.get(node)) is None:
            return []
        own = [parent.test] if isinstance(parent, ast.If) else []
        return [*(x for x in own if "__name__" not in ast.unparse(x)), *self._tests_around(parent)]

    def _with_causes(self, parts: list[ast.AST]) -> str:
        """Spell them, and each assignment on which they may depend."""
        assignments = [x for x in self._nodes if isinstance(x, ast.Assign | ast.AnnAssign)]
        for part in parts:  # it grows
            read = _names(part, ast.Load)
            parts += (x for x in assignments if x not in parts and read & _names(x, ast.Store))
        return "\n".join(map(ast.unparse, parts))


def _names(node: ast.AST, use: type) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, use)}
