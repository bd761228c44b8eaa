"""Functions of many rows: aggregates, and those that need a window."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.casts import EXACT, cast
from flowlaw.spec.functions.operators import condition, in_range, quotient
from flowlaw.spec.functions.registry import DEFAULTS, apply, expected, require_count, rule
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.functions.temporal import intervals
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Aggregation, Expr
from flowlaw.spec.relations.failures import OutOfModel, mismatch, refuse
from flowlaw.spec.relations.settings import Settings

DIGITS_OF_A_DOUBLE = 15
RANKINGS = frozenset("row_number rank dense_rank percent_rank cume_dist ntile shift".split())


@dataclass(frozen=True)
class Reduction:
    """`function(call, values)`. With several arguments, the values are tuples."""

    function: Callable[[Aggregation, list[Any]], Any]
    skips_nulls: bool = True
    is_in_order: bool = False  # the order of the rows can change more than last digits
    has_empty_value: bool = False  # otherwise it is null for no rows


REDUCTIONS: dict[str, Reduction] = {}


def aggregation(
    name: str, settings: Settings, args: Sequence[Expr], kind: DataType, detail: Any = None
) -> Aggregation:
    nullable = name == "shift" if name in RANKINGS else not REDUCTIONS[name].has_empty_value
    return Aggregation(kind, nullable, (x.TRUE, *args), name, settings, False, detail)


def _define(
    names: str,
    wanted: str,
    typing: Callable[[DataType], DataType] | DataType | None,
    function: Callable[[Aggregation, list[Any]], Any],
    **how: bool,
) -> None:
    name, kinds = names.split()[0], wanted.split()
    REDUCTIONS[name] = Reduction(function, **how)

    @rule(names)
    def typed(settings: Settings, *args: Expr) -> Expr:
        require_count(name, len(args), len(kinds), len(kinds))
        args = tuple(map(functools.partial(expected, name, settings), args, kinds))
        if name in ("min", "max", "collect_set"):
            coercion.require_orderable(name, args[-1].type)
        kind = typing(args[0].type) if callable(typing) else typing or args[0].type
        return aggregation(name, settings, args, kind)


def _key(call: Aggregation, index: int = 1) -> Callable[[Any], Any]:
    return ordering.key_of(call.args[index].type)


# Counts and sums

REDUCTIONS["count"] = Reduction(lambda _, values: len(values), has_empty_value=True)


@rule("count")
def _count(settings: Settings, *args: Expr) -> Expr:
    require_count("count", len(args), 1, math.inf)
    return aggregation("count", settings, args, dt.BIGINT)


@rule("count_if")
def _count_if(settings: Settings, test: Expr) -> Expr:
    return _count(settings, apply("case", settings, condition("count_if", settings, test), x.ONE))


def _folding(combine: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, values: functools.reduce(combine, values)


def _total(values: list[Any]) -> Any:
    return functools.reduce(EXACT.add if type(values[0]) is Decimal else operator.add, values)


def divides_doubles(call: Aggregation) -> bool:
    """Spark takes the mean of short decimals of their digits as doubles, and so rounds twice."""
    return call.type.name == "decimal" and call.type.precision <= DIGITS_OF_A_DOUBLE


def mean_of_doubles(call: Aggregation, total: Decimal, count: int) -> Any:
    scale = call.args[1].type.scale
    return in_range(call, Decimal(repr(float(total.scaleb(scale)) / count / 10.0**scale)))


def _mean(call: Aggregation, values: list[Any]) -> Any:
    if divides_doubles(call):
        return mean_of_doubles(call, _total(values), len(values))
    if call.type is dt.DOUBLE:
        return _total(list(map(float, values))) / len(values)
    return in_range(call, quotient(_total(values), len(values), call.type))


REDUCTIONS["sum"] = Reduction(lambda call, values: in_range(call, _total(values)))
REDUCTIONS["avg"] = Reduction(_mean)


def _of_intervals(call: Aggregation, values: list[Any]) -> Any:
    total = intervals.count_of(intervals.of_count(call, sum(map(intervals.count_of, values))))
    return intervals.of_count(call, EXACT.divide(total, len(values) if call.detail == "avg" else 1))


REDUCTIONS["intervals"] = Reduction(_of_intervals)


def _summing(name: str, is_trying: bool) -> Callable[..., Expr]:
    def typing(settings: Settings, value: Expr) -> Expr:
        if (kind := value.type).is_interval and not settings.is_postgres:
            widest = dt.MONTHS if kind.name == "months" else dt.DURATION
            own, kind = (
                settings.trying if is_trying else settings,
                widest if name == "avg" else kind,
            )
            return aggregation("intervals", own, [value], kind, name)
        if kind is dt.TIMESTAMP and not settings.is_postgres:
            value = cast(settings, value, dt.DOUBLE)
        value = expected(name, settings, value, "numeric")
        kind, settings = value.type, settings.trying if is_trying else settings
        if kind.is_floating:
            value = cast(settings, value, kind := dt.DOUBLE)
        elif settings.is_postgres and (name == "avg" or kind.is_decimal):
            kind = dt.NUMERIC
        elif settings.is_postgres and kind is dt.BIGINT:
            value = cast(settings, value, kind := dt.NUMERIC)
        elif kind.is_decimal:
            more = (10, 0) if name == "sum" else (4, 4)
            kind = dt.bounded(kind.precision + more[0], kind.scale + more[1])
        else:
            kind = dt.BIGINT if name == "sum" else dt.DOUBLE
        return aggregation(name, settings, [value], kind)

    return typing


for _name, _aliases in {"sum": "sum", "avg": "avg mean"}.items():
    rule(_aliases)(_summing(_name, is_trying=False))
    rule(f"try_{_name}")(_summing(_name, is_trying=True))
_define("product", "double", None, lambda _, values: math.prod(values))
for _name, _combine in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
    _define(f"bit_{_name}", "integral", None, _folding(_combine))

# Picks


def _extreme(best: Callable[..., Any]) -> Callable[..., Any]:
    return lambda call, values: best(values, key=_key(call))


def _best_by(best: Callable[..., Any]) -> Callable[..., Any]:
    def pick(call: Aggregation, pairs: list[Any]) -> Any:
        ranked = [pair for pair in reversed(pairs) if pair[1] is not None]
        if call.detail:
            ranked.sort(key=lambda pair: _key(call, 2)(pair[1]), reverse=best is max)
            keys = [_key(call, 2)(key) for _, key in ranked]
            for i, (value, _) in enumerate(ranked[: call.detail]):
                tied = (other for j, (other, _) in enumerate(ranked) if keys[j] == keys[i])
                if any(other != value for other in tied):  # Spark's heap decides
                    raise OutOfModel("a tie among the best values")
            return tuple(value for value, _ in ranked[: call.detail]) or None
        return best(ranked, key=lambda pair: _key(call, 2)(pair[1]), default=[None])[0]

    return pick


def _ranked_by(name: str) -> Callable[..., Expr]:
    def typing(settings: Settings, value: Expr, key: Expr, count: Expr | None = None) -> Expr:
        coercion.require_orderable(name, key.type)
        if count is None:
            return aggregation(name, settings, [value, key], value.type)
        if not 0 < (most := constant(expected(name, settings, count, "int")) or 0) <= 100_000:
            mismatch("VALUE_OUT_OF_RANGE", f"`{name}` gives from 1 to 100,000 values")
        return aggregation(f"{name}_many", settings, [value, key], dt.array(value.type), most)

    return typing


for _best in (min, max):
    _define(_name := _best.__name__, "any", None, _extreme(_best))
    rule(f"{_name}_by")(_ranked_by(f"{_name}_by"))
    for _own in (f"{_name}_by", f"{_name}_by_many"):
        REDUCTIONS[_own] = Reduction(_best_by(_best), skips_nulls=False, is_in_order=True)
rule("bool_and every")(lambda s, test: apply("min", s, expected("bool_and", s, test, "boolean")))
rule("bool_or any some")(lambda s, test: apply("max", s, expected("bool_or", s, test, "boolean")))


REDUCTIONS["nth"] = REDUCTIONS["any_value"] = Reduction(
    lambda call, values: values[call.detail] if call.detail < len(values) else None,
    skips_nulls=False,
    is_in_order=True,
)


def ignoring_nulls(call: Aggregation) -> Aggregation:
    present = apply("isnotnull", call.settings, call.args[1])
    return call.but(
        args=(apply("and", call.settings, *x.conjuncts(call.args[0]), present), *call.args[1:])
    )


def _nth(settings: Settings, value: Expr, index: int, ignores_nulls: Expr | None) -> Aggregation:
    if ignores_nulls and ignores_nulls.type is not dt.BOOLEAN:
        mismatch("UNEXPECTED_INPUT_TYPE", "whether nulls are ignored is a boolean")
    found = aggregation("nth", settings, [value], value.type, index)
    return ignoring_nulls(found) if ignores_nulls and constant(ignores_nulls) else found


rule("first first_value")(lambda s, value, skips=None: _nth(s, value, 0, skips))
rule("any_value")(  # which is `first`, except under a pivot
    lambda s, v, skips=None: _nth(s, v, 0, x.TRUE if s.is_postgres else skips).but(name="any_value")
)
rule("last last_value")(lambda s, value, skips=None: _nth(s, value, -1, skips))


@rule("nth_value")
def _nth_value(settings: Settings, value: Expr, position: Expr, skips: Expr | None = None) -> Expr:
    if (number := constant(expected("nth_value", settings, position, "int")) or 0) < 1:
        mismatch("VALUE_OUT_OF_RANGE", "the first row has the number 1")
    return _nth(settings, value, number - 1, skips)


# Collections


def _without_repeats(call: Aggregation, values: list[Any]) -> tuple[Any, ...]:
    return tuple({_key(call)(value): value for value in values}.values())


_listed = functools.partial(dt.array, has_nulls=False)
_COLLECTS = {"is_in_order": True, "has_empty_value": True}
_define("collect_list array_agg", "any", _listed, lambda _, values: tuple(values), **_COLLECTS)
_define("collect_set", "any", _listed, _without_repeats, **_COLLECTS)

REDUCTIONS["listagg"] = Reduction(lambda call, values: call.detail.join(values), is_in_order=True)
DEFAULTS["listagg"] = DEFAULTS["string_agg"] = [None, "NULL"]


@rule("listagg string_agg")
def _listagg(settings: Settings, value: Expr, separator: Expr = x.NULL) -> Expr:
    kind, nothing = ("binary", b"") if value.type is dt.BINARY else ("string", "")
    value, separator = (expected("listagg", settings, e, kind) for e in (value, separator))
    return aggregation("listagg", settings, [value], value.type, constant(separator) or nothing)


# Statistics


def _squares(values: Sequence[float]) -> float:
    """The sum of the squares of the deviations, rounded as in one task."""
    mean = total = 0.0
    for count, value in enumerate(values, 1):
        step = (gap := value - mean) / count
        mean += step
        total += gap * (gap - step)
    return total


def _spread(is_sample: bool, is_root: bool) -> Callable[..., float | None]:
    def spread(_: Aggregation, values: list[float]) -> float | None:
        if len(values) == is_sample:
            return None
        variance = _squares(values) / (len(values) - is_sample)
        return math.sqrt(variance) if is_root else variance

    return spread


def _shape(call: Aggregation, values: list[float]) -> float | None:
    """The last digits depend on Spark's partitions, so the moments are taken exactly."""
    if not all(map(math.isfinite, values)):
        return math.nan
    mean = sum(map(Fraction, values)) / len(values)
    m2, m3, m4 = (float(sum((Fraction(v) - mean) ** k for v in values)) for k in (2, 3, 4))
    if m2 == 0:
        return None
    if m2 * m2 * m2 == 0:
        raise OutOfModel("a spread this small")
    if call.name == "skewness":
        return math.sqrt(len(values)) * m3 / math.sqrt(m2 * m2 * m2)
    return round(len(values) * m4 / (m2 * m2), 15) - 3


