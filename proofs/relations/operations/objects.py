"""Cells as Python's values in the lifter, and back: for a UDF, and for the records of an RDD."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations.cells import Cell
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.operations import floats
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.rows import spark_class, spark_names
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.settings import process_zone
from flowlaw.spec.symbolic import bags, decimals
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine

_UNIT = t.const(decimals.UNIT, t.REAL)
_TYPES: dict[type, DataType] = {int: dt.BIGINT, float: dt.DOUBLE, str: dt.STRING, bool: dt.BOOLEAN}


def _class_for(kind: DataType) -> type | None:
    return int if kind.is_integral else next((c for c in _TYPES if _TYPES[c] is kind), None)


def _moment_for(kind: DataType) -> type | None:
    """Python gets a timestamp in local time, in which two instants may look the same."""
    is_plain = kind is dt.TIMESTAMP_NTZ or (kind is dt.TIMESTAMP and process_zone() == "UTC")
    return date if kind is dt.DATE else datetime if is_plain else None


def _ticks_at_epoch(sort: str) -> Term:
    return t.const(t.count_ticks(cs.EPOCH.date() if sort == t.DATE else cs.EPOCH))


def as_number(moment: Term) -> Term:
    ticks, start = t.ticks(moment), _ticks_at_epoch(moment.sort)
    is_a_cell = ticks.op == "add" and len(ticks.args) == 2 and start in ticks.args
    return ticks.args[ticks.args[0] is start] if is_a_cell else t.sub(ticks, start)


def _as_moment(cls: type, number: Term) -> Term:
    return t.from_ticks(v.TIMES[cls], t.add(number, _ticks_at_epoch(v.TIMES[cls])))


def value_of(context: Context, cell: Cell, kind: DataType) -> Any:
    if kind.name == "struct":
        fields = (value_of(context, *pair) for pair in zip(cell.fields, kind.parts, strict=True))
        value: Any = tuple.__new__(spark_class(kind.names), fields)
    elif kind.name == "array":
        size, element = cs.size(cell.value), kind.element

        def item(at: Term) -> Any:
            return value_of(context, cs.item(kind, cell.value, at), element)

        value = v.freeze(v.Collection(list, bags.indexed(context.m, size, item)))
    elif (moment := _moment_for(kind)) is not None:
        value = _as_moment(moment, cell.value)
    elif kind.name == "decimal" and kind.precision <= decimals.DIGITS and _has_amounts(context.m):
        units = t.floor(t.mul(cell.value, _UNIT))
        value = decimals.Amount(v.lower(units), -kind.scale)
    elif _class_for(kind) is None:
        return v.Poison(f"a Python function that reads a {kind} is not lifted")
    elif kind is not dt.DOUBLE:
        value = v.lower(cell.value)
    else:
        value = floats.for_python(context.m, cell.value)
        floats.require_no_ieee(context.m)
        floats.note_range(context.m)
        context.m.has_float_inputs = True
    return v.choose([(cell.null, None), (t.not_(cell.null), value)])


def _has_amounts(m: Machine) -> bool:
    try:
        decimals.require_defaults(m)
    except Unsupported:
        return False
    return True


def in_spark(m: Machine, term: Term) -> Term:
    """Return a term of the lifter with its numbers in the form that cells have."""
    return floats.from_python(m, _with_decimals(term))


def _with_decimals(root: Term) -> Term:
    """The lifter counts a Decimal in whole units. Compare the amounts that those stand for."""

    def amount(units: Term) -> Term:
        if units.op == "floor" and units.args[0].op == "mul" and units.args[0].args[1] is _UNIT:
            return units.args[0]
        if units.op in ("add", "neg", "mul", "ite") and units.sort == t.INT:
            args = (arg if arg.sort == t.BOOL else amount(arg) for arg in units.args)
            return t.CONSTRUCTORS[units.op](*args)
        return t.real(units)

    new: dict[Term, Term] = {}
    has_units: set[Term] = set()
    for term in t.subterms(root):
        new[term] = own = t.rebuild(term, tuple(new[arg] for arg in term.args))
        if term is _UNIT or not has_units.isdisjoint(term.args):
            has_units.add(term)
            if own.op in ("eq", "lt", "le") and own.args[0].sort == t.INT:
                new[term] = t.CONSTRUCTORS[own.op](*map(amount, own.args))
    return new[root]


def fields_of(record: Any) -> dict[str, Any] | None:
    """Return the fields of a record, named and ordered as `createDataFrame` infers them."""
    if isinstance(record, tuple):
        names = spark_names(type(record)) or getattr(record, "_fields", ())
        return dict(zip(names or (f"_{i + 1}" for i in range(len(record))), record, strict=True))
    if isinstance(record, v.Collection) and record.cls is dict and record.is_plain:
        pairs = v.values_of(record.content)
    elif not isinstance(record, v.Poison) and v.is_record(record):
        pairs = list(getattr(record, "__dict__", {}).items())
    else:
        return None
    is_named = pairs and all(type(name) is str for name, _ in pairs)
    return dict(sorted(pairs, key=lambda pair: pair[0])) if is_named else None


def type_of(values: Sequence[Any], *, only_tuples: bool) -> DataType:
    """Return the type of a column that holds `values`. Beside a float, an int is one too."""
    forms = [form for value in values for _, form in v.options_of(value) if form is not None]
    if poison := next((form for form in forms if isinstance(form, v.Poison)), None):
        raise Unsupported(poison.reason)
    classes = {v.class_of(form) for form in forms}
    classes -= {int} if float in classes else set()
    if classes == {date}:
        return dt.DATE
    if len(classes) == 1 and classes <= _TYPES.keys():
        return _TYPES[classes.pop()]
    records = [fields_of(x) or {} for x in forms if isinstance(x, tuple) or not only_tuples]
    if not all(records) or len(records) < len(forms) or len(set(map(tuple, records))) != 1:
        names = " or ".join(sorted(cls.__name__ for cls in classes)) or "only None"
        raise Unsupported(f"a field of an RDD that holds {names} is not modelled as a column")
    columns = {name: [record[name] for record in records] for name in records[0]}
    return dt.struct((k, type_of(x, only_tuples=only_tuples), True) for k, x in columns.items())


def cell_of(
    context: Context, value: Any, kind: DataType, *, nullable: bool = True, widens: bool = False
) -> tuple[Cell, Term]:
    """Return `value` as a cell, and when it is of another type. An int that `widens` is a float."""
    found, misfits = cs.missing(kind), []
    for condition, form in v.options_of(value):
        if form is None:
            misfits += [] if nullable else [condition]
            continue
        if isinstance(form, v.Poison):
            raise Unsupported(form.reason)
        cell, misfit = _present(context, form, kind, widens)
        found = cs.chosen(condition, cell, found)
        misfits.append(t.and_(condition, misfit))
    return found, t.or_(*misfits)


def _present(context: Context, form: Any, kind: DataType, widens: bool) -> tuple[Cell, Term]:
    cls = v.class_of(form)
    if kind is dt.DOUBLE and type(form) is float and hazards.is_special(form):
        return floats.constant(context.m, form, kind), t.FALSE
    if cls is _class_for(kind):
        return cs.present(v.as_term(form)), t.FALSE
    if cls is _moment_for(kind):
        is_known = not isinstance(form, Term)
        if is_known and form.__class__ is datetime and form.tzinfo:
            raise Unsupported("a datetime with a zone is not modelled in proofs")
        return cs.constant(form, kind) if is_known else cs.present(as_number(form)), t.FALSE
    if widens and cls is int and kind is dt.DOUBLE:
        return cs.present(t.real(v.as_term(form))), t.FALSE
    if kind.name != "struct" or (named := fields_of(form)) is None:
        return cs.missing(kind), t.TRUE
    values = list(form if isinstance(form, tuple) else map(named.get, kind.names))
    if len(values) != len(kind.parts):
        return cs.missing(kind), t.TRUE
    each = [
        cell_of(context, value, part, nullable=nullable, widens=widens)
        for value, part, nullable in zip(values, kind.parts, kind.nulls, strict=True)
    ]
    return Cell(t.FALSE, t.FALSE, tuple(cell for cell, _ in each)), t.or_(*(m for _, m in each))
