"""Python functions as column expressions, and RDD jobs as SQL and DataFrames."""

import itertools
import json
import operator
import sys
from dataclasses import dataclass, replace

import pytest

import flowlaw
from flowlaw.checkers.edits import ported_query
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.relational import columns, sql
from flowlaw.generators.relational.columns import Untranslatable
from flowlaw.generators.relational.dataframes import Printer
from flowlaw.generators.relational.functions import applied
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.inputs.flat_records import AsRow, Fields
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations import datatypes as dt

OPTIONS = Options(timeout=120, examples=10)
SCHEMA = dt.parsed("n int not null, d int not null, m long, s string")
RATES = {"a b": 2, "it's": 3, "${x}\n": 5}
SPACES = "".join(x for x in map(chr, range(sys.maxunicode // 64)) if x.isspace())
ROWS = list(
    itertools.product(
        [-7, 0, 2**31 - 1],
        [-3, 4],
        [None, 0, -5],
        [None, "", *RATES, f"{SPACES}\U0001f600.x{SPACES}\u200b\uffff\n", "Straße"],
    )
)


def banded(n, d, m, s):
    label = "none"
    for limit, name in ((-6, "low"), (1, "middle")):
        if n < limit:
            return name
    if m is not None:
        label = f"{m}/{m > 0}"
    return label


FUNCTIONS = [
    lambda n, d, m, s: n // d,
    lambda n, d, m, s: n % d + n // 4 * 10 + n % 4,
    lambda n, d, m, s: n * n - -n,
    lambda n, d, m, s: n / d + round(d / 2),
    lambda n, d, m, s: (m or 0) + (m or 7) + (m == 0) + (m != d),
    lambda n, d, m, s: None if m is None else abs(m) ** 2,
    lambda n, d, m, s: s not in RATES and not m,
    lambda n, d, m, s: RATES.get(s, -1),
    lambda n, d, m, s: s is not None and (s, n) > (SPACES + "\uffff", 0),
    lambda n, d, m, s: s and s.strip() + s[1:3] + s[-2:] + s[2:].upper(),
    lambda n, d, m, s: len(s.split()) + len(s.split(".")) * 10 if s is not None else -1,
    lambda n, d, m, s: max(n, d, 0) if s == n else min([x for x in (n, d)]),
    banded,
]


def translations():
    given = list(map(columns.named, SCHEMA.names, SCHEMA.parts, SCHEMA.nulls))
    return [columns.column_of(applied(f, *given)) for f in FUNCTIONS]


def assert_python_results(spark, module):
    table, found = spark.createDataFrame(ROWS, SCHEMA.sql), translations()
    expected = [tuple(f(*row) for f in FUNCTIONS) for row in ROWS]
    as_calls = (eval(Printer().column(x), {"F": module}) for x in found)
    assert table.selectExpr(*map(sql.expression, found)).collect() == expected
    assert table.select(*as_calls).collect() == expected


def test_an_expression_gives_what_python_gives():
    module = type(
        "F", (), {"__getattr__": lambda _, x: functions.NAMES.get(x) or functions.named(x)}
    )
    assert_python_results(flowlaw.spark_session(), module())


def test_it_does_so_on_real_spark(pyspark, spark_session):
    assert_python_results(spark_session, pyspark.sql.functions)


def test_what_has_no_translation_is_named_with_its_line():
    def title(name):
        return name.title()

    with pytest.raises(Untranslatable, match=r"(?s)`title` has no translation.*name\.title"):
        applied(title, columns.named("name", dt.STRING))


@dataclass(frozen=True)
class Sale:
    shop: str | None
    cents: int


def ported(program, *inputs, to="sql"):
    job = Job(program)
    return ported_query.checked_query(job, job.inputs(inputs), OPTIONS, to)


def by_region(sales, shops):
    taxed = sales.map(lambda sale: replace(sale, cents=sale.cents + 5))
    return taxed.map(lambda sale: (sale.shop, sale.cents)).leftOuterJoin(shops)


def test_a_join_on_keys_that_may_be_none_is_proved_as_sql():
    text, verdict = ported(by_region, Sale, tuple[str | None, tuple[int, bool]])
    assert verdict.proved
    assert "cents + 5 AS value" in text and "LEFT JOIN shops ON shop <=> key" in text


def test_word_count_is_proved_as_dataframes():
    def counts(lines):
        pairs = lines.flatMap(str.split).map(lambda word: (word, 1)).groupByKey().mapValues(len)
        return pairs.takeOrdered(3, key=lambda pair: (-pair[1], pair[0]))

    text, verdict = ported(counts, str, to="dataframe")
    assert verdict.proved and ".orderBy(F.desc('count'), 'item')" in text


def test_a_translation_that_drops_a_failure_is_refuted():
    assert ported(lambda xs: xs.max(), int)[1].counterexample.inputs == [[]]


def test_a_record_that_does_not_fit_its_columns_raises():
    pair = Fields(tuple, (0, 1), (None, None), is_optional=True)
    assert AsRow(pair)(None) == (None, None)
    for record in ((1, 2, 3), (None, None)):
        with pytest.raises(ValueError, match="a record"):
            AsRow(pair)(record)


@pytest.mark.parametrize(
    ("program", "inputs", "message"),
    [
        (lambda xs: xs.groupByKey(), [tuple[int, int]], "a group is kept"),
        (lambda xs: xs.zipWithIndex(), [int], "zipWithIndex has no translation"),
        (lambda xs: xs.reduce(operator.mul), [int], "no sum, minimum"),
        (lambda xs: xs, [int | str], "xs is no table"),
        (lambda xs, n: xs, [int, flowlaw.param(int)], "no parameter such as n"),
    ],
)
def test_what_no_query_can_do_is_refused(program, inputs, message):
    with pytest.raises(FlowlawError, match=message):
        ported(program, *inputs)


def test_the_command_withholds_source_that_is_not_proved(write, flowlaw_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(ported_query.inquiry, "answer", lambda _: Verdict("tested", "they agree"))
    write("jobs.py", "def halves(xs):\n    return xs.map(lambda x: round(x / 2))\n")
    words = ["port", "jobs.py:halves", "--input", "int", "--to", "sql"]
    status, printed, _ = flowlaw_cli(*words, "--json", "--output", "out.sql")
    assert (status, json.loads(printed)["source"]) == (3, None)
    assert not (tmp_path / "out.sql").exists()
    status, printed, _ = flowlaw_cli(*words, "--allow-tested")
    assert status == 0 and "bround(value / 2, 0)" in printed
