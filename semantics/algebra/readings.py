"""Reads the prover's values on real data: it binds inputs to records, and results to objects."""

import functools
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from flowlaw.semantics.algebra.term_values import Interpretation, NoValue, Scope, as_python, exactly
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import decimals
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.decimals import Amount
from flowlaw.spec.symbolic.records import Attributes
from flowlaw.spec.symbolic.sealed import Sealed, Statistic
from flowlaw.spec.symbolic.values import Choice, Collection, Items, Row


class Reading(Interpretation):
    def bind_input(self, source: Any, records: Sequence[Any]) -> None:
        """Make `source`, which stands for any input, stand for `records`. A plain one has one."""
        for term in t.subterms(*v.terms_in(source)):
            if term.op == "call" and term.data.compute is None:
                self.tables.setdefault(term.data, {})
        if not isinstance(source, Items):
            self._bind(source, records[0], {})
            return
        (row,) = source.rows
        calls = (x for x in t.subterms(row.guard) if x.op == "call" and x.data in self.tables)
        member = next((x for x in calls if x.args and x.args[0].sort.startswith("row")), None)
        if member is None:
            raise NoValue
        member = next(x for x in t.conjuncts(row.guard) if x.args == member.args[:1])
        self.identities[member.args[0].sort] = range(len(records))
        for number, record in enumerate(records):
            scope: Scope = {}
            self._bind_keys(row.value, record, row.vars, scope)
            self._set(member.args[0], number, scope)
            self._set(member, True, scope)
            self._bind((row.value, *row.rank), (record, number)[: 1 + len(row.rank)], scope)

    def _bind_keys(self, value: Any, real: Any, keys: Sequence[Term], scope: Scope) -> None:
        """The other fields of a record may be functions of its unique ones."""
        if isinstance(value, Term) and value in keys:
            scope[value] = real
        for part, field in _pairs(value, real) or ():
            self._bind_keys(part, field, keys, scope)

    def _set(self, term: Term, real: Any, scope: Scope) -> None:
        if term.op == "var":
            scope[term] = real
        elif term.op == "call":
            given = tuple(self.value(arg, dict(scope)) for arg in term.args)
            self.tables[term.data][given] = exactly(real, term.sort)
        elif term.op == "ite":  # between the constants of a `Literal`
            is_first = term.args[1].data == real
            self._set(term.args[0], is_first, scope)
            self._set(term.args[1 if is_first else 2], real, scope)
        elif term.op == "not":
            self._set(term.args[0], not real, scope)
        elif term.op == ("and" if real else "or"):
            for part in term.args:
                self._set(part, real, scope)
        elif term.op in ("and", "or"):
            self._set(term.args[0], real, scope)

    def _bind(self, value: Any, real: Any, scope: Scope) -> None:
        if isinstance(value, Amount) and type(real) is Decimal and real.is_finite():
            real = decimals.from_decimal(real)
        if isinstance(value, Term):
            self._set(value, real, scope)
        elif isinstance(value, Choice):
            fitting = [pair for pair in value.options if _fits(pair[1], real)]
            if len(fitting) != 1:
                raise NoValue
            self._set(fitting[0][0], True, scope)
            self._bind(fitting[0][1], real, scope)
        elif (pairs := _pairs(value, real)) is not None:
            for part, field in pairs:
                self._bind(part, field, scope)
        elif isinstance(value, Collection):
            self._bind_members(value.content.rows[0], real, scope)
        if not _fits(value, real) or (v.is_scalar(value) and self.read(value, dict(scope)) != real):
            if real == real:
                raise NoValue

    def _bind_members(self, row: Row, real: Any, scope: Scope) -> None:
        if isinstance(real, dict):
            for key, item in real.items():
                self._set(row.guard, True, inner := scope | {row.vars[0]: key})
                self._bind(row.value[1], item, inner)
            return
        self._set(t.conjuncts(row.guard)[-1].args[1], len(real), scope)
        for position, item in enumerate(real):
            self._bind(row.value, item, scope | {row.vars[0]: position})

    def read(self, value: Any, scope: Scope) -> Any:
        """Return the real object that `value` stands for."""
        if isinstance(value, Term):
            return as_python(self.value(value, scope))
        if isinstance(value, Choice):
            taken = [option for guard, option in value.options if self.value(guard, scope)]
            if len(taken) != 1:
                raise NoValue
            return self.read(taken[0], scope)
        if isinstance(value, Collection):
            cls: Any = value.cls
            members = self.members(value.content, scope)
            if not issubclass(cls, dict):
                return cls(members)
            dict.update(table := cls(), members)
            return table if len(table) == len(members) else members  # a key repeats
        if isinstance(value, Sealed | Statistic):
            return self.read(value.term if isinstance(value, Sealed) else value.value, scope)
        if isinstance(value, Attributes):
            real = object.__new__(value.stands_for)
            vars(real).update({name: self.read(x, scope) for name, x in vars(value).items()})
            return real
        if isinstance(value, Amount):
            try:
                return decimals.to_decimal(*(self.value(x, scope) for x in value.terms))
            except OverflowError:
                raise NoValue from None
        if isinstance(value, v.Box | v.Poison | v.Closure | v.Method | v.Match):
            raise NoValue
        fields = v.parts(value)
        return (
            value if fields is None else v.with_parts(value, [self.read(x, scope) for x in fields])
        )

    def members(self, items: Items, scope: Scope) -> list[Any]:
        found = [
            (self.read(row.rank, inner), self.read(row.value, inner))
            for row in items.ranked
            for inner in self.scopes(row.vars, row.guard, _without(row.vars, scope))
        ]
        found.sort(key=lambda pair: _BY_RANK(pair[0]))
        return [member for _, member in found[: items.limit]]


def _without(variables: Sequence[Term], scope: Scope) -> Scope:
    return {term: value for term, value in scope.items() if term.free.isdisjoint(variables)}


def _pairs(value: Any, real: Any) -> list[tuple[Any, Any]] | None:
    """Return each field of a record of fixed shape, beside its real value."""
    if isinstance(value, Collection) and value.is_plain and isinstance(real, dict):
        return [(item, real.get(key)) for key, item in v.values_of(value.content)]
    fields = None if isinstance(value, v.Poison) else v.parts(value)
    return None if fields is None else list(zip(fields, v.parts(real) or (), strict=False))


def _fits(value: Any, real: Any) -> bool:
    if isinstance(value, v.Poison | Choice):
        return True
    if isinstance(value, Amount):
        return isinstance(real, Amount | Decimal)
    if isinstance(value, Term | Collection):
        return v.class_of(value) is type(real)
    fields = v.parts(value)
    if fields is None:
        return type(value) is type(real) and value == real
    return type(value) is type(real) and len(fields) == len(v.parts(real) or ())


def _order(a: Any, b: Any) -> int:
    if isinstance(a, v.Descending):
        return _order(b.value, a.value)
    if isinstance(a, tuple):
        return next(filter(None, map(_order, a, b)), len(a) - len(b))
    return 0 if a == b else -1 if a < b else 1


_BY_RANK = functools.cmp_to_key(_order)
