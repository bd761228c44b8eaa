"""`DataFrame.stat`, summaries and samples."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.frontends.columns.arguments import require
from flowlaw.spec.frontends.columns.column import Column, StandIn, applied, column_of, spread
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.failures import misuse, refuse

_MEASURES = {"count": "count", "mean": "avg", "stddev": "stddev", "min": "min", "max": "max"}


def _measured(column: Column, kind: dt.DataType, name: str) -> Column:
    number = column.try_cast("double") if kind is dt.STRING else column
    if name.endswith("%"):
        return applied("percentile_approx", number, float(name[:-1]) / 100)
    if name not in _MEASURES:
        refuse(f"the statistic {name}")
    return applied(_MEASURES[name], number if name in ("mean", "stddev") else column)


def summary(df: Any, *statistics: Any) -> Any:
    names = spread(statistics) or ("count", "mean", "stddev", "min", "25%", "50%", "75%", "max")
    items = [(a.name, c) for a, c in df._items() if c.type.is_numeric or c.type is dt.STRING]
    if len({name.lower() for name, _ in items}) < len(items) or any("." in n for n, _ in items):
        refuse("a summary of namesakes, or of a column with a dot in its name,")

    def row(name: str) -> Column:
        cells = (_measured(Column(s.Value(c)), c.type, name).cast("string") for _, c in items)
        return applied("struct", applied("when", True, name), *cells)

    rows = df.agg(applied("array", *map(row, names)).alias("rows"))
    return rows.select(applied("inline", rows[0])).toDF("summary", *(name for name, _ in items))


def describe(df: Any, *cols: Any) -> Any:
    require(spread(cols, list), Sequence[str], "cols")
    return summary(df.select(*cols) if cols else df, *_MEASURES)


def _of_pair(df: Any, function: str, *names: str) -> Any:
    """Spark takes a null for 0 here."""
    sides = (applied("coalesce", df[name].cast("double"), 0.0) for name in names)
    return df.agg(applied(function, *sides)).first()[0]


def corr(df: Any, col1: str, col2: str, method: str | None = None) -> float:
    if method not in (None, "pearson"):
        misuse("VALUE_NOT_PEARSON", "Only 'pearson' is supported", "PySparkValueError")
    return math.nan if (found := _of_pair(df, "corr", col1, col2)) is None else float(found)


def cov(df: Any, col1: str, col2: str) -> float:
    return float(_of_pair(df, "covar_samp", col1, col2) or 0)


def crosstab(df: Any, col1: str, col2: str) -> Any:
    a, b = (applied("coalesce", df[name].cast("string"), "null") for name in (col1, col2))
    counts = df.groupBy(a.alias(f"{col1}_{col2}"))._pivoted(b, None).count()
    return counts.fillna(dict.fromkeys((f"`{name}`" for name in counts.columns[1:]), 0))


def approxQuantile(df: Any, col: Any, probabilities: Sequence[Any], relativeError: Any) -> Any:
    if not isinstance(col, str):
        return [approxQuantile(df, name, probabilities, relativeError) for name in col]
    known = df.select(df[col].cast("double").alias("value")).dropna()
    if relativeError * known.count() >= 1:
        refuse("a quantile whose error may be a row or more")
    shares = [*map(float, probabilities)]
    return known.agg(applied("percentile_approx", known[0], shares)).first()[0] or []


def freqItems(df: Any, cols: Sequence[str], support: Any = None) -> Any:
    """While its summary has room, Spark keeps every value."""
    for name in cols:
        values = df.select(name).distinct()
        if values.count() * (support or 0.01) > 1 or values.dropna().count() < values.count():
            refuse("freqItems of a null, or of more values than it can keep,")
    return df.agg(*(applied("collect_set", df[name]).alias(f"{name}_freqItems") for name in cols))


def sample(df: Any, withReplacement: Any = None, fraction: Any = None, seed: Any = None) -> Any:
    if isinstance(withReplacement, float):
        withReplacement, fraction, seed = (
            False,
            withReplacement,
            fraction if seed is None else seed,
        )
    require(withReplacement, bool | None, "withReplacement")
    if withReplacement:
        refuse("DataFrame.sample with replacement")
    require(fraction, float, "fraction")
    return df.filter(_chance(seed) < _share(fraction))


def _share(fraction: Any) -> Any:
    if not 0 <= fraction <= 1:
        message = f"A fraction is between 0 and 1, and not {fraction}"
        misuse("_LEGACY_ERROR_TEMP", message, "IllegalArgumentException")
    return fraction


def randomSplit(df: Any, weights: Sequence[float], seed: Any = None) -> list[Any]:
    require(weights, Sequence[float], "weights")
    if min(weights) < 0:
        misuse("VALUE_NOT_POSITIVE", "The weights must be positive", "PySparkValueError")
    if seed is None:  # the splits must share one
        seed = next(df._environment.serials)
    keys = [i + 1 for i, (_, kind) in enumerate(df.dtypes) if "map<" not in kind]
    rows = df.sortWithinPartitions(keys) if keys else df
    bounds = [0.0, *itertools.accumulate(weight / sum(weights) for weight in weights)]
    drawn = rows.select("*", _chance(seed).alias("chance"))
    chance = drawn[-1]
    pairs = itertools.pairwise(bounds)
    return [drawn.filter((chance >= a) & (chance < b)).drop(chance) for a, b in pairs]


def sampleBy(df: Any, col: Any, fractions: Mapping[Any, Any], seed: Any = None) -> Any:
    key = Column(column_of(col))
    shares = [part for value, share in fractions.items() for part in (key == value, _share(share))]
    return df.filter(_chance(seed) < applied("when", *shares, 0.0))


def _chance(seed: Any) -> Column:
    seed = int(seed) if isinstance(seed, float | str) else seed
    return applied("rand") if seed is None else applied("rand", seed)


class DataFrameStatFunctions(StandIn):
    _home = "dataframe"

    def __init__(self, df: Any) -> None:
        self.df = df

    def __getattr__(self, name: str) -> Any:
        if name not in ("corr", "cov", "crosstab", "approxQuantile", "freqItems", "sampleBy"):
            raise AttributeError(name)
        return getattr(self.df, name)
