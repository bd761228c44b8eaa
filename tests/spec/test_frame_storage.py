"""The session's tables and files, outside a check."""

import datetime
import shutil
from decimal import Decimal

import pytest

import flowlaw
from flowlaw import FlowlawError
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.frames.delta import DeltaTable
from flowlaw.spec.relations.failures import PySparkException


@pytest.fixture
def spark():
    return flowlaw.spark_session()


def rows(df):
    return sorted(map(tuple, df.collect()), key=repr)


def condition_of(action):
    with pytest.raises(PySparkException) as caught:
        action()
    return caught.value.getCondition()


SCHEMA = "id long, name string, price decimal(5,2), day date, at timestamp"
DATA = [
    (1, 'a "b", c', Decimal("1.50"), datetime.date(2020, 2, 29), datetime.datetime(2020, 1, 2, 3)),
    (2, None, None, None, None),
]


@pytest.mark.parametrize(
    "format", ["csv", "json", pytest.param("parquet", marks=pytest.mark.engine)]
)
def test_what_is_written_reads_back(spark, tmp_path, format):
    if format == "parquet":
        pytest.importorskip("pyarrow")
    spark.createDataFrame(DATA, SCHEMA).write.save(str(tmp_path / "out"), format, header=True)
    assert rows(spark.read.load(str(tmp_path / "out"), format, SCHEMA, header=True)) == DATA


def test_modes_and_partitions(spark, tmp_path):
    def write(data, mode, **options):
        df = spark.createDataFrame(data, "k string, v long")
        df.write.partitionBy("k").options(**options).json(path, mode)
        return rows(spark.read.json(path))

    path = str(tmp_path / "a" / "out")
    assert write([("a/b", 1), (None, 2)], "error") == [(1, "a/b"), (2, None)]
    assert (tmp_path / "a/out/k=a%2Fb").is_dir()
    assert condition_of(lambda: write([], "error")) == "PATH_ALREADY_EXISTS"
    assert len(write([("c", 3)], "ignore")) == 2
    assert len(write([("c", 3)], "append")) == 3
    dynamic = write([("c", 4)], "overwrite", partitionOverwriteMode="dynamic")
    assert dynamic == [(1, "a/b"), (2, None), (4, "c")]
    assert write([("7", 5)], "overwrite") == [(5, 7)]
    assert sorted(x.name for x in (tmp_path / "a/out").iterdir()) == ["_SUCCESS", "k=7"]


def test_a_failed_overwrite_loses_nothing(spark, tmp_path):
    path = str(tmp_path / "out")
    spark.range(2).write.json(path)
    failing = spark.range(2).selectExpr("1 / id as id")
    assert condition_of(lambda: failing.write.json(path, "overwrite")) == "DIVIDE_BY_ZERO"
    (tmp_path / "out" / "_notes.txt").write_text("mine")
    with pytest.raises(FlowlawError, match="Spark did not write"):
        spark.range(5).write.json(path, "overwrite")
    assert rows(spark.read.json(path)) == [(0,), (1,)]


def test_what_is_not_modelled_is_named(spark, tmp_path):
    (tmp_path / "a.csv").write_text("1\n")
    for name, action in {
        "locale": lambda: spark.read.option("locale", "de").csv(str(tmp_path / "a.csv")),
        "streaming": lambda: spark.readStream,
        "ALTER": lambda: spark.sql("ALTER TABLE t ADD COLUMN x int"),
        "bucketBy": lambda: spark.range(1).write.bucketBy(2, "id"),
        "orc": lambda: spark.range(1).write.orc(str(tmp_path / "o")),
    }.items():
        with pytest.raises(FlowlawError, match=name):
            action()
    assert condition_of(lambda: spark.read.csv(str(tmp_path / "none"))) == "PATH_NOT_FOUND"


def test_views_tables_and_settings(spark):
    spark.sql("create database d")
    spark.sql("create table d.t (k string, v int) using parquet partitioned by (k)")
    spark.sql("insert into d.t values (1, 'a'), (2, 'b')")
    spark.sql("insert overwrite table d.t partition (k = 'a') select 7")
    spark.sql("use d")
    spark.udf.register("twice", lambda v: 2 * v, "int")
    spark.sql("create temp view w (x) as select twice(v) from t")
    assert rows(spark.sql("select x from w where x > :n", {"n": 4})) == [(14,)]
    assert rows(spark.sql("select {df.id} from {df}", df=spark.range(1))) == [(0,)]
    assert [table.name for table in spark.catalog.listTables()] == ["t", "w"]
    assert not spark.newSession().catalog.tableExists("w")
    unsafe = condition_of(lambda: spark.sql("insert into t values ('1', 'a')"))
    assert unsafe.endswith("CANNOT_SAFELY_CAST")
    spark.sql("set spark.sql.ansi.enabled=false")
    assert rows(spark.sql("select 1 / 0")) == [(None,)]
    earlier = spark.table("w")
    spark.sql("drop table t")
    assert condition_of(lambda: spark.table("t")) == "TABLE_OR_VIEW_NOT_FOUND"
    assert condition_of(lambda: spark.table("w")) == "TABLE_OR_VIEW_NOT_FOUND"
    with pytest.raises(FlowlawError, match="before that was changed"):
        earlier.collect()


