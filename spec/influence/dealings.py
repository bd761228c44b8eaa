"""What a driver does to files, or tells Hadoop, past all that a proof follows."""

import ast
import re

from flowlaw.spec.influence.calls import name_of

DIFFER = "they do other things to files, or give Hadoop other settings"
_OF_FILES = re.compile(
    r"(shutil|subprocess)\.\w+|os\.(remove|unlink|rmdir|rename|replace|system)"
    r"|(.*\.)?(rmtree|unlink|rmdir)"
)
_OF_HADOOP = re.compile(r"spark\.hadoop\.|mapred(uce)?\.|textinputformat|Codec$")


def differ(old: str, new: str) -> bool:
    try:
        return _dealings(old) != _dealings(new)
    except SyntaxError:  # they are queries
        return False


def _dealings(text: str) -> list[str]:
    found = []
    for call in (x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.Call)):
        given = [*call.args, *call.keywords]
        texts = (getattr(y, "value", None) for x in given for y in ast.walk(x))
        if _OF_FILES.fullmatch(ast.unparse(call.func)):
            found.append(ast.unparse(call))
        elif name_of(call.func) == "saveAsTextFile":
            found += map(ast.unparse, given[1:])
        elif any(isinstance(x, str) and _OF_HADOOP.search(x) for x in texts):
            found += map(ast.unparse, given)
    return sorted(found)