def _comoment(pairs: list[Any]) -> float:
    left = right = total = 0.0
    for count, (a, b) in enumerate(pairs, 1):
        left += (gap := a - left) / count
        right += (b - right) / count
        total += gap * (b - right)
    return total


def _correlation(_: Aggregation, pairs: list[Any]) -> float | None:
    spread = math.sqrt(math.prod(_comoment([(p[i], p[i]) for p in pairs]) for i in (0, 1)))
    if len(pairs) > 1 and (spread == 0 or any(len({p[i] for p in pairs}) == 1 for i in (0, 1))):
        raise OutOfModel("the correlation with a constant")
    return _comoment(pairs) / spread if len(pairs) > 1 else None


for _names, _function in {
    "stddev_samp stddev std": _spread(True, True),
    "stddev_pop": _spread(False, True),
    "var_samp variance": _spread(True, False),
    "var_pop": _spread(False, False),
    "skewness": _shape,
    "kurtosis": _shape,
}.items():
    _define(_names, "double", None, _function)
_define("covar_pop", "double double", None, lambda _, pairs: _comoment(pairs) / len(pairs))
_define(
    "covar_samp", "double double", None, lambda _, p: _comoment(p) / (len(p) - 1) if p[1:] else None
)
_define("corr", "double double", None, _correlation)

