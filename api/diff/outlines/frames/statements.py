"""SQL as its words, for the statements and queries that an outline does not understand."""

import re
from collections.abc import Iterator

from flowlaw.diff.outlines.terms import give_up

_WORD = re.compile(
    r"""--[^\r\n\\]* | /\*(?!\+)(?:(?!/\*).)*?\*/ | (?P<word>
        [rR]'[^']*' | [rR]"[^"]*" | \w*'(?:\\.|[^'\\])*' | \w*"(?:\\.|[^"\\])*" | `[^`]*`
      | [\w.]+ | [(),;] | (?:(?!--|/\*)[^\w\s(),;'"`\\])+ ) | (?P<odd>\S)""",
    re.VERBOSE | re.DOTALL,
)
_RESERVED = frozenset(
    """SELECT FROM WHERE AND OR NOT AS ON JOIN WITH UNION CASE WHEN THEN ELSE HAVING DISTINCT
    CREATE INSERT""".split()
)
_ACTING = {"INSERT", "MERGE", "UPDATE", "DELETE", "INTO", ";", "IDENTIFIER", "TRANSFORM"}


class Statement:
    def __init__(self, text: str) -> None:
        found = [x for x in _WORD.finditer(text) if x.lastgroup]
        if any(x["odd"] for x in found) or "${" in text:
            give_up()
        while found and found[-1][0] == ";":
            found.pop()
        self._text, self._found = text, found
        self.words = tuple(x[0] for x in found)
        self._capitals = [x.upper() for x in self.words]

    @property
    def spelling(self) -> tuple[str, ...]:
        """Its words, of which a keyword is in capitals unless it may be a column's name."""
        triples = zip(self.words, self._capitals, ["", *self._capitals], strict=False)
        return tuple(y if y in _RESERVED and before != "AS" else x for x, y, before in triples)

    @property
    def names(self) -> set[str]:
        """All that it may mean as a table."""
        return {x.strip("`").lower() for x in self.words}

    @property
    def is_a_query(self) -> bool:
        acts = any(
            word in _ACTING and (word != "TRANSFORM" or "USING" in self._capitals)
            for word in self._capitals
        )
        return self._capitals[:1] in (["SELECT"], ["WITH"], ["("]) and not acts

    def text(self, start: int = 0, end: int | None = None) -> str:
        own = self._found[start:end]
        return self._text[own[0].start() : own[-1].end()] if own else ""

    def _outermost(self) -> Iterator[int]:
        """Yield the places of the words that no parentheses hold."""
        depth = 0
        for place, word in enumerate(self.words):
            depth -= word == ")"
            yield from [place] * (depth == 0)
            depth += word == "("

    def around_its_query(self) -> tuple["Statement", "Statement"] | None:
        """Split what makes or fills a table or a view from the query at its end."""
        start = next((i for i in self._outermost() if self._capitals[i] in ("SELECT", "WITH")), 0)
        head = self._capitals[:start]
        creates = head[:1] + head[-1:] == ["CREATE", "AS"] and {"FUNCTION", "PROCEDURE"}.isdisjoint(
            head
        )
        if creates or (head[:1] == ["INSERT"] and {"WHERE", "VALUES", "FROM"}.isdisjoint(head)):
            return Statement(self.text(0, start)), Statement(self.text(start))
        return None

    def common_tables(self) -> tuple[dict[str, "Statement"], "Statement"]:
        """Return those of its WITH by their names, and the rest."""
        places, found = list(self._outermost()), dict[str, Statement]()
        while [self._capitals[i] for i in places[:1] + places[2:5]] == [
            "," if found else "WITH",
            *("AS", "(", ")"),
        ]:
            name = self.words[places[1]].lower()
            if name in found or not name.isidentifier():
                give_up()
            found[name], places = Statement(self.text(places[3] + 1, places[4])), places[5:]
        is_whole = bool(found and places) and self._capitals[places[0]] == "SELECT"
        return (found, Statement(self.text(places[0]))) if is_whole else ({}, self)
