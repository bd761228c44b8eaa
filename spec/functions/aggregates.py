"""Functions of many rows: aggregates, and those that need a window."""

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.casts import EXACT, cast
from flowlaw.spec.functions.operators import condition, in_range, quotient
from flowlaw.spec.functions.registry import DEFAULTS, apply, expected, require_count, rule
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Aggregation, Expr
from flowlaw.spec.relations.failures import IN_CHECK, OutOfModel, mismatch
from flowlaw.spec.relations.settings import Settings

RANKINGS = frozenset("row_number rank dense_rank percent_rank cume_dist ntile shift".split())
EXACT_ESTIMATES = 10  # distinct values, up to which Spark's estimate is taken to be the count
SMALL_SUMMARY = 4_000  # rows, up to which an approximate percentile has them all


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
        if name in ("min", "max", "min_by", "max_by", "collect_set"):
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


def _mean(call: Aggregation, values: list[Any]) -> Any:
    if call.type is dt.DOUBLE:
        return _total(list(map(float, values))) / len(values)
    return in_range(call, quotient(_total(values), len(values), call.type))


REDUCTIONS["sum"] = Reduction(lambda call, values: in_range(call, _total(values)))
REDUCTIONS["avg"] = Reduction(_mean)


def _summing(name: str, is_trying: bool) -> Callable[..., Expr]:
    def typing(settings: Settings, value: Expr) -> Expr:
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
        return best(ranked, key=lambda pair: _key(call, 2)(pair[1]), default=[None])[0]

    return pick


for _best in (min, max):
    _define(_best.__name__, "any", None, _extreme(_best))
    _define(
        f"{_best.__name__}_by",
        "any any",
        None,
        _best_by(_best),
        skips_nulls=False,
        is_in_order=True,
    )
rule("bool_and every")(lambda s, test: apply("min", s, expected("bool_and", s, test, "boolean")))
rule("bool_or any some")(lambda s, test: apply("max", s, expected("bool_or", s, test, "boolean")))


def _commonest(_: Aggregation, values: list[Any]) -> Any:
    """A check tries each winner of a tie, but a test would rely on one."""
    (value, count), *others = Counter(values).most_common(2)
    if others and others[0][1] == count and not IN_CHECK.get():
        raise OutOfModel("Spark's choice among values that are equally common")
    return value


REDUCTIONS["mode"] = Reduction(_commonest, is_in_order=True)
REDUCTIONS["least_mode"] = Reduction(
    lambda call, values: Counter(sorted(values, key=_key(call))).most_common(1)[0][0]
)


@rule("mode")
def _mode(settings: Settings, value: Expr, is_settled: Expr = x.FALSE) -> Expr:
    if is_settled.type is not dt.BOOLEAN or constant(is_settled) is None:
        mismatch("UNEXPECTED_INPUT_TYPE", "whether `mode` is deterministic is true or false")
    return aggregation(
        "least_mode" if constant(is_settled) else "mode", settings, [value], value.type
    )


REDUCTIONS["nth"] = Reduction(
    lambda call, values: values[call.detail] if call.detail < len(values) else None,
    skips_nulls=False,
    is_in_order=True,
)


def ignoring_nulls(call: Aggregation) -> Aggregation:
    present = apply("isnotnull", call.settings, call.args[1])
    return call.but(
        args=(apply("and", call.settings, *x.conjuncts(call.args[0]), present), *call.args[1:])
    )


def _nth(settings: Settings, value: Expr, index: int, ignores_nulls: Expr | None) -> Expr:
    if ignores_nulls and ignores_nulls.type is not dt.BOOLEAN:
        mismatch("UNEXPECTED_INPUT_TYPE", "whether nulls are ignored is a boolean")
    found = aggregation("nth", settings, [value], value.type, index)
    return ignoring_nulls(found) if ignores_nulls and constant(ignores_nulls) else found