# Functions that need a window


def _rank_type(name: str, settings: Settings) -> DataType:
    if name in ("percent_rank", "cume_dist"):
        return dt.DOUBLE
    return dt.BIGINT if settings.is_postgres else dt.INT


for _name in ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist"):
    rule(_name)(lambda s, *, name=_name: aggregation(name, s, [], _rank_type(name, s)))


@rule("ntile")
def _ntile(settings: Settings, count: Expr = x.ONE) -> Expr:
    if count.type is not dt.INT:
        mismatch("UNEXPECTED_INPUT_TYPE", "`ntile` takes an int")
    if (number := constant(count) or 0) < 1:
        mismatch("VALUE_OUT_OF_RANGE", "`ntile` makes at least one tile")
    return aggregation("ntile", settings, [], dt.INT, number)


def _shifting(sign: int) -> Callable[..., Expr]:
    def typing(
        settings: Settings, value: Expr, offset: Expr = x.ONE, default: Expr = x.NULL
    ) -> Expr:
        whole = "int" if settings.is_postgres else "!int"
        if (distance := constant(expected("lag", settings, offset, whole))) is None:
            raise OutOfModel("an offset of null")
        rows = sign * distance
        kind = value.type if value.type is not dt.VOID else default.type
        is_unlike = default.type.name not in (value.type.name, "void") and not settings.is_postgres
        if is_unlike and (value.type is dt.VOID or kind.is_nested or kind.is_interval):
            refuse("a default of this type in `lag` or `lead`")
        if is_unlike:
            expected("lag", settings, default, "double" if kind.is_numeric else str(kind))
        return aggregation(
            "shift", settings, [cast(settings, e, kind) for e in (value, default)], kind, rows
        )

    return typing


rule("lag")(_shifting(-1))
rule("lead")(_shifting(1))
