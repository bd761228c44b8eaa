"""Ways of writing a job that must not stand between `flowlaw diff` and a slip."""

import signal
import sys

import pytest
from repositories import FRAMES, found, frames_job, statuses

from flowlaw.diff.platform import command_lines
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.python.loader import Checkout

SESSION = "from pyspark.sql import SparkSession\n"
READ = "spark().table('t').where('n {0} 1')"
HABITS = {
    "a session in a global": (
        f"{SESSION}held = None\ndef spark():\n    global held\n"
        "    held = held or SparkSession.builder.getOrCreate()\n    return held\n"
        f"def job(df): return {READ}.join(df, 'k')"
    ),
    "a session from a module that git ignores": (
        f"from local import get_spark as spark\ndef job(df): return {READ}.join(df, 'k')"
    ),
    "a module that neither revision has": (
        "from shop.stamp import VERSION\ndef job(df): return df.where('n {0} 1')"
    ),
    "a text that must match a pattern": (
        "import re\ndef job(df, folder):\n    if not re.search(r'_[0-9][0-9]$', folder):\n"
        "        raise ValueError('no day')\n    return df.where('n {0} 1')"
    ),
    "a key of a constant": (
        "KINDS = ['bus', 'cab']\ndef job(df, kind):\n    if kind not in KINDS:\n"
        "        raise ValueError(kind)\n    return df.where('n {0} 1')"
    ),
    "an append to a table that it reads": (
        "def job(spark):\n    new = spark.table('a').where('n {0} 1').select('k', 'n')\n"
        "    new.join(spark.read.parquet('b'), 'k', 'anti').write.parquet('b', mode='append')"
    ),
    "a result in an object": (
        "class Out:\n    def __init__(self, df): self.df = df\n"
        "def job(df): return Out(df.where('n {0} 1'))"
    ),
    "a generator": "def job(df):\n    yield df.where('n {0} 1')",
    "a result in a view": "def job(df): df.where('n {0} 1').createOrReplaceTempView('v')",
    "a function of SQL that is not modelled": (
        "def job(df): return df.withColumn('c', F.expr('ST_Centroid(g)')).where('n {0} 1')"
    ),
    "the rows from which a model learns": (
        "from pyspark.ml.clustering import KMeans\n"
        "def job(df): return KMeans(k=2).fit(df.where('n {0} 1'))"
    ),
    "times that are compared": (
        "def job(df):\n    late = df.where(F.col('sent') {0} F.col('due')).groupBy('k')\n"
        "    return late.agg(F.datediff(F.max('sent'), F.min('due')))"
    ),
    "columns that it asks for at once": (
        "def job(df):\n    if missing := {{'a', 'b', 'c'}} - set(df.columns):\n"
        "        raise ValueError(f'Missing columns: {{missing}}')\n    return df.where('n {0} 1')"
    ),
    "a dict of tables": "def job(dfs: dict[str, DataFrame]): return dfs['a'].where('n {0} 1')",
    "a list of rules": (
        "def job(df: DataFrame, config):\n    for rule in config['rules']:\n"
        "        df = df.where(F.col(rule['column']) {0} rule['min'])\n    return df"
    ),
    "a stream that is shown": (
        "def job(df): return df.where('n {0} 1').writeStream.format('console').start()"
    ),
    "a status beside what is shown": "def job(df):\n    df.where('n {0} 1').show()\n    return 0",
    "a statement on a global session": (
        f"{SESSION}s = SparkSession.builder.getOrCreate()\n"
        "def job(): s.sql('insert into u select n from t where n {0} 1')"
    ),
    "times that a UDF parses": (
        "from datetime import datetime\n"
        "day = F.udf(lambda x: datetime.strptime(x, '%d.%m.%Y').day, 'int')\n"
        "def job(df): return df.select((day('t') {0} 28).alias('late'))"
    ),
    "several paths at once": (
        "def job(spark): return spark.read.parquet('/a', '/b').where('n {0} 1')"
    ),
    "a column that may be missing": (
        "def job(df):\n    if all(x in df.columns for x in ['k', 'n']):\n"
        "        df = df.where('n {0} 1')\n    return df"
    ),
    "each column of a type": (
        "def job(df: DataFrame):\n"
        "    return df.select([F.col(x) {0} 1 if y == 'double' else x for x, y in df.dtypes])"
    ),
    "a table that may exist": (
        "def job(spark):\n    if not spark.catalog.tableExists('u'):\n"
        "        return spark.table('t')\n    return spark.table('u').where('n {0} 1')"
    ),
    "a run on import": (
        f"{SESSION}def job(df): return df.where('n {{0}} 1')\n"
        "def read(): return SparkSession.builder.getOrCreate().read.csv('/no/such')\n"
        "print(job(read()))"
    ),
}


