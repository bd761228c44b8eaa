"""What `flowlaw diff` supplies to a job, and what it passes over."""

from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from repositories import FRAMES, RDD, SCALED, found, frames_job, statuses

from flowlaw.reports import serialization


@pytest.mark.parametrize(
    ("body", "columns"),
    [
        ("df.where(F.col('home.rooms') {} 1)", "home struct<rooms:bigint>"),
        (
            "df.select(F.explode('items').alias('x')).where('x.n {} 1').select('x.sku')",
            "items array<struct<n:bigint,sku:string>>",
        ),
        ("df.where(F.size(F.map_keys('tags')) {} 1)", "tags map<string,string>"),
    ],
)
def test_nested_columns_are_inferred(change, diff, body, columns):
    change({"a.py": frames_job(body.format(">"))}, {"a.py": frames_job(body.format(">="))})
    (job,) = diff()[1].values()
    assert (job["status"], job["schemas"]["df"]["columns"]) == ("refuted", columns)


def test_a_package_that_is_not_installed_stops_only_what_it_may_decide(change, diff):
    job = FRAMES + "import no_such_cloud as cloud\ndef job(df):\n    client = cloud.client('q')\n"
    job += "    {}\n    return df.where(df.n {} 1)\n"
    send, ask = "client.send(Body='{}')", "if client.get_flag() == 'on': df = df.limit(1)"
    pairs = {
        "slip.py": [job.format(send, x) for x in (">", ">=")],
        "same.py": [job.format(send, x) for x in (">", "> 0 +")],
        "request.py": [job.format(send.format(x), ">") for x in "ab"],
        "answer.py": [job.format(ask, x) for x in (">", "> 0 +")],
        "asked.py": [job.format(x, ">") for x in (ask, "pass")],
    }
    assert statuses(change, diff, pairs) == {
        "slip": "refuted",
        "same": "proved",
        "request": "skipped",
        "answer": "proved",
        "asked": "skipped",
    }


@pytest.mark.campaign
@pytest.mark.parametrize(
    "source",
    [
        "from prefect import task\n@task(retries=2)\ndef job(df): return df.where(df.n {} 1)",
        "from rules import K\ndef job(df): return df.where(df.n {} K)",
        "def job(df, context): return context.spark.table('t').where('n {} 1')",
        "def job(df, clean): return df.where(df.n {} 1).select(clean(df.n))",
        "def job(df, kind):\n    if kind == 'a': return df\n"
        "    if kind == 'b': return df.where(df.n {} 1)",
        "import sys\nfrom pyspark import SparkContext\nxs = SparkContext().textFile(sys.argv[1])\n"
        "print(xs.filter(lambda x: int(x.split(';')[2]) {} 1).count())",
        "from pyspark import SparkContext, SparkFiles\nSparkFiles.getRootDirectory()\n"
        "k = int(open(SparkFiles.get('conf/k.ini'[5:])).read())\n"
        "print(SparkContext().range(3).filter(lambda x: x {} k).count())",
    ],
    ids=[
        "decorator",
        "root in a package",
        "held session",
        "function",
        "second choice",
        "text",
        "sent file",
    ],
)
def test_what_a_job_lacks_is_supplied(change, diff, source):
    others = {"lib/__init__.py": "", "lib/rules.py": "K = 1", "conf/k.ini": "1"}
    pair = tuple(FRAMES + source.format(x) for x in (">", ">="))
    assert statuses(change, diff, {"a.py": pair}, others) == {"a": "refuted"}
    assert not Path("argument_1").exists()


def test_a_parameter_of_one_revision_is_made_up_but_raises_no_alarm(change, diff):
    old = frames_job("df.where(df.a == 'x')")
    pairs = {
        "idle.py": (old, frames_job("df.where(df.a == 'x')", "df, run_name")),
        "moved.py": (old, frames_job("df.where(df.a == wanted)", "df, wanted")),
        "slip.py": (old, frames_job("df.where(df.a == wanted).limit(1)", "df, wanted")),
        "more.py": (old, frames_job("df.where(df.a == wanted + 'y')", "df, wanted")),
        "other.py": (old, frames_job("df.where(df.a.like(wanted))", "df, wanted")),
    }
    expected = {"idle": "tested", "moved": "tested", "slip": "refuted", "other": "skipped"}
    assert statuses(change, diff, pairs) == expected | {"more": "skipped"}
    assert "assumes: wanted is 'x'" in str(diff("--", "moved.py")[1])


