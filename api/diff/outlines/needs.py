"""What a run has relied on. The new revision may rely only on what the old one does."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.terms import Term, term

_UNCERTAIN = ("@either", "@renamed", "@or alias")  # not all the columns in them need exist
# Spark accepts these if it accepts their parts.
_ACCEPTED = "and or not isnull isnotnull @present @row @item @nth @order @set @value @held".split()
_OF_ONE_TYPE = ("@keyed", "@hashed")


class Needs:
    """Each is a term whose columns and types must fit, or a step that must not raise."""

    def __init__(self) -> None:
        self.exits = 0  # the steps so far at which the job may have ended well
        self._terms: dict[Term, int] = {}  # each with the exits that came before it

    def add(self, *parts: Term) -> None:
        pending = list(map(_either_way, parts))
        while pending:
            if (part := pending.pop()) not in self._terms:
                self._terms[part] = self.exits
                pending += () if part.op in _UNCERTAIN else part.operands

    def note(self, *what: object) -> None:
        self.add(term("@lookup", *what))

    def guard(self, test: Term, earlier: Iterable[Term]) -> None:
        """A test that can fail may only move behind more tests of its table."""
        if not (test := of_any_rows(test)).is_total:
            own = (x for x in map(of_any_rows, earlier) if _are_of_one_table(x, test))
            self.note("guarded", test, terms.guards_of(test, own))

    def compute(self, parts: Iterable[Term], rows: Term) -> None:
        """A column that can fail may only move to where fewer rows are left."""
        for part in (y for x in parts for y in terms.risks(x)):
            self.note("computes", of_any_rows(part), rows)

    @property
    def columns(self) -> set[Term]:
        """Those that must be there, or else the job fails."""
        return {x for x, exits in self._terms.items() if x.op == "@column" and not exits}

    def __contains__(self, part: Term) -> bool:
        return _either_way(part) in self._terms

    def __len__(self) -> int:
        return len(self._terms)

    def since(self, earlier: int) -> frozenset[Term]:
        """Return those that may not be met, among all but so many `earlier` ones."""
        return frozenset(filter(_may_fail, list(self._terms)[earlier:]))

    def confine(self, earlier: int, part: Term) -> None:
        """What a loop or a `try` has added is not needed if that `part` does not run to its end."""
        own = {term("@lookup", part, x): self._terms[x] for x in self.since(earlier)}
        self._terms = dict(list(self._terms.items())[:earlier]) | own

    def beyond(self, old: "Needs") -> Iterator[Term]:
        """Yield those that a schema or an input may not meet, although it meets the `old` ones."""
        guards = defaultdict(list)
        for x, exits in old._terms.items():
            if _is_a_guard(x):
                guards[x.args[1]].append((x.args[2], exits))
        for x, exits in self._terms.items():
            if _is_a_guard(x):
                if not any(y <= x.args[2] and at <= exits for y, at in guards[x.args[1]]):
                    yield x
            elif old._terms.get(x, math.inf) > exits and _may_fail(x):
                yield x


def _is_a_guard(need: Term) -> bool:
    return need.op == "@lookup" and need.args[0] == "guarded"


def _may_fail(part: Term) -> bool:
    kinds = [x.kind for x in part.operands]
    if part.op in _ACCEPTED or (part.op == "@column" and part.kind):
        return False
    if part.op in terms.LEAVES or not all(kinds):
        return True
    if part.op in _OF_ONE_TYPE:
        return not part.operands[0].is_flat
    if part.op == "@cast":
        pair = (part.operands[0].kind, part.args[1])
        return not all(x and (x.is_numeric or x.name in ("string", "void")) for x in pair)
    if part.op == "@reduce":
        return not terms.types_of(part.args[0], part.args[4:])
    return not terms.types_of(part.op, part.operands)


@functools.lru_cache(maxsize=4096)
def rows_in(part: Term) -> frozenset[Term]:
    own = [part] * (part.op in terms.LEAVES)
    return frozenset(own).union(*map(rows_in, part.operands))


def _are_of_one_table(guard: Term, test: Term) -> bool:
    """Spark takes each test down to the tables that it is about, whatever its place was."""
    ours, theirs = rows_in(guard), rows_in(test)
    return ours == theirs or any(x.op != "@row" for x in ours | theirs)


def of_any_rows(root: Term) -> Term:
    """Leave out which rows of its tables a term is about."""

    def change(part: Term) -> Term | None:
        is_tied = part.op in ("@side", "@over", "@key", "@aggregate")
        return terms.rewritten(part.args[0], change) if is_tied else None

    return terms.rewritten(root, change)


def _either_way(root: Term) -> Term:
    """Spark accepts each comparison of two values, or none."""

    def change(part: Term) -> Term | None:
        if part.op in terms.COMPARISONS:
            return Term("=", tuple(sorted((terms.rewritten(x, change) for x in part.args), key=id)))
        return None

    return terms.rewritten(of_any_rows(root), change)
