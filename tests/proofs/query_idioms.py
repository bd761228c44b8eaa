"""Ways to say one thing, each with ways that nearly do. They fill templates with drawn operands.

In a kind, the first two forms are equal and the third differs from them. The others may do either.
"""

import random
import re

_SPECIAL = "element_at(array(double('-inf'), 0d, double('inf'), double('nan'), 2d), {} + 2)"
# A row of the table `x` has these, which are made of the numbers in the columns a, b and c.
OPERANDS = {
    "i": ["a", "b", "c", "a - b", "coalesce(b, c)", "nullif(c, 1)", "a * 7 - 3"],
    "f": [_SPECIAL.format(n) for n in ("a", "b", "a + c")] + ["sqrt(b)", "double(c)"],
    "m": ["decimal(a) * 0.5", "CAST(b * 1.25 AS DECIMAL(4, 2))", "CAST(c AS DECIMAL(3, 1))"],
    "s": [
        "element_at(array('', 'a.b', ' A-1. ', 'b', '.a.a'), a + 2)",
        "element_at(array(' a.b ', '-1', 'a', 'x\\nab', 'B.'), b + 2)",
        "string(c)",
    ],
    "d": [
        "date_add(DATE '2023-12-31', a)",
        "date_add(DATE '2024-01-31', b * 29 + c * 366)",
        "date_add(DATE '2023-02-28', c * 365 + a)",
    ],
    "l": [
        "array(a, b, c)",
        "slice(array(b, c, a, b), 1, abs(a) * 2)",
        "sequence(b, c)",
        "filter(array(c, a, c), v -> v IS NULL OR v > b)",
    ],
}
_OF_ROWS = "SELECT a, {} FROM x"
_OF_GROUPS = "SELECT k, {} FROM x GROUP BY k"
_STAGES = "SELECT k, {} FROM (SELECT k, {} v FROM x GROUP BY k, j) {} GROUP BY k"
_NUMBERED = "(SELECT *, row_number() OVER (PARTITION BY k ORDER BY a) n FROM x)"
_FLAGGED = f"SELECT k, max(if({{}}, i, NULL)) FROM {_NUMBERED} GROUP BY k"
_LABELLED = "SELECT k, {0}, count(*) FROM x WHERE j = {0} GROUP BY k"
_ROWS = "PARTITION BY k ORDER BY a ROWS BETWEEN {} AND {}"
_LATEST = "(SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY {} ORDER BY {}) {n} FROM {})"
_LATEST += " WHERE {n} = 1)"


def _rows(*forms):
    return [_OF_ROWS.format(form) for form in forms]


def _groups(*forms):
    return [form if form.startswith("SELECT") else _OF_GROUPS.format(form) for form in forms]


def _latest(inner, outer):
    first = _LATEST.format("k, j", inner, "x", n="n") if inner else "x"
    return "SELECT k, i FROM " + _LATEST.format("k", outer, first, n="o")


def _beside_first(function, over, test="n = 1"):
    rows = f"SELECT *, {function} OVER (PARTITION BY {over}) v FROM {_NUMBERED}"
    return f"SELECT k, v FROM ({rows}) WHERE {test}"


def _keyed(*keys):
    return [f"SELECT count(*), sum(i) FROM x GROUP BY {key}" for key in keys]


def _exploded(*arrays):
    return [x if x.startswith("SELECT") else f"SELECT a, explode({x}) FROM x" for x in arrays]