def test_settings_that_git_ignores_serve_both_revisions(change, diff):
    job = "import {0}\n" + frames_job("df.where(df.n {1} {0}.LIMIT)")
    pairs = {f"{x}_job.py": [job.format(x, y) for y in (">", ">=")] for x in ("here", "gone")}
    others = {".gitignore": "here.py\ngone.py", "here.py": "LIMIT = 7"}
    assert statuses(change, diff, pairs, others) == {"here_job": "refuted", "gone_job": "refuted"}
    assert diff("--", "here_job.py")[1]["here_job.py:job"]["made_up"] == {}


def test_what_a_function_prints_or_files_can_be_its_result(change, diff):
    job = FRAMES + "def job(df):\n    {}(str(df.where(df.n {} 1).count()))\n"
    ways = {"prints.py": "print", "files.py": "open('n.txt', 'w', buffering=1).write"}
    pairs = {name: [job.format(way, x) for x in (">", ">=")] for name, way in ways.items()}
    pairs["refused.py"] = [job.format("print", x) for x in (">", "> df.sparkSession.streams +")]
    expected = {"prints": "refuted", "files": "refuted", "refused": "skipped"}
    assert statuses(change, diff, pairs) == expected


def test_a_notebook_has_its_widgets_outside_a_diff_too(tmp_path, flowlaw_cli):
    source = "# Databricks notebook source\ndbutils.widgets.text('n', '2')\n"
    source += "dbutils.notebook.exit(spark.range(int(dbutils.widgets.get('n')) + {}).count())\n"
    for n in (0, 1):
        (tmp_path / f"{n}.py").write_text(source.format(n))
    status, printed, _ = flowlaw_cli("equiv", tmp_path / "0.py", tmp_path / "1.py")
    assert status == 1 and "'2'" in printed and "'3'" in printed


def test_json_spells_moments_in_iso_8601():
    values = [datetime(2024, 1, 2, 3), timedelta(seconds=-90.5), Decimal("1.50")]
    assert serialization.jsonable(values) == ["2024-01-02T03:00:00", "-PT90.5S", "1.50"]


@pytest.mark.campaign
def test_paths_beside_the_code_are_the_same_in_both_revisions(change, diff):
    head = FRAMES + "import os\nHERE = os.path.dirname(os.path.abspath(__file__))\n"
    copy = "spark.read.parquet(HERE + '/in').where('{}').write.parquet(HERE + '/out')\n"
    start = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
    bodies = {
        "function.py": f"def job(spark): {copy}",
        "script.py": start + copy,
        "named.py": "def job(df): return df.where('{}').withColumn('source', F.lit(HERE))",
    }
    pairs = {x: [head + y.format(z) for z in ("n > 1", "n >= 2")] for x, y in bodies.items()}
    expected = {"function": "tested", "script": "tested", "named": "skipped"}
    assert statuses(change, diff, pairs) == expected


def test_a_restyled_job_is_proved_if_both_revisions_load(change, diff):
    job = (
        "{0}\ndef job(spark):\n    {1} = spark.range(1).pandas_api()\n    return {1}.select('a')\n"
    )
    pairs = {
        "renamed.py": (job.format(FRAMES, "a"), job.format(FRAMES, "b")),
        "broken.py": (job.format(FRAMES, "a"), job.format(FRAMES + "from os import typo", "b")),
    }
    assert statuses(change, diff, pairs) == {"renamed": "proved", "broken": "skipped"}


def test_a_local_name_leads_to_no_global_one(change):
    job = "k = {}\n" + RDD + "def job(xs: RDD[int], k):\n    return xs.map(lambda x: x * k)\n"
    change({"a.py": job.format(1)}, {"a.py": job.format(2)})
    assert not found()


SESSION = (
    FRAMES + "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
)
COPY = "spark.read.parquet({}).where('n {{}} 1').write.parquet('s3://b/out')\n"


