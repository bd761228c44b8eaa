"""Checks of DataFrames and SQL: their inputs, options, errors and reports."""

from datetime import date
from decimal import Decimal

import pytest

import flowlaw
from flowlaw import FlowlawError, equivalent, partition_independent, sql, table

SCHEMA = """
    CREATE TABLE shops (id INT PRIMARY KEY, city VARCHAR(3), size INT CHECK (size > 4));
    CREATE TABLE unread (x INT);
    CREATE TABLE sales (shop INT NOT NULL REFERENCES shops (id), cents INT, day DATE);
"""
PAIRS = table("a int, b int", name="t")
FEW = {"examples": 150}


def compared(left, right, *inputs, **options):
    return equivalent(sql(left), sql(right), *(inputs or [PAIRS]), **FEW | options)


def test_a_counterexample_meets_every_constraint():
    verdict = compared(
        "SELECT DISTINCT cents FROM sales", "SELECT cents FROM sales", *flowlaw.tables(SCHEMA)
    )
    shops, unread, sales = verdict.counterexample.inputs
    assert unread == [] and len(sales) == 2
    assert {shop for shop, _, _ in sales} == {shop for shop, _, _ in shops}
    assert all(size is None or size > 4 for _, _, size in shops)


def test_a_foreign_key_keeps_a_join_from_losing_rows():
    joined = "SELECT cents FROM sales JOIN shops ON shop = id"
    assert compared("SELECT cents FROM sales", joined, *flowlaw.tables(SCHEMA)).proved
    loose = flowlaw.tables(SCHEMA.replace(" REFERENCES shops (id)", ""))
    assert compared("SELECT cents FROM sales", joined, *loose).refuted


def test_a_condition_holds_of_every_row():
    queries = "SELECT a FROM t", "SELECT a FROM t WHERE a < b"
    assert compared(*queries).refuted
    assert compared(*queries, table("a int, b int", name="t", where="a + 1 < b")).proved


def test_the_report_shows_only_the_columns_that_are_read():
    def before(sales):
        return sales.where("cents >= 250").select("day")

    def after(sales):
        return sales.where("cents > 250").select("day")

    verdict = equivalent(before, after, table("note string, cents int, day date not null"))
    ((row,),) = verdict.counterexample.inputs
    assert row[1] == 250 and isinstance(row[2], date)
    assert "| cents | day " in str(verdict) and "note" not in str(verdict)
    assert "cents > 250" in verdict.counterexample.where.source


@pytest.mark.parametrize(
    ("left", "right", "option"),
    [
        ("SELECT a FROM t", "SELECT a AS c FROM t", "check_schema"),
        ("SELECT a FROM t", "SELECT CAST(a AS BIGINT) AS a FROM t", "check_schema"),
        ("SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a DESC", "check_order"),
        (
            "SELECT a FROM t LIMIT 1",
            "SELECT a FROM (SELECT * FROM t) LIMIT 1",
            "require_determinism",
        ),
    ],
)
def test_an_option_decides_what_the_result_is(left, right, option):
    assert compared(left, right).refuted
    assert not compared(left, right, **{option: False}).refuted


def test_a_result_that_only_one_side_can_give():
    picks = "SELECT a FROM t LIMIT 1", "SELECT a FROM t ORDER BY a LIMIT 1"
    verdict = compared(*picks, require_determinism=False, check_order=False)
    assert (
        verdict.counterexample.kind == "difference" and len(verdict.counterexample.inputs[0]) == 2
    )


def test_rdds_may_leave_the_same_thing_open():
    def first(xs):
        return xs.reduceByKey(lambda a, _: a)

    def largest(xs):
        return xs.reduceByKey(max)

    options = {"require_determinism": False, "timeout": 4} | FEW
    assert not equivalent(first, first, tuple[int, int], **options).refuted
    assert equivalent(
        first, lambda xs: largest(xs).mapValues(abs), tuple[int, int], **options
    ).refuted


def test_a_tie_is_named_with_its_line_and_cure():
    def newest(profiles):
        unique = profiles.dropDuplicates(["user"])
        return unique.select("city")

    found = partition_independent(newest, table("user long, city string")).counterexample
    assert "dropDuplicates" in found.where.source and "ends in a key" in found.law


@pytest.mark.parametrize(
    ("left", "right", "differs"),
    [
        ("SELECT a / b AS c FROM t", "SELECT try_divide(a, b) AS c FROM t", True),
        ("SELECT a FROM (SELECT a, a / b FROM t)", "SELECT a FROM t", False),
        (
            "SELECT c FROM (SELECT b, a div b AS c FROM t) WHERE b != 0",
            "SELECT a div b AS c FROM t WHERE b != 0",
            False,
        ),
        ("SELECT (a + b) + 1 AS c FROM t", "SELECT a + (b + 1) AS c FROM t", False),
        ("SELECT bigint(a * 1000000) AS c FROM t", "SELECT a * 1000000L AS c FROM t", True),
    ],
)
def test_only_a_certain_failure_is_a_difference(left, right, differs):
    assert compared(left, right).refuted == differs


