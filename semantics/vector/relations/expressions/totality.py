"""Which expressions cannot fail. Only those may be computed on other rows than the text says."""

import functools
from typing import Any, NoReturn

from flowlaw.semantics.vector.relations.vectors import Vector, from_python, is_exact
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.functions import casts, row_functions
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Call, Expr

_ALWAYS = frozenset(
    "and or not isnull isnan = <=> < <= case coalesce greatest least & | ^ sqrt now "
    "upper lower length substring contains startswith endswith concat_text "
    "year quarter month dayofmonth dayofweek weekday dayofyear weekofyear days_between".split()
)


class _Fails(Exception):
    pass


class _Trial(row_functions.Context):
    def failed(self, error: Exception, expr: Expr, operands: Any = ()) -> NoReturn:
        raise _Fails


@functools.lru_cache(maxsize=4096)
def constant(expr: Expr) -> Vector | None:
    """Return the one value of a constant, unless computing it fails."""
    if not (isinstance(expr, x.Literal | Call) and row_functions.is_constant(expr)):
        return None
    try:
        return from_python([row_functions.compiled(expr)((), _Trial())], expr.type)
    except (_Fails, FlowlawError, Refused):
        return None


@functools.lru_cache(maxsize=4096)
def is_total(expr: Expr) -> bool:
    if isinstance(expr, x.Ref | x.Outer) or constant(expr) is not None:
        return True
    return isinstance(expr, Call) and _has_every_value(expr) and all(map(is_total, expr.args))


def _has_every_value(call: Call) -> bool:
    kind, is_lenient = call.type, call.settings.is_lenient
    match call.name, call.args:
        case "+" | "-" | "*", _:
            is_roomy = kind.name == "decimal" and kind.precision < dt.MOST_DIGITS
            return kind.is_floating or is_roomy or is_lenient
        case "negative" | "abs", _:
            return kind.is_numeric and (is_lenient or not kind.is_integral)
        case "/" | "%" | "pmod", (_, divisor):
            is_safe = kind.is_floating or (kind.is_integral and call.name != "/")
            known = constant(divisor)
            return is_lenient or (is_safe and known is not None and bool(known.values[0]))
        case "cast", (value,):
            source = value.type
            is_number = is_exact(source) or source.is_floating
            is_time = source.is_moment and kind.is_moment and call.settings.zone == "UTC"
            return casts.is_lossless(source, kind) or (is_number and kind.is_floating) or is_time
        case "like", (_, x.Literal(value=str(pattern))):
            return "\\" not in pattern
    return call.name in _ALWAYS
