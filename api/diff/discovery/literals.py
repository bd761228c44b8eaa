"""Finds the literals that one revision spells out, where the other takes a setting."""

import ast
import difflib
import keyword
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

MOST_TOKENS = 3000  # of a block that is aligned
_TOKEN = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|\d+\.\d+|\w+|\S""")
_ACCESS = re.compile(
    r"((int|str|float|(\w+\.)?lit)\()*\w+(\.\w+|\['[\w-]+'\]|(?<=get)\('[\w-]+'\)|(?<=getenv)\('\w+'\))*\)*"
)


def _replaced(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[Any, Any]]:
    for kind, i, j, k, m in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        if kind == "replace":
            yield before[i:j], after[k:m]


def _word(tokens: Sequence[str]) -> str:
    """Return the last name or key of an expression such as `settings['paths'].get('raw')`."""
    if not _ACCESS.fullmatch("".join(tokens)):  # it computes something from the setting
        return ""
    words = [x.strip("'\"") for x in tokens if re.fullmatch(r"""['"]?[^\W\d][\w-]*['"]?""", x)]
    return "".join([x for x in words if not keyword.iskeyword(x)][-1:])


def spelled_out(texts: tuple[str, str]) -> dict[str, Any]:
    """Return for each name of a setting the literal that stands in its place, if only one does."""
    found: dict[str, set[str]] = {}
    for lines in _replaced(texts[0].splitlines(), texts[1].splitlines()):
        old, new = (_TOKEN.findall("\n".join(x)) for x in lines)
        for pair in _replaced(old, new) if len(old) + len(new) < MOST_TOKENS else ():
            for (literal, *more), tokens, text in ((*pair, texts[1]), (*pair[::-1], texts[0])):
                is_literal = literal[0] in "'\"" or literal[0].isdigit()
                if is_literal and not more and tokens[0].isidentifier():
                    sources = re.findall(rf"(?m)^ *{re.escape(word := _word(tokens))} = (.*)", text)
                    for name in (word, *(_word(_TOKEN.findall(x)) for x in sources)):
                        found.setdefault(name, set()).add(literal)
    values: dict[str, Any] = {}
    found.pop("", None)
    for name, (literal, *others) in found.items():
        with suppress(ValueError, SyntaxError):
            values |= {} if others else {name: ast.literal_eval(literal)}
    return values