@pytest.mark.campaign
@pytest.mark.parametrize(
    "source",
    [
        FRAMES + "import boto3, json\ndef secret(name):\n"
        "    return boto3.client('s').get_secret_value(SecretId=name)['SecretString']\n"
        "def settings():\n    return json.loads(secret('db'))\n"
        "def job(spark):\n    conf = settings()\n    " + COPY.format("conf['path']"),
        "# Databricks notebook source\nname = 'main'\ndbutils.library.restartPython()\n"
        "spark.sql(f'GRANT USAGE ON CATALOG {{name}} TO `all`')\n"
        "display(spark.table('t').where('n {} 1'))",
        SESSION + "df = spark.readStream.format('kafka').option('subscribe', 't').load()\n"
        "df.where('offset {} 1').writeStream.format('delta').start('s3://b/o').awaitTermination()",
        SESSION + "print(spark.createDataFrame(zip(range(2_000))).where('_1 {} 1').count())",
        FRAMES + "import time, uuid\ndef job(df):\n    time.sleep(100)\n"
        "    df = df.withColumn('file', F.input_file_name())\n"
        "    return df.withColumn('run', F.lit(str(uuid.uuid4()))).where('n {} 1')",
        FRAMES + "def job(spark):\n    def each(df, batch_id):\n"
        "        df.where('n {} 1').write.saveAsTable('t')\n    return each",
        "import dlt\n@dlt.table(name='t')\n@dlt.expect_or_drop('big', 'n {} 1')\n"
        "def job(): return spark.read.table('s')",
        SESSION + "def job(df): return df.where('n {} 1')\nrows = job(spark.read.json('gone'))",
    ],
    ids=["secret", "upkeep", "stream", "many rows", "ids", "batches", "live table", "top level"],
)
def test_what_cannot_be_run_hides_no_slip(change, diff, source):
    pair = tuple(source.format(x) for x in (">", ">="))
    assert statuses(change, diff, {"a.py": pair}) == {"a": "refuted"}


@pytest.mark.campaign
def test_what_is_passed_over_must_be_alike_and_be_given_the_same(change, diff):
    job = FRAMES + "import no_such_store as store\ndef job(df):\n    part = df.where('n {} 1')\n"
    job += "    store.save(part, {})\n    return df\n"
    stream = (
        "def job(spark):\n    return spark.readStream.table('t').withWatermark('at', '{} hours')"
    )
    pairs = {
        "same.py": (job.format(">", 1), job.format("> 0 +", 1)),
        "rows.py": (job.format(">", 1), job.format(">=", 1)),
        "call.py": (job.format(">", 1), job.format(">", 2)),
        "stream.py": [FRAMES + stream.format(x) for x in (1, 2)],
    }
    skipped = dict.fromkeys(("call", "stream"), "skipped")
    assert statuses(change, diff, pairs) == {"same": "tested", "rows": "refuted"} | skipped


def test_a_change_that_a_made_up_value_keeps_from_running_is_no_pass(change, diff):
    job = (
        FRAMES
        + "def job(df, label):\n    if len(label) > 99:\n        df = df.limit({})\n    return df"
    )
    assert statuses(change, diff, {"a.py": (job.format(1), job.format(2))}) == {"a": "skipped"}


def test_what_has_no_result_or_is_installed_is_no_job(change):
    files = {
        "a.py": FRAMES + "def look(df):\n    df.cache()\n    print({})",
        "venv/lib/site-packages/b.py": SCALED,
    }
    change(*({name: text.format(x) for name, text in files.items()} for x in (1, 2)))
    assert not found()


@pytest.mark.campaign
@pytest.mark.parametrize(
    "body",
    [
        "try:\n    " + COPY.format("'s3://b/in'") + "except Exception:\n    sys.exit(1)",
        "assert os.path.isdir('/nowhere')\nfor name in os.listdir('/nowhere'):\n    "
        + COPY.format("name"),
        "conf = json.load(open('/deployed/conf/job.json'))\n" + COPY.format("conf['known']"),
        "conf = json.load(open('/deployed/none.json'))\n" + COPY.format("conf['a']['path']"),
        "spark.read.csv('s3://b/in').toDF('a', 'n').where('n {} \"a\"').write.saveAsTable('t')",
        "spark.table('t').withColumn('big', F.col('n') {} 1).createTempView('s')\n"
        "spark.sql('merge into u using s on u.id = s.id when not matched then insert *')",
        "from awsglue.context import GlueContext\nglue = GlueContext(spark.sparkContext)\n"
        "glue.create_dynamic_frame.from_catalog('d', 't').toDF().where('n {} 1').show()",
    ],
    ids=["handler", "folder", "deployed", "settings", "no header", "merge", "glue"],
)
def test_a_script_gets_what_it_expects_around_it(change, diff, body):
    pair = [f"import json, os, sys\n{SESSION}{body.format(x)}" for x in (">", ">=")]
    others = {"conf/job.json": '{"known": "s3://b/in"}'}
    assert statuses(change, diff, {"a.py": pair}, others) == {"a": "refuted"}
    assert not Path("/deployed").exists()


