"""Statements that stop both revisions here, and errors that a job hides."""

import pytest
from repositories import FRAMES, found, statuses

SPARK = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
FILTER = "    return df.where('n {} 1')\n"


def slipped(text):
    return [(FRAMES + text).replace("{}", x) for x in (">", ">=")]


@pytest.mark.campaign
def test_a_line_that_fails_only_here_is_passed_over(change, diff):
    bodies = {
        "parsed": "    hours = int(window[:2])\n",
        "guarded": "    if len(window) != 3:\n        raise ValueError('three letters')\n",
        "library": "    import pytest\n    pytest.of_another_version()\n",
        "broken": "    hours = int('two')\n",
        "of_rows": "    if df.count() < 9999:\n        raise ValueError('too few rows')\n",
    }
    pairs = {f"{x}.py": slipped(f"def job(df, window):\n{y}{FILTER}") for x, y in bodies.items()}
    # These differ only on a value that both reject.
    guard = f"{FRAMES}def job(df, side):\n    if len(side) != 1:\n        raise ValueError(side)\n"
    pairs["rejected.py"] = [f"{guard}    return df.where(df.k == {x})" for x in ("side", "side[0]")]
    assert statuses(change, diff, pairs) == {
        **dict.fromkeys(("parsed", "guarded", "library"), "refuted"),
        **dict.fromkeys(("broken", "of_rows", "rejected"), "skipped"),
    }


@pytest.mark.campaign
def test_an_error_that_a_script_catches_is_mended_or_named(change, diff):
    script = SPARK + (
        "import json\ntry:\n    table = START\n"
        "    spark.table(table).where('n {} 1').write.saveAsTable('b')\n"
        "except Exception:\n    pass\n"
    )
    starts = {"a.py": "json.load(open('/etc/shop/job.json'))['table']", "b.py": "{'a': 1}['b']"}
    pairs = {x: slipped(script.replace("START", y)) for x, y in starts.items()}
    change(*({x: y[i] for x, y in pairs.items()} for i in (0, 1)))
    jobs = diff()[1]
    assert jobs["a.py"]["status"] == "refuted"
    assert "b.py:6: it raises KeyError: 'b', and catches that" in jobs["b.py"]["reason"]


@pytest.mark.campaign
def test_the_place_that_glue_gives_for_a_table_is_that_table(change, diff):
    start = f"{FRAMES}import boto3\ndef job(df):\n    df.write.format('delta').mode('overwrite')"
    place = "boto3.client('glue').get_table(DatabaseName='d', Name='{}')['Table']"
    place = f"{start}.save({place}['StorageDescriptor']['Location'])"
    pairs = {f"{x}.py": [f"{start}.saveAsTable('d.same')", place.format(x)] for x in ("same", "b")}
    assert statuses(change, diff, pairs) == {"same": "tested", "b": "refuted"}


def test_a_temporary_folder_has_one_name_in_both_revisions(change, diff):
    job = (
        "import tempfile\ndef job(df):\n    df.where('n {} 1').write.csv(tempfile.mkdtemp() + '/a')"
    )
    pair = [FRAMES + job.replace("{} 1", x) for x in ("> 1", ">= 2")]
    assert statuses(change, diff, {"a.py": pair}) == {"a": "tested"}


def test_a_text_that_stands_alone_is_a_comment(change):
    job = f"{FRAMES}def job(df):\n    df = df.distinct()\n    '{{}}'\n    return df\n'{{}}'\n"
    change({"a.py": job.format("a", "b")}, {"a.py": job.format("c", "d")})
    assert found() == {}


@pytest.mark.campaign
def test_rows_that_a_script_hands_to_a_database_are_its_result(change, diff):
    script = SPARK + (
        "import psycopg2\nrows = spark.table('t').where('n {} 1').select('n').collect()\n"
        "psycopg2.connect('db').cursor().executemany('insert into u values (%s)', rows)\n"
    )
    same = script.replace("{}", ">")
    alike = [same, same.replace(", rows)", ", [tuple(x) for x in rows])")]
    pairs = {"a.py": slipped(script), "b.py": alike}
    assert statuses(change, diff, pairs) == {"a": "refuted", "b": "tested"}


