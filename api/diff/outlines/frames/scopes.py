"""Turns a written expression into a term, among columns of which only some are known."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flowlaw.diff.outlines import terms
from flowlaw.diff.outlines.frames import headings
from flowlaw.diff.outlines.frames.headings import Field, Heading
from flowlaw.diff.outlines.needs import Needs, of_any_rows
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.spec.analysis import resolution, titles
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Attribute
from flowlaw.spec.functions import lambdas, registry
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x

# The columns that were made and then dropped. A filter or a sort can still read them, and
# those of the last join or alias, which stand under the empty name.
Lost = frozenset[tuple[str, tuple[Any, ...]]]

_NAMING = ("struct", "arrays_zip")  # they name their fields after their arguments
_UNLIKE_VALUES = (*x.UNSTEADY, "input_file_name", "typeof", "raise_error", "assert_true")
_WITHOUT_FRAMES = ("lag", "lead", "ntile", "percent_rank", "cume_dist")
_GUARDING = ("when", "case", "if", "coalesce", "nvl", "ifnull", "nvl2", "and", "or")
_KEYWORDS = ("current_date", "current_timestamp", "current_user", "grouping__id", "all")


@functools.cache
def role_of(name: str) -> str:
    """Return whether a function is of "one row", is an "aggregate", or gives "many rows"."""
    registry.load()
    if name in _NAMING or name in lambdas.RULES:
        return "one row"
    if name not in registry.RULES or name in _UNLIKE_VALUES:
        give_up()
    home = registry.RULES[name].__module__.rpartition(".")[2]
    if home in ("aggregates", "estimates") or name.startswith("regr_"):
        return "aggregate"
    return "many rows" if home == "generators" or name in ("json_tuple", "window") else "one row"


@dataclass(frozen=True)
class Given(s.Apply):
    """An unknown argument as a "name" or a "value". It may also be "anything", such as a Column.

    A "udf" is the call of one.
    """

    label: Term | None = None


@dataclass(frozen=True)
class Subquery:
    """One inside an expression, as it is written, with the tables that it names."""

    text: str
    tables: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Taken:
    """The frame of `df["name"]`."""

    scope: "Scope"
    name: s.Name | Given

    @property
    def attributes(self) -> list[Attribute]:
        return [Attribute(titles.title(self.name))]


@dataclass
class Notes:
    """What all tables of one run share."""

    words: frozenset[str]  # those that both revisions spell, in lower case
    aliases: frozenset[str]  # what either gives to `alias`
    known: set[Term]  # the columns without which the old revision fails
    doubts: set[Term] = field(default_factory=set)  # those of which it would have helped to know
    needs: Needs = field(default_factory=Needs)
    qualifiers: set[str] = field(default_factory=set)
    nullables: set[Term] = field(default_factory=set)  # terms that may differ in being nullable
    uses: Counter[Any] = field(default_factory=Counter)  # of what may give new values at each
    has_a_self_join: bool = False
    handed: dict[object, int] = field(default_factory=dict)  # the columns that skipped code got
    spellings: set[str] = field(default_factory=set)  # of all names

    def spelled(self, *names: str) -> list[str]:
        """Return names as they are compared."""
        self.spellings.update(names)
        return [name.lower() for name in names]


@dataclass(frozen=True)
class Scope:
    heading: Heading
    lost: Lost
    rows: Term
    notes: Notes
    stage: Term  # on which rows a new column is computed, filters aside
    past: tuple[Any, ...]
    reaches: bool = False  # a filter and a sort can read a column that was dropped
    may_hide: bool = False  # and it may seem to be one of an unknown table
    aliases: Mapping[str, Term] = field(default_factory=dict)  # the earlier items of a select
    preferred: Mapping[str, Term] = field(default_factory=dict)  # as in ORDER BY

    def checked(self, syntax: s.Syntax, is_a_test: bool = False) -> Term:
        """A column is computed whatever guards its use, but in a filter, which Spark moves."""
        self.need(found := self.term(syntax))
        for name in () if is_a_test else _guarded(syntax):
            own = self.aliases.get(".".join(name.parts).lower())
            columns = filter(None, (own, *(f.term for f in self.candidates(name)[0])))
            self.notes.needs.compute(columns, self.stage)
        return found

    def need(self, part: Term) -> None:
        self.notes.needs.add(terms.rewritten(part, self._if_hidden) if self.may_hide else part)

    def _if_hidden(self, part: Term) -> Term | None:
        """That a filter finds a column does not show that the table has it."""
        if part.op != "@column" or self.is_there([Field("", part, frozenset(), is_sure=False)]):
            return None
        return term("@lookup", "is found", of_any_rows(part), self.past)

    def argument(self, syntax: s.Syntax) -> tuple[Term, Any, str]:
        """Return all that an unknown step may learn of a Column."""
        return self.checked(syntax), _title(syntax), type(syntax).__name__

    def opaque(self, what: Any) -> Term:
        outlook = headings.outlook(self.heading, self.notes.handed.get)
        gone = self.reaches and self.lost, self.past
        return term("@lookup", what, outlook, gone, (*self.aliases.items(),))

    def candidates(self, syntax: s.Syntax) -> tuple[list[Field], Sequence[str]]:
        """Return the columns with which a name may start, and the fields that follow."""
        if isinstance(syntax, s.Bound) and isinstance(name := syntax.frame.name, s.Name):
            own, _ = syntax.frame.scope.candidates(name)
            wanted = [each for f in own for each in f.identity]
            found = headings.named(self.heading, name.parts[0].lower())
            kept = {(f.identity, f.term): f for f in found if f.identity <= {*wanted}}.values()
            # A column may be gone, or be on both sides of a join.
            is_one = own and sum(len(f.identity) for f in kept) == len(wanted)
            is_whole = {*wanted} == {each for f in kept for each in f.identity}
            return (list(kept), ()) if is_one and is_whole else give_up()
        if not isinstance(syntax, s.Name):
            return [], ()
        first, *rest = self.notes.spelled(*syntax.parts)
        if first in _KEYWORDS or not self.notes.qualifiers.isdisjoint(rest[:-1]):
            give_up()
        if rest and first in self.notes.qualifiers:
            return self._qualified(first, syntax.parts[1]), syntax.parts[2:]
        return [f for f in headings.named(self.heading, first) if not f.is_hidden], syntax.parts[1:]

    def _qualified(self, qualifier: str, name: str) -> list[Field]:
        """If that table has no such column, Spark takes the field of a column named like it."""
        found = [f for f in headings.named(self.heading, name.lower()) if f.qualifier == qualifier]
        for each in (of_any_rows(f.term) for f in found if f.is_sure and not self.reaches):
            # A field that was taken for the column would not have kept the qualifier.
            own = [x for x in each.operands if x.op != "@field"]
            self.notes.needs.add(*own * (each.op == "@either" and len(own) == 1))
        if not found or self.is_there(found):
            return found
        inner = (term("@field", f.term, name) for f in headings.named(self.heading, qualifier))
        return found + [
            replace(headings.new_field(name, x, qualifier), is_sure=False) for x in inner
        ]

    def one_of(self, found: Sequence[Field]) -> Term:
        """If several of them exist, Spark rejects the name."""
        if len(found) == 1:
            return found[0].term
        self.notes.needs.add(either := term("@either", *(f.term for f in found)))
        sure = [f.term for f in found if self.is_there([f])]
        return sure[0] if len(sure) == 1 else either

    def is_there(self, found: Sequence[Field]) -> bool:
        if any(f.is_sure or f.term in self.notes.needs for f in found):
            return True
        self.notes.doubts.update(each := [of_any_rows(f.term) for f in found])
        return not self.notes.known.isdisjoint(each)

    def _named(self, name: s.Name) -> Term:
        first = self.notes.spelled(*name.parts)[0]
        if first in self.preferred:
            return give_up() if name.parts[1:] else self.preferred[first]
        found, path = self.candidates(name)
        if first in self.aliases and not self.is_there(found):
            if name.parts[1:]:
                return self.opaque(name.parts)
            either = term("@or alias", self.aliases[first], *(f.term for f in found))
            return either if found else self.aliases[first]
        if not found or first == "_metadata":
            return replace(self, reaches=True).opaque(name.parts)
        keys = (terms.value(key, dt.STRING) for key in path)
        return functools.reduce(functools.partial(terms.applied, "[]"), keys, self.one_of(found))

    def term(self, syntax: s.Syntax) -> Term:
        match syntax:
            case s.Name():
                return self._named(syntax)
            case s.Bound(Taken(scope, Given() as name)):
                return scope.term(name) if scope.heading is self.heading else give_up()
            case s.Bound(Taken(scope)):
                if self.notes.has_a_self_join:  # Spark minds which DataFrame it was taken from
                    self.notes.needs.note(
                        "is on one side", scope.rows, headings.form_of(scope.heading), self.stage
                    )
                return self.one_of(self.candidates(syntax)[0])
            case s.Value(x.Literal() as literal):
                return term("@value", literal)
            case Given("value"):
                return term("@given", (syntax.label,))
            case Given("udf", (_, *args)):
                if any(x.op == "@parameter" for x in self.preferred.values()):
                    give_up()  # Spark takes none inside a lambda
                given = [*map(self.term, args)]
                self.notes.uses[key := (syntax.label, *map(of_any_rows, given))] += 1
                return term("@udf", (syntax.label, self.notes.uses[key]), *given)
            case s.Query(Subquery() as query, kind, values):
                outer = self.opaque((query, kind))  # it may read any column of the present row
                op = "@scalar" if kind == "scalar" else "@subquery"
                return term(op, outer, *map(self.term, values))
            case Given():
                return self.opaque((syntax.label, self.rows if syntax.name == "anything" else None))
            case s.Apply():
                return self._applied(syntax)
            case s.Cast(arg, kind, is_trying):
                return terms.cast(self.term(arg), kind, is_trying)
            case s.Alias(arg):
                return self.term(arg)
            case s.Star(qualifier, (), None):
                return self.opaque(("*", qualifier))
            case s.Ordering(arg, direction):
                return term("@order", self.term(arg), direction)
            case s.Function(parameters, body):
                depth = sum(x.op == "@parameter" for x in self.preferred.values())
                own = {x.lower(): term("@parameter", depth + i) for i, x in enumerate(parameters)}
                if own.keys() & self.preferred.keys():
                    give_up()
                inner = replace(self, preferred={**self.preferred, **own})
                return term("@lambda", inner.term(body), tuple(own.values()))
            case s.Windowed(function, partition, order, span, zeros=()):
                inside = self._without_aliases()
                if (call := inside.term(function)).op != "@reduce":
                    give_up()
                is_ranking = call.args[0] in ("row_number", "rank", "dense_rank")
                is_usual = span == x.Span(is_ranking or not order, None, 0 if order else None)
                is_usual &= call.args[0] not in _WITHOUT_FRAMES
                keys = term("@set", *set(map(inside.term, partition)))
                ordered = map(inside.term, with_directions(order))
                call = call.but(op="@function")
                return term("@window", call, keys, None if is_usual else span, *ordered)
        give_up()

    def _without_aliases(self) -> "Scope":
        """Spark rejects an earlier item's alias in a window, an aggregate or a generator."""
        own = {name: term("@lookup", "lateral", value) for name, value in self.aliases.items()}
        return replace(self, aliases=own)

    def _applied(self, call: s.Apply) -> Term:
        name = call.name.lower()
        scope = self if role_of(name) == "one row" else self._without_aliases()
        if role_of(name) == "aggregate":
            for word in {n.parts[0].lower() for n in written(call) if isinstance(n, s.Name)}:
                if word in self.preferred and "@reduce" not in self.preferred[word].ops:
                    give_up()
            own = replace(scope, preferred={})
            is_of_rows = name == "count" and call.args == (s.Star(),) and not call.is_distinct
            args = [terms.ONE] if is_of_rows else map(own.term, call.args)
            test = own.term(call.condition) if call.condition else terms.TRUE
            return terms.reduced(name, call.is_distinct, call.ignores_nulls, test, *args)
        if name in _NAMING:
            is_named = (s.Name, s.Bound, s.Alias)
            names = (
                (_title(arg), len(getattr(arg, "parts", "")) > 1)
                if isinstance(arg, is_named)
                else None
                for arg in call.args
            )
            return term(name, tuple(names), *map(self.term, call.args))
        given = [*map(scope.term, call.args)]
        if name in ("and", "or") and all(part.kind is not dt.BOOLEAN for part in given[:2]):
            self.notes.needs.note("not two texts", frozenset(map(of_any_rows, given[:2])))
        for arg in call.args if name in ("+", "-", "*", "/") else ():
            if isinstance(arg, Given) and arg.name != "udf" and arg.label:  # as an array fails
                self.notes.needs.note("is no list", arg.label.args[0])
        if name == "like":  # unlike `contains`, it rejects most collations
            self.notes.needs.note(name, of_any_rows(given[0]))
        found = terms.applied(name, *given)
        if found.op == "coalesce" and name in ("when", "case", "if"):
            self.notes.nullables.add(found)
        return found

    def items(self, syntaxes: Sequence[s.Syntax]) -> Iterator[Heading | Term]:
        """Yield the columns of each item of a select, or a term if their names are unknown."""
        scope = self
        for syntax in syntaxes:
            if isinstance(syntax, s.Star) and not (syntax.excepted or syntax.frame):
                whole, words = self.heading, ".".join(self.notes.spelled(*syntax.qualifier))
                found = headings.of_qualifier(whole, words) if words else headings.shown(whole)
                yield scope.checked(syntax) if found is None else found
                continue
            value, name = scope.checked(syntax), _title(syntax)
            self.notes.spelled(*[name] if isinstance(name, str) else ())
            # A name that is not known here may be passed on with its qualifier.
            is_unknown = isinstance(syntax, s.Name) and value.op == "@lookup"
            if is_unknown or _may_be_several(syntax, value):
                yield term("@named", value, name, getattr(syntax, "names", ())[1:])
            elif isinstance(name, Term):
                is_new = not isinstance(syntax, s.Alias | s.Bound | Given)
                yield term("@unnamed" if is_new else "@named", value, name)
            elif own := scope._as_it_is(syntax, value):
                yield (scope.passed_on(name, own),)
                continue
            else:
                yield (headings.new_field(name, terms.held(value)),)
            if isinstance(name, Term) and isinstance(syntax, s.Alias):
                scope = replace(scope, heading=headings.of_row(scope.opaque((value, name))))
            elif isinstance(name, str) and isinstance(syntax, s.Alias | s.Name):
                scope = replace(scope, aliases={**scope.aliases, name.lower(): terms.held(value)})

    def _as_it_is(self, syntax: s.Syntax, value: Term) -> list[Field]:
        found, path = self.candidates(syntax)
        return [] if path or value.op == "@or alias" else found

    def passed_on(self, name: str, found: Sequence[Field]) -> Field:
        value = self.one_of(found)
        qualifiers = {f.qualifier for f in found}
        identity = frozenset[Any]().union(*(f.identity for f in found))
        return Field(name, value, identity, "" if len(qualifiers) > 1 else qualifiers.pop())


