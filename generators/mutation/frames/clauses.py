"""SQL text as nested clauses that know their places in it, which sqlglot's trees do not."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlglot

SET_OPERATOR = r"(UNION|INTERSECT|EXCEPT|MINUS)( ALL| DISTINCT)?"
JOIN = r"((NATURAL|INNER|CROSS|LEFT|RIGHT|FULL|OUTER|SEMI|ANTI) )*JOIN"
_PHRASE = re.compile(
    rf"{SET_OPERATOR}|{JOIN}|IS( NOT)? (NULL|DISTINCT FROM)|NULLS (FIRST|LAST)|NOT BETWEEN"
    r"|UNBOUNDED (PRECEDING|FOLLOWING)|CURRENT ROW|SELECT DISTINCT|LATERAL VIEW"
)
_KEYWORD = re.compile(
    rf"{SET_OPERATOR}|{JOIN}|SELECT( DISTINCT)?|(GROUP|ORDER|PARTITION|SORT|CLUSTER|DISTRIBUTE) BY"
    r"|FROM|WHERE|HAVING|QUALIFY|WINDOW|LIMIT|OFFSET|ROWS|RANGE|ON|USING|WHEN|THEN|ELSE|SET"
    r"|LATERAL VIEW|;"
)
_CLOSING = {"(": ")", "[": "]", "CASE": "END"}
LONGEST_PHRASE = 4


class Part(NamedTuple):
    """A word or phrase in capitals, or all from an opening word to its closing one."""

    word: str
    start: int
    end: int
    inner: tuple["Part", ...] = ()


Parts = Sequence[Part]


class Clause(NamedTuple):
    head: Part  # its word is empty for what comes before the first keyword
    body: Parts

    @property
    def word(self) -> str:
        return self.head.word

    @property
    def end(self) -> int:
        return (self.head, *self.body)[-1].end


def parts_of(text: str, dialect: str) -> tuple[Part, ...]:
    words: list[Part] = []
    for token in sqlglot.tokenize(text, dialect):
        word = " ".join(text[token.start : token.end + 1].upper().split())
        is_field = bool(words) and words[-1].word == "."
        words.append(Part(word.lower() if is_field else word, token.start, token.end + 1))
    return _nested(_phrases(words), None)[0]


def _phrases(words: list[Part]) -> Iterator[Part]:
    i = 0
    while i < len(words):
        runs = (words[i : i + size] for size in range(LONGEST_PHRASE, 1, -1))
        run = next((x for x in runs if _PHRASE.fullmatch(" ".join(p.word for p in x))), [words[i]])
        yield Part(" ".join(part.word for part in run), run[0].start, run[-1].end)
        i += len(run)


def _nested(words: Iterator[Part], closing: str | None) -> tuple[tuple[Part, ...], int]:
    found: list[Part] = []
    for part in words:
        if part.word == closing:
            return tuple(found), part.end
        if part.word in _CLOSING:
            inner, end = _nested(words, _CLOSING[part.word])
            part = part._replace(end=max(end, part.end), inner=inner)
        found.append(part)
    return tuple(found), found[-1].end if found else 0


def clauses_of(parts: Parts) -> list[Clause]:
    found = [Clause(Part("", parts[0].start, parts[0].start), ())] if parts else []
    for part in parts:
        if _KEYWORD.fullmatch(part.word):
            found.append(Clause(part, ()))
        else:
            found[-1] = Clause(found[-1].head, (*found[-1].body, part))
    return [clause for clause in found if clause.word or clause.body]


def groups(parts: Parts) -> Iterator[Parts]:
    """Yield these parts, and those within each pair of brackets."""
    yield parts
    for part in parts:
        yield from groups(part.inner) if part.inner else ()


def split(parts: Parts, separator: str) -> list[Parts]:
    """Cut at a word, but not at the AND of a BETWEEN."""
    found: list[list[Part]] = [[]]
    is_between = False
    for part in parts:
        if part.word == separator and not (is_between and separator == "AND"):
            found.append([])
        else:
            found[-1].append(part)
        is_between = part.word.endswith("BETWEEN") or (is_between and part.word != "AND")
    return [piece for piece in found if piece]
