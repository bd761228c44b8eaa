"""The stand-in for `pyspark.sql`, alone and against the installed PySpark."""

import contextlib
import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

import flowlaw
from flowlaw.mutation.contexts import standing_in
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.frontends.columns import functions, types
from flowlaw.spec.frontends.columns.functions import col
from flowlaw.spec.jobs.spark_testing import assertDataFrameEqual
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.failures import CLASSES

HERE = Path(__file__).parent
udf = functions.NAMES["udf"]


def module_at(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


programs = module_at(HERE / "frame_programs.py")
RECORDED = json.loads((HERE / "frame_outcomes.json").read_text(encoding="utf-8"))


@pytest.fixture
def df():
    return flowlaw.spark_session().createDataFrame([(1, "a"), (2, None)], "k int, s string")


@pytest.mark.engine
def test_programs_give_what_spark_gave_or_are_refused():
    pytest.importorskip("pandas")
    with standing_in():
        ours = {text: programs.outcome(text, flowlaw.spark_session()) for text in programs.PROGRAMS}
    modelled = {text: x for text, x in ours.items() if x.get("error") != "FlowlawError"}
    assert modelled == {text: RECORDED[text] for text in modelled}
    assert len(ours) - len(modelled) <= 3


def test_spark_gives_what_is_recorded(spark_session):
    for text in programs.PROGRAMS[::25]:
        assert programs.outcome(text, spark_session) == RECORDED[text]


def test_doctests_of_the_installed_pyspark(pyspark):
    found = module_at(HERE.parent / "benchmarks" / "doctests.py").outcomes()
    verdicts = [verdict for verdict, _ in found.values()]
    assert verdicts.count("right") >= 0.85 * len(verdicts)


@pytest.mark.parametrize(
    "text", ["a int not null, b array<decimal(5,2)>", "map<string,struct<x:timestamp_ntz>>"]
)
def test_a_type_survives_its_class_and_its_json(text):
    theirs = types.as_theirs(dt.parsed(text), module=types)
    assert types.as_ours(theirs) is types.as_ours(theirs.json()) is dt.parsed(text)


def test_show_and_print_schema(df, capsys):
    df.show(1)
    df.printSchema()
    assert capsys.readouterr().out == (
        "+---+---+\n|  k|  s|\n+---+---+\n|  1|  a|\n+---+---+\nonly showing top 1 row\n"
        "root\n |-- k: integer (nullable = true)\n |-- s: string (nullable = true)\n\n"
    )


def test_the_error_of_a_udf_keeps_its_cause(df):
    with pytest.raises(CLASSES["PythonException"]) as caught:
        df.select(udf(str.upper)("s")).collect()
    assert isinstance(caught.value.__cause__, TypeError)


def test_a_udf_that_breaks_its_declaration_is_refused(df):
    with pytest.raises(FlowlawError, match="declared to give double"):
        df.select(udf(lambda k: k, "double")("k")).collect()


def test_the_same_udf_is_the_same_relation(df):
    a, b, c = (df.select(udf(abs, t)("k"))._frame.relation for t in ("int", "int", "long"))
    assert a is b and a is not c


@pytest.mark.engine
def test_pandas_functions(df):
    pytest.importorskip("pandas")
    pandas_udf = functions.NAMES["pandas_udf"]
    doubled = df.groupBy("k").applyInPandas(lambda t: t.assign(k=t.k * 2), df.schema)
    assert doubled.collect() == [(2, "a"), (4, None)]
    assert df.select(pandas_udf(lambda k: k + 1, "int")("k")).collect() == [(2,), (3,)]
    with pytest.raises(FlowlawError, match="depends on its batch"):
        df.select(pandas_udf(lambda k: k.cumsum(), "int")("k")).collect()


def test_random_splits_share_out_the_rows():
    parts = flowlaw.spark_session().range(50).randomSplit([1.0, 2.0])
    ids = [[row.id for row in part.collect()] for part in parts]
    assert all(ids) and sorted(ids[0] + ids[1]) == list(range(50))


def test_what_is_not_modelled_is_refused_by_name(df):
    with pytest.raises(FlowlawError, match=r"functions\.xpath is not modelled"):
        functions.named("xpath")("s")
    with pytest.raises(FlowlawError, match=r"DataFrame\.writeStream is not modelled"):
        df.writeStream.start()


def test_every_public_name_of_the_installed_pyspark_works_or_is_refused(pyspark):
    modules = [importlib.import_module(f"pyspark.sql{x}") for x in ("", ".functions", ".types")]
    with standing_in():
        for real in modules:
            exec(f"from {real.__name__} import *", given := {})
            assert set(getattr(real, "__all__", ())) <= given.keys()
            assert given.keys().isdisjoint(("random", "uuid", "chr"))
        df = (spark := flowlaw.spark_session()).range(1)
        parts = spark, spark.catalog, spark.conf, spark.read, spark.udf, df, df.na, df.stat
        for ours in (*parts, df.write, df.writeTo("t"), df.groupBy(), df.schema, df.schema[0]):
            name = type(ours).__name__
            real = next(vars(x)[name] for x in (*modules, modules[0].conf) if name in vars(x))
            for member in (x for x in dir(real) if x[0] != "_"):
                with contextlib.suppress(FlowlawError, Refused):
                    getattr(ours, member)


def test_a_session_tells_its_master_and_name():
    with standing_in():
        builder = importlib.import_module("pyspark.sql").SparkSession.builder.appName("shop")
        builder.master("local[3]")  # as in PySpark, it changes in place
        context = builder.getOrCreate().sparkContext
        assert (context.master, context.appName) == ("local[3]", "shop")


def test_assert_dataframe_equal(df):
    assertDataFrameEqual(df, df.sort(col("k").desc()))
    for other in (df.limit(1), df.withColumn("k", col("k").cast("long")), df.fillna("b")):
        with pytest.raises(AssertionError, match="do not match"):
            assertDataFrameEqual(df, other)


def test_a_function_may_import_a_package_that_is_not_installed():
    def imports_delta(df):
        from delta.tables import DeltaTable

        assert callable(DeltaTable.forPath)
        return df

    table = flowlaw.table("k int")
    assert not flowlaw.equivalent(imports_delta, lambda df: df, table, examples=10).refuted


def test_the_installed_pyspark_builds_stand_ins_without_a_jvm(pyspark):
    script = """
import sys
sys.modules["pandas"] = None  # PySpark's assertion fails on the newest pandas
from functools import reduce
from pyspark import SparkContext
from pyspark.sql import Column, DataFrame, Row, Window, types as T
from pyspark.sql.functions import col, rank, udf
from pyspark.testing import assertDataFrameEqual
import flowlaw

spark = flowlaw.spark_session()
df = spark.createDataFrame([Row(k=2), Row(k=1)])
assert isinstance(df, DataFrame) and isinstance(col("k"), Column)
assert df.schema == T.StructType([T.StructField("k", T.LongType())]) and type(df.first()) is Row
both = reduce(DataFrame.union, [df, df.filter(col("k") > 1)])
found = both.select(rank().over(Window.orderBy("k")).alias("r"), udf(lambda k: -k, "int")("k"))
assertDataFrameEqual(found, [Row(1, -1), Row(2, -2), Row(2, -2)])
assertDataFrameEqual(df, df.sort("k"))
assert SparkContext._gateway is None
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_builder_keeps_its_settings_to_itself():
    session = type(flowlaw.spark_session())
    builder = session.builder
    builder.config("spark.sql.ansi.enabled", "false")
    assert builder._options and not session.builder._options