KINDS = {
    "NaN in a sum": _rows("f + g", "g + f", "if(f = -g, 0d, f + g)", "f - -g", "f + g + 0"),
    "NaN in a product": _rows("f * 0", "0 * f", "if(f IS NULL, f, 0d)", "f - f", "f * 0 * 2"),
    "NaN and signs": _rows("-f < 0", "f > 0 AND NOT isnan(f)", "f > 0", "0 - f < 0", "abs(f) = f"),
    "NaN in a quotient": _rows(
        "try_divide(f, g)", "f / nullif(g, 0)", "if(f = g, 1d, try_divide(f, g))",
        "try_divide(-f, -g)", "try_divide(f * 2, g * 2)", "f * try_divide(1d, g)",
    ),
    "NaN and roots": _rows(
        "isnan(sqrt(f))", "coalesce(f < 0, false) OR isnan(f)", "isnan(f)", "isnan(signum(f))",
        "isnan(pow(f, 2))", "isnan(f * f)", "f <=> double('nan')",
    ),
    "sums of floats": _groups(
        "sum(f)", "sum(f) FILTER (WHERE f IS NOT NULL)", "sum(nanvl(f, 0))", "-sum(-f)",
        _STAGES.format("sum(v)", "sum(f)", ""), "avg(f) * count(f)",
    ),
    "buckets": _rows(
        "int(i / 2)", "int(i div 2)", "int(floor(i / 2))", "int((i - pmod(i, 2)) div 2)",
        "int(bigint(i) / 2)", "int(signum(i))",
    ),
    "decimals": _rows(
        "int(floor(m))", "int(-ceil(-m))", "int(round(m))", "int(m)", "int(decimal(m))",
        "int(bround(m))", "int(round(m, 2))",
    ),
    "pieces": _rows(
        "split(s, '[.]')[0]", "substring_index(s, '.', 1)", "substring_index(s, '.', -1)",
        "split_part(s, '.', 1)", "split(s, '.')[0]", "split_part(s, '.', 2)",
        "element_at(split(s, '\\\\.'), -1)", "get(split(s, '[.]'), 1)",
    ),
    "replacements": _rows(
        "replace(s, '.', '')", "regexp_replace(s, '[.]', '')", "regexp_replace(s, '.', '')",
        "translate(s, '.', '')", "translate(s, '.a', '')", "regexp_replace(s, '[.]', '$0')",
    ),
    "dropped letters": _rows(
        "replace(replace(s, 'a', ''), '.', '')", "regexp_replace(s, '[.a]+', '')",
        "replace(s, 'a.', '')", "translate(s, '.a', '')", "regexp_replace(s, '[.-a]', '')",
        "replace(replace(s, 'a', ''), '.b', '')", "replace(replace(s, '.b', ''), 'a', '')",
    ),
    "groups of patterns": _rows(
        "regexp_extract(s, '(a.)', 1)", "regexp_extract(s, 'a.', 0)",
        "regexp_extract(s, '(a).', 1)",
    ),
    "last letters": _rows(
        "right(s, 2) = 'ab'", "endswith(s, 'ab')", "right(s, 3) = 'ab'", "substr(s, -2) = 'ab'",
        "substr(s, -2, 1) = 'a'", "substr(s, -3, 2) = 'ab'", "right(s, 2) = 'a'", "s = 'a'",
    ),
    "spans of time": _rows(
        "timestampdiff(DAY, DATE '2024-02-01', d)", "datediff(d, DATE '2024-02-01')",
        "timestampdiff(DAY, TIMESTAMP '2024-02-01 01:00:00', d)",
        "timestampdiff(HOUR, DATE '2024-02-01', d) div 24", "datediff(next_day(d, 'Mon'), d)",
        "7 - weekday(d)", "datediff(timestampadd(HOUR, 24, d), DATE '2024-02-02')",
    ),
    "texts read back": _rows(
        "date(from_unixtime(i * 50000))", "date(timestamp(i * 50000))",
        "date(timestamp(i * 40000))", "date(string(d))", "d",
        "date(timestamp(from_unixtime(i * 50000)))",
    ),
    "sums of flags": _groups(
        "avg(if(i > 0, 1d, 0d)) > 0.4", "avg(int(coalesce(i > 0, false))) > 0.4",
        "avg(double(i > 0)) > 0.4", "avg(int(i > 0)) > 0.4", "avg(if(i > 0, 0.5d, 0d)) > 0.2",
    ),
    "parts of maps": _exploded(
        "map_keys(map(a, i))", "transform(map_entries(map(a, i)), e -> e.key)",
        "map_values(map(a, i))", "map_entries(map(a, i)).value",
    ),
    "classes": _rows(*(f"regexp_replace(s, '{x}', '')" for x in ("[^0-9]", r"\\D", "[0-9]"))),
    "searches": _rows(
        "instr(s, 'a') > 0", "s RLIKE '.*a.*'", "s RLIKE '^.*a'", "locate('a', s) > 0",
        "instr(s, 'a') > 1", "s RLIKE 'a[.]'", "contains(s, 'a.')", "s RLIKE '^a.*'",
    ),
    "ends": _rows(
        "trim(s)", "ltrim(rtrim(s))", "ltrim(ltrim(s))", "rtrim(s)", "right(trim(s), 9)",
        "substring(trim(s), -9, 9)", "lower(lower(s))", "lower(upper(s))", "lower(s)",
    ),
    "joined texts": _rows(
        "concat_ws('-', s, i)", "concat_ws('-', array(s, string(i)))",
        "format_string('%s-%s', s, i)", "concat(s, '-', i)",
        "array_join(array(s, string(i)), '-')",
        "concat(coalesce(s, 'null'), '-', coalesce(string(i), 'null'))",
    ),
    "ends of months": _rows(
        "d = last_day(d)", "day(date_add(d, 1)) = 1", "day(d) = 31", "month(d + 1) != month(d)",
        "year(d + 1) != year(d)",
    ),
    "starts of months": _rows(
        "trunc(d, 'month')", "make_date(year(d), month(d), 1)", "trunc(d, 'year')",
        "make_date(year(d), 1, 1)", "add_months(trunc(d, 'month'), 0)", "add_months(d, 1)",
        "d + INTERVAL 1 MONTH", "add_months(add_months(d, 1), -1)", "d", "add_months(d, 0)",
    ),
    "written dates": _rows(
        "date_format(d, 'yyyy-MM') = '2024-01'", "year(d) = 2024 AND month(d) = 1",
        "date_format(d, 'yyyy-MM') = '2024-1'", "int(date_format(d, 'yyyyMM')) = 202401",
        "date_format(d, 'MMM') = 'Jan'", "month(d) = 1", "dayname(d) = 'Sun'", "dayofweek(d) = 1",
        "date_format(d, 'yyyyMMdd') = '20240101'", "string(d) = '2024-01-01'",
    ),
    "months as keys": _keyed(
        "year(d), month(d)", "date_format(d, 'yyyy-MM')", "date_format(d, 'MM')", "month(d)",
        "trunc(d, 'month')", "date_trunc('quarter', d)", "string(d)", "d", "last_day(d)",
    ),
    "dependent keys": _keyed("k", "k, k + 1", "k, j", "string(k)", "if(j > 0, k, NULL), k + 1"),
    "flags": _groups(
        "max(if(i > 0, 1, 0))", "int(count_if(i > 0) > 0)", "min(if(i > 0, 1, 0))",
        "int(bool_or(i > 0))", "max(if(i > 0, 1, NULL))", "1 - min(if(i > 0, 0, 1))",
        "max(CASE WHEN i > 0 THEN 1 WHEN i < 0 THEN 2 ELSE 0 END)",
    ),
    "extremes in stages": _groups(
        "max(i)", _STAGES.format("max(v)", "max(i)", ""), _STAGES.format("max(v)", "min(i)", ""),
        _STAGES.format("min(v)", "max(i)", ""), _STAGES.format("max(v)", "max(i)", "WHERE v < 1"),
        "max(if(i < 1, i, NULL))", _STAGES.format("max(coalesce(v, 0))", "max(i)", ""),
        "max(coalesce(i, 0))", _STAGES.format("-max(-v)", "max(i)", ""), "min(i)",
    ),
    "sums in stages": _groups(
        "sum(i)", _STAGES.format("sum(v)", "sum(i)", ""),
        _STAGES.format("sum(v + 1)", "sum(i)", ""),
        "sum(i + 1)", _STAGES.format("sum(DISTINCT v)", "sum(i)", ""), "sum(if(i > 0, i, NULL))",
        _STAGES.format("sum(v)", "sum(i)", "WHERE v > 0"), _STAGES.format("sum(v)", "count(i)", ""),
        "count(i)", _STAGES.format("count(v)", "count(i)", ""), "count(*)",
    ),
    "latest in stages": [
        _latest("", "i, a"), _latest("i, a", "i, a"), _latest("i DESC, a", "i, a"),
        _latest("a", "i, a"), _latest("i", "i"), _latest("i NULLS LAST, a", "i, a"),
    ],
    "first rows with totals": _groups(
        "sum(i)", _beside_first("sum(i)", "k"), _beside_first("sum(i)", "k, j"),
        _beside_first("sum(n)", "k"), _beside_first("sum(i)", "k ORDER BY a"), "min_by(i, a)",
        _beside_first("max(n)", "k"), "count(*)", _beside_first("sum(i)", "k", "n = 2"),
    ),
    "first rows by a flag": _groups(
        "min_by(i, a)", *map(_FLAGGED.format, ("n = 1", "n = 2", "n < 2", "n > 1", "1 = 1")),
    ),
    "labels": [
        "SELECT k, j, count(*) FROM x WHERE j IN (0, 1) GROUP BY k, j",
        *(
            " UNION ALL ".join(map(_LABELLED.format, labels))
            for labels in ((0, 1), (0, -1), (0, 1, -1), (0, 1, 1))
        ),
    ],
    "running sums": _rows(
        "sum(coalesce(i, 0)) OVER (PARTITION BY k ORDER BY a)",
        f"coalesce(sum(i) OVER ({_ROWS.format('UNBOUNDED PRECEDING', '1 PRECEDING')}), 0)"
        " + coalesce(i, 0)",
        f"sum(coalesce(i, 0)) OVER ({_ROWS.format('1 PRECEDING', 'CURRENT ROW')})",
        "coalesce(i, 0) + coalesce(lag(i) OVER (PARTITION BY k ORDER BY a), 0)",
        "sum(coalesce(i, 0)) OVER (PARTITION BY k ORDER BY j)",
    ),
    "counts and numbers": _rows(
        "count(*) OVER (PARTITION BY k ORDER BY a)",
        "row_number() OVER (PARTITION BY k ORDER BY a)",
        "count(*) OVER (PARTITION BY k ORDER BY j)", "rank() OVER (PARTITION BY k ORDER BY j)",
        "row_number() OVER (PARTITION BY k ORDER BY j, a)",
    ),
    "neighbours": _rows(
        "lead(i) OVER (PARTITION BY k ORDER BY a)",
        f"max(i) OVER ({_ROWS.format('1 FOLLOWING', '1 FOLLOWING')})",
        f"last(i) OVER ({_ROWS.format('CURRENT ROW', '1 FOLLOWING')})",
        f"first(i) OVER ({_ROWS.format('1 FOLLOWING', '2 FOLLOWING')})",
        f"first(i) OVER ({_ROWS.format('2 PRECEDING', '1 PRECEDING')})",
        "lag(i) OVER (PARTITION BY k ORDER BY a)", "last(i) OVER (PARTITION BY k ORDER BY j)", "i",
    ),
    "collected sets": _groups(
        "sort_array(collect_set(i))", "array_sort(array_distinct(collect_list(i)))",
        "sort_array(collect_list(i))", "sort_array(collect_set(i), false)", "collect_set(i)",
        "sort_array(filter(collect_set(i), v -> v > 0))", "sort_array(collect_set(nullif(i, 0)))",
    ),
    "ends of lists": _groups(
        "max(i)", "get(sort_array(collect_list(i), false), 0)",
        "get(sort_array(collect_list(i)), 0)",
        "array_max(collect_set(i))", "try_element_at(array_sort(collect_list(i)), -1)", "min(i)",
        "get(collect_list(i), 0)", "array_max(flatten(collect_list(array(i))))",
    ),
    "sorted arrays": _rows(
        "sort_array(l)", "sort_array(reverse(l))", "array_sort(l)", "sort_array(array_compact(l))",
        "array_sort(array_compact(l))", "sort_array(array_distinct(l))", "l",
        "sort_array(array_union(l, l))", "sort_array(concat(l, l))",
    ),
    "filtered arrays": _rows(
        "array_remove(l, 1)", "filter(l, v -> v IS NULL OR v != 1)", "filter(l, v -> v != 1)",
        "array_compact(array_remove(l, 1))", "array_except(l, array(1))", "reverse(l)",
        "transform(array_remove(l, 1), v -> v + 0)", "array_remove(reverse(l), 1)",
    ),
    "shared items": _rows(
        "arrays_overlap(l, array(0, 1))", "array_contains(l, 0) OR array_contains(l, 1)",
        "size(array_intersect(l, array(0, 1))) > 0", "exists(l, v -> v IN (0, 1))",
        "size(array_except(l, array(0, 1))) < size(array_distinct(l))", "array_max(l) >= 0",
        "arrays_overlap(l, array(0, i))", "array_contains(l, 0) OR array_contains(l, i)",
    ),
    "exploded sets": _exploded(
        "array_distinct(l)", "SELECT DISTINCT a, v FROM (SELECT a, explode(l) v FROM x)", "l",
        "array_union(l, l)", "array_intersect(l, l)", "sort_array(l)", "concat(l, array())",
        "flatten(array(l))", "coalesce(l, array(i))", "sequence(array_min(l), array_max(l))",
    ),
}  # fmt: skip


def source(table, operands):
    return (
        f"(SELECT a, b k, c j, {', '.join(f'{v} {k}' for k, v in operands.items())} FROM {table})"
    )


def filled(form, table, operands):
    return re.sub(r"FROM x\b", lambda _: f"FROM {source(table, operands)}", form)


def is_idiom(seed):
    return seed % 3 == 2


def idioms(seed):
    """Return the forms of one kind in a drawn order, with drawn operands."""
    chance = random.Random(seed)
    forms = list(KINDS[chance.choice(list(KINDS))])
    chance.shuffle(forms)
    operands = {name: chance.choice(options) for name, options in OPERANDS.items()}
    operands["g"] = chance.choice(OPERANDS["f"])
    table = chance.choice("pqrr")
    return [filled(form, table, operands) for form in forms]
