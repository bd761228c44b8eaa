"""Calls that PySpark rejects. A change that brings one in must not be proved to do no harm."""

import pytest

import flowlaw
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.columns import functions, types
from flowlaw.spec.frontends.spark.context import SparkContext
from flowlaw.spec.relations.failures import CLASSES

F = type("F", (), {name: staticmethod(x) for name, x in functions.NAMES.items()})
START = "from pyspark import SparkContext\n"
COUNT = "print(sc.parallelize([1, 2]).count())\n"


@pytest.fixture
def spark():
    return flowlaw.spark_session()


@pytest.mark.parametrize(
    ("start", "is_harmless"),
    [
        ("SparkContext(); sc = SparkContext.getOrCreate()", True),
        ("SparkContext().stop(); sc = SparkContext()", True),
        ("with SparkContext(): pass\nsc = SparkContext()", True),
        ("SparkContext.getOrCreate(); sc = SparkContext()", False),
    ],
)
def test_one_context_runs_at_a_time(tmp_path, start, is_harmless):
    (old := tmp_path / "old.py").write_text(f"{START}sc = SparkContext()\n{COUNT}")
    (new := tmp_path / "new.py").write_text(f"{START}{start}\n{COUNT}")
    if is_harmless:
        assert not flowlaw.equivalent(old, new, examples=3).refuted
    else:
        with pytest.raises(flowlaw.FlowlawError, match="multiple SparkContexts"):
            flowlaw.equivalent(old, new, examples=3)


def test_a_job_that_is_given_an_rdd_starts_no_context():
    def starting(rdd):
        SparkContext()
        return rdd

    verdict = flowlaw.equivalent(lambda rdd: rdd, starting, int, api="spark")
    assert verdict.refuted and "multiple SparkContexts" in str(verdict)


def test_the_setters_of_a_context_take_text(spark):
    context = spark.sparkContext
    context.setJobDescription(None), context.setLocalProperty("pool", None)
    for wrong in (
        lambda: context.setJobDescription(5),
        lambda: context.setLocalProperty(None, "a"),
        lambda: context.setJobGroup("a"),
        lambda: context.setJobGroup("a", "b", 1),
    ):
        with pytest.raises(TypeError):
            wrong()


def test_a_struct_takes_only_the_names_that_json_has():
    assert types.StructType().add("a", "integer").simpleString() == "struct<a:int>"
    with pytest.raises(CLASSES["PySparkValueError"], match="CANNOT_PARSE_DATATYPE"):
        types.StructType().add("a", "int")


@pytest.mark.parametrize(
    "step",
    [
        lambda spark, rows: rows.select(F.udf(str, "varchar(5)")("s")),
        lambda spark, rows: rows.select(F.udf(list, types.ArrayType(types.CharType(1)))("s")),
        lambda spark, rows: rows.select(F.from_json("s", "a varchar(3)")),
        lambda spark, rows: rows.select(F.from_csv("s", "a char(3)")),
        lambda spark, rows: rows.to(types.StructType().add("s", types.VarcharType(3))),
        lambda spark, rows: spark.read.schema("a varchar(3)"),
        lambda spark, rows: spark.createDataFrame([("a",)], "s varchar(3)"),
    ],
)
def test_only_tables_and_casts_take_a_length(spark, step):
    rows = spark.createDataFrame([("a",)], "s string")
    assert rows.select(rows.s.cast("varchar(5)")).dtypes == [("s", "string")]
    with pytest.raises(CLASSES["AnalysisException"], match="CHAR_OR_VARCHAR"):
        step(spark, rows)


def test_a_pattern_may_be_none(spark):
    rows = spark.createDataFrame([("a",)], "s string")
    assert rows.select(rows.s.like(None), rows.s.rlike(None)).first() == (None, None)


