"""Aggregates of the distribution of values: percentiles, modes, and counts that are estimated."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from flowlaw.spec.functions import hashes
from flowlaw.spec.functions.aggregates import REDUCTIONS, Reduction, aggregation
from flowlaw.spec.functions.casts import cast
from flowlaw.spec.functions.registry import DEFAULTS, apply, expected, require_count, rule
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import ordering
from flowlaw.spec.relations.expressions import Aggregation, Expr
from flowlaw.spec.relations.failures import IN_CHECK, OutOfModel, fail, mismatch, reject
from flowlaw.spec.relations.settings import Settings

SMALL_SUMMARY = 4_000  # rows, up to which an approximate percentile has them all
# From HyperLogLog++, for 16 registers and more: up to here the empty ones give the estimate.
_THRESHOLDS = (10, 20, 40, 80, 220, 400, 900, 1800, 3100, 6500, 15500, 20000, 50000, 120000, 350000)

# Percentiles


def _percentiles(call: Aggregation, values: list[Any]) -> Any:
    shares, is_descending = call.detail
    if call.args[2:]:
        if any(count < 0 for _, count in values):
            fail("NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION", "a frequency is negative")
        if sum(count for _, count in values) > 10**6:
            raise OutOfModel("frequencies this high")
        values = [value for value, count in values for _ in range(count)]
    values = sorted(values, key=ordering.key_of(call.args[1].type), reverse=is_descending)
    if call.name == "percentile_approx" and len(values) > SMALL_SUMMARY:
        raise OutOfModel("an approximate percentile of this many rows")

    def at(share: float) -> Any:
        if call.name != "percentile":
            return values[max(math.ceil(share * len(values)), 1) - 1]
        low, high = math.floor(place := share * (len(values) - 1)), math.ceil(place)
        if values[low] == values[high]:
            return values[low]
        return (high - place) * values[low] + (place - low) * values[high]

    return (tuple(map(at, shares)) if isinstance(shares, tuple) else at(shares)) if values else None


def _percentile(
    name: str, settings: Settings, args: Sequence[Expr], shares: Expr, is_descending: bool = False
) -> Expr:
    if is_list := shares.type.name == "array":
        shares = cast(settings, shares, dt.array(dt.DOUBLE))
    given = constant(shares if is_list else expected(name, settings, shares, "double"))
    each = given if is_list and given is not None else [given]
    if not all(share is not None and 0 <= share <= 1 for share in each):
        mismatch("VALUE_OUT_OF_RANGE", "a percentage lies between 0 and 1")
    if not each:
        raise OutOfModel("an empty list of percentages")
    kind = dt.array(args[0].type, False) if is_list else args[0].type
    return aggregation(name, settings, args, kind, (given, is_descending))


@rule("percentile_approx approx_percentile")
def _approximate(
    settings: Settings, value: Expr, shares: Expr, accuracy: Expr | None = None
) -> Expr:
    name = "percentile_approx"
    if accuracy and (constant(expected(name, settings, accuracy, "integral")) or 0) < 10_000:
        raise OutOfModel("an accuracy below the default")
    is_plain = value.type.is_moment or value.type.is_interval
    value = value if is_plain else expected(name, settings, value, "numeric")
    return _percentile(name, settings, [value], shares)


@rule("percentile")
def _exact(settings: Settings, value: Expr, shares: Expr, frequency: Expr = x.ONE) -> Expr:
    counts = [] if frequency is x.ONE else [expected("percentile", settings, frequency, "integral")]
    value = expected("percentile", settings, value, "double")
    return _percentile("percentile", settings, [value, *counts], shares)


for _name in ("percentile", "percentile_disc", "percentile_approx"):
    REDUCTIONS[_name] = Reduction(_percentiles)
DEFAULTS["percentile"] = [None, None, "1"]
DEFAULTS["percentile_approx"] = DEFAULTS["approx_percentile"] = [None, None, "10000"]
rule("median")(lambda s, value: apply("percentile", s, value, x.literal(0.5, dt.DOUBLE)))


@rule("percentile_cont percentile_disc")
def _without_group(_: Settings, _share: Expr) -> Expr:
    reject("INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING", "It needs WITHIN GROUP")


# Modes


def _commonest(_: Aggregation, values: list[Any]) -> Any:
    """A check tries each winner of a tie, but a test would rely on one."""
    (value, count), *others = Counter(values).most_common(2)
    if others and others[0][1] == count and not IN_CHECK.get():
        raise OutOfModel("Spark's choice among values that are equally common")
    return value


def _first_commonest(call: Aggregation, values: list[Any]) -> Any:
    values = sorted(values, key=ordering.key_of(call.type), reverse=call.detail)
    return Counter(values).most_common(1)[0][0]


REDUCTIONS["mode"] = Reduction(_commonest, is_in_order=True)
REDUCTIONS["least_mode"] = Reduction(_first_commonest)


@rule("mode")
def _mode(settings: Settings, value: Expr, is_settled: Expr = x.FALSE) -> Expr:
    if is_settled.type is not dt.BOOLEAN or constant(is_settled) is None:
        mismatch("UNEXPECTED_INPUT_TYPE", "whether `mode` is deterministic is true or false")
    name = "least_mode" if constant(is_settled) else "mode"
    return aggregation(name, settings, [value], value.type, False)


# WITHIN GROUP


def _joined_in_order(call: Aggregation, rows: list[Any]) -> Any:
    separator, directions = call.detail
    pairs = [(row[1:], row[0]) for row in rows if row[0] is not None]
    pairs = ordering.in_order(pairs, [key.type for key in call.args[2:]], directions)
    return separator.join(value for _, value in pairs) if pairs else None


REDUCTIONS["listagg_in_order"] = Reduction(_joined_in_order, skips_nulls=False, is_in_order=True)


def within_group(
    name: str,
    settings: Settings,
    args: Sequence[Expr],
    keys: Sequence[Expr],
    directions: tuple[x.Direction, ...],
    is_distinct: bool,
) -> Expr:
    condition, is_descending = "INVALID_WITHIN_GROUP_EXPRESSION", directions[0].is_descending
    if name in ("listagg", "string_agg"):
        plain: Any = apply(name, settings, *args)
        if is_distinct and [*keys] != [plain.args[1]]:
            raise OutOfModel("DISTINCT with an order by anything but the text")
        args, detail = [plain.args[1], *keys], (plain.detail, directions)
        return aggregation("listagg_in_order", settings, args, plain.type, detail)
    if name not in ("mode", "percentile_cont", "percentile_disc"):
        condition = "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX"
        reject(condition, f"`{name}` takes no WITHIN GROUP")
    if is_distinct:
        reject(f"{condition}.DISTINCT_UNSUPPORTED", f"`{name}` takes no DISTINCT")
    if keys[1:] or (name == "mode" and args):
        reject(f"{condition}.WRONG_NUM_ORDERINGS", f"`{name}` takes its values from one key")
    if name == "mode":
        return aggregation("least_mode", settings, keys, keys[0].type, is_descending)
    require_count(name, len(args), 1, 1)
    value = expected(name, settings, keys[0], "double")
    return _percentile(name.removesuffix("_cont"), settings, [value], args[0], is_descending)


# Counts


def _estimate(call: Aggregation, values: list[Any]) -> int:
    """HyperLogLog++, but for the counts that it corrects by its tables of bias."""
    bits, ranks = call.detail, dict[int, int]()
    for value in values:
        place, rest = divmod(hashes.long_hash(value, call.args[1].type), 2 ** (64 - bits))
        ranks[place] = max(ranks.get(place, 0), 65 - bits - rest.bit_length())
    size: int = 2**bits
    if empty := size - len(ranks):
        if (count := size * math.log(size / empty)) <= _THRESHOLDS[bits - 4]:
            return math.floor(count + 0.5)
    factor = {4: 0.673, 5: 0.697, 6: 0.709}.get(bits, 0.7213 / (1 + 1.079 / size))
    count = factor * size * size / (empty + sum(2.0**-rank for rank in ranks.values()))
    if count < 5 * size:
        raise OutOfModel(f"an estimate of {_THRESHOLDS[bits - 4]} to {5 * size} distinct values")
    return math.floor(count + 0.5)


REDUCTIONS["approx_count_distinct"] = Reduction(_estimate, has_empty_value=True)


@rule("approx_count_distinct")
def _distinct_count(settings: Settings, value: Expr, error: Expr | None = None) -> Expr:
    if error and not (error.type is dt.DOUBLE or error.type.is_decimal):
        mismatch("UNEXPECTED_INPUT_TYPE", "the error of an estimate is a double")
    share = float(constant(error) or 0) if error else 0.05
    if not 0.0025 < share < 0.39 or value.type.has_map:
        raise OutOfModel("this error or type of an estimate")
    bits = math.ceil(2 * math.log(1.106 / share) / math.log(2))
    return aggregation("approx_count_distinct", settings, [value], dt.BIGINT, bits)
