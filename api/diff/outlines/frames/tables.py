"""A table as its rows and its columns, in a normal form that holds for every schema.

Projections leave no trace but the terms of the columns. Filters rise as far as they can.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.frames import headings
from flowlaw.diff.outlines.frames.headings import Field, Heading
from flowlaw.diff.outlines.frames.scopes import Lost, Notes, Scope, has_anything, require_grouped
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis import syntax as s

_UNFINISHED = frozenset(["@reduce", "@window", "explode", "explode_outer"])


@dataclass(frozen=True)
class Table:
    """The rows of `base` that pass the `tests`, of which each may guard the next."""

    base: Term
    tests: tuple[Term, ...]
    heading: Heading
    notes: Notes
    lost: Lost = frozenset()
    sources: frozenset[Term] = frozenset()  # that it is made of
    layouts: tuple[Term, ...] = ()  # the partitioning that was asked for on its way
    is_sorted: bool = True  # or may be
    windows: frozenset[Term] = frozenset()  # so far. Spark moves no filter below one

    @classmethod
    def unknown(cls, source: Term, notes: Notes, is_sorted: bool = True) -> Self:
        row = term("@row", source)
        return cls(
            row, (), headings.of_row(row), notes, sources=frozenset([row]), is_sorted=is_sorted
        )

    @functools.cached_property
    def rows(self) -> Term:
        return term("@rows", self.base, terms.unimplied(self.tests))

    @property
    def form(self) -> Term:
        return term("@table", self.rows, headings.form_of(self.heading))

    @property
    def scope(self) -> Scope:
        return Scope(self.heading, self.lost, self.rows, self.notes, (self.base, self.windows))

    def outlook(self, identify: Callable[[object], Any] | None = None) -> Term:
        """Return all that later code can learn of its columns."""
        lost = frozenset(x for x in self.lost if not x[0] or x[0] in self.notes.words)
        heading = headings.outlook(self.heading, identify or self.notes.handed.get)
        return term("@outlook", heading, lost, self.layouts)

    def _then(self, heading: Heading) -> Self:
        lost = dict(self.lost)
        for name in headings.names_in(self.heading):
            if not any(headings.named(headings.shown(heading), name)):
                lost[name] = tuple(x.term for x in headings.named(self.heading, name))
        made = (x for x in lost.items() if not (x[0] and all(_is_read(y, x[0]) for y in x[1])))
        return replace(self, heading=heading, lost=frozenset(made))

    def _closed(self) -> Self:
        """No later filter reads a column that is gone by now."""
        return replace(self, lost=frozenset([("", headings.outlook(self.heading, bool))]))

    def _after(self, *others: "Table") -> Self:
        sources = self.sources.union(*(x.sources for x in others))
        layouts = sum((x.layouts for x in others), self.layouts)
        return replace(self, sources=sources, layouts=layouts)

    def _needs(self, what: str, *parts: Term) -> None:
        self.notes.needs.add(*(term(what, part) for part in parts))

    def step(self, name: str, *given: Any) -> Self:
        """A step of which nothing is known, but that it does the same to the same table."""
        self.notes.needs.add(source := term("@lookup", name, self.rows, self.outlook(), given))
        return self.unknown(source, self.notes)._after(self)

    def refilled(self, name: str, others: Sequence["Table"], *given: Any) -> Self:
        """An unknown step that keeps the names of the columns, such as a union."""
        if (fields := headings.all_fields(self.heading)) is None and not others:
            return self.step(name, *given)
        source = term("@lookup", name, self.form, tuple(x.form for x in others), given)
        self.notes.needs.add(source)
        table = self.unknown(source, self.notes)._after(self, *others)
        sides = [headings.all_fields(x.heading) or [] for x in others]

        def new(i: int, old: Field) -> Field:
            alike = ([(f.name, f.term.kind) for f in side[i : i + 1]] for side in sides)
            is_kept = others and all(x == [(old.name, old.term.kind)] for x in alike)
            kind = old.term.kind if is_kept else None
            return headings.new_field(old.name, term("@nth", table.base, kind, i))

        heading = table.heading if fields is None else tuple(new(*x) for x in enumerate(fields))
        return replace(table, heading=heading, lost=self.lost)

    # Columns

    def aliased(self, name: str) -> Self:
        self.notes.qualifiers.add(name.lower())
        heading = headings.mapped(headings.shown(self.heading), lambda x: x, name.lower())
        return self._then(heading)._closed()

    def renamed(self, old: str, new: str) -> Self:
        return self._then(headings.with_new_name(self.heading, old, new))

    def dropped(self, names: Sequence[str]) -> Self:
        return self._then(headings.without(self.heading, frozenset(map(str.lower, names))))

    def extended(self, items: Sequence[s.Alias], qualifier: str | None = None) -> Self:
        """As `withColumns`. With a `qualifier` they are added at the end, as by a lateral view."""
        found = list(self.scope.items(items))
        if (made := _joined(found)) is None:
            return self.step("with", _forms(found), qualifier)
        table, made = self._finished(made)
        if qualifier is not None:
            self.notes.qualifiers.add(qualifier.lower())
            made = headings.mapped(made, lambda x: x, qualifier.lower())
            return table._then((*headings.shown(self.heading), *made))
        for field in (fields := headings.all_fields(made) or []):
            if len(old := self.scope.candidates(s.Name((field.name,)))[0]) > 1:  # it may be two
                self.notes.needs.add(term("@lookup", "replaced", frozenset(x.term for x in old)))
        return table._then(functools.reduce(headings.with_field, fields, self.heading))

    def selected(
        self, items: Sequence[s.Syntax], keys: Sequence[s.Syntax] | None = None, how: Any = ()
    ) -> Self:
        """As `select`, or with `keys` as `groupBy` and `agg`. `how` tells of a pivot or a cube."""
        found = list(self.scope.items([*(keys or ()), *items]))
        if any(isinstance(key, s.Cast) for key in keys or ()):  # it is named in another way
            return self.step("select", _forms(found), len(keys or ()), how, "casts")
        require_grouped(items if keys else (), keys or ())
        if (heading := _joined(found)) is None or how:
            return self.step("select", _forms(found), keys and len(keys), how)
        fields = headings.all_fields(_joined(found[: len(keys or ())]) or ())
        if fields is None:
            give_up()
        return self.queried(heading, None if keys is None else [field.term for field in fields])

    def queried(
        self,
        heading: Heading,
        keys: Sequence[Term] | None,
        having: Term = terms.TRUE,
        order: Sequence[Term] = (),
        is_distinct: bool = False,
    ) -> Self:
        """The terms of a select may hold aggregates, windows and generators."""
        extra = tuple(Field("", part, frozenset(), is_hidden=True) for part in (having, *order))
        table, heading = self, (*heading, *extra)
        if keys is not None or having is not terms.TRUE or "@reduce" in _ops(heading):
            table, move = self._grouped(frozenset(keys or ()))
            heading = headings.mapped(heading, move)
        test = heading[-len(extra)]
        assert isinstance(test, Field)
        table, heading = table._passing(test.term)._finished(heading)
        table = table._then(heading[: -len(extra)])
        table = table.deduplicated(None) if is_distinct else table
        order = [part.term for part in heading[-len(extra) :][1:] if isinstance(part, Field)]
        return table._sorted(order) if order else table

    def _grouped(self, keys: frozenset[Term]) -> tuple[Self, Callable[[Term], Term]]:
        self._needs("@keyed", *keys)
        table, outer = self._before_its_last_tests(keys.__contains__) if keys else (self, ())
        groups = term("@groups", table.rows, keys)
        written = {key.args[0]: key for key in keys if key.op == "@held" and key.args[1:]}

        def change(part: Term) -> Term | None:
            if part in keys or part in written:
                return term("@key", part if part in keys else written[part], groups)
            if part.op == "@reduce":
                call = terms.of_some_rows(part) if keys else part
                self.notes.sums.update([call] * (call is not part))
                return term("@aggregate", call, groups)
            return give_up() if part.op in terms.LEAVES else None

        def move(part: Term) -> Term:
            return terms.rewritten(part, change)

        if any(not _UNFINISHED.isdisjoint(key.ops) for key in keys):
            give_up()
        return replace(self, base=groups, tests=tuple(map(move, outer)), is_sorted=False), move

    def _before_its_last_tests(
        self, is_key: Callable[[Term], bool]
    ) -> tuple[Self, tuple[Term, ...]]:
        """Take off the tests that may as well come after a grouping by these keys."""
        cut = len(self.tests)
        while cut and terms.respects(self.tests[cut - 1], is_key):
            cut -= 1
        return replace(self, tests=self.tests[:cut]), self.tests[cut:]

    def _finished(self, heading: Heading) -> tuple[Self, Heading]:
        """Tie each window to the present rows, and let a generator make its rows."""
        base, ops, windows = self.base, _ops(heading), {*self.windows}

        def change(part: Term) -> Term | None:
            nonlocal base
            if part.op == "@window":
                windows.add(part)
                return term("@over", part, self.rows)
            if part.op in ("explode", "explode_outer"):
                if base is not self.base or "@window" in ops:
                    give_up()
                self._needs("@of one column", part)
                base = term("@generated", base, part)
                return term("@item", base)
            return None

        if _UNFINISHED.isdisjoint(ops):
            return self, heading
        heading = headings.mapped(heading, lambda part: terms.rewritten(part, change))
        return give_up() if "@reduce" in ops else replace(
            self, base=base, windows=frozenset(windows)
        ), heading

    # Rows

    def _plain(self, syntax: s.Syntax, reaches: bool) -> Term:
        found = replace(self.scope, reaches=reaches).checked(syntax)
        return found if _UNFINISHED.isdisjoint(found.ops) else give_up()

    def _passing(self, condition: Term) -> Self:
        if (test := terms.truth(condition)) is not condition:
            self.notes.needs.add(test, term("@boolean", condition))
        return replace(self, tests=self.tests + terms.conjuncts(test))

    def filtered(self, condition: s.Syntax, reaches: bool = True) -> Self:
        table = self._passing(self._plain(condition, reaches))
        return table.picked("filter", self.rows) if has_anything(condition) else table

    def _sorted(self, order: Sequence[Term]) -> Self:
        self._needs("@keyed", *(key.args[0] for key in order))
        return replace(self, base=term("@sorted", self.base, tuple(order)), is_sorted=True)

    def sorted_by(self, keys: Sequence[s.Syntax]) -> Self:
        return self._sorted([self._plain(key, True) for key in resolution.ordered(keys)])

    def picked(self, *how: Any) -> Self:
        """A step that only picks or moves rows, such as a limit."""
        return replace(self, base=term("@picked", self.rows, how), tests=())

    def repartitioned(self, name: str, count: Any, columns: Sequence[s.Syntax]) -> Self:
        self._needs("@hashed", *(keys := tuple(self._plain(key, True) for key in columns)))
        table = replace(
            self, layouts=(*self.layouts, term(name, self.rows, self.windows, count, keys))
        )
        return table.picked(name, count, keys) if self.is_sorted else table

    def deduplicated(self, subset: Sequence[str] | None) -> Self:
        fields, form = headings.all_fields(self.heading), headings.form_of(self.heading)
        if subset is None and fields is None:
            keys = frozenset([term("@lookup", "all", form)])
        elif subset is None:
            keys = frozenset(field.term for field in fields or ())
        else:
            found = [self.scope.candidates(s.Name((name,)))[0] for name in subset]
            if any(len(each) != 1 for each in found):  # it takes all columns of a name
                return self.step("dropDuplicates", tuple(subset))
            keys = frozenset(each[0].term for each in found)
        self._needs("@keyed", *keys)

        def is_key(part: Term) -> bool:
            if subset is None and part.op == "@column":
                return any(f.term is part for f in headings.named(shown, part.args[1]))
            return part in keys

        shown = headings.shown(self.heading)
        table, outer = self._before_its_last_tests(is_key)
        table = table.picked("distinct", keys)
        return replace(table, tests=outer, is_sorted=False)._then(shown)

    # Joins

    def joined(self, other: "Table", kind: str, on: s.Syntax | list[str] | None) -> Self:
        """Each side is known by its rows, so that an inner join has no left and right."""
        sides: list[Table] = [self, other]
        padded = kind in ("right", "full"), kind not in ("inner", "right")
        each = [x.rows if pads else x.base for x, pads in zip(sides, padded, strict=True)]
        tags = [(rows, i * (each[0] is each[1])) for i, rows in enumerate(each)]
        moves = [_of_side(*pair) for pair in zip(tags, padded, strict=True)]
        left, right = (headings.mapped(x.heading, f) for x, f in zip(sides, moves, strict=True))
        right = right if self.sources.isdisjoint(other.sources) else headings.renewed(right)
        kept = (i for i in (0, 1) if not padded[i])
        tests = tuple(moves[i](test) for i in kept for test in sides[i].tests)
        base = term("@pairs", frozenset(tags))
        table = replace(self, base=base, tests=(), heading=left + right)._after(other)._closed()
        if isinstance(on, list):
            table = table._by_names(left, right, kind, on)
        elif on is not None:
            table = table._passing(table._plain(on, reaches=False))
        if kind in ("semi", "anti"):
            if isinstance(on, list):  # their keys come first too
                left = table.heading[: len(on)] + headings.without(
                    left, frozenset(map(str.lower, on))
                )
            table = table._then(left)
        if kind != "inner":
            how, order = ("left", tags[::-1]) if kind == "right" else (kind, tags)
            base = term("@outer", how, tuple(order), terms.unimplied(table.tests))
            return replace(table, base=base, tests=tests, is_sorted=False)
        keys = frozenset(filter(_is_of_keys, table.tests))  # Spark matches by these at once
        tests += tuple(test for test in table.tests if test not in keys)
        return replace(table, base=term("@inner", base, keys), tests=tests, is_sorted=False)

    def _by_names(self, left: Heading, right: Heading, kind: str, names: Sequence[str]) -> Self:
        table, keys, hidden = self, [], []
        for name in names:
            found = [[*headings.named(headings.shown(x), name.lower())] for x in (left, right)]
            a, b = (
                self.scope.passed_on(_spelling(name, each), each) if each else give_up()
                for each in found
            )
            self.notes.needs.add(test := terms.applied("=", a.term, b.term))
            table = table._passing(test)
            both = headings.new_field(a.name, terms.applied("coalesce", a.term, b.term))
            keys.append({"right": b, "full": both}.get(kind, a))
            own = {"right": [a], "full": [a, b]}.get(kind, [b])
            hidden += [replace(key, is_hidden=True) for key in own]
        rest = headings.without(left + right, frozenset(map(str.lower, names)))
        return table._then((*keys, *rest, *hidden))


def _is_read(part: Term, name: str) -> bool:
    return part.op == "@column" and part.args[1] == name


def _spelling(name: str, found: Sequence[Field]) -> str:
    """A key of a join is spelled as its side spells it."""
    return next((field.name for field in found if field.is_sure), name)


def _is_of_keys(test: Term) -> bool:
    return test.op == "=" and test.is_safe and all("@side" in part.ops for part in test.args)


def _of_side(tag: Any, is_padded: bool) -> Callable[[Term], Term]:
    """On a row of padding every column is null, also one whose expression never is."""

    def change(part: Term) -> Term | None:
        is_whole = part.op in terms.LEAVES or (is_padded and part.op != "@column")
        return term("@side", part, tag) if is_whole else None

    return lambda part: terms.rewritten(part, change)


def _ops(heading: Heading) -> frozenset[str]:
    return frozenset[str]().union(*(part.term.ops for part in heading if isinstance(part, Field)))


def _joined(items: Sequence[Heading | Term]) -> Heading | None:
    known = [item for item in items if isinstance(item, tuple)]
    return sum(known, ()) if len(known) == len(items) else None


def _forms(items: Sequence[Heading | Term]) -> tuple[Any, ...]:
    return tuple(item if isinstance(item, Term) else headings.form_of(item) for item in items)