def _may_be_several(syntax: s.Syntax, value: Term) -> bool:
    is_named = isinstance(syntax, s.Alias) and not syntax.names[1:]
    inner = syntax.arg if isinstance(syntax, s.Alias) else syntax
    is_modelled = is_named and value.op in ("explode", "explode_outer")
    calls = {part.name.lower() for part in written(inner) if type(part) is s.Apply}
    others = calls - {value.op} if is_modelled else calls
    return isinstance(inner, s.Star) or "many rows" in map(role_of, others) or has_anything(inner)


def _guarded(item: s.Syntax) -> Iterator[s.Name]:
    for call in written(item):
        if type(call) is s.Apply and call.name.lower() in _GUARDING:
            inner = (part for arg in call.args[1:] for part in written(arg))
            yield from (part for part in inner if isinstance(part, s.Name))


def has_anything(syntax: s.Syntax) -> bool:
    """Such an argument may be an aggregate, a generator or a random number."""
    return any(isinstance(part, Given) and part.name == "anything" for part in written(syntax))


def with_directions(keys: Sequence[s.Syntax]) -> Sequence[s.Ordering]:
    """An unknown Column may have a direction of its own."""
    is_open = any(has_anything(x) and not isinstance(x, s.Ordering) for x in keys)
    return give_up() if is_open else resolution.ordered(keys)


