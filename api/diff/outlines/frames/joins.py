"""Joins of tables. Each side is known by its rows, so that an inner join has no left and right."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.frames import headings
from flowlaw.diff.outlines.frames.headings import Heading
from flowlaw.diff.outlines.frames.tables import Table, unmatched
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.spec.analysis import syntax as s


def joined(first: Table, second: Table, kind: str, on: s.Syntax | list[str] | None) -> Table:
    only_tests = kind in ("semi", "anti")
    sides = first.unsorted(), (_with_duplicates(second) if only_tests else second).unsorted()
    padded = kind in ("right", "full"), kind not in ("inner", "right")
    each = [x.rows if pads else x.base for x, pads in zip(sides, padded, strict=True)]
    tags = [(rows, i * (each[0] is each[1])) for i, rows in enumerate(each)]
    moves = [_of_side(*pair) for pair in zip(tags, padded, strict=True)]
    left, right = (headings.mapped(x.heading, f) for x, f in zip(sides, moves, strict=True))
    if not first.sources.isdisjoint(second.sources):
        right, first.notes.has_a_self_join = headings.renewed(right), True
    table = replace(first, base=term("@pairs", frozenset(tags)), tests=(), heading=left + right)
    table = replace(table, guards=first.guards + second.guards, early=()).after(second).closed()
    if isinstance(on, list):
        table = _by_names(table, left, right, kind, on)
    elif on is not None:
        table = table.passing(table.plain(on, reaches=False))
    if only_tests:
        names = on if isinstance(on, list) else []  # their keys come first too
        rest = headings.without(left, frozenset(map(str.lower, names)))
        table = table.then(table.heading[: len(names)] + rest)
    keys, others = _keys(table.tests, sides, tags)
    tests = tuple(moves[i](test) for i in (0, 1) if not padded[i] for test in sides[i].tests)
    table = replace(table, early=_computed(sides, kind))
    if kind == "inner":
        return replace(table, base=term("@inner", table.base, keys), tests=tests + others)
    how, order = ("left", tags[::-1]) if kind == "right" else (kind, tags)
    how = "left" if kind == "anti" else how
    base = term("@outer", how, tuple(order), keys, terms.unimplied(others))
    return replace(table, base=base, tests=(*tests, unmatched(base)) if kind == "anti" else tests)


def _keys(
    tests: Sequence[Term], sides: Sequence[Table], tags: Sequence[Any]
) -> tuple[frozenset[Any], tuple[Term, ...]]:
    """Return the pairs by which Spark matches rows, having computed each, and the other tests."""
    keys, others = set[frozenset[Term]](), list[Term]()
    for test in tests:
        owners = [_tags_in(x) for x in test.operands] if test.op == "=" else []
        if owners in ([{tags[0]}, {tags[1]}], [{tags[1]}, {tags[0]}]):
            keys.add(frozenset(test.operands))
            for part, (tag,) in zip(test.operands, owners, strict=True):
                side = sides[tags.index(tag)]
                side.notes.needs.compute([part], side.stage)
        else:
            others.append(test)
    return frozenset(keys), tuple(others)


def _tags_in(part: Term) -> set[Any]:
    if part.op in terms.LEAVES:
        return {part.args[1] if part.op == "@side" else None}
    return set[Any]().union(*map(_tags_in, part.operands))


def _computed(sides: Sequence[Table], kind: str) -> tuple[tuple[Term, Term], ...]:
    """Note the columns of each side that may lose rows, and return those of one that keeps all."""
    early = sides[0].early + sides[1].early
    for side, is_kept in zip(sides, (kind == "left", kind == "right"), strict=True):
        if is_kept:
            own = ((x, side.stage) for x in headings.terms_in(side.heading) if not x.is_total)
            early += tuple(own)
        else:
            side.compute()
    return early


def _with_duplicates(table: Table) -> Table:
    """Undo a `distinct` of all its columns, if that was the last step to pick rows."""
    fields = headings.all_fields(table.heading)
    match table.base:
        case Term("@picked", (Term(_, (base, tests)), ("distinct", keys))) if fields:
            are_of_keys = all(terms.respects(x, keys.__contains__) for x in table.tests)
            if are_of_keys and all(x.term in keys for x in fields):
                return replace(table, base=base, tests=(*tests, *table.tests))
    return table


def _by_names(table: Table, left: Heading, right: Heading, kind: str, names: list[str]) -> Table:
    keys, hidden = [], []
    for name in table.notes.spelled(*names):
        found = [[*headings.named(headings.shown(x), name)] or give_up() for x in (left, right)]
        a, b = (headings.as_spelled(table.scope.passed_on(name, x), x) for x in found)
        table.notes.needs.add(test := terms.applied("=", a.term, b.term))
        table = table.passing(test)
        both = headings.new_field(name, terms.applied("coalesce", a.term, b.term))
        keys.append({"right": b, "full": headings.as_spelled(both, found[0])}.get(kind, a))
        own = {"right": [a], "full": [a, b]}.get(kind, [b])
        hidden += [replace(key, is_hidden=True) for key in own]
    rest = headings.without(left + right, frozenset(map(str.lower, names)))
    return table.then((*keys, *rest, *hidden))


def _of_side(tag: Any, is_padded: bool) -> Callable[[Term], Term]:
    """On a row of padding every column is null, also one whose expression never is."""

    def change(part: Term) -> Term | None:
        is_whole = part.op in terms.LEAVES or (is_padded and part.op != "@column")
        return term("@side", part, tag) if is_whole else None

    return lambda part: terms.rewritten(part, change)
