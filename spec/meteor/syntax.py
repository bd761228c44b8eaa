"""Parses a script, and says where it is wrong."""

import functools
import linecache
import re
from collections.abc import Collection
from importlib import resources
from pathlib import Path
from typing import Any

import lark

from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.inputs import files
from flowlaw.spec.limits import DEEPEST_SCRIPT

Node = Any  # a lark tree or token
_QUALIFIER = re.compile(r":[A-Za-z_]")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"} | {c: c for c in "\\/'\""}
_WORDS = {"NAME": "a name", "VARIABLE": "a $name", "STRING": "a string", "$END": "the end"}


class Mistake(Exception):
    """A fault at a node of the file that is being compiled."""

    def __init__(self, message: str, node: Node) -> None:
        self.message = message
        self.line, self.column = position(node)

    def in_file(self, path: Path) -> FlowlawError:
        where = Location(str(path), self.line)
        return FlowlawError(f"column {self.column}: {self.message}", where)


def position(node: Node) -> tuple[int, int]:
    place = getattr(node, "meta", node)
    return max(getattr(place, "line", None) or 1, 1), max(getattr(place, "column", None) or 1, 1)


def read_script(path: Path) -> str:
    """Return the text of a script, and have errors quote their lines from it."""
    text = re.sub(r"\r\n?", "\n", files.read_text(path))
    linecache.cache[str(path)] = len(text), None, lines_of(text), str(path)
    return text


def lines_of(text: str) -> list[str]:
    return [f"{line}\n" for line in text.split("\n")]


@functools.cache
def _parser() -> lark.Lark:
    grammar = resources.files(__package__).joinpath("meteor.lark").read_text("utf-8")
    return lark.Lark(grammar, parser="lalr", propagate_positions=True)


def parse(text: str, packages: Collection[str]) -> list[Node]:
    """Return the statements of `text`, in which `packages` are already in use."""
    parser: Any = _parser().parse_interactive(text)
    known, is_using, token = set(packages), False, None
    try:
        for token in parser.iter_parse():
            is_using = token.type == "USING" or (is_using and token.type != "SEMICOLON")
            if token.type == "NAME" and is_using:
                known.add(str(token))
            elif token in known and _QUALIFIER.match(text, token.end_pos or 0):
                token.type = "PACKAGE"
        tree = parser.feed_eof(token)
    except lark.UnexpectedCharacters as error:
        is_quote = error.char in "'\""
        cause = "this string does not end on its line" if is_quote else f"unexpected {error.char!r}"
        raise Mistake(cause, error) from None
    except lark.UnexpectedToken as error:
        found = "end of the script" if error.token.type == "$END" else repr(str(error.token))
        raise Mistake(f"unexpected {found}; expected {_expected(error.expected)}", error) from None
    _limit_depth(tree)
    return list(tree.children)


def _expected(terminals: Collection[str]) -> str:
    if "NUMBER" in terminals:
        return "an expression"
    spelled = {
        t.name: repr(t.pattern.value) for t in _parser().terminals if t.pattern.type == "str"
    }
    if "PLUS" in terminals:
        return "an operator, a closing bracket or ';'"
    words = spelled | _WORDS
    return " or ".join(sorted(words[name] for name in terminals if name in words))


def _limit_depth(tree: Node) -> None:
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > DEEPEST_SCRIPT:
            raise Mistake("this expression is nested too deeply", node)
        is_chain = node.data in ("path", "sum", "product")  # each link holds those before it
        below = depth + (len(node.children) // 2 if is_chain else 1)
        pending += [(child, below) for child in node.children if isinstance(child, lark.Tree)]


def text_of(token: Node) -> str:
    """Return the value of a string literal."""

    def unescape(match: re.Match[str]) -> str:
        if len(code := match[1]) > 1:
            return chr(int(code[1:], 16))
        if code not in _ESCAPES:
            raise Mistake(f"\\{code} is no escape; write \\\\ for a backslash", token)
        return _ESCAPES[code]

    text = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", unescape, token[1:-1])
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise Mistake("this string holds half of a surrogate pair", token) from None


def variables_in(node: Node) -> set[str]:
    return {str(found.children[0]) for found in node.find_data("variable")}