def written(syntax: Any) -> Iterator[Any]:
    """Yield the parts of an expression."""
    yield syntax
    if isinstance(syntax, s.Bound):
        yield syntax.frame.name
    elif isinstance(syntax, s.Apply | s.Cast | s.Alias | s.Ordering | s.Windowed | s.Function):
        for member in dataclasses.fields(syntax):
            given = getattr(syntax, member.name)
            for part in given if isinstance(given, tuple) else [given]:
                yield from written(part) if issubclass(type(part), s.Syntax) else ()


def structure(part: Any, taken: Callable[[Taken], Any], bound: tuple[str, ...] = ()) -> Any:
    """Return an expression as it is written. `taken` gives the form of a `df["name"]`."""
    if hasattr(type(part), "flowlaw_name"):  # an unknown alias
        return part.flowlaw_name().label
    match part:
        case s.Bound(frame):
            return taken(frame)
        case s.Function(parameters, body):
            return len(parameters), structure(body, taken, (*parameters, *bound))
        case s.Name((first, *rest)) if first in bound:
            return bound.index(first), *rest
        case s.Query() | s.Udf() | Mapping():
            give_up()
        case s.Apply() if part.origin:
            give_up()
        case tuple() if type(part) is tuple:
            return tuple(structure(each, taken, bound) for each in part)
        case _ if isinstance(part, s.Syntax):
            members = tuple(getattr(part, member.name) for member in dataclasses.fields(part))
            return type(part).__name__, structure(members, taken, bound)
    return part