rule("first first_value")(lambda s, value, skips=None: _nth(s, value, 0, skips))
rule("any_value")(
    lambda s, value, skips=None: _nth(s, value, 0, x.TRUE if s.is_postgres else skips)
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


def _estimate(call: Aggregation, values: list[Any]) -> int:
    if (count := len(_without_repeats(call, values))) > EXACT_ESTIMATES:
        raise OutOfModel(f"an estimate of more than {EXACT_ESTIMATES} distinct values")
    return count


_listed = functools.partial(dt.array, has_nulls=False)
_COLLECTS = {"is_in_order": True, "has_empty_value": True}
_define("collect_list array_agg", "any", _listed, lambda _, values: tuple(values), **_COLLECTS)
_define("collect_set", "any", _listed, _without_repeats, **_COLLECTS)
REDUCTIONS["approx_count_distinct"] = Reduction(_estimate, has_empty_value=True)
rule("approx_count_distinct")(
    lambda s, value, _error=None: aggregation("approx_count_distinct", s, [value], dt.BIGINT)
)

REDUCTIONS["listagg"] = Reduction(lambda call, values: call.detail.join(values), is_in_order=True)
DEFAULTS["listagg"] = DEFAULTS["string_agg"] = [None, "NULL"]


@rule("listagg string_agg")
def _listagg(settings: Settings, value: Expr, separator: Expr = x.NULL) -> Expr:
    kind, nothing = ("binary", b"") if value.type is dt.BINARY else ("string", "")
    value, separator = (expected("listagg", settings, e, kind) for e in (value, separator))
    return aggregation("listagg", settings, [value], value.type, constant(separator) or nothing)


# Statistics


def _moments(values: Sequence[float]) -> tuple[float, float, float]:
    """The sums of the second to fourth powers of the deviations, rounded as in one task."""
    mean = m2 = m3 = m4 = 0.0
    for count, value in enumerate(values, 1):
        step = (gap := value - mean) / count
        mean += step
        m2 += gap * (gap - step)
        m3 = m3 - 3 * step * m2 + gap * (gap * gap - step * step)
        cubes = gap * (gap * gap) - step * (step * step)
        m4 = m4 - 4 * step * m3 - 6 * (step * step) * m2 + gap * cubes
    return m2, m3, m4


def _spread(is_sample: bool, is_root: bool) -> Callable[..., float | None]:
    def spread(_: Aggregation, values: list[float]) -> float | None:
        if len(values) == is_sample:
            return None
        variance = _moments(values)[0] / (len(values) - is_sample)
        return math.sqrt(variance) if is_root else variance

    return spread


def _shape(call: Aggregation, values: list[float]) -> float | None:
    m2, m3, m4 = _moments(values)
    if m2 == 0:
        return None
    if m2 * m2 * m2 == 0:
        raise OutOfModel("a spread this small")
    if call.name == "skewness":
        return math.sqrt(len(values)) * m3 / math.sqrt(m2 * m2 * m2)
    return len(values) * m4 / (m2 * m2) - 3


def _comoment(pairs: list[Any]) -> float:
    left = right = total = 0.0
    for count, (a, b) in enumerate(pairs, 1):
        left += (gap := a - left) / count
        right += (b - right) / count
        total += gap * (b - right)
    return total


def _correlation(_: Aggregation, pairs: list[Any]) -> float | None:
    spread = math.sqrt(math.prod(_comoment([(p[i], p[i]) for p in pairs]) for i in (0, 1)))
    if len(pairs) > 1 and spread == 0:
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


def _percentiles(call: Aggregation, values: list[Any]) -> Any:
    values = sorted(values, key=_key(call))

    def at(share: float) -> Any:
        if call.name == "percentile_approx":
            if len(values) > SMALL_SUMMARY:
                raise OutOfModel("an approximate percentile of this many rows")
            return values[max(math.ceil(share * len(values)), 1) - 1]
        low, high = math.floor(place := share * (len(values) - 1)), math.ceil(place)
        if values[low] == values[high]:
            return values[low]
        return (high - place) * values[low] + (place - low) * values[high]

    return tuple(map(at, call.detail)) if isinstance(call.detail, tuple) else at(call.detail)


def _percentile(name: str, settings: Settings, value: Expr, shares: Expr) -> Expr:
    is_list = shares.type.name == "array"
    given = constant(cast(settings, shares, dt.array(dt.DOUBLE) if is_list else dt.DOUBLE))
    if not all(share is not None and 0 <= share <= 1 for share in (given if is_list else [given])):
        mismatch("VALUE_OUT_OF_RANGE", "a percentage lies between 0 and 1")
    return aggregation(
        name, settings, [value], _listed(value.type) if is_list else value.type, given
    )


@rule("percentile_approx approx_percentile")
def _approximate(
    settings: Settings, value: Expr, shares: Expr, accuracy: Expr | None = None
) -> Expr:
    if accuracy is not None and (constant(cast(settings, accuracy, dt.BIGINT)) or 0) < 10_000:
        raise OutOfModel("an accuracy below the default")
    value = (
        value if value.type.is_moment else expected("percentile_approx", settings, value, "numeric")
    )
    return _percentile("percentile_approx", settings, value, shares)


REDUCTIONS["percentile"] = REDUCTIONS["percentile_approx"] = Reduction(_percentiles)
rule("percentile percentile_cont")(
    lambda s, v, shares: _percentile(
        "percentile", s, expected("percentile", s, v, "double"), shares
    )
)
rule("median")(lambda s, value: apply("percentile", s, value, x.literal(0.5, dt.DOUBLE)))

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
        if (distance := constant(expected("lag", settings, offset, "int"))) is None:
            raise OutOfModel("an offset of null")
        rows = sign * distance
        kind = value.type if value.type is not dt.VOID else default.type
        return aggregation(
            "shift", settings, [cast(settings, e, kind) for e in (value, default)], kind, rows
        )

    return typing


rule("lag")(_shifting(-1))
rule("lead")(_shifting(1))
