"""A table as its rows and its columns, in a normal form that holds for every schema.

Projections leave no trace but the terms of the columns. Filters rise as far as they can.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.frames import headings
from flowlaw.diff.outlines.frames.headings import Field, Heading, Rest
from flowlaw.diff.outlines.frames.schemas import Columns
from flowlaw.diff.outlines.frames.scopes import (
    Given,
    Lost,
    Notes,
    Scope,
    has_anything,
    require_grouped,
    with_directions,
)
from flowlaw.diff.outlines.needs import of_any_rows, rows_in
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.spec.analysis import syntax as s

_OF_ANY_ORDER = frozenset("count sum avg min max".split())


@dataclass(frozen=True)
class Table:
    """The rows of `base` that pass the `tests`."""

    base: Term
    tests: tuple[Term, ...]
    heading: Heading
    notes: Notes
    lost: Lost = frozenset()
    sources: frozenset[Term] = frozenset()  # that it is made of
    past: tuple[Any, ...] = ()  # the columns before each step that has made unknown ones of them
    may_hide: bool = False  # a filter may find one of those, where a column seems to be its own
    unnamed: "Table | None" = None  # the same, with other names, if the last step was such a one
    guards: tuple[Term, ...] = ()  # all the tests on its way
    early: tuple[tuple[Term, Term], ...] = ()  # columns from before a window or an outer join

    @classmethod
    def unknown(
        cls, source: Term, notes: Notes, columns: Columns = (), is_whole: bool = False
    ) -> Self:
        """It has these `columns`, and further ones unless it `is_whole`."""
        heading = headings.of_row(row := term("@row", source, columns))
        names = notes.spelled(*(x for x, _ in columns))
        if is_whole:
            heading = tuple(y for x in names for y in headings.named(heading, x))
        return cls(row, (), heading, notes, sources=frozenset([row]))

    @functools.cached_property
    def rows(self) -> Term:
        return term("@rows", self.base, terms.unimplied(self.tests, self.base))

    @property
    def form(self) -> Term:
        return term("@table", self.rows, headings.form_of(self.heading))

    @property
    def scope(self) -> Scope:
        return Scope(self.heading, self.lost, self.rows, self.notes, self.stage, self.past)

    @property
    def stage(self) -> Term:
        return _below(self.base, "@sorted", "@moved")

    def unsorted(self) -> Self:
        """Spark drops a sort whose order the next step does not keep."""
        return replace(self, base=_below(self.base, "@sorted"))

    def compute(self) -> None:
        """Note that its columns are computed, before a step that may leave fewer rows."""
        self.notes.needs.compute(headings.terms_in(self.heading), self.stage)

    def outlook(self, identify: Callable[[object], Any] | None = None) -> Term:
        """Return all that later code can learn of its columns."""
        lost = frozenset(x for x in self.lost if not x[0] or x[0] in self.notes.words)
        heading = headings.outlook(self.heading, identify or self.notes.handed.get)
        return term("@outlook", heading, lost, self.past)

    def then(self, heading: Heading) -> Self:
        lost = dict(self.lost)
        for name in headings.names_in(self.heading):
            if not any(headings.named(headings.shown(heading), name)):
                lost[name] = tuple(x.term for x in headings.named(self.heading, name))
        made = (x for x in lost.items() if not (x[0] and all(_is_read(y, x[0]) for y in x[1])))
        return replace(self, heading=heading, lost=frozenset(made))

    def closed(self) -> Self:
        """No later filter reads a column that is gone by now."""
        lost = frozenset([("", headings.outlook(self.heading, bool))])
        return replace(self, lost=lost, may_hide=False)

    def _hiding(self, heading: Heading) -> Self:
        """Go on with some of its columns, of which others may have the same names."""
        return replace(self.then(heading), past=(*self.past, self.outlook()), may_hide=True)

    def after(self, *others: "Table") -> Self:
        sources = self.sources.union(*(x.sources for x in others))
        past = sum((x.past for x in others), self.past)
        return replace(self, sources=sources, past=past)

    def _needs(self, what: str, *parts: Term) -> None:
        for part in parts:
            replace(self.scope, may_hide=self.may_hide).need(term(what, part))

    def step(self, name: str, *given: Any, titles: Sequence[str] = ()) -> Self:
        """A step of which nothing is known, but that it does the same to the same table.

        Its columns may be known by their `titles`.
        """
        self.notes.needs.add(source := term("@lookup", name, self.rows, self.outlook(), given))
        table = self.unknown(source, self.notes, tuple((x, None) for x in titles), bool(titles))
        return replace(table.after(self), may_hide=True)

    def renamed_somehow(self, titles: Any, earlier: "Table | None") -> Self:
        """Give it names that are not known. A later filter can read the `earlier` columns too."""
        self.compute()
        source = term("@lookup", "named", self.form, titles)
        qualifiers = [x.qualifier for x in headings.all_fields(self.heading) or ()]
        own = (earlier and earlier.outlook(), *qualifiers)
        past = (*self.past, own) if any(own) else self.past
        table = self.unknown(source, self.notes).after(self)
        return replace(table, past=past, may_hide=bool(earlier), unnamed=self)

    def refilled(self, name: str, others: Sequence["Table"], *given: Any) -> Self:
        """An unknown step that keeps the names of the columns, such as a union."""
        if (fields := headings.all_fields(self.heading)) is None and not others:
            return self.step(name, *given)
        for each in list[Table]([self, *others]):
            each.compute()
        source = term("@lookup", name, self.form, tuple(x.form for x in others), given)
        self.notes.needs.add(source)
        table = self.unknown(source, self.notes).after(self, *others)
        sides = [headings.all_fields(x.heading) or [] for x in others]

        def new(i: int, old: Field) -> Field:
            alike = ([(f.name, f.term.kind) for f in side[i : i + 1]] for side in sides)
            is_kept = others and all(x == [(old.name, old.term.kind)] for x in alike)
            kind = old.term.kind if is_kept else None
            made = headings.new_field(old.name, term("@nth", table.base, kind, i))
            return replace(made, is_spelled=old.is_spelled)

        heading = table.heading if fields is None else tuple(new(*x) for x in enumerate(fields))
        return replace(table, heading=heading, lost=self.lost, may_hide=self.may_hide)

    def united_by_name(self, other: "Table") -> Self:
        """It is a plain union if the columns are known to match, and so do a struct's fields."""
        ours, theirs = (
            headings.mapped(headings.shown(x.heading), of_any_rows) for x in (self, other)
        )
        if headings.form_of(ours) == headings.form_of(theirs):
            self.notes.needs.note("has no name twice", headings.form_of(ours))
            return self.refilled("union", [other])
        fields, others = (headings.all_fields(x.heading) or [] for x in (self, other))
        found = [[*headings.named(headings.shown(other.heading), x.name.lower())] for x in fields]
        if fields and len(others) == len({x.name.lower() for x in fields}) == len(fields):
            pairs = zip(fields, found, strict=True)
            if all(len(y) == 1 and _match(x.term, y[0].term) for x, y in pairs):
                return self.refilled("union", [replace(other, heading=tuple(x for (x,) in found))])
        return self.refilled("unionByName", [other])

    # Columns

    def aliased(self, name: str) -> Self:
        self.notes.qualifiers.update(self.notes.spelled(name))
        heading = headings.mapped(headings.shown(self.heading), lambda x: x, name.lower())
        return self.then(heading).closed()

    def renamed(self, old: str, new: str) -> Self:
        self.notes.spelled(old, new)
        return self.then(headings.with_new_name(self.heading, old, new))

    def dropped(self, names: Sequence[str]) -> Self:
        return self.then(headings.without(self.heading, frozenset(self.notes.spelled(*names))))

    def without(self, columns: Sequence[s.Syntax]) -> Self:
        """As `drop` of what is taken from a DataFrame, which leaves others of the same names."""
        heading = self.heading
        for column in columns:
            self.scope.checked(column)
            field, *others = self.scope.candidates(column)[0]
            parts = [(x, [*headings.named((x,), field.name.lower())]) for x in heading]
            if others or field.is_hidden or any(field in own and own[1:] for _, own in parts):
                give_up()
            name = frozenset([field.name.lower()])
            kept = (headings.without((x,), name) if field in own else (x,) for x, own in parts)
            heading = sum(kept, ())
        return self._hiding(heading)

    def extended(self, items: Sequence[s.Alias], qualifier: str | None = None) -> Self:
        """As `withColumns`. With a `qualifier` they are added at the end, as by a lateral view."""
        found = list(self.scope.items(items))
        if (made := _joined(found)) is None:
            return self.step("with", _forms(found), qualifier)
        table, made = self._finished(made)
        if qualifier is not None:
            self.notes.qualifiers.update(self.notes.spelled(qualifier))
            made = headings.mapped(made, lambda x: x, qualifier.lower())
            return table.then((*headings.shown(self.heading), *made))
        return table._with(headings.all_fields(made) or [])

    def _with(self, fields: Sequence[Field]) -> Self:
        heading = self.heading
        for field in fields:
            old = [*headings.named(headings.shown(self.heading), field.name.lower())]
            if old[1:] or any(x.term.op == "@renamed" for x in old):  # it may be two
                self.notes.needs.note("replaced", frozenset(x.term for x in old))
            placed = replace(field, is_in_place=self.scope.is_there(old))
            heading = headings.with_field(heading, placed)
        return self.then(heading)

    def filled(self, fillers: dict[str, Term], how: str) -> Self:
        """As `fillna`, which leaves each name as its table spells it."""
        fields = []
        for name, filler in fillers.items():
            value = terms.filled(self.plain(s.Name((name,)), reaches=False), filler, how)
            found = headings.named(headings.shown(self.heading), name.lower())
            fields.append(headings.as_spelled(headings.new_field(name, value), found))
        return self._with(fields)

    def selected(
        self, items: Sequence[s.Syntax], keys: Sequence[s.Syntax] | None = None, how: Any = ()
    ) -> Self:
        """As `select`, or with `keys` as `groupBy` and `agg`. `how` tells of a pivot or a cube."""
        found = list(self.scope.items([*(keys or ()), *items]))
        _require_no_positions(keys or ())
        casts = tuple(isinstance(x, s.Cast) for x in (*(keys or ()), *items))
        if keys is not None and any(casts):  # these are named in another way
            return self.step("select", _forms(found), len(keys), how, casts)
        require_grouped(items if keys else (), keys or ())
        found, titles = with_some_names(found)
        if (heading := _joined(found)) is None or (how and not items):
            return self.step("select", _forms(found), keys and len(keys), how, titles)
        if how:  # it depends on no other columns than those that it names
            chosen = replace(self, heading=heading, lost=frozenset(), past=())
            return chosen.step("select", len(keys or ()), how, titles)
        fields = headings.all_fields(_joined(found[: len(keys or ())]) or ())
        if fields is None:
            give_up()
        table = self.queried(heading, None if keys is None else [field.term for field in fields])
        is_grouped = keys is not None or "@reduce" in _ops(heading)
        return table.renamed_somehow(titles, None if is_grouped else self) if titles else table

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
            table, heading = self._aggregated(frozenset(keys or ()), heading)
        test = heading[-len(extra)]
        assert isinstance(test, Field)
        table, heading = table.passing(test.term)._finished(heading)
        kept, every = (tuple(x for x in y if isinstance(x, Rest)) for y in (heading, self.heading))
        is_partial = kept and headings.form_of(kept) != headings.form_of(every)
        table = (table._hiding if is_partial else table.then)(heading[: -len(extra)])
        table = table.deduplicated(None) if is_distinct else table
        order = [part.term for part in heading[-len(extra) :][1:] if isinstance(part, Field)]
        return table._sorted(order) if order else table

    def _aggregated(self, keys: frozenset[Term], heading: Heading) -> tuple[Self, Heading]:
        calls = {y for x in headings.terms_in(heading) for y in _aggregates(x)}
        table, move = (self if calls - _OF_ANY_ORDER else self.unsorted())._grouped(keys)
        moved = headings.mapped(heading, move)
        if calls or not keys:
            return table, moved
        return replace(self, heading=heading)._distinct(keys), heading

    def _grouped(self, keys: frozenset[Term]) -> tuple[Self, Callable[[Term], Term]]:
        self._needs("@keyed", *keys)
        table, outer = self._without_tests_of(keys.__contains__) if keys else (self, ())
        groups = term("@groups", table.rows, keys)

        def change(part: Term) -> Term | None:
            if part in keys:
                return term("@key", part, groups)
            if part.op == "@reduce":
                call = terms.of_some_rows(part) if keys else part
                self.notes.nullables.update([call] * (call is not part))
                return term("@aggregate", call, groups)
            return give_up() if part.op in terms.LEAVES else None

        def move(part: Term) -> Term:
            return terms.rewritten(part, change)

        if any(not terms.UNFINISHED.isdisjoint(key.ops) for key in keys):
            give_up()
        return replace(self, base=groups, tests=tuple(map(move, outer))), move

    def _without_tests_of(self, is_key: Callable[[Term], bool]) -> tuple[Self, tuple[Term, ...]]:
        """Take off the tests that may as well come after a grouping by these keys."""
        tests = terms.unimplied(self.tests)
        outer = tuple(x for x in tests if terms.respects(x, is_key))
        return replace(self, tests=tuple(tests - {*outer})), outer

    def _finished(self, heading: Heading) -> tuple[Self, Heading]:
        """Tie each window to the present rows, and let a generator make its rows."""
        base, ops = self.base, _ops(heading)

        def change(part: Term) -> Term | None:
            nonlocal base
            if part.op == "@window":
                return term("@over", part, self.rows)
            if part.op in ("explode", "explode_outer"):
                if base is not self.base or "@window" in ops:
                    give_up()
                self._needs("@of one column", part)
                base = term("@generated", base, part)
                return term("@item", base)
            return None

        if terms.UNFINISHED.isdisjoint(ops):
            return self, heading
        if "@reduce" in ops:
            give_up()
        # Spark moves no later filter below a window, so all else is computed for these very rows.
        parts = [y for x in headings.terms_in((*self.heading, *heading)) for y in _before(x)]
        early = tuple((x, self.rows) for x in parts if "@window" in ops and not x.is_total)
        self.notes.needs.compute(() if "@window" in ops else parts, self.stage)
        heading = headings.mapped(heading, lambda part: terms.rewritten(part, change))
        return replace(self, base=base, early=self.early + early), heading

    # Rows

    def plain(self, syntax: s.Syntax, reaches: bool, is_a_test: bool = False) -> Term:
        scope = replace(self.scope, reaches=reaches, may_hide=reaches and self.may_hide)
        found = scope.checked(syntax, is_a_test)
        return found if terms.UNFINISHED.isdisjoint(found.ops) else give_up()

    def passing(self, condition: Term) -> Self:
        if (test := terms.truth(condition)) is not condition:
            self._needs("@truth", condition)
            self._needs("@boolean", condition)
        tests = tuple(map(self._of_matches, terms.conjuncts(test)))
        for i, each in enumerate(tests):
            self.notes.needs.guard(each, (*self.guards, *tests[:i]))
            for part, stage in self.early:
                if stage.op == "@rows" or rows_in(of_any_rows(each)) != rows_in(of_any_rows(part)):
                    self.notes.needs.compute([part], stage)
        return replace(self, tests=self.tests + tests, guards=self.guards + tests)

    def _of_matches(self, test: Term) -> Term:
        """After a left join, a key of the right side is null just where no row has matched."""
        match self.base, test:
            case Term("@outer", ("left", (_, right), keys, _)), Term(
                "isnull", (Term("@side") | Term("@column") as key,)
            ):
                side = key if key.op == "@side" else key.args[0]
                if side.op == "@side" and side.args[1] == right and any(key in x for x in keys):
                    return unmatched(self.base)
        return test

    def complete(self, names: Sequence[str]) -> Self:
        """As `dropna`."""
        values = (self.plain(s.Name((name,)), reaches=False) for name in names)
        return functools.reduce(type(self).passing, map(terms.present, values), self)

    def filtered(self, condition: s.Syntax, reaches: bool = True) -> Self:
        table = self.passing(self.plain(condition, reaches, is_a_test=True))
        return table.picked("filter", self.rows) if has_anything(condition) else table

    def _sorted(self, order: Sequence[Term]) -> Self:
        self._needs("@keyed", *(key.args[0] for key in order))
        return replace(self, base=term("@sorted", self.unsorted().base, tuple(order)))

    def sorted_by(self, keys: Sequence[s.Syntax]) -> Self:
        order = with_directions(keys)
        _require_no_positions([key.arg for key in order])
        return self._sorted([self.plain(key, True) for key in order])

    def picked(self, *how: Any) -> Self:
        """A step that only picks or moves rows, such as a limit."""
        self.compute()
        return replace(self, base=term("@picked", self.rows, how), tests=())

    def repartitioned(self, name: str, count: Any, columns: Sequence[s.Syntax]) -> Self:
        self._needs("@hashed", *(keys := tuple(self.plain(key, True) for key in columns)))
        return replace(self, base=term("@moved", self.base, name, count, keys))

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
        return self._distinct(keys, is_of_all=subset is None)

    def _distinct(self, keys: frozenset[Term], is_of_all: bool = False) -> Self:
        self._needs("@keyed", *keys)
        shown, base = headings.shown(self.heading), self.base
        if base.op == "@groups" and {term("@key", x, base) for x in base.args[1]} <= keys:
            return self.then(shown)

        def is_key(part: Term) -> bool:
            if is_of_all and part.op == "@column":
                return any(f.term is part for f in headings.named(shown, part.args[1]))
            return part in keys

        table, outer = self._without_tests_of(is_key)
        table = table.picked("distinct", keys)
        return replace(table, tests=outer).then(shown)


