"""Reads the outer shape of statements that sqlglot does not parse as Spark does."""

import functools
import re

NAME = r"(?:\w+|`~*`)(?:\s*\.\s*(?:\w+|`~*`))*"
_PIECE = re.compile(
    r"""(--[^\n]*|/\*(?!\+).*?\*/)|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`]|``)*`)"""
    r"|\b(?:array|map|struct)\s*<|\w+|.",
    re.S | re.I,
)


@functools.lru_cache(maxsize=256)
def masked(text: str, hides_brackets: bool = True) -> tuple[str, str]:
    """Return `text` with blanks for comments, and that with `~` for all in quotes or brackets."""
    clean, mask, closers = [], [], list[str]()
    for found in _PIECE.finditer(text):
        piece = " " * len(found[0]) if found[1] else found[0]
        if closers[-1:] == [piece]:
            closers.pop()
        shown = piece[0] + "~" * (len(piece) - 2) + piece[-1] if found[2] else piece
        clean.append(piece)
        mask.append("~" * len(piece) if closers and hides_brackets else shown)
        if piece in ("(", "[") or (piece[1:] and piece[-1] == "<"):
            closers.append({"(": ")", "[": "]", "<": ">"}[piece[-1]])
    return "".join(clean), "".join(mask)


def matched(pattern: str, text: str) -> list[str] | None:
    """Match the whole mask, and return the text of each group. A space stands for any blanks."""
    clean, mask = masked(text)
    pattern = pattern.replace(" ", r"(?:\s+|\b|(?<=\W)|(?=\W))")
    found = re.fullmatch(rf"\s*(?:{pattern})[\s;]*", mask, re.I | re.S)
    return found and [clean[slice(*found.span(i + 1))].strip() for i in range(found.re.groups)]


def items(text: str) -> list[str]:
    """Split a list at its outer commas."""
    clean, mask = masked(text)
    cuts = [i for i, sign in enumerate(mask) if sign == ","]
    pairs = zip([-1, *cuts], [*cuts, len(text)], strict=True)
    return [clean[start + 1 : end].strip() for start, end in pairs] if clean.strip() else []