@pytest.mark.parametrize(
    "step",
    [
        lambda rows: rows.groupBy("*"),
        lambda rows: rows.rollup(F.create_map("s", "k")).count(),
        lambda rows: rows.agg(F.countDistinct(F.create_map("s", "k"))),
        lambda rows: rows.selectExpr("substr(s, 1, 2, 3)"),
        lambda rows: F.struct("k").withField("a-b", rows.k),
        lambda rows: rows.groupBy().pivot("s", ["a", "a"]),
        lambda rows: rows.unpivot(F.sum("k"), "s", "name", "value"),
        lambda rows: rows.hint("skew", rows.k),
    ],
)
def test_what_spark_takes_in_a_way_of_its_own_is_refused(spark, step):
    with pytest.raises((flowlaw.FlowlawError, Refused), match="not modelled"):
        step(spark.createDataFrame([("a", 1)], "s string, k int"))


def test_some_methods_need_names(spark):
    rows = spark.range(1)
    with pytest.raises(TypeError, match="cols"):
        rows.describe(rows.id)
    with pytest.raises(CLASSES["AnalysisException"], match="dropFields"):
        F.struct("id").dropFields()


@pytest.mark.parametrize(
    "item",
    [
        "-(12345678901234567.123456789012345678 + 0)",
        "ceil(1e19D)",
        """get_json_object('{"a":1,"a":2}', '$.a')""",
        r"regexp_replace('a\r\n', '$', '!')",
        r"regexp_replace('é a', r'\b', '#')",
        "regexp_replace('\U0001f600', '', '-')",
        "format_string('%5s', '\U0001f600')",
        "try_cast('\u0661' AS decimal(5, 0))",
    ],
)
def test_a_value_that_python_would_get_wrong_is_refused(spark, item):
    with pytest.raises(flowlaw.FlowlawError, match="not modelled"):
        spark.sql(f"SELECT {item}").collect()


@pytest.mark.parametrize(
    ("item", "condition"),
    [
        (F.nth_value("k", 1), "WITHOUT_OVER_CLAUSE"),
        (F.expr("sum(nth_value(k, 1)) OVER ()"), "WITHOUT_OVER_CLAUSE"),
        (F.expr("coalesce(sum(k)) OVER ()"), "UNSUPPORTED_EXPR_FOR_WINDOW"),
        (F.expr("sum(k) OVER (ORDER BY s RANGE 0 PRECEDING)"), "DATATYPE_MISMATCH"),
        (F.expr("sum(k) OVER (ORDER BY k, s RANGE 0 PRECEDING)"), "MULTI_ORDER"),
        (
            F.expr("rank() OVER (ORDER BY k ROWS BETWEEN UNBOUNDED PRECEDING AND 0 PRECEDING)"),
            "frame",
        ),
    ],
)
def test_a_window_must_fit_its_function_and_its_key(spark, item, condition):
    rows = spark.createDataFrame([("a", 1)], "s string, k int")
    fitting = "k RANGE 0 PRECEDING", "s RANGE CURRENT ROW", "s ROWS 0 PRECEDING"
    assert rows.selectExpr(*(f"nth_value(k, 1) OVER (ORDER BY {x})" for x in fitting)).first() == (
        1,
        1,
        1,
    )
    with pytest.raises(CLASSES["AnalysisException"], match=condition):
        rows.select(item)


@pytest.mark.parametrize("item", ["INTERVAL 2 MONTH + NULL", "make_interval(NULL)"])
def test_not_even_a_null_interval_of_months_reaches_python(spark, item):
    assert spark.sql(f"SELECT string({item})").first() == (None,)
    with pytest.raises((flowlaw.FlowlawError, Refused), match="Python value"):
        spark.sql(f"SELECT {item}").collect()


def test_a_varchar_takes_no_more_than_blanks_beyond_its_length(spark):
    def append(text):
        spark.createDataFrame([(text,)], "s string").write.saveAsTable("v", mode="append")

    spark.sql("CREATE TABLE v (s VARCHAR(3)) USING parquet")
    spark.sql("INSERT INTO v VALUES ('ab    '), ('a ')")
    append("xyz ")
    assert sorted(row.s for row in spark.table("v").collect()) == ["a ", "ab ", "xyz"]
    with pytest.raises(Exception, match="too long"):
        append("abc\t")