def _title(syntax: s.Syntax) -> str | Term:
    """Return the name of an item, which may depend on unknown arguments."""
    if isinstance(syntax, s.Alias):
        if syntax.metadata or not all(type(name) is str for name in syntax.names[1:]):
            give_up()
        name: Any = syntax.names[0]
        return name if type(name) is str else term("@title", (name.flowlaw_name().label,))
    labels = tuple(part.label for part in written(syntax) if isinstance(part, Given))
    if labels or not _has_a_plain_title(syntax):
        return term("@title", structure(syntax, _as_a_name), vars(syntax).get("written"))
    return titles.title(syntax)


def _as_a_name(taken: Taken) -> Any:
    return structure(taken.name, give_up)


def _has_a_plain_title(syntax: s.Syntax) -> bool:
    """Spark names any other item by how it was built, and by which of its interfaces."""
    match syntax:
        case s.Cast(arg):
            return isinstance(arg, s.Alias) or _is_a_column(arg)
        case s.Apply("sum" | "avg" | "min" | "max" | "count", (arg,), False, None):
            return _is_a_column(arg) or arg == s.Star()
    return isinstance(syntax, s.Name | s.Bound | s.Star)


def _is_a_column(syntax: s.Syntax) -> bool:
    return isinstance(syntax, s.Bound) or len(getattr(syntax, "parts", ())) == 1


def require_grouped(items: Sequence[s.Syntax], keys: Sequence[s.Syntax]) -> None:
    """Spark finds a key of a group in an item only where that is written as the key is."""

    def spelled(part: s.Syntax) -> Any:
        return structure(part.arg if isinstance(part, s.Alias) else part, _as_a_name)

    def is_grouped(part: s.Syntax) -> bool:
        if spelled(part) in known or isinstance(part, s.Value):
            return True
        if isinstance(part, s.Name | s.Bound):
            name = titles.title(part).lower()
            return name in names or getattr(part, "parts", "?")[0].lower() in names
        if isinstance(part, s.Windowed):
            inner = (*s.parts_of(part.function), *part.partition, *(x.arg for x in part.order))
            return all(map(is_grouped, inner))
        if type(part) is s.Apply and role_of(part.name.lower()) == "aggregate":
            return True
        return all(map(is_grouped, s.parts_of(part)))

    known = set(map(spelled, keys))
    names = {titles.title(x).lower() for x in keys if isinstance(x, s.Name | s.Bound)}
    for item in items:
        if not is_grouped(item):
            give_up()
        names.update(x.lower() for x in getattr(item, "names", ()) if type(x) is str)
