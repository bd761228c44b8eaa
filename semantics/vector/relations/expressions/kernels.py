"""Functions of Spark SQL on whole arrays.

A kernel ignores nulls. It returns its values, and the rows that it leaves to the function table,
such as those that overflow. It returns None for types that it does not cover.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import codes, vectors
from flowlaw.semantics.vector.relations.expressions import numbers
from flowlaw.semantics.vector.relations.expressions.numbers import EXACT_IN_A_DOUBLE, Exact
from flowlaw.semantics.vector.relations.vectors import DAY, DAYS, Vector, is_exact
from flowlaw.spec.functions import casts
from flowlaw.spec.functions.registry import F
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call

Result = tuple[Vector, Array | None] | None
KERNELS: dict[str, Callable[..., Result]] = {}
_TIME_UNITS = {"year": "Y", "month": "M", "day": "D", "hour": "h", "minute": "m", "second": "s"}
_COMPARISONS = {"=": operator.eq, "<=>": operator.eq, "<": operator.lt, "<=": operator.le}


def _kernel(names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        KERNELS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def _plain(kind: DataType, values: Any, size: int, doubtful: Any = None) -> Result:
    """`values` may be one value, which stands for all rows."""
    if kind is dt.FLOAT:
        values = np.asarray(values).astype(np.float32).astype(np.float64)
    found = Vector(kind, vectors.stretched(values, size))
    return found, None if doubtful is None else vectors.stretched(doubtful, size)


def _fitted(number: Exact, call: Call, size: int, doubtful: Array | None = None) -> Result:
    found, outside = numbers.fitted(number, call.type, size)
    return (
        found,
        doubtful if outside is None else outside if doubtful is None else outside | doubtful,
    )


# Logic


@_kernel("not")
def _not(call: Call, a: Vector) -> Result:
    return _plain(call.type, ~a.values, len(a))


@_kernel("isnull")
def _is_null(call: Call, a: Vector) -> Result:
    return _plain(call.type, ~a.present, len(a))


@_kernel("isnan")
def _is_nan(call: Call, a: Vector) -> Result:
    return _plain(call.type, np.isnan(a.values) & a.present, len(a))


def _of_floats(name: str, a: Any, b: Any) -> Any:
    """NaN is the greatest float, and equals itself."""
    found = _COMPARISONS[name](a, b)
    if not (is_top := np.isnan(b)).any():
        return found
    return found | (is_top if name == "<=" else is_top & (np.isnan(a) != (name == "<")))


def _of_words(name: str, a: Vector, b: Vector) -> Any:
    holds = _COMPARISONS[name]
    if vectors.is_text(a.type) and (a.is_constant or b.is_constant):
        one, other = (a, vectors.compacted(b)) if a.is_constant else (b, vectors.compacted(a))
        assert one.words is not None and other.words is not None
        pair = one.words[one.values[:1]], other.words
        return holds(*(pair if one is a else pair[::-1])).take(other.values)
    both = vectors.concatenated([a, b])
    ranks = codes.of_equality(both).values if holds is operator.eq else codes.ranks(both)
    return holds(ranks[: len(a)], ranks[len(a) :])


@_kernel("= <=> < <=")
def _compared(call: Call, a: Vector, b: Vector) -> Result:
    if is_exact(a.type) and is_exact(b.type) and a.type.scale != b.type.scale:
        left, right = numbers.at_one_scale(Exact.of(a), Exact.of(b))
        found = _COMPARISONS[call.name](left.digits, right.digits)
    elif a.type.name != b.type.name:
        return None
    elif a.words is not None:
        found = _of_words(call.name, a, b)
    elif a.type.is_floating:
        found = _of_floats(call.name, a.operand, b.operand)
    else:
        found = _COMPARISONS[call.name](a.operand, b.operand)
    if call.name == "<=>" and (a.valid is not None or b.valid is not None):
        found = (a.present == b.present) & (found | ~a.present)
    return _plain(call.type, found, len(a))


def among(value: Vector, options: Vector) -> Vector:
    """Return whether each text or whole number is one of `options`."""
    if options.words is None:
        return Vector(dt.BOOLEAN, np.isin(value.values, options.values), value.valid)
    value, wanted = vectors.compacted(value), set(options.to_python())
    assert value.words is not None
    marks = np.fromiter(map(wanted.__contains__, value.words), bool, len(value.words))
    return Vector(dt.BOOLEAN, marks.take(value.values), value.valid)


@_kernel("greatest least")
def _extreme(call: Call, best: Vector, *others: Vector) -> Result:
    for other in others:
        pair = (best, other) if call.name == "greatest" else (other, best)
        if (is_less := _compared(call.but(name="<", type=dt.BOOLEAN), *pair)) is None:
            return None
        best = vectors.chosen(other.present & (is_less[0].values | ~best.present), other, best)
    return best, None


# Arithmetic


@_kernel("+ - *")
def _ring(call: Call, a: Vector, b: Vector) -> Result:
    operation = {"+": np.add, "-": np.subtract, "*": np.multiply}[call.name]
    if call.type.is_floating:
        return _plain(call.type, operation(a.operand, b.operand), len(a))
    if not is_exact(call.type):
        return None
    left, right = Exact.of(a), Exact.of(b)
    if call.name == "*":
        return _fitted(numbers.product(left, right), call, len(a))
    return _fitted(numbers.added(left, right, operation), call, len(a))


@_kernel("/ div")
def _divided(call: Call, a: Vector, b: Vector) -> Result:
    if call.type is dt.DOUBLE:
        return _plain(call.type, np.divide(a.operand, b.operand), len(a), b.operand == 0)
    if not is_exact(a.type):
        return None
    found = numbers.quotient(Exact.of(a), Exact.of(b), call.type.scale, call.name == "/")
    return _fitted(found, call, len(a), b.values == 0)


@_kernel("% pmod")
def _remainder(call: Call, a: Vector, b: Vector) -> Result:
    if not is_exact(call.type):
        return None
    divisor = Exact.of(b)
    found = numbers.remainder(Exact.of(a), divisor)
    if call.name == "pmod":
        lifted = numbers.remainder(numbers.added(found, divisor), divisor)
        found = lifted._replace(digits=np.where(found.digits < 0, lifted.digits, found.digits))
    return _fitted(found, call, len(a), b.values == 0)


@_kernel("negative abs")
def _signed(call: Call, a: Vector) -> Result:
    operation = np.negative if call.name == "negative" else np.abs
    if call.type.is_floating:
        return _plain(call.type, operation(a.values), len(a))
    if not is_exact(call.type):
        return None
    number = Exact.of(a)
    return _fitted(number._replace(digits=operation(number.holding(0))), call, len(a))


@_kernel("& | ^")
def _bitwise(call: Call, a: Vector, b: Vector) -> Result:
    operation = {"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor}[call.name]
    return _plain(call.type, operation(a.values, b.values), len(a))


@_kernel("sqrt")
def _root(call: Call, a: Vector) -> Result:
    return _plain(call.type, np.sqrt(a.values), len(a))


@_kernel("round")
def _rounded(call: Call, a: Vector) -> Result:
    places = call.detail
    if not 0 <= places <= 15 or call.settings.is_postgres:
        return None
    if is_exact(a.type):
        return _fitted(Exact.of(a).at_scale(min(places, a.type.scale)), call, len(a))
    if a.type is not dt.DOUBLE:
        return None
    # Spark rounds a double's shortest digits, which may lie on the other side of a half.
    scaled = a.values * 10.0**places
    nearest = np.rint(scaled)
    is_clear = (np.abs(scaled - nearest) < 0.499) & (np.abs(scaled) < 2**40)
    return _plain(call.type, nearest / 10.0**places + 0.0, len(a), ~is_clear)


@_kernel("floor ceil")
def _to_whole(call: Call, a: Vector) -> Result:
    if not (a.type.is_floating and call.type is dt.BIGINT):
        return None
    return _from_floats(
        call.type, np.floor(a.values) if call.name == "floor" else np.ceil(a.values)
    )


def _from_floats(kind: DataType, wholes: Array) -> Result:
    fits = np.abs(wholes) < min(kind.bounds.stop, EXACT_IN_A_DOUBLE)
    return _plain(kind, np.where(fits, wholes, 0).astype(np.int64), len(wholes), ~fits)


# Casts and times


@_kernel("cast")
def _cast(call: Call, a: Vector) -> Result:
    source, target, size = a.type, call.type, len(a)
    if source is dt.BOOLEAN and target.is_integral:
        return _plain(target, a.values.astype(np.int64), size)
    if is_exact(source) and is_exact(target):
        if source.scale == target.scale and casts.is_lossless(source, target):
            return Vector(target, a.values), None
        number = Exact.of(a)
        if target.is_integral and source.scale and not call.settings.is_postgres:
            number = numbers.quotient(number, numbers.whole(1), 0, is_rounded=False)
        return _fitted(number, call, size)
    if target.is_floating and (is_exact(source) or source.is_floating):
        return _plain(target, a.values if source.is_floating else Exact.of(a).as_doubles(), size)
    if source.is_floating and target.is_integral and not call.settings.is_postgres:
        return _from_floats(target, np.trunc(a.values))
    is_zoned = dt.TIMESTAMP in (source, target) and call.settings.zone != "UTC"
    if not (source.is_moment and target.is_moment) or is_zoned:
        return None
    if source is dt.DATE:
        return _plain(target, np.multiply(a.values, DAY, dtype=np.int64), size)
    return _plain(target, a.values // DAY if target is dt.DATE else a.values, size)


@_kernel("plus_days")
def _plus_days(call: Call, day: Vector, count: Vector) -> Result:
    found = np.add(day.values, count.values, dtype=np.int64)
    return _plain(call.type, found, len(day), (found < DAYS.start) | (found >= DAYS.stop))


@_kernel("days_between")
def _days_between(call: Call, end: Vector, start: Vector) -> Result:
    return _plain(call.type, np.subtract(end.values, start.values, dtype=np.int64), len(end))


@_kernel("hour minute second")
def _on_the_clock(call: Call, moment: Vector) -> Result:
    if call.settings.zone != "UTC":
        return None
    seconds, count = {"hour": (3600, 24), "minute": (60, 60), "second": (1, 60)}[call.name]
    return _plain(call.type, moment.values // (seconds * 10**6) % count, len(moment))


@_kernel("date_trunc")
def _truncated(call: Call, unit: Vector, moment: Vector) -> Result:
    name = unit.take(slice(0, 1)).to_python()[0]
    code = _TIME_UNITS.get((name or "").lower())
    if code is None or not unit.is_constant or call.settings.zone != "UTC":
        return None
    found = vectors.as_moments(moment).astype(f"M8[{code}]").astype("M8[us]")
    return _plain(call.type, found.view(np.int64), len(moment))


@_kernel("unix_seconds unix_millis unix_micros")
def _since_epoch(call: Call, moment: Vector) -> Result:
    unit = {"unix_seconds": 10**6, "unix_millis": 10**3, "unix_micros": 1}[call.name]
    return _plain(call.type, moment.values // unit, len(moment))
