"""The operators on SQL. They change the user's own text, and leave the rest of it as it is."""

import functools
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowlaw.generators.mutation.frames.clauses import (
    JOIN,
    SET_OPERATOR,
    Clause,
    Part,
    Parts,
    clauses_of,
    groups,
    parts_of,
    split,
)
from flowlaw.generators.mutation.frames.columns import OTHER_AGGREGATES, OTHER_WINDOW_FUNCTIONS
from flowlaw.generators.mutation.frames.steps import OTHER_JOINS

WIDEST, CONTEXT = 100, 30
_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_NULL_TWINS = {
    "IS NULL": "IS NOT NULL", "IS NOT NULL": "IS NULL", "NULLS FIRST": "NULLS LAST",
    "NULLS LAST": "NULLS FIRST", "<>": "IS DISTINCT FROM", "!=": "IS DISTINCT FROM",
    "IS DISTINCT FROM": "<>", "<=>": "=", "IS NOT DISTINCT FROM": "=",
}  # fmt: skip
_FILTERS = ("WHERE", "HAVING", "QUALIFY")
_AGGREGATES = {name.upper() for name in (*OTHER_AGGREGATES, "count")}


class Cut(NamedTuple):
    start: int
    end: int
    text: str = ""


class TextSlip(NamedTuple):
    operator: str
    cuts: tuple[Cut, ...]  # the first is the place that it belongs to
    place: int
    is_redundant: bool = False
    keeps_types: bool = False  # it counts only if the result keeps its columns' types

    def applied(self, text: str) -> str:
        for start, end, new in sorted(self.cuts, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def shown(self, text: str) -> tuple[str, str]:
        """Return the lines that change, before and after. Long ones are shortened."""
        first, last = min(x.start for x in self.cuts), max(x.end for x in self.cuts)
        start, end = text.rfind("\n", 0, first) + 1, (text + "\n").find("\n", last)
        lead = tail = ""
        if (
            end - start > WIDEST
            and (gap := text.rfind(" ", start, max(first - CONTEXT, 0))) > start
        ):
            start, lead = gap, "... " * bool(text[start:gap].strip())
        if end - start > WIDEST and (gap := text.find(" ", last + CONTEXT, end)) > 0:
            end, tail = gap, " ..."
        new = self.applied(text)
        before, after = (" ".join(x[start : end + len(x) - len(text)].split()) for x in (text, new))
        return lead + before + tail, lead + after + tail or "(deleted)"


@functools.lru_cache(maxsize=64)
def slips_in(text: str, dialect: str = "spark") -> list[TextSlip]:
    return list(_Text(text, dialect).slips())


@functools.lru_cache(maxsize=64)
def shape_of(text: str) -> int:
    """Texts that differ only in their numbers and strings are the same query."""
    return zlib.crc32(re.sub(r"'[^']*'|-?\b\d[\d.]*", "0", text).encode(errors="replace"))


def with_slip(text: str, shape: int, number: int) -> str:
    """Mutated code passes its SQL through here, since it may build the text anew in each call."""
    if type(text) is not str or shape_of(text) != shape:
        return text
    return next((slip.applied(text) for slip in slips_in(text)[number : number + 1]), text)


def _whole(parts: Parts, text: str = "") -> Cut:
    return Cut(parts[0].start, parts[-1].end, text)


def _without(pieces: Sequence[Parts], i: int) -> Cut:
    """Take out one of several pieces, and the separator beside it."""
    if i:
        return Cut(pieces[i - 1][-1].end, pieces[i][-1].end)
    return Cut(pieces[0][0].start, pieces[1][0].start)


def _slip(operator: str, place: Part, *cuts: Cut, **flags: bool) -> TextSlip:
    return TextSlip(operator, cuts, place.start, **flags)


def _deletion(clause: Clause) -> Cut:
    return Cut(clause.head.start, clause.end)


def _has(parts: Parts, words: Sequence[str] | set[str]) -> bool:
    return any(part.word in words for group in groups(parts) for part in group)


class _Text:
    def __init__(self, text: str, dialect: str) -> None:
        self.text, self.parts = text, parts_of(text, dialect)
        self._is_lower = bool(re.search(r"\b(select|where|and)\b", text)) and "SELECT" not in text

    def words(self, template: str, *pieces: Parts) -> str:
        """Return keywords in the user's case, with pieces of the text in their braces."""
        own = (self.text[piece[0].start : piece[-1].end] for piece in pieces)
        return (template.lower() if self._is_lower else template).format(*own)

    def _put(self, parts: Parts, template: str, *pieces: Parts) -> Cut:
        return _whole(parts, self.words(template, *pieces))

    def slips(self) -> Iterator[TextSlip]:
        every = [clauses_of(group) for group in groups(self.parts)]
        yield from self._exchanges(every)
        for group, clauses in zip(groups(self.parts), every, strict=True):
            yield from self._calls(group)
            yield from self._sets(clauses)
            for i, clause in enumerate(clauses):
                yield from self._of_words(clause)
                if clause.body:
                    yield from self._of_clause(clause, clauses[:i], clauses[i + 1 :])

    def _of_clause(
        self, own: Clause, before: list[Clause], after: list[Clause]
    ) -> Iterator[TextSlip]:
        word, head, body = own.word, own.head, own.body
        select = next((x for x in reversed(before) if x.word.startswith("SELECT")), None)
        if word in (*_FILTERS, "ON", "WHEN") or (not word and len(split(body, ",")) == 1):
            yield from self._conditions(body, "JKD" if word == "ON" else "COD")
        if word in _FILTERS:
            yield from (_slip(name, head, _deletion(own)) for name in ("UTD", "FTD"))
        if word in (*_FILTERS, "WHEN"):
            negation = self._put(body, "NOT ({})", body)
            yield _slip("NWC" if word == "WHEN" else "NFTP", head, negation)
        if word.startswith("SELECT"):
            yield from self._selection(own, before, after)
        elif word == "ON" and len(split(body, "AND")) == 1:
            yield _slip("JKD", head, self._put(body, "TRUE"))
        elif word == "USING" and len(keys := split(body[0].inner, ",")) > 1:
            yield from (_slip("JKD", head, _without(keys, i)) for i in range(len(keys)))
        elif re.fullmatch(JOIN, word) and "CROSS" not in word:
            kinds = [x for x in ("semi", "anti", "left", "right", "full") if x.upper() in word]
            for kind in OTHER_JOINS[next(iter(kinds), "inner")]:
                start = "NATURAL " * ("NATURAL" in word) + "LEFT " * (kind in ("semi", "anti"))
                yield _slip("JTR", head, self._put([head], f"{start}{kind.upper()} JOIN"))
        elif word == "GROUP BY" and select:
            yield from self._grouping(own, select)
        elif word == "ORDER BY":
            yield from self._order(own, is_window=select is None and not _is_a_set(before))
        elif word == "PARTITION BY":
            yield from self._keys("WPD", own)
        elif word in ("ROWS", "RANGE") and _has(
            body, ("PRECEDING", "CURRENT ROW", "UNBOUNDED PRECEDING")
        ):
            yield from self._frame(own)
        elif word in ("LIMIT", "OFFSET") and body[0].word.isdigit():
            yield _slip("UTD", head, _deletion(own))
            yield _slip("CBR", head, _whole(body[:1], str(int(body[0].word) + 1)))
        elif word == "ELSE" and body[0].word != "NULL":
            yield _slip("NHR", head, _deletion(own))

    def _of_words(self, clause: Clause) -> Iterator[TextSlip]:
        twins = _NULL_TWINS | ({"=": "IS NOT DISTINCT FROM"} if clause.word == "ON" else {})
        for part in clause.body:
            if part.word in _BOUNDARIES:
                yield _slip("CBR", part, _whole([part], _BOUNDARIES[part.word]))
            elif part.word in twins:
                is_tight = not self.text[part.start - 1].isspace()
                new = f" {twins[part.word]} " if is_tight else twins[part.word]
                yield _slip("NHR", part, self._put([part], new))

    def _conditions(self, body: Parts, operator: str) -> Iterator[TextSlip]:
        options = split(body, "OR")
        for name, pieces in [("COD", options), *((operator, split(x, "AND")) for x in options)]:
            for i in range(len(pieces) * (len(pieces) > 1)):
                yield _slip(name, pieces[0][0], _without(pieces, i))
        for test in (test for option in options for test in split(option, "AND")):
            if len(sides := split(test, "BETWEEN")) == 2 and test[0].word != "NOT":
                value, bounds = sides[0], split(sides[1], "AND")
                for low, high in ((">", "<="), (">=", "<")) * (len(bounds) == 2):
                    template = f"({{0}} {low} {{1}} AND {{0}} {high} {{2}})"
                    yield _slip("CBR", test[0], self._put(test, template, value, *bounds))

    def _calls(self, parts: Parts) -> Iterator[TextSlip]:
        for i, (name, brackets) in enumerate(itertools.pairwise(parts)):
            if brackets.word != "(":
                continue
            given, rest = brackets.inner, parts[i + 2 : i + 4]
            window = rest[1] if len(rest) == 2 and rest[0].word == "OVER" else None
            others = OTHER_AGGREGATES | (OTHER_WINDOW_FUNCTIONS if window else {})
            for other in others.get(name.word.lower(), ()):
                is_lower = self.text[name.start].islower()
                yield _slip("ATR", name, _whole([name], other if is_lower else other.upper()))
            if name.word in _AGGREGATES and given[1:] and given[0].word == "DISTINCT":
                yield _slip("ATR", name, Cut(given[0].start, given[1].start))
            elif name.word == "COUNT" and given and given[0].word in ("*", "1"):
                yield _slip("ATR", name, self._put(given, "DISTINCT 1"))
            elif name.word == "COUNT" and given:
                yield _slip("ATR", name, self._put(given, "DISTINCT {}", given))
                yield _slip("NHR", name, _whole(given, "*"))
            elif name.word in ("COALESCE", "NVL", "IFNULL") and len(each := split(given, ",")) > 1:
                alone = self._put([name, brackets], "({})" if each[0][3:] else "{}", each[0])
                is_plain = len(each) == 2 and all(x.word == "." for x in each[0][1::2])
                wrapped = self._put([name, brackets], "({})", each[0])
                fewer = _without(each, len(each) - 1) if each[2:] else wrapped
                yield _slip("NHR", name, alone if is_plain else fewer)
            if name.word in _AGGREGATES and window and _has(window.inner, ["ORDER BY"]):
                for end in ("CURRENT ROW", "UNBOUNDED FOLLOWING"):
                    frame = self.words(f" ROWS BETWEEN UNBOUNDED PRECEDING AND {end}")
                    if not _has(window.inner, ("ROWS", "RANGE")):
                        yield _slip("WFR", window, Cut(window.end - 1, window.end - 1, frame))

    def _selection(
        self, own: Clause, before: list[Clause], after: list[Clause]
    ) -> Iterator[TextSlip]:
        head, items = own.head, split(own.body, ",")
        if own.word == "SELECT":
            rest = itertools.takewhile(lambda x: not x.word.startswith("SELECT"), after)
            is_grouped = any(x.word == "GROUP BY" for x in rest) or _has(own.body, _AGGREGATES)
            distinct = self._put([head], "SELECT DISTINCT")
            yield _slip("DTI", head, distinct, is_redundant=is_grouped)
        else:
            yield from (_slip(x, head, self._put([head], "SELECT")) for x in ("UTD", "DTD"))
        for item in items:
            value = item[:-2] if item[2:] and item[-2].word == "AS" else ()
            is_computed = any(part.word != "." for part in value[1::2]) or _has(value, ["CASE"])
            if is_computed and not _has(value, _AGGREGATES):
                for template in ("CASE WHEN FALSE THEN {} END", "-({})", "NOT ({})"):
                    yield _slip("MTR", item[0], self._put(value, template, value), keeps_types=True)
        if before and before[-1].word.startswith("UNION"):
            for a, b in itertools.pairwise(items):
                cuts = self._put(a, "{}", b), self._put(b, "{}", a)
                yield _slip("UPR", head, *cuts, keeps_types=True)

    def _keys(self, operator: str, clause: Clause) -> Iterator[TextSlip]:
        keys = split(clause.body, ",")
        for i in range(len(keys)):
            yield _slip(operator, clause.head, _without(keys, i) if keys[1:] else _deletion(clause))

    def _grouping(self, own: Clause, select: Clause) -> Iterator[TextSlip]:
        """A grouping column that is dropped stays in the result as a maximum."""
        items = split(select.body, ",")
        for key, slip in zip(split(own.body, ","), self._keys("GCD", own), strict=True):
            wanted, cuts = [part.word.upper() for part in key], list(slip.cuts)
            for number, item in enumerate(items, 1):
                value = item[:-2] if item[2:] and item[-2].word == "AS" else item
                words = [part.word.upper() for part in value]
                if wanted in (words, [str(number)], [item[-1].word.upper()]):
                    cuts.append(self._put(item, "MAX({}) AS {}", value, item[-1:]))
            yield slip._replace(cuts=tuple(cuts))

    def _order(self, own: Clause, is_window: bool) -> Iterator[TextSlip]:
        for key in (keys := split(own.body, ",")):
            nulls = [part for part in key if part.word.startswith("NULLS")]
            last = key[-1 - len(nulls)]
            new = {"ASC": "DESC", "DESC": "ASC"}.get(last.word, "{} DESC")
            yield _slip("WOR" if is_window else "OTI", own.head, self._put([last], new, [last]))
            for place in ("FIRST", "LAST") if last.word in ("ASC", "DESC") and not nulls else ():
                if (place == "FIRST") == (last.word == "DESC"):
                    yield _slip("NHR", last, self._put([last], f"{{}} NULLS {place}", [last]))
        if is_window or keys[1:]:
            yield from self._keys("WOR" if is_window else "OKD", own)
        if not is_window:
            yield from (_slip(name, own.head, _deletion(own)) for name in ("UTD", "OTD"))

    def _frame(self, own: Clause) -> Iterator[TextSlip]:
        head = own.head
        yield _slip("WFR", head, self._put([head], "RANGE" if own.word == "ROWS" else "ROWS"))
        for part in own.body:
            if part.word.isdigit():
                yield _slip("WFR", head, _whole([part], str(int(part.word) + 1)))
            elif part.word.startswith("UNBOUNDED"):
                yield _slip("WFR", head, self._put([part], "CURRENT ROW"))
            elif part.word == "CURRENT ROW":
                side = "FOLLOWING" if part is own.body[-1] and own.body[1:] else "PRECEDING"
                yield _slip("WFR", head, self._put([part], f"1 {side}"))

    def _sets(self, clauses: list[Clause]) -> Iterator[TextSlip]:
        for i, own in enumerate(clauses):
            if not _is_a_set([own]):
                continue
            head, name = own.head, own.word.split()[0].replace("MINUS", "EXCEPT")
            twin = name if own.word.endswith("ALL") else f"{name} ALL"
            for other in (twin, *(x for x in ("UNION", "INTERSECT", "EXCEPT") if x != name)):
                yield _slip("STR", head, self._put([head], other))
            right = [own, *itertools.takewhile(_continues, clauses[i + 1 :])]
            yield _slip("STR", head, Cut(head.start, right[-1].end))
            if not _is_a_set(clauses[:i]):
                starts = (x.head.start for x in clauses[:i] if x.word.startswith("SELECT"))
                yield _slip("STR", head, Cut(next(starts, clauses[0].head.start), head.end))

    def _exchanges(self, every: list[list[Clause]]) -> Iterator[TextSlip]:
        """Two filters of one table, or two set operators of one query, change places."""
        filters = [
            (self.words("{}", source.body), own.body)
            for clauses in every
            for source, own in itertools.pairwise(clauses)
            if (source.word, own.word) == ("FROM", "WHERE") and source.body and own.body
        ]
        sets = [(id(some), [x.head]) for some in every for x in some if _is_a_set([x])]
        for steps, swap, replacement in ((filters, "UTS", "UTR"), (sets, "BTS", "BTR")):
            for (home, a), (other_home, b) in itertools.combinations(steps, 2):
                are_apart = a[-1].end <= b[0].start or b[-1].end <= a[0].start
                if home == other_home and are_apart and self.words("{}", a) != self.words("{}", b):
                    first, second = self._put(a, "{}", b), self._put(b, "{}", a)
                    yield _slip(swap, a[0], first, second)
                    yield from (_slip(replacement, a[0], first), _slip(replacement, b[0], second))


def _is_a_set(clauses: Sequence[Clause]) -> bool:
    return any(re.fullmatch(SET_OPERATOR, clause.word) for clause in clauses)


def _continues(clause: Clause) -> bool:
    return not _is_a_set([clause]) and clause.word not in ("ORDER BY", "LIMIT", "OFFSET", ";")
