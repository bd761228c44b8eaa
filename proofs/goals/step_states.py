"""The states of a component as the prover sees them: any value of one type."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir import types
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import unknowns
from flowlaw.spec.symbolic import bags, comparisons
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.values import Choice, Collection, Items, Row

NUMBER = types.Scalar(int)


@dataclass(frozen=True)
class States:
    """All values of a type. With `natural`, only those whose ints, but for keys, are 0 or more."""

    m: Machine
    natural: bool = False
    default: Any = None  # of each defaultdict

    def unknown(self, kind: types.Type, name: str = "state", args: Sequence[Term] = ()) -> Any:
        m = self.m
        match kind:
            case types.Scalar() if kind == NUMBER and self.natural:
                return t.Symbol(name, t.INT, unknowns.natural)(*args)
            case types.Struct(cls, names, fields):
                parts = {
                    n: self.unknown(field, f"{name}.{n}", args)
                    for n, field in zip(names, fields, strict=True)
                }
                return unknowns._record(m, cls, parts)
            case types.Many(cls, element) if cls in (set, frozenset):
                key, bound, present = self._key(element, name, args)
                return Collection(cls, bags.unordered([Row(bound, present, key)]))
            case types.Many(cls, types.Struct(fields=(keys, entries))) if issubclass(cls, dict):
                key, bound, present = self._key(keys, name, args)
                entry = self.unknown(entries, f"{name}[]", (*args, *bound))
                rows = bags.unordered([Row(bound, present, (key, entry))])
                return Collection(cls, rows, self.default if cls is defaultdict else None)
        if isinstance(kind, types.OneOf) and len({*types.classes_in(kind)} & {dict, set}) > 0:
            m.refuse("a state that is only sometimes a dict or a set is not modelled")
        return unknowns.unknown(m, kind, name, args)

    def _key(
        self, kind: types.Type, name: str, args: Sequence[Term]
    ) -> tuple[Any, tuple[Term, ...], Term]:
        """Return any key, its variables, and whether it is there. Each key has one assignment."""
        found = bags.generic(self.m, unknowns.unknown(self.m, kind, f"key of {name}"))
        if found is None or not _is_plain_key(kind):
            self.m.refuse(f"a state with keys of type {types.describe(kind)} is not modelled")
        key, bound = found
        return key, tuple(bound), t.Symbol(f"is in {name}", t.BOOL)(*args, *bound)

    def holds(self, value: Any, kind: types.Type) -> Term:
        """Return whether `value` is one of these states."""
        m, anywhere = self.m, States(self.m, default=self.default)
        if isinstance(value, Choice):
            return t.or_(*(t.and_(g, self.holds(option, kind)) for g, option in value.options))
        if isinstance(kind, types.OneOf):
            return t.or_(*(self.holds(value, option) for option in kind.options))
        if isinstance(kind, types.Unseen) or v.class_of(value) is not kind.cls:
            return t.FALSE
        match kind:
            case types.Constant(constant):
                return comparisons.same(m, value, constant)
            case types.Scalar():
                if self.natural and kind == NUMBER:
                    return unknowns.natural(v.as_term(value))
                return t.const(v.is_scalar(value))
            case types.Struct(_, _, fields):
                parts = self._fields(value, kind)
                fits = parts is not None and len(parts) == len(fields)
                return t.and_(*map(self.holds, parts or (), fields)) if fits else t.FALSE
        if isinstance(value, tuple):
            return t.and_(*(anywhere.holds(part, kind.element) for part in value))
        rows = m.read(value).rows
        if not issubclass(kind.cls, dict):
            return comparisons.every(m, rows, functools.partial(anywhere.holds, kind=kind.element))
        if kind.cls is defaultdict and value.default is not self.default:
            return t.FALSE
        assert isinstance(kind.element, types.Struct)
        keys, entries = kind.element.fields
        return comparisons.every(
            m, rows, lambda x: t.and_(anywhere.holds(x[0], keys), self.holds(x[1], entries))
        )

    def _fields(self, value: Any, kind: types.Struct) -> list[Any] | None:
        if kind.cls is not dict:
            return v.parts(value)
        items: Items = self.m.read(value)
        pairs = v.values_of(items)
        fixed = items.is_plain and tuple(key for key, _ in pairs) == kind.names
        return [entry for _, entry in pairs] if fixed else None

    def same(self, a: Any, b: Any, kind: types.Type) -> Term:
        """Return whether two states differ at most in the order of their dicts and sets."""
        for one, other in ((a, b), (b, a)):
            if isinstance(one, Choice):
                return t.or_(*(t.and_(g, self.same(x, other, kind)) for g, x in one.options))
        if isinstance(kind, types.Struct):
            xs, ys = self._fields(a, kind), self._fields(b, kind)
            if xs is None or ys is None:
                return t.FALSE
            return t.and_(*map(self.same, xs, ys, kind.fields))
        if isinstance(kind, types.Many) and issubclass(kind.cls, dict):
            xs, ys = self.m.read(a).rows, self.m.read(b).rows
            subset = comparisons.Equality(self.m, comparisons.Mode.SAME).subset
            return t.and_(subset(xs, ys), subset(ys, xs))
        return comparisons.same(self.m, a, b)


def _is_plain_key(kind: types.Type) -> bool:
    if isinstance(kind, types.Struct):
        plain = kind.cls is not dict and comparisons.has_plain_equality(kind.cls)
        return plain and all(map(_is_plain_key, kind.fields))
    return isinstance(kind, types.Scalar) and kind.cls in (bool, int, str)