@pytest.mark.campaign
@pytest.mark.parametrize("name", HABITS)
def test_a_slip_is_found(change, diff, name):
    before, after = ({"a.py": FRAMES + HABITS[name].format(x)} for x in (">", ">="))
    change(before | {".gitignore": "local.py", "shop/__init__.py": ""}, after)
    assert diff()[1]["a.py:job"]["status"] == "refuted"


def test_a_method_that_only_sets_a_frame_is_a_job(change, diff):
    job = FRAMES + (
        "class Job:\n    df = None\n    def clean(self):\n        self.df = self.df.where('n {} 1')"
    )
    change({"a.py": job.format(">")}, {"a.py": job.format(">=")})
    assert diff()[1]["a.py:Job.clean"]["status"] == "refuted"


@pytest.mark.campaign
def test_a_report_that_a_script_shows_counts_beside_its_writes(change, diff):
    job = SESSION + (
        "df = SparkSession.builder.getOrCreate().table('t')\ndf.write.saveAsTable('u')\n"
        "df.where('n {} 1').show(); {}"
    )
    pairs = {
        "report.py": [job.format(x, "") for x in (">", ">=")],
        "glance.py": [job.format(">", f"df.select('{x}').show()") for x in "ab"],
    }
    assert statuses(change, diff, pairs) == {"report": "refuted", "glance": "tested"}


@pytest.mark.campaign
def test_a_window_and_a_mapping_of_glue_are_compared_by_what_they_do(change, diff):
    window = FRAMES + (
        "from pyspark.sql import Window\n"
        "def job(): return Window.partitionBy('k').orderBy(F.col('n').{}())"
    )
    glue = FRAMES + (
        "from awsglue import DynamicFrame\nfrom awsglue.transforms import ApplyMapping\n"
        "def job(df: DataFrame):\n    frame = DynamicFrame.fromDF(df, None)\n"
        "    return ApplyMapping.apply(frame, [('n', 'long', 'm', '{}')]).toDF()"
    )
    pairs = {
        "turned.py": [window.format(x) for x in ("asc", "desc")],
        "spelled.py": [window.format(x) for x in ("asc", "asc_nulls_first")],
        "narrowed.py": [glue.format(x) for x in ("long", "int")],
    }
    told = statuses(change, diff, pairs)
    assert [x for x, status in told.items() if status == "refuted"] == ["narrowed", "turned"]


@pytest.mark.campaign
def test_further_columns_refute_only_where_both_revisions_sweep_them_up(change, diff):
    bodies = {
        "filled.py": ("a.fillna(0)", "a.fillna(1)"),
        "loosened.py": ("a.unionByName(b)", "a.union(b)"),
        "tightened.py": ("a.union(b)", "a.unionByName(b)"),
        "spelled.py": ("a.where('n > 0').dropna()", "a.where('n > 0').dropna(subset=['n'])"),
    }
    signature = "a: DataFrame, b: DataFrame"
    told = statuses(
        change, diff, {x: [frames_job(y, signature) for y in pair] for x, pair in bodies.items()}
    )
    assert [x for x, status in told.items() if status == "refuted"] == ["filled", "loosened"]