def unmatched(join: Term) -> Term:
    return term("isnull", term("@item", join))


def with_some_names(
    items: Sequence[Heading | Term],
) -> tuple[list[Heading | Term], tuple[Any, ...]]:
    """Number the items that are one column of an unknown name. Return what names them too."""
    own = {i: x for i, x in enumerate(items) if isinstance(x, Term) and x.op == "@unnamed"}
    made = {i: (headings.new_field(f"\0{i}", terms.held(x.args[0])),) for i, x in own.items()}
    return [made.get(i, x) for i, x in enumerate(items)], tuple(x.args[1:] for x in own.values())


def _require_no_positions(keys: Sequence[s.Syntax]) -> None:
    """Spark takes a whole number for the position of a column."""
    if any(isinstance(x, s.Value) or (isinstance(x, Given) and x.name == "value") for x in keys):
        give_up()


def _below(base: Term, *steps: str) -> Term:
    while base.op in steps:
        base = base.args[0]
    return base


def _before(part: Term) -> Iterator[Term]:
    """Yield the parts of an item that are computed before its windows or its generator."""
    if terms.UNFINISHED.isdisjoint(part.ops) and part.op not in ("@function", "@set", "@order"):
        yield part
    else:
        yield from (y for x in part.operands for y in _before(x))


def _aggregates(part: Term) -> list[str]:
    own = [part.args[0]] if part.op == "@reduce" else []
    return [*own, *(y for x in part.operands for y in _aggregates(x))]


def _match(a: Term, b: Term) -> bool:
    a, b = of_any_rows(a), of_any_rows(b)
    return a is b or a.is_flat or b.is_flat


def _is_read(part: Term, name: str) -> bool:
    """After a join, a column of that name may be of either side."""
    return part.op == "@column" and part.args[1] == name and part.args[0].op == "@row"


def _ops(heading: Heading) -> frozenset[str]:
    return frozenset[str]().union(*(part.term.ops for part in heading if isinstance(part, Field)))


def _joined(items: Sequence[Heading | Term]) -> Heading | None:
    known = [item for item in items if isinstance(item, tuple)]
    return sum(known, ()) if len(known) == len(items) else None


def _forms(items: Sequence[Heading | Term]) -> tuple[Any, ...]:
    return tuple(item if isinstance(item, Term) else headings.form_of(item) for item in items)