def test_merge_update_and_delete(spark):
    spark.sql("create table t (k int not null, v int) using delta")
    spark.sql("insert into t values (1, 10), (2, 20), (3, 30)")
    spark.sql(
        """merge into t using (values (1, 1), (2, null), (4, 4)) s(k, v) on t.k = s.k
        when matched and s.v is null then delete when matched then update set v = t.v + s.v
        when not matched then insert * when not matched by source then update set v = 0"""
    )
    assert rows(spark.table("t")) == [(1, 11), (3, 0), (4, 4)]
    spark.sql("update t set v = k, k = v where k = 1")
    spark.sql("delete from t where v = 0")
    table = DeltaTable.forName(spark, "t").alias("a")
    source = spark.createDataFrame([(4, 5), (6, 6)], "k int, v int").alias("b")
    table.merge(source, "a.k = b.k").whenMatchedUpdateAll().whenNotMatchedInsertAll().execute()
    assert rows(table.toDF()) == [(11, 1), (4, 5), (6, 6)]
    with pytest.raises(PySparkException, match="several rows"):
        table.merge(source.union(source).alias("b"), "a.k = b.k").whenMatchedUpdateAll().execute()
    with pytest.raises(PySparkException, match="cannot be null"):
        spark.sql("insert into t values (null, 1)")
    assert table.toDF().count() == 3


def test_a_delta_table_is_built_once(spark):
    def built():
        builder = DeltaTable.createIfNotExists(spark).tableName("t").addColumn("k", "int", False)
        return builder.addColumns(spark.range(0).schema).partitionedBy("k").execute()

    assert built().toDF().dtypes == [("k", "int"), ("id", "bigint")]
    spark.sql("insert into t values (1, 2)")
    assert rows(built().toDF()) == [(1, 2)]
    with pytest.raises(PySparkException, match="cannot be null"):
        spark.sql("insert into t values (null, 1)")


def test_cached_rows_are_computed_once(spark):
    calls = spark.sparkContext.accumulator(0)
    spark.udf.register("noted", lambda x: calls.add(1) or x, "long")
    df = spark.range(3).selectExpr("noted(id) as n").cache()
    assert (df.count(), rows(df.where("n > 1")), rows(df.agg({"n": "sum"}))) == (3, [(2,)], [(3,)])
    assert calls.value == 3
    assert len(df.unpersist().collect()) == 3 and calls.value == 6


def test_what_only_a_real_spark_knows_is_refused(spark):
    with pytest.raises(FlowlawError, match="spark_partition_id"):
        spark.range(4).repartitionByRange(2, "id").selectExpr("spark_partition_id()").collect()
    with pytest.raises((FlowlawError, Refused), match="no JVM"):
        spark._jsparkSession.catalog()


def test_rows_know_their_one_file(spark, tmp_path):
    (file := tmp_path / "a.csv").write_text("1\n")
    assert rows(spark.read.csv(str(tmp_path)).selectExpr("input_file_name()")) == [(file.as_uri(),)]
    (tmp_path / "b.csv").write_text("2\n")
    with pytest.raises(FlowlawError, match="input_file_name"):
        spark.read.csv(str(tmp_path)).selectExpr("input_file_name()")


@pytest.mark.parametrize(
    ("format", "option", "matters"),
    [
        ("csv", {"compression": "gzip"}, True),
        ("csv", {"compression": "NONE"}, False),
        ("parquet", {"compression": "gzip"}, False),
        ("parquet", {"mergeSchema": True}, False),
        ("delta", {"mergeSchema": True}, True),
        ("excel", {"header": True}, True),
    ],
)
def test_an_option_is_part_of_a_write_if_others_can_tell(format, option, matters):
    def job(**options):
        return lambda df: df.write.save("s3://bucket/out", format, "append", **options)

    verdict = flowlaw.equivalent(job(), job(**option), flowlaw.table("k int"))
    assert verdict.refuted == matters


def test_a_delta_write_replaces_some_rows_and_adds_columns(spark, tmp_path):
    def save(data, schema, mode, **options):
        df = spark.createDataFrame(data, schema)
        df.write.save(str(tmp_path / "t"), "delta", mode, "k", **options)
        return rows(spark.read.load(str(tmp_path / "t"), "delta"))

    save([("a", 1), ("b", 2)], "k string, v int", "overwrite", replaceWhere="k = 'a'")
    replaced = save([("a", 3)], "k string, v int", "overwrite", replaceWhere="k = 'a'")
    assert replaced == [("a", 3), ("b", 2)]
    with pytest.raises(PySparkException, match="does not meet"):
        save([("b", 4)], "k string, v int", "overwrite", replaceWhere="k = 'a'")
    with pytest.raises(PySparkException, match="DELTA_METADATA_MISMATCH"):
        save([("c", True)], "k string, ok boolean", "overwrite")
    wider = save([("c", True)], "k string, ok boolean", "append", mergeSchema=True)
    assert wider == [("a", 3, None), ("b", 2, None), ("c", None, True)]
    detail = DeltaTable.forPath(spark, tmp_path / "t").detail()
    assert detail.select("location", "partitionColumns").first() == (f"file:{tmp_path}/t", ["k"])
    with pytest.raises(FlowlawError, match="numFiles of DeltaTable"):
        detail.select("numFiles").first()


def test_a_delta_table_goes_with_its_folder_and_leaves_real_ones_alone(spark, tmp_path):
    write = spark.range(1).write.format("delta").mode("append")
    write.save(path := str(tmp_path / "t"))
    shutil.rmtree(path)
    assert not DeltaTable.isDeltaTable(spark, path)
    (log := tmp_path / "t" / "_delta_log").mkdir(parents=True)
    (log / "0.json").touch()
    with pytest.raises(FlowlawError, match="the files of a Delta table"):
        write.save(path)


def test_a_writer_meets_the_constraints_of_a_delta_table(spark):
    spark.sql("CREATE TABLE t (k int NOT NULL) USING delta")
    spark.createDataFrame([(1,)], "k int").write.saveAsTable("t", "delta", "append")
    with pytest.raises(PySparkException, match="k cannot be null"):
        spark.createDataFrame([(None,)], "k int").write.saveAsTable("t", "delta", "append")