@pytest.mark.campaign
def test_results_that_are_always_empty_earn_no_pass(change, diff):
    job = FRAMES + "def job(df):\n    df.count()\n"
    job += "    return df.where(F.md5('a') == 'no hash').withColumn('b', F.udf(lambda x: {})('a'))"
    assert statuses(change, diff, {"a.py": (job.format(1), job.format(2))}) == {"a": "skipped"}


@pytest.mark.campaign
def test_messages_count_only_if_they_may_be_the_result(change, diff):
    script = SESSION + "df = spark.table('t')\nprint({})\ndf.{}\n"
    save = "dropDuplicates(['id']).select('id').write.saveAsTable('u')"
    pairs = {
        "banner.py": [script.format(x, save) for x in ("'a'", "'b'")],
        "count.py": [script.format(f"df.where('n {x} 1').count()", save) for x in (">", ">=")],
        "added.py": [script.format(x, save) for x in ("'a'", "'a', df.count()")],
        "label.py": [script.format(f"'{x}', df.count()", "count()") for x in "ab"],
        "mended.py": [
            script.format(1, save.replace(".write", x)) for x in (".select('x').write", ".write")
        ],
    }
    refuted = dict.fromkeys(("count", "label", "mended"), "refuted")
    assert statuses(change, diff, pairs) == {"banner": "tested", "added": "tested"} | refuted


def test_a_long_range_is_not_cut_if_only_one_revision_would_notice():
    from flowlaw.diff.platform.scale import _sizes

    rows = "N = 5000\nrows = spark.createDataFrame(zip(range(N)))\n"
    assert _sizes(rows + "print(rows.count())") == _sizes(rows + "print(len(rows.collect()))")
    assert _sizes(rows + "print(rows.count())") != _sizes(rows + "print(N)")
    assert _sizes(rows) != _sizes("N = 5000\nrows = spark.range(N)")


STEPS = {
    "steps.py": "ALL = []\ndef register(f): ALL.append(f)\n",
    **{f"{x}.py": f"from steps import register\n@register\ndef {x}(df): return df\n" for x in "ab"},
}
BY_STEPS = (
    "from pyspark.sql import DataFrame\nimport steps\n{}\ndef job(df: DataFrame): return {}\n"
)


@pytest.mark.parametrize(
    ("before", "after", "result"),
    [
        ("import a\nimport b", "import b\nimport a", "steps.ALL[0](df)"),
        (
            *(f"class S: pass\nclass T(S): n = {n}" for n in (1, 2)),
            "df.limit(S.__subclasses__()[0].n)",
        ),
    ],
)
def test_code_that_is_found_without_its_name_counts(change, before, after, result):
    change(
        STEPS | {"j.py": BY_STEPS.format(before, result)}, {"j.py": BY_STEPS.format(after, result)}
    )
    assert "j.py:job" in found()