@pytest.mark.campaign
def test_made_up_values_that_are_alike_hide_no_slip(change, diff):
    bodies = {
        "ends.py": [f"df.where(df.n.between(min_n, {x}))" for x in ("max_n", "min_n")],
        "kind.py": [f"df.join(df.where('n > 1').select('k'), 'k'{x})" for x in (", how", "")],
        "none.py": [f"df.where(df.k.isin(keys)){x}" for x in (" if keys else df", "")],
    }
    signature = "df: DataFrame, min_n, max_n, how, keys"
    pairs = {x: [frames_job(y, signature) for y in pair] for x, pair in bodies.items()}
    assert {*statuses(change, diff, pairs).values()} == {"refuted"}


@pytest.mark.campaign
def test_writes_that_are_passed_over_may_go_to_one_table(change, diff):
    job = FRAMES + (
        "def job(df: DataFrame):\n"
        "    for _ in 'ab':\n        df{}.write.saveAsTable('u', mode='append')"
    )
    pairs = {"a.py": [job.format(x) for x in (".pandas_api().to_spark()", "")]}
    assert statuses(change, diff, pairs) == {"a": "skipped"}


def test_a_setting_of_spark_does_not_make_a_function_a_job(change):
    maker = SESSION + "def make(): return SparkSession.builder.config('spark.sql.x', {})"
    change({"a.py": maker.format(1)}, {"a.py": maker.format(2)})
    assert found() == {}


@pytest.mark.campaign
def test_two_ways_of_reading_are_compared_on_one_file(change, diff):
    def pair(*ways, rest=""):
        job = FRAMES + "def job(spark): return spark.read.csv('s3://b/in', header=True, {})"
        return [job.format(x) + rest for x in ways]

    pairs = {
        "typed.py": pair("", "inferSchema=True", rest=".where('n > 1')"),
        "declared.py": pair("inferSchema=True", "schema='n float'"),
        "counted.py": pair("", "inferSchema=True", rest=".groupBy().count()"),
        "unseen.py": pair("schema='n int'", "schema='n int', mode='DROPMALFORMED'"),
        "renamed.py": pair("inferSchema=True).select(F.col('N o').alias('n')", "schema='n int'"),
    }
    assert statuses(change, diff, pairs) == {
        "typed": "refuted",
        "declared": "refuted",
        "counted": "tested",
        "unseen": "skipped",
        "renamed": "skipped",
    }


@pytest.mark.campaign
def test_a_script_that_has_stopped_writing_is_refuted_unless_it_caught_an_error(change, diff):
    job = SESSION + (
        "import os\nos.environ['OUT']\ntry:\n"
        "    SparkSession.builder.getOrCreate().table('t'){}\nexcept TypeError:\n    pass"
    )
    writes = job.format(".write.saveAsTable('u')")
    pairs = {"idle.py": [writes, job.format("")], "caught.py": [writes, job.format("; len(1)")]}
    assert statuses(change, diff, pairs) == {"idle": "refuted", "caught": "skipped"}


@pytest.mark.parametrize("line", ["from pyspark.sql.functions import colum", "from b import GONE"])
def test_an_unused_import_that_fails_is_a_change(change, diff, line):
    job = FRAMES + "def job(df): return df.where('n > 1')"
    change({"a.py": job, "b.py": "K = 1"}, {"a.py": f"{line}\n{job}"})
    assert diff()[1]["a.py:job"]["report"][1].startswith("after: does not load")


def test_a_count_that_a_proof_leaves_in_a_global_is_no_fault(change, diff):
    job = FRAMES + "log = []\ndef job(df):\n    log.append(df.count())\n    return df.where('{}')"
    pairs = {"a.py": [job.format(x) for x in ("n > 1", "n >= 2")]}
    assert statuses(change, diff, pairs) == {"a": "tested"}


def test_an_import_of_an_own_module_that_never_was_is_refuted(change, diff):
    job = FRAMES + "from shop import rules\ndef job(df): return df.where(df.n > rules.K)"
    files = {"a.py": job, "shop/__init__.py": "", "shop/rules.py": "K = 1"}
    change(files, {"shop/rules.py": "from .limits import K"})
    assert "shop/limits.py, which is not there" in diff()[1]["a.py:job"]["report"][1]