def test_settings_change_the_meaning():
    queries = "SELECT a / b AS c FROM t", "SELECT try_divide(a, b) AS c FROM t"
    assert not compared(*queries, conf={"spark.sql.ansi.enabled": "false"}).refuted


def test_each_dialect_divides_in_its_own_way():
    def halves(dialect):
        queries = (sql(f"SELECT {x} AS c FROM t", dialect) for x in ("a / 2 * 2", "a - a % 2"))
        return equivalent(*queries, PAIRS, check_schema=False, **FEW)

    assert halves("spark").refuted and not halves("postgres").refuted


def test_decimals_fit_their_type():
    rounded = "SELECT round(sum(p)) AS c FROM t", "SELECT sum(round(p)) AS c FROM t"
    verdict = compared(*rounded, table("p decimal(3,2)", name="t"), check_schema=False)
    assert all(
        abs(p) < 10 and p == p.quantize(Decimal("0.01"))
        for (p,) in verdict.counterexample.inputs[0]
    )


def test_a_claim_sees_rows_by_name():
    def counts(t):
        return t.groupBy("a").count()

    def adds_up(result, rows):
        return sum(row["count"] for row in result) == len(rows)

    assert flowlaw.holds(counts, adds_up, table("a int"), **FEW).proved
    assert flowlaw.holds(lambda t: counts(t.dropna()), adds_up, table("a int"), **FEW).refuted


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: compared("SELECT nope FROM t", "SELECT a FROM t"), "`nope` cannot be resolved"),
        (lambda: compared("SELECT xpath(a) FROM t", "SELECT a FROM t"), "xpath is not modelled"),
        (lambda: table("a int", unique="b"), "no column b"),
        (lambda: table("a integr"), "no data type"),
        (lambda: flowlaw.tables("SELECT (1)"), "no CREATE TABLE"),
        (lambda: sql("SELECT 1", "mysql"), "dialect="),
        (lambda: compared("SELECT 1", "SELECT 1", check_order=0), "True or False"),
    ],
)
def test_bad_input_names_its_cause(ask, message):
    with pytest.raises(FlowlawError, match=message):
        ask()


def test_sql_files_on_the_command_line(write, flowlaw_cli):
    write("tables.sql", SCHEMA)
    write("old.sql", "-- by shop\nSELECT shop, count(*) AS n FROM sales GROUP BY shop;\n")
    write("new.sql", "SELECT shop, count(cents) AS n FROM sales GROUP BY shop")
    status, out, _ = flowlaw_cli("equiv", "old.sql", "new.sql", "--schema", "tables.sql")
    assert status == 1 and "old.sql and new.sql differ" in out and "null" in out
    assert flowlaw_cli("check", "old.sql", "--schema", "tables.sql", "--require-proof")[0] == 0


def test_a_sample_gives_a_table_and_none_of_its_values(write, flowlaw_spark):
    def counts(sales):
        return sales.select("shop").distinct().count()

    def rows(sales):
        return sales.select("shop").count()

    write("sales.csv", "shop,cents\nsecret,5\nhidden,7\n")
    live = flowlaw_spark.createDataFrame([("secret", 5)], "shop string, cents long")
    for source in ("sales.csv", live):
        verdict = equivalent(counts, rows, flowlaw.sample(source))
        assert verdict.refuted and "| shop |" in str(verdict) and "secret" not in str(verdict)


def test_a_tool_for_rdds_refuses_a_table():
    with pytest.raises(FlowlawError, match="does not take DataFrames"):
        flowlaw.confluence(lambda t: t.select("a"), table("a int"))


def test_floats_of_a_query_follow_the_mode():
    doubles = table("x double not null, y double not null, z double not null", name="t")
    sums = "SELECT (x + y) + z AS s FROM t", "SELECT x + (y + z) AS s FROM t"
    assert compared(*sums, doubles).proved
    assert not compared(*sums, doubles, floats="ieee", examples=1, timeout=2).proved
    parsed = (
        "SELECT double(s) * 0 AS z FROM t",
        "SELECT if(double(s) IS NULL, NULL, 0D) AS z FROM t",
    )
    assert not compared(*parsed, table("s string", name="t"), timeout=2).proved


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("bigint(a * b), n * 2", "bigint(a) * b, n * 2"),
        ("bigint(a + b), bigint(n) + 1", "bigint(a) + b, bigint(n + 1)"),
        ("string(-x)", "string(0 - x)"),
    ],
)
def test_a_rare_difference_is_not_proved_away(left, right):
    queries = (f"SELECT {items} FROM t WHERE n * 3 = 23757" for items in (left, right))
    given = table("a int, b int, n int, x double", name="t")
    assert not compared(*queries, given, check_schema=False, examples=20, timeout=3).proved


def test_a_proof_says_that_it_leaves_failures_out():
    verdict = compared(
        "SELECT count(a / b) FROM t", "SELECT count(a + b) FROM t", check_schema=False
    )
    assert verdict.proved and "an operation that fails is left out" in str(verdict)