@pytest.mark.campaign
def test_a_log_of_the_jvm_is_no_request(change, diff):
    log = "    free = spark._jvm.java.lang.Runtime.getRuntime().freeMemory() / 1024\n"
    log += "    spark._jvm.org.apache.log4j.LogManager.getLogger('a').info(f'{free:.1f}')\n"
    job = FRAMES + "def job(spark, df):\n{}" + FILTER
    pairs = {"a.py": [job.format(log, ">"), job.format("", ">=")]}
    assert statuses(change, diff, pairs) == {"a": "refuted"}


def test_a_class_keeps_the_default_of_a_name_that_its_method_has_too(change, diff):
    job = FRAMES + (
        "class Job:\n    def __init__(self, table, least=3):\n        self.least = least\n"
        "    def kept(self, df, least={}):\n        return df.where(df.n > (least or self.least))\n"
    )
    pairs = {"a.py": [job.format(3), job.format(None)]}
    assert statuses(change, diff, pairs)["a"] in ("tested", "proved")


def test_what_does_no_work_on_data_is_no_job(change):
    files = {
        "empty.py": FRAMES + "def load(df: DataFrame, n={}):\n    pass\n",
        "files.py": "import pathlib\nprint(max(pathlib.Path('spark').read_text()), {})\n",
        "session.py": FRAMES + "def start(n={}):\n    class Stub:\n"
        "        def less(self): return self.df.drop('a')\n    return Stub()\n",
    }
    change(*({x: y.format(n) for x, y in files.items()} for n in (1, 2)))
    assert found() == {}


@pytest.mark.campaign
def test_a_table_is_found_from_its_later_uses(change, diff):
    typed = "    spark.read.csv('a', header=True).printSchema()\n"
    typed += "    df = spark.read.csv('a', 'n int', header=True)\n"
    appended = "    spark.read.parquet('b').count()\n    df = spark.table('a').select('n')\n"
    appended += "    df.where('n {} 1').write.parquet('b', mode='append')\n"
    deployed = "    import boto3, json\n    name = json.load(open('/etc/shop/job.json'))['name']\n"
    deployed += "    df = spark.table('a').where(F.lit(name) == 'north')\n"
    bodies = {"typed": typed + FILTER, "appended": appended, "deployed": deployed + FILTER}
    pairs = {f"{x}.py": slipped(f"def job(spark):\n{y}") for x, y in bodies.items()}
    others = {"conf/job.json": '{"name": "north"}'}
    assert statuses(change, diff, pairs, others) == dict.fromkeys(bodies, "refuted")


@pytest.mark.campaign
def test_no_answer_of_a_model_explains_a_line_that_only_one_revision_prints(change, diff):
    old = SPARK + "print(spark.table('t').count())\n"
    new = old + "from pyspark.ml.regression import LinearRegression\n"
    new += "fit = LinearRegression().fit(spark.table('t')).summary\n"
    new += "print(f'off by {fit.rootMeanSquaredError:.2f}', int(fit.numInstances))\n"
    assert statuses(change, diff, {"a.py": [old, new]}) == {"a": "refuted"}


@pytest.mark.campaign
def test_a_first_run_that_fails_on_its_rows_says_nothing_of_a_script(change, diff):
    script = SPARK + (
        "import logging\nlogging.info('start')\ndf = spark.read.csv('in', 'day string, n int')\n"
        "df = df.where('n {} 1').select(df.day.cast('timestamp'))\n"
        "df.write.saveAsTable('b')\ndf.collect()\n"
    )
    moved = FRAMES + "def job(spark):\n    return spark.read.{}('in').where('n {} 1')\n"
    pairs = {
        "logs.py": slipped(script),
        "starts.py": [SPARK, script.replace("{}", ">")],
        "moved.py": [moved.format("parquet", ">"), moved.format("orc", ">=")],
        "only_moved.py": [moved.format("parquet", ">"), moved.format("orc", ">")],
    }
    expected = dict.fromkeys(("logs", "starts", "moved"), "refuted") | {"only_moved": "skipped"}
    assert statuses(change, diff, pairs) == expected


