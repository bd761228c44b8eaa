"""The type that two types meet in."""

import functools
from collections.abc import Sequence

from flowlaw.spec.functions.registry import RULES
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import mismatch, reject
from flowlaw.spec.relations.settings import Settings

_NUMBERS = (dt.TINYINT, dt.SMALLINT, dt.INT, dt.BIGINT, dt.FLOAT, dt.DOUBLE)
_DIGITS = {dt.TINYINT: (3, 0), dt.SMALLINT: (5, 0), dt.INT: (10, 0), dt.BIGINT: (20, 0)}
_DIGITS |= {dt.FLOAT: (14, 7), dt.DOUBLE: (30, 15)}
_MOMENTS = (dt.DATE, dt.TIMESTAMP_NTZ, dt.TIMESTAMP)


def cast(settings: Settings, expr: Expr, kind: DataType) -> Expr:
    return RULES["cast"](settings, expr, kind)


def as_decimal(kind: DataType) -> DataType:
    return kind if kind.is_decimal else dt.decimal(*_DIGITS[kind])


def narrowed(settings: Settings, expr: Expr, other: Expr) -> Expr:
    """Beside a decimal, a whole literal has just the digits that it shows."""
    is_whole = isinstance(expr, x.Literal) and expr.type.is_integral and expr.value is not None
    if is_whole and other.type.name == "decimal" and expr.type is not dt.TINYINT:
        return cast(settings, expr, dt.decimal(len(str(abs(expr.value))), 0))  # type: ignore[attr-defined]
    return expr


def _wider_number(settings: Settings, a: DataType, b: DataType) -> DataType:
    if not (a.is_decimal or b.is_decimal):
        widest = max(a, b, key=_NUMBERS.index)
        return dt.DOUBLE if widest is dt.FLOAT and settings.is_ansi else widest
    if a.is_floating or b.is_floating:
        return dt.DOUBLE
    if settings.is_postgres:
        return dt.NUMERIC
    a, b = as_decimal(a), as_decimal(b)
    whole, scale = max(a.precision - a.scale, b.precision - b.scale), max(a.scale, b.scale)
    scale = min(scale, dt.MOST_DIGITS - whole)
    return dt.decimal(whole + scale, scale)


def _with_string(settings: Settings, other: DataType) -> DataType | None:
    if other.is_nested or other.is_interval or other is dt.CALENDAR:
        return None
    if not settings.is_ansi:
        return None if other in (dt.BOOLEAN, dt.BINARY) else dt.STRING
    if other.is_numeric and not settings.is_postgres:
        return dt.BIGINT if other.is_integral else dt.DOUBLE
    return other


def wider(settings: Settings, a: DataType, b: DataType) -> DataType | None:
    if a is b or dt.VOID in (a, b):
        return a if b is dt.VOID else b
    if a.is_numeric and b.is_numeric:
        return _wider_number(settings, a, b)
    if a.is_moment and b.is_moment:
        return max(a, b, key=_MOMENTS.index)
    if dt.STRING in (a, b):
        return _with_string(settings, a if b is dt.STRING else b)
    if a.name != b.name or len(a.parts) != len(b.parts):
        return None
    if a.name == "time":
        return max(a, b, key=lambda kind: kind.precision)
    if a.is_interval:
        return a.but(precision=min(a.precision, b.precision), scale=max(a.scale, b.scale))
    parts = tuple(filter(None, map(functools.partial(wider, settings), a.parts, b.parts)))
    if len(parts) < len(a.parts) or [*map(settings.key, a.names)] != [*map(settings.key, b.names)]:
        return None
    return a.but(parts=parts, nulls=tuple(map(max, a.nulls, b.nulls)))


def tightest(settings: Settings, a: DataType, b: DataType) -> DataType | None:
    """As `wider`, but no text is cast, and no decimal changes its digits."""
    if a is b or dt.VOID in (a, b):
        return wider(settings, a, b)
    if a.is_nested and a.name == b.name:
        is_tight = all(map(functools.partial(tightest, settings), a.parts, b.parts))
        return wider(settings, a, b) if is_tight else None
    found = None if dt.STRING in (a, b) else wider(settings, a, b)
    if a.is_decimal or b.is_decimal:
        return found if found in (a, b) and (a.is_integral or b.is_integral) else None
    return found


def widest(settings: Settings, kinds: Sequence[DataType]) -> DataType | None:
    found: DataType | None = dt.VOID
    # Without ANSI mode, a string takes in types that would not meet each other.
    for kind in kinds if settings.is_ansi else sorted(kinds, key=lambda k: k is not dt.STRING):
        found = found and wider(settings, found, kind)
    return found


def unified(name: str, settings: Settings, args: Sequence[Expr]) -> list[Expr]:
    if (kind := widest(settings, [arg.type for arg in args])) is None:
        kinds = ", ".join(f'"{arg.type.sql}"' for arg in args)
        mismatch("DATA_DIFF_TYPES", f"the arguments of `{name}` must have one type, not {kinds}")
    return [cast(settings, arg, kind) for arg in args]


def unpivoted(settings: Settings, columns: Sequence[Expr]) -> list[Expr]:
    """As `unified`, but no text meets another type."""
    kinds = [column.type for column in columns if column.type is not dt.VOID]
    if len({kind is dt.STRING for kind in kinds}) > 1 or widest(settings, kinds) is None:
        reject("UNPIVOT_VALUE_DATA_TYPE_MISMATCH", "The value columns have no common type")
    return unified("unpivot", settings, columns)


def anonymous(kind: DataType) -> DataType:
    parts = tuple(map(anonymous, kind.parts))
    return kind.but(parts=parts, names=tuple(map(str, range(len(kind.names))))) if parts else kind


def can_ignore_names(settings: Settings, kinds: Sequence[DataType]) -> bool:
    """Spark compares structs whose fields have other names, but then it casts none of them."""
    is_alike = settings.is_postgres or len({anonymous(kind).bare for kind in kinds}) == 1
    return is_alike or widest(settings, kinds) is not None


def comparable(name: str, settings: Settings, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    a, b = narrowed(settings, a, b), narrowed(settings, b, a)
    kinds = {a.type, b.type}
    is_nested = a.type.is_nested and b.type.is_nested
    kind = (tightest if is_nested else wider)(settings, anonymous(a.type), anonymous(b.type))
    for loose in (dt.STRING, dt.BOOLEAN) if not settings.is_ansi and len(kinds) == 2 else ():
        other = a.type if b.type is loose else b.type
        if loose is dt.STRING and loose in kinds and other is not dt.VOID and not other.is_nested:
            kind = dt.DOUBLE if other.is_decimal else other
        elif loose in kinds and other.is_numeric and name in ("=", "<=>"):
            kind = other
    if kind is None or (is_nested and not can_ignore_names(settings, [a.type, b.type])):
        shown = f'"{a.type.sql}" and "{b.type.sql}"'
        mismatch("BINARY_OP_DIFF_TYPES", f"the two sides of {name} have the types {shown}")
    require_orderable(name, kind)
    return cast(settings, a, kind), cast(settings, b, kind)


def require_orderable(name: str, kind: DataType) -> None:
    if any(part.name in ("map", "interval", "variant") for part in kind.within()):
        mismatch("INVALID_ORDERING_TYPE", f'`{name}` cannot order values of type "{kind.sql}"')