@pytest.mark.campaign
def test_what_a_function_prints_of_its_rows_counts_beside_what_it_shows(change, diff):
    job = SESSION + (
        "def job():\n    df = SparkSession.builder.getOrCreate().range(3)\n    df.show()\n"
        "    print('many:', df.where('id {} 1').count())"
    )
    pairs = {"a.py": [job.format(x) for x in (">", ">=")]}
    assert statuses(change, diff, pairs) == {"a": "refuted"}


@pytest.mark.campaign
def test_notebooks_of_sql_and_of_pipelines_are_checked(change, diff):
    query = (
        "-- Databricks notebook source\n-- MAGIC %md A title\n\n-- COMMAND ----------\n\n"
        "create temp view v as select n from t where n {} 1\n\n-- COMMAND ----------\n\n"
        "-- DBTITLE 1,All\nselect * from v\n"
    )
    pipeline = (
        "# Databricks notebook source\nimport dlt\n@dlt.table\n@dlt.expect_or_fail('a', 'n < 5')\n"
        "def job():\n    return spark.read.table('t').where('n {} 1')\n"
    )
    files = {"query.sql": query, "pipeline.py": pipeline}
    pairs = {name: [text.format(x) for x in (">", ">=")] for name, text in files.items()}
    assert statuses(change, diff, pairs) == {"query": "refuted", "pipeline": "refuted"}


@pytest.mark.campaign
def test_a_script_may_print_its_own_folder(change, diff):
    job = SESSION + (
        "df = SparkSession.builder.getOrCreate().table('t')\n"
        "print(__import__('os').path.dirname(__file__), df.where('{}').count())"
    )
    pairs = {"a.py": [job.format(x) for x in ("n > 1", "n >= 2")]}
    assert statuses(change, diff, pairs) == {"a": "tested"}


@pytest.mark.parametrize("schema", ["", "create table df (n int)"])
def test_each_revision_has_the_methods_that_it_adds_to_spark(change, diff, schema):
    job = FRAMES + (
        "DataFrame.large = lambda self: self.where('n {} 1')\n"
        "def job(df: DataFrame): return df.large()"
    )
    change({"a.py": job.format(">"), "s.sql": schema}, {"a.py": job.format(">=")})
    assert diff(*["--schema", "s.sql"] * bool(schema))[1]["a.py:job"]["status"] == "refuted"


@pytest.mark.skipif(not hasattr(signal, "pthread_sigmask"), reason="it needs alarms")
def test_a_deadline_cannot_leave_a_revision_half_entered(tmp_path, monkeypatch):
    def stop(*_):
        raise TimeoutError

    checkout, enter, finders = Checkout(tmp_path / "a.py"), Checkout._enter, list(sys.meta_path)
    monkeypatch.setattr(
        Checkout, "_enter", lambda x: (signal.raise_signal(signal.SIGALRM), enter(x))
    )
    before = signal.signal(signal.SIGALRM, stop)
    try:
        with pytest.raises(TimeoutError), checkout.active():
            pass
    finally:
        signal.signal(signal.SIGALRM, before)
    assert sys.meta_path == finders


@pytest.mark.campaign
def test_a_slip_is_found_for_the_arguments_that_it_needs(change, diff):
    dropped = FRAMES + "def job(df, limit=None):\n    return df.limit({})\n"
    second = FRAMES + (
        "def job(df, order):\n    if order not in ['asc', 'desc']:\n        raise ValueError\n"
        "    return df.where(F.col('n') {} 10 * order.count('d') * F.col('m'))\n"
    )
    pairs = {
        "dropped.py": (dropped.format("1 if limit else 0"), dropped.format("0")),
        "second.py": (second.format(">"), second.format("> -")),
    }
    assert statuses(change, diff, pairs) == {"dropped": "refuted", "second": "refuted"}


def test_a_slice_of_the_command_line_gets_its_words():
    assert len(command_lines.by_position("a, b = sys.argv[1:3]", Inventor(("", "")))) == 2