@pytest.mark.campaign
@pytest.mark.parametrize(
    "body",
    [
        "import requests\nrows = []\nwhile True:\n    page = requests.get('unused', len(rows))\n"
        "    if page.status_code != 200: raise SystemExit(1)\n    if not page.json(): break\n"
        "    rows += page.json()['items']\nspark.createDataFrame(rows).where('n {} 1').show()",
        "import pandas\nspark.createDataFrame(pandas.read_csv('gone.csv')).where('n {} 1').show()",
        "import argparse, datetime\nparser = argparse.ArgumentParser()\n"
        "commands = parser.add_subparsers(dest='command')\ncommands.add_parser('a')\n"
        "commands.add_parser('b').add_argument('day')\nargs = parser.parse_args()\n"
        "if args.command == 'a': spark.range(1).show()\n"
        "else: " + COPY.format("str(datetime.datetime.strptime(args.day, '%d%m%y').year)"),
        "import click\n@click.group()\ndef cli(): pass\n@cli.command()\n"
        "@click.option('--path', required=True)\ndef copy(path): " + COPY.format("path") + "cli()",
    ],
    ids=["pages", "missing file", "subcommand", "group"],
)
def test_a_slip_is_found_behind_a_service_or_a_command_line(change, diff, body):
    pair = [SESSION + body.format(x) for x in (">", ">=")]
    assert statuses(change, diff, {"a.py": pair}) == {"a": "refuted"}


@pytest.mark.campaign
def test_what_a_service_might_explain_is_neither_refuted_nor_passed(change, diff):
    job = FRAMES + "import no_such_cloud as cloud\ndef job(df: DataFrame):\n    {}\n"
    mapped = "cloud.each(df, lambda row: row.n + K)\nK = {}"
    pairs = {
        "moved.py": ("cloud.save(df, 'p')", "df.write.parquet('p')"),
        "asked.py": ("return df.where(df.a == cloud.key())", "return df.where(df.a == 'k')"),
        "place.py": ("df.write.saveAsTable('t')", "df.write.save(cloud.get('t')['Location'])"),
        "made.py": [f"cloud.Run({x}); return df" for x in (1, 2)],
        "code.py": [mapped.format(x) for x in (1, 2)],
        "tasks.py": [f"df.foreach(lambda row: cloud.put(row.n + {x}))" for x in (1, 2)],
    }
    found = statuses(change, diff, {x: [*map(job.format, y)] for x, y in pairs.items()})
    assert found == dict.fromkeys(("moved", "asked", "place", "made", "code", "tasks"), "skipped")


@pytest.mark.campaign
def test_a_job_that_cannot_run_is_judged_by_its_changed_functions(change, diff):
    job = (
        SESSION
        + "def _part(df): return df.where('n {} 1')\nassert __name__ != '__main__', ({}, _part)\n"
    )
    job += "spark.range(1).show()"
    pairs = {"same.py": ("> 0 +", 1), "slip.py": (">=", 1), "outside.py": ("> 0 +", 2)}
    before, after = (
        {x: job.format(*y if i else (">", 1)) for x, y in pairs.items()} for i in (0, 1)
    )
    change(before, after)
    found = diff()[1]
    assert [found[x]["status"] for x in pairs] == ["tested", "skipped", "skipped"]


@pytest.mark.campaign
def test_a_revision_that_loads_nowhere_is_a_change(change, diff):
    job = frames_job("df.limit(1)")
    pairs = {
        "name.py": (job, job + "print(typo)"),
        "mended.py": (job + "x = (1", job),
        "member.py": (job, "from rules import GONE\n" + job.replace("1", "GONE")),
        "both.py": (job + "print(typo)", job + "print(other)"),
        "old.py": (job + "print 1", job),
    }
    found = statuses(change, diff, pairs, {"rules.py": ""})
    refuted = dict.fromkeys(("name", "mended", "member"), "refuted")
    assert found == refuted | {"both": "skipped", "old": "skipped"}


@pytest.mark.campaign
def test_a_difference_on_a_short_range_must_hold_for_the_long_one(change, diff):
    rows = SESSION + "df = spark.createDataFrame(zip(range(1000)))\n"
    long = SESSION + "print('{}', spark.range(10**9).where('id {} 5').count())"
    pairs = {
        "branch.py": (rows + "print(df.count() > 500)", rows + "print(df.count() > 0)"),
        "label.py": (long.format("rows", ">"), long.format("total", ">")),
        "rows.py": (long.format("rows", "="), long.format("rows", "- 1 =")),
    }
    assert statuses(change, diff, pairs) == {
        "branch": "tested",
        "label": "refuted",
        "rows": "skipped",
    }