@pytest.mark.campaign
def test_the_tasks_of_a_dag_are_run(change, diff):
    dag = """from airflow import DAG
from airflow.operators.python import PythonOperator
from pyspark.sql import SparkSession
def copy(name, **context):
    df = SparkSession.builder.getOrCreate().table(name).where('n {} 1')
    df.withColumn('day', F.lit(context['ds'])).write.saveAsTable(name + '_kept')
    context['ti'].xcom_push(key='table', value=name)
with DAG('a'):
    a, b = (PythonOperator(task_id=x, python_callable=copy, op_args=[x]) for x in 'ab')
    a >> b
"""
    same = FRAMES + dag.replace("{}", ">")
    pairs = {"slip.py": slipped(dag), "order.py": [same, same.replace("a >> b", "b >> a")]}
    pairs["task.py"] = slipped(
        "def job(df, **context):\n"
        "    return df.where('n {} 1').withColumn('d', F.lit(context['ds']))"
    )
    expected = {"slip": "refuted", "task": "refuted", "order": "skipped"}
    assert statuses(change, diff, pairs) == expected


@pytest.mark.campaign
def test_each_revision_reads_its_own_settings_by_their_deployed_path(change, diff):
    script = SPARK + "import json\nleast = json.load(open('/opt/shop/conf/job.json'))['least']\n"
    script += "spark.table('t').where(f'n > {least}').write.saveAsTable('u')\n"
    change({"a.py": script, "conf/job.json": '{"least": 1}'}, {"conf/job.json": '{"least": 2}'})
    assert diff()[1]["a.py"]["status"] == "refuted"


@pytest.mark.campaign
def test_a_method_that_a_job_never_names_need_not_run(change, diff):
    job = FRAMES + (
        "class Base: pass\nclass Job(Base):\n    @property\n    def title(self): return '{}'\n"
        "    def kept(self, df): return df.where(df.n {})\n"
        "    def size(self): return {}\n"
    )
    pairs = {"a.py": [job.format("a", "> 1", 1), job.format("b", ">= 2", 2)]}
    assert statuses(change, diff, pairs) == {"a": "tested"}


@pytest.mark.campaign
def test_the_search_for_java_need_not_run(change, diff):
    job = FRAMES + "import os\n{}def job(df):\n    {}\n    return df.where('n > 1')\n"
    search = "def java():\n    if os.name == 'nt':\n        home = 'C:'\n        home += '/java'\n"
    search += "        home += '17'\n        os.environ['JAVA_HOME'] = home\n"
    pairs = {"a.py": [job.format("", "pass"), job.format(search, "java()")]}
    assert statuses(change, diff, pairs) == {"a": "tested"}


@pytest.mark.campaign
def test_ranges_that_are_cut_earn_no_pass_if_their_sizes_differ(change, diff):
    # Cut to one length, these agree. In full they differ only beside a range that is too long.
    script = SPARK + "n = spark.createDataFrame(zip(range({}))).count()\n"
    script += "print(spark.range(10**9).count() + n)\n"
    pairs = {"a.py": [script.format(x) for x in (1000, 1011)]}
    change(*({x: y[i] for x, y in pairs.items()} for i in (0, 1)))
    assert "the revisions differ in them" in diff()[1]["a.py"]["reason"]


def test_a_package_that_a_notebook_installs_is_no_slip(tmp_path):
    from flowlaw.diff.platform.packages import is_dependency

    sides = [(tmp_path, ["a.py"])] * 2
    (tmp_path / "a.py").write_text("# MAGIC %pip install textstat==0.7 unheard_of==3.6\n")
    assert is_dependency("unheard_of", sides, "unheard_of", [])
    assert not is_dependency("misspelled", sides, "misspelled", [])
