"""Rewrites of an outline that hold for columns of every type, and for any further columns."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.expressions import literal

Form = tuple[Any, ...]
_OPPOSITES = {"=": "!=", "<": ">=", ">": "<=", "isnull": "isnotnull", "and": "or"}
_OPPOSITES |= {y: x for x, y in _OPPOSITES.items()}
_TESTS = {*_OPPOSITES, "not", "in", "<=>", "like", "rlike", "contains", "startswith", "endswith"}
_STRICT = ("=", "!=", "<", "<=", "in", "like", "rlike", "contains", "startswith", "endswith")
_OF_INTS = "row_number rank dense_rank year month dayofmonth hour minute length size datediff"
_FIXED_TYPES = dict.fromkeys(_OF_INTS.split(), dt.INT) | {"count": dt.BIGINT}
_MANY_ROWS = re.compile("explode|inline|stack|json_tuple|window")


def cast(form: Form, kind: Any, is_trying: bool) -> Form:
    """A cast may be of a value whose type is the same in every schema."""
    if form[0] == "value" and form[1].type is dt.INT and kind in (dt.BIGINT, dt.DOUBLE):
        if (number := getattr(form[1], "value", None)) is not None:
            return ("value", literal(float(number) if kind is dt.DOUBLE else number, kind))
    call = form[1][1] if form[0] == "Windowed" else form
    return form if _FIXED_TYPES.get(call[0]) is kind else ("cast", form, kind, is_trying)


def applied(name: str, args: list[Form]) -> Form:
    if name == "not" and (opposite := _OPPOSITES.get(args[0][0])):
        if args[0][0] in ("and", "or"):
            return applied(opposite, [applied("not", [x]) for x in args[0][1]])
        return applied(opposite, list(args[0][1]))
    if name in (">", ">="):
        return (name.replace(">", "<"), tuple(args[::-1]))
    if name in ("and", "or"):
        if not all(x[0] in _TESTS for x in args):  # text would be cast here, but not by `filter`
            return (f"{name} of anything", tuple(args))
        return (name, frozenset(y for x in args for y in (x[1] if x[0] == name else [x])))
    return (name, frozenset(args) if name in ("=", "!=", "<=>") else tuple(args))


def _parts(form: Any) -> Iterator[Any]:
    yield form
    for part in form if isinstance(form, tuple | frozenset) else ():
        yield from _parts(part)


def mentions(form: Any, names: Sequence[str]) -> bool:
    words = {x.lower() for x in _parts(form) if isinstance(x, str)}
    return "star" in words or any(name.lower() in words for name in names)


def is_of_one_row(form: Form) -> bool:
    return not any(isinstance(x, str) and _MANY_ROWS.search(x.lower()) for x in _parts(form))


def with_free_joins(outline: Form) -> Any:
    """Forget which side of an inner join is the left one, where only aggregates follow it.

    That decides the order of its columns and the types of its keys, so no step may read those.
    """
    columns = tuple(x for x in _parts(outline) if isinstance(x, tuple) and x[:1] == ("column",))

    def freed(form: Any) -> Any:
        if isinstance(form, tuple | frozenset):
            form = type(form)(map(freed, form))
        match form:
            case ("agg", ("groupBy", ("join", left, right, on, "inner"), *keys), *values):
                names = [x[1].strip("'") if x[0] == "constant" else "" for x in on[1:]]
                taken = list(_parts((*keys, *values)))
                is_sided = any(x[1] for x in columns if x in taken)
                is_plain = all(map(str.isidentifier, names)) and not is_sided
                is_named = all(x[0] not in ("constant", "dict") for x in values[0][1:])
                if is_plain and is_named and not mentions((columns, *keys, *values), names):
                    return ("agg of a join", frozenset([left, right]), on, *keys, *values)
        return form

    return freed(outline)


def _unimplied(tests: frozenset[Form]) -> frozenset[Form]:
    """No row passes a comparison with a null, so it needs no test for one besides."""
    compared = (tuple(x[1])[: 1 if x[0] == "in" else 2] for x in tests if x[0] in _STRICT)
    return tests - {("isnotnull", (operand,)) for pair in compared for operand in pair}


def filtered(form: Form, tests: frozenset[Form]) -> Form:
    """Each test goes below the new columns that it does not read, and joins the tests there."""
    if not tests:
        return form
    if form[0] == "filter":
        return filtered(form[1], form[2] | tests)
    if form[0] == "with" and is_of_one_row(form[3]):
        below = frozenset(x for x in tests if not mentions(x, [form[2]]))
        form, tests = ("with", filtered(form[1], below), *form[2:]), tests - below
    return ("filter", form, _unimplied(tests)) if tests else form
