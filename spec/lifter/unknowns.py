"""Unknown values of a given type."""

import enum
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir import types
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import instances
from flowlaw.spec.symbolic import admission, bags, comparisons, decimals, numbers, rounding, times
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Floats, Machine
from flowlaw.spec.symbolic.sealed import Bytes
from flowlaw.spec.symbolic.values import Collection, Items, Row


def member(row: Term) -> Term:
    """Return whether `row` is the identity of a record, in the relation that is its sort."""
    return t.Symbol(("record of", row.sort), t.BOOL)(row)


def natural(number: Term) -> Term:
    return t.le(t.ZERO, number)


def unknown(m: Machine, kind: types.Type, name: str, args: Sequence[Term] = ()) -> Any:
    """Return any value of `kind`, as a function of `args`."""
    match kind:
        case types.Constant(value):
            reason = admission.unmodelled(type(value)) if isinstance(value, enum.Enum) else None
            return m.refuse(reason) if reason else value
        case types.Scalar(cls) if cls is float:
            numbers.note_float(m)
            m.has_float_inputs = True
            if m.floats is Floats.ROUNDED:
                m.assume(rounding.FINITE)
            return t.Symbol(name, t.FP if m.ieee else t.REAL)(*args)
        case types.Scalar(cls) if cls in (bool, int, str):
            return t.Symbol(name, t.const(cls()).sort)(*args)
        case types.Scalar(cls) if cls in ((date,) if m.executing else v.TIMES) and not m.searching:
            if cls is datetime:
                m.assume(times.NAIVE)
            return t.Symbol(name, v.TIMES[cls])(*args)
        case types.Scalar(cls) if cls is Decimal and not (m.searching or m.executing or m.ieee):
            m.assume(decimals.EXACT)
            sorts = {"units": t.INT, "exponent": t.INT, "is -0": t.BOOL}
            return decimals.Amount(*(t.Symbol(f"{name} {x}", sorts[x])(*args) for x in sorts))
        case types.Scalar(cls) if cls is bytes and not (m.searching or m.executing):
            return Bytes(t.Symbol(name, t.OBJECT)(*args))
        case types.Unseen(reason) | types.Many(_, types.Unseen(reason)):
            return v.Poison(reason)
        case types.OneOf(options):
            flags = (t.Symbol(f"{name} is option {i}", t.BOOL)(*args) for i in range(len(options)))
            each = [unknown(m, option, f"{name}|{i}", args) for i, option in enumerate(options)]
            return bags.any_of(each, lambda: next(flags))
        case types.Struct(cls, names, fields, sampled_keys):
            if kind.any_order and len(names) > 1 and not (m.searching or m.executing):
                m.unordered_keys.add(frozenset(names))
            if sampled_keys is not None:
                m.sampled_dicts.add((frozenset(names), sampled_keys))
            parts = {
                n: unknown(m, field, f"{name}.{n}", args)
                for n, field in zip(names, fields, strict=True)
            }
            return _record(m, cls, parts)
        case types.Many(cls, element) if cls is not dict:
            length = t.Symbol(f"len({name})", t.INT, natural)(*args)
            items = bags.indexed(m, length, lambda i: unknown(m, element, f"{name}[]", (*args, i)))
            return Collection(cls, items)
        case types.Many(_, types.Struct(fields=(types.Scalar(cls), entry))) if not m.searching:
            if cls in (int, str):
                return _table(m, t.const(cls()).sort, entry, name, args)
    return v.Poison(f"values of type {types.describe(kind)} are not modelled")


def _table(m: Machine, sort: str, entry: types.Type, name: str, args: Sequence[Term]) -> Any:
    """Return any dict whose keys are of `sort`. Nothing is known of their order."""
    key = m.fresh(sort)
    present = t.Symbol(f"is a key of {name}", t.BOOL)(*args, key)
    with m.given(present, [key]):
        value = unknown(m, entry, f"{name}[]", (*args, key))
    return Collection(dict, bags.unordered([Row((key,), present, (key, value))]))


def _record(m: Machine, cls: Any, parts: dict[Any, Any]) -> Any:
    if cls is dict:
        return Collection(dict, Items.of(parts.items()))
    if reason := admission.unmodelled(cls):
        m.refuse(reason)
    if issubclass(cls, tuple):
        return tuple.__new__(cls, parts.values())
    # A proof may cover records that `__post_init__` would reject, but a search must not find one.
    validates = hasattr(cls, "__post_init__")
    if (validates and m.searching) or parts.keys() != cls.__dataclass_fields__.keys():
        m.refuse(f"{cls.__name__} computes some of its own fields")
    record = object.__new__(cls)
    for name, part in parts.items():
        object.__setattr__(record, name, part)
    if validates:
        m.summarise(lambda: instances.validate(m, record))  # refuses one that changes a field
    return record


def relation(m: Machine, name: str, example: Any) -> Row:
    """Return the rows of any bag whose values have the types of `example`."""
    value, bound = bags.generic(m, example) or m.refuse("a collection holds collections")
    row = m.fresh(f"row of {name}")
    fields = {x: t.Symbol(f"{name}.{i}", x.sort)(row) for i, x in enumerate(bound)}
    return Row((row,), member(row), v.substitute(value, fields))


def all_distinct(m: Machine, rows: Sequence[Row]) -> Term:
    """Return whether no two rows hold equal values."""
    equal = comparisons.Equality(m, comparisons.Mode.PYTHON)
    claims = []
    for i, a in enumerate(map(m.renamed, rows)):
        for j, b in enumerate(map(m.renamed, rows[: i + 1])):
            itself = t.and_(*map(t.eq, a.vars, b.vars)) if i == j else t.FALSE
            clash = t.and_(a.guard, b.guard, equal(a.value, b.value), t.not_(itself))
            claims.append(t.not_(c.exists(a.vars + b.vars, clash)))
    return t.and_(*claims)