@pytest.mark.campaign
def test_each_revision_of_a_script_reads_its_own_settings(change, diff):
    script = SESSION + "import json\n" + COPY.format("json.load(open('{0}.json'))['path']")
    script = script.replace("'n {} 1'", "json.load(open('{0}.json'))['rule']")
    files = {f"{x}.py": script.format(x) for x in ("same", "slip")}
    settings = '{{"path": "s3://b/in", "rule": "n {} 1"}}'.format
    before = dict.fromkeys(("same.json", "slip.json"), settings(">"))
    change(files | before, {"same.json": settings("> 0 +"), "slip.json": settings(">=")})
    assert [x["status"] for x in diff()[1].values()] == ["tested", "refuted"]


@pytest.mark.campaign
def test_a_script_must_get_to_its_writes_and_can_parse_its_times(change, diff):
    guarded = "df = spark.table('t').where('n {} 1')\ndf.show()\nif df.count() > 999:\n    "
    guarded += "df.write.saveAsTable('u')"
    parsed = "df = spark.table('t').withColumn('day', F.to_date('text', 'dd-MMM-yyyy'))\n"
    parsed += "df.count()\ndf.where(F.year('day') {} 2024).write.saveAsTable('u')"
    pairs = {
        "guarded.py": [SESSION + guarded.format(x) for x in (">", "> 0 +")],
        "parsed.py": [SESSION + parsed.format(x) for x in (">", ">=")],
        "lost.py": [frames_job("df.limit(1)").replace("return", x) for x in ("return", "df =")],
    }
    expected = {"guarded": "skipped", "parsed": "refuted", "lost": "refuted"}
    assert statuses(change, diff, pairs) == expected


@pytest.mark.campaign
def test_modules_attributes_and_required_columns_are_supplied(change, diff):
    method = FRAMES + "class Job:\n    def __init__(self, spark): self.spark = spark\n"
    method += "    def read(self): self.rows = self.spark.table('t')\n"
    method += "    def kept(self, df):\n        return df.join(self.rows.where('n {} 1'), 'id')\n"
    required = (
        FRAMES + "def job(df):\n    for name in ['id']:\n        if name not in df.columns:\n"
    )
    required += "            raise ValueError(f'Missing required column {{name!r}}')\n"
    sources = {
        "shop/main.py": SESSION + "from .places import IN\n" + COPY.format("IN"),
        "method.py": method,
        "required.py": required + "    return df.where('n {} 1')",
    }
    pairs = {x: [y.format(z) for z in (">", ">=")] for x, y in sources.items()}
    found = statuses(change, diff, pairs, {"shop/places.py": "IN = 's3://b/in'"})
    assert found == dict.fromkeys(("shop/main", "method", "required"), "refuted")


@pytest.mark.campaign
def test_another_way_of_reading_hides_no_slip_and_earns_no_pass(change, diff):
    job = frames_job("spark.read.parquet('s3://b/in'{}).where('n {} 1')", "spark")
    old, option = job.format("", ">"), ", mergeSchema=True"
    pairs = {"slip.py": (old, job.format(option, ">=")), "same.py": (old, job.format(option, ">"))}
    assert statuses(change, diff, pairs) == {"slip": "refuted", "same": "skipped"}


@pytest.mark.campaign
def test_an_optional_table_is_also_left_out(change, diff):
    job = FRAMES + "def job(df, prev=None):\n    joined = lambda: df.join(prev, 'id', 'anti')\n"
    job += "    return joined() if prev is not None else df{}"
    pairs = {"slip.py": ("", ".limit(0)"), "same.py": ("", ".select('*')")}
    found = statuses(change, diff, {x: [*map(job.format, y)] for x, y in pairs.items()})
    assert found["slip"] == "refuted" and found["same"] in ("proved", "tested")


@pytest.mark.campaign
def test_an_answer_hides_no_second_item_and_no_fallback(change, diff):
    job = FRAMES + "import absent_client\ndef job(df):\n    r = absent_client.fetch()\n"
    job += "    return df.where('n > 1').withColumn('s', F.lit({}))"
    pairs = {
        "items.py": ("max(r['ids'])", "min(r['ids'])"),
        "either.py": ("r['unit'] or 'EUR'", "r['unit'] or 'USD'"),
        "default.py": ("r.get('rate', 1)", "r.get('rate', 0)"),
    }
    found = statuses(change, diff, {x: [*map(job.format, y)] for x, y in pairs.items()})
    assert found == dict.fromkeys(("items", "either", "default"), "skipped")
