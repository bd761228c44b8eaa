"""`flowlaw diff` on small repositories."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from repositories import FRAMES, RDD, SCALED, SCHEMA, found, frames_job, git, statuses, write

from flowlaw.diff import settings
from flowlaw.diff.inputs import hints


@pytest.mark.parametrize(
    ("imports", "use"),
    [
        ("from shop.rules import LIMIT", "LIMIT"),
        ("from .rules import limit", "limit()"),
        ("from . import rules", "rules.LIMIT"),
        ("import shop.rules", "shop.rules.limit()"),
        ("import shop.rules as r", "getattr(r, 'LIMIT')"),
        ("from shop.rules import *", "limit()"),
        ("from shop import exported", "exported()"),
        ("def late():\n    from shop.rules import LIMIT\n    return LIMIT", "late()"),
        ("from shop.table import TABLE\nimport shop.filler", "TABLE['k']"),
    ],
)
def test_a_change_counts_through_imports(change, imports, use):
    rules = "LIMIT = {}\ndef limit():\n    return LIMIT\n"
    files = {
        "src/shop/__init__.py": "from .rules import limit as exported",
        "src/shop/rules.py": rules.format(1),
        "src/shop/table.py": "TABLE = {}",
        "src/shop/filler.py": "from shop import table, rules\ntable.TABLE['k'] = rules.LIMIT",
        "src/shop/a.py": f"{imports}\n{SCALED.format(use)}",
        "src/shop/b.py": "from shop.rules import limit\n" + SCALED.format("x"),
    }
    change(files, {"src/shop/rules.py": rules.format(2)})
    assert list(found()) == ["src/shop/a.py:job"]


def test_comments_other_methods_tests_and_pandas_are_passed_over(change):
    methods = RDD + "class A:\n    def f(self, xs: RDD): return xs\n    def g(self, xs: RDD): {}\n"
    pandas = "import pandas as pd\ndef f(df: pd.DataFrame): return df.head({})"
    change(
        {"a.py": SCALED.format("x"), "b.py": methods.format(1), "test_c.py": SCALED.format(1)}
        | {"d.py": pandas.format(1)},
        {"a.py": '"""Why."""\n' + SCALED.format("(x)") + "# and how", "b.py": methods.format(2)}
        | {"test_c.py": SCALED.format(2), "d.py": pandas.format(2)},
    )
    assert list(found()) == ["b.py:A.g"]


def test_an_annotation_counts_only_for_the_users_own_classes(change):
    job = RDD + "class Sale:\n    k = {}\ndef job(xs: 'RDD[Sale]'):\n    return xs.map(str)\n"
    bare = RDD + "def job(xs):\n    return xs.map(lambda x: x)\n"
    change(
        {"a.py": job.format(1), "b.py": bare}, {"a.py": job.format(2), "b.py": SCALED.format("x")}
    )
    assert list(found()) == ["a.py:job"]


def test_renamed_files_and_functions_are_followed(change):
    other = RDD + "def {}(ys: RDD[str]):\n    return ys.distinct().filter(len).keyBy({})\n"
    change(
        {"a.py": SCALED.format("x"), "b.py": other.format("old", "len")},
        {"a.py": None, "new/a.py": SCALED.format("-x"), "b.py": other.format("new", "str")},
    )
    assert found() == {"new/a.py:job": "a.py:job", "b.py:new": "b.py:old"}


def test_each_revision_has_its_own_modules_and_nothing_is_touched(change, diff, monkeypatch):
    job = "from rules import K\n" + SCALED.format("x * K")
    files = {"lib/rules.py": "K = 2", "jobs/a.py": job, "b.py": SCALED.format("x + x")}
    files[".gitattributes"] = "lib export-ignore"
    change(files, {"lib/rules.py": "K = 3", "b.py": SCALED.format("2 * x")})
    monkeypatch.syspath_prepend(Path("lib").resolve())  # as when it is installed in place

    def state():
        return {x: x.read_bytes() for x in Path().rglob("*") if x.is_file()}

    before = state()
    status, jobs = diff()
    assert status == 1 and state() == before
    assert {x: job["status"] for x, job in jobs.items()} == {
        "b.py:job": "proved",
        "jobs/a.py:job": "refuted",
    }
    assert diff("--require-proof", "--", "b.py")[0] == 0


def test_a_changed_file_that_a_job_opens_is_read_in_each_revision(change, diff):
    job = (
        RDD + "def job(xs: RDD[int]):\n    k = open('k.cfg').read()\n    return xs.map(k.__mul__)\n"
    )
    change({"a.py": job, "k.cfg": "a"}, {"k.cfg": "b"})
    assert diff()[1]["a.py:job"]["status"] == "refuted"


@pytest.mark.parametrize(
    ("text", "reason"),
    [("import absent\n" + SCALED.format(2), "absent"), (RDD + "print 1", "cannot read a.py")],
)
def test_a_job_that_cannot_be_loaded_is_no_pass(change, diff, text, reason):
    change({"a.py": SCALED.format(1)}, {"a.py": text})
    status, jobs = diff()
    assert status == 2 and list(jobs) == ["a.py:job"]
    assert jobs["a.py:job"]["status"] == "skipped" and reason in jobs["a.py:job"]["reason"]


def test_an_accepted_change_lapses(change, diff):
    change({"a.py": SCALED.format("x")}, {"a.py": SCALED.format("-x")})
    assert diff("--accept", "a.py:job")[0] == 0
    status, jobs = diff()
    assert status == 0 and jobs["a.py:job"]["accepted"]
    write({"a.py": SCALED.format("-2 * x")})
    assert diff()[0] == 1


@pytest.mark.parametrize(
    ("signature", "status"),
    [("xs: RDD[int], k=3", "refuted"), ("k=2, xs: RDD[int] = None, unused=0", "proved")],
)
def test_parameters_go_by_name_with_their_own_defaults(change, diff, signature, status):
    job = RDD + "def job({}):\n    return xs.map(lambda x: x * k)\n"
    change({"a.py": job.format("xs: RDD[int], k=2")}, {"a.py": job.format(signature)})
    assert diff()[1]["a.py:job"]["status"] == status


def test_each_revision_makes_its_own_configuration(change, diff):
    job = RDD + "class Conf:\n    k = {}\ndef job(xs: RDD[int], conf: Conf):\n"
    job += "    return xs.map(lambda x: x * conf.k)\n"
    change({"a.py": job.format(2)}, {"a.py": job.format(3)})
    assert diff()[1]["a.py:job"]["status"] == "refuted"


def test_settings_give_inputs_arguments_and_exclusions(change, diff, flowlaw_cli):
    job = RDD + "def job(xs, k):\n    return xs.map(lambda x: {})\n"
    project = '[tool.flowlaw]\nexclude = ["old"]\n[tool.flowlaw.jobs."a.py:job"]\n'
    project += 'inputs = { xs = "int" }\narguments = { k = 2 }\n'
    change(
        {"a.py": job.format("x * k"), "old/b.py": SCALED.format(1), "pyproject.toml": project},
        {"a.py": job.format("x + x"), "old/b.py": SCALED.format(2)},
    )
    (job,) = diff()[1].values()
    assert (job["status"], job["arguments"]) == ("proved", {"k": "2"})
    write({"pyproject.toml": project + "input = 1"})
    status, _, errors = flowlaw_cli("diff")
    assert status == 2 and "has no setting input" in errors


def test_an_inferred_schema_suits_both_revisions(change, diff):
    job = FRAMES + "def job(orders, shops):\n    return {}.select(F.col('cents') + 1)\n"
    change(
        {"a.py": job.format("orders.join(shops, 'id').filter(F.col('city') == 'Rome')")},
        {"a.py": job.format("orders.join(shops.filter(F.col('city') == 'Rome'), 'id')")},
    )
    (job,) = diff()[1].values()
    assert job["status"] == "tested", job
    assert job["schemas"] == {
        "orders": {"columns": "id bigint, cents bigint", "inferred": True},
        "shops": {"columns": "id bigint, city string", "inferred": True},
    }


def test_only_what_rests_on_no_guess_is_proved(change, diff):
    named = "df, column: str"
    pairs = {
        "any.py": (frames_job("df.filter(df.a > 1)"), frames_job("df.where('1 < a')")),
        "ints.py": (frames_job("df.filter(df.a > 1)"), frames_job("df.filter(df.a >= 2)")),
        "named.py": (frames_job("df.drop(column)", named), frames_job("df.drop('column')", named)),
        "flag.py": [
            frames_job(f"df if flag else df.filter(df.a {x})", "df, flag=True")
            for x in ("> 1", ">= 2")
        ],
    }
    tested = dict.fromkeys(("ints", "named", "flag"), "tested")
    assert statuses(change, diff, pairs) == {"any": "proved"} | tested


@pytest.mark.parametrize(
    "source",
    [
        "def job(least: int):\n    return lambda df: df.where(F.col('n') {} least)",
        "def job(df):\n    from pyspark.sql import functions\n    return df.where(df.n {} 1)",
        "def job(amount):\n    return F.abs(amount) {} 1",
        "class A:\n    def __init__(self, df, conf): self.df, self.conf = df, conf\n"
        "    def job(self): return self.df.where(F.col('n') {} self.conf['rules']['limit'])",
        "def job(df):\n    if not df.isEmpty(): df.where(F.col('n') {} 1).show()",
        "import boto3, datetime, os\ns3 = boto3.client('s3')\ndef job(spark):\n"
        "    df = spark.read.parquet(os.environ['SOME_PATH']).where(F.col('n') {} 1)\n"
        "    return df.withColumn('at', F.lit(datetime.datetime.now()))",
    ],
    ids=["factory", "late import", "column", "method", "display", "platform"],
)
def test_jobs_of_other_shapes_and_needs_are_checked(change, diff, monkeypatch, source):
    monkeypatch.setattr(sys, "path", [x for x in sys.path if not Path(x, "boto3").exists()])
    pair = tuple(FRAMES + source.format(x) for x in (">", ">="))
    assert statuses(change, diff, {"a.py": pair}) == {"a": "refuted"}


def test_a_column_that_no_revision_names_can_show_a_slip_but_is_no_slip(change, diff):
    pairs = {
        "slip.py": [
            frames_job(f"df.sort(df.a.{x}()).limit(1).drop('a', 'b')") for x in ("asc", "desc")
        ],
        "same.py": [frames_job(f"df.distinct().{x}") for x in ("drop('b')", "select('a')")],
    }
    assert statuses(change, diff, pairs) == {"slip": "refuted", "same": "tested"}


def test_a_made_up_argument_is_no_ground_for_an_alarm(change, diff):
    script = "import argparse\nfrom pyspark.sql import SparkSession\n"
    script += "parser = argparse.ArgumentParser()\n{}\nargs = parser.parse_args()\n"
    script += "SparkSession.builder.getOrCreate().range(2).write.parquet({})\n"
    flag = "parser.add_argument('--target', required=True)"
    pairs = {
        "moved.py": (script.format("", "'s3://b/out'"), script.format(flag, "args.target")),
        "joined.py": (script.format("", "'s3://b/o'"), script.format(flag, "f'{args.target}/o'")),
        "broken.py": (script.format(flag, "args.target"), script.format(flag, "arg.target")),
    }
    assert statuses(change, diff, pairs) == {
        "moved": "tested",
        "joined": "skipped",
        "broken": "refuted",
    }


def test_check_takes_a_folder_without_git(tmp_path, monkeypatch, flowlaw_cli):
    monkeypatch.chdir(tmp_path)
    reduced = RDD + "def job(xs: RDD[int]):\n    return xs.fold({}, lambda a, b: a + b)\n"
    write({"jobs/a.py": reduced.format(0), "jobs/b.py": reduced.format(1), "none/c.py": "1"})
    status, printed, _ = flowlaw_cli("check", "jobs", "--workers", 1)
    assert status == 1 and "REFUTED  jobs/b.py:job depends on partitioning" in printed
    assert printed.endswith("2 jobs checked: 1 proved, 0 tested, 1 refuted, 0 skipped\n")
    assert flowlaw_cli("check", "none")[0] == 2


@pytest.mark.campaign
def test_the_readme_shows_what_its_first_command_prints():
    root = Path(__file__).parents[2]
    command = [sys.executable, root / "docs/examples/pull_request.py"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert f"```text\n{printed}```" in (root / "README.md").read_text("utf-8")


def test_a_column_that_is_only_dropped_is_inferred(change, diff):
    job = FRAMES + "def job(df: DataFrame):\n    return df.drop('{}')\n"
    change({"a.py": job.format("a")}, {"a.py": job.format("b")})
    assert diff()[0] == 1


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("F.col('x') > 3", "bigint"),
        ("df.x >= 0.5", "double"),
        ("df['x'] == 'a'", "string"),
        ("F.year('x')", "date"),
        ("select sum(t.x) from t", "bigint"),
        ("df.filter(~F.col('x'))", "boolean"),
    ],
)
def test_types_follow_from_use(text, kind):
    assert hints.type_of("x", text) == kind


@pytest.mark.campaign
def test_notebooks_run_with_their_widgets(change, diff):
    source = "# Databricks notebook source\n# MAGIC %md Hi\n\n# COMMAND ----------\n\n"
    source += "dbutils.widgets.text('f', 'in.txt')\n"
    source += "display(sc.textFile(dbutils.widgets.get('f')).map({}))\n"

    def jupyter(function):
        lines = ["%pip install x\n", f"print(sc.textFile('in.txt').map({function}).collect())"]
        return json.dumps({"cells": [{"cell_type": "code", "source": lines}]})

    change(
        {"a.py": source.format("len"), "b.ipynb": jupyter("len"), "in.txt": "a\n"},
        {"a.py": source.format("str"), "b.ipynb": jupyter("lambda x: len(x)")},
    )
    jobs = diff()[1]
    assert (jobs["a.py"]["status"], jobs["b.ipynb"]["status"]) == ("refuted", "proved")
    assert sorted(x.name for x in Path().iterdir()) == [".git", "a.py", "b.ipynb", "in.txt"]


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("before", "after", "claim"),
    [
        ("agg(F.count('cents').alias('n'))", "agg(F.count('*').alias('n'))", "cents is never null"),
        ("where('id > 0').distinct()", "where('id > 0')", "id is unique"),
    ],
)
def test_a_refutation_says_what_would_make_it_safe(change, diff, before, after, claim):
    job = FRAMES + "def job(orders_df):\n    return orders_df.{}\n"
    change({"a.py": job.format(before), "schema.sql": SCHEMA}, {"a.py": job.format(after)})
    repair = diff("--schema", "schema.sql")[1]["a.py:job"]["repair"]
    assert repair["claim"] == f"equivalent if orders_df.{claim}"
    write({"pyproject.toml": repair["settings"]})
    assert diff("--schema", "schema.sql", "--require-proof")[0] == 0


@pytest.mark.campaign
def test_queries_and_scripts_read_declared_tables(change, diff):
    query = "select id from orders where cents {} 5"
    glue = "import sys, time\nfrom awsglue.context import GlueContext\n"
    glue += "from awsglue.utils import getResolvedOptions\nfrom pyspark import SparkContext\n"
    glue += "to = getResolvedOptions(sys.argv, ['JOB_NAME', 'to'])['to']\n"
    glue += "print(time.time())\nspark = GlueContext(SparkContext()).spark_session\n"
    glue += "spark.table('orders').filter('{}').write.parquet(to)\n"
    project = '[tool.flowlaw]\nschema = "schema.sql"\n'
    project += "".join(f'jobs."{x}.py".arguments = ["--to", "s3://b/out"]\n' for x in "ab")
    files = {"q.sql": query.format(">")} | dict.fromkeys(("a.py", "b.py"), glue.format("cents > 5"))
    change(
        files | {"schema.sql": SCHEMA, "pyproject.toml": project},
        {"q.sql": query.format(">="), "a.py": glue.format("cents >= 5")}
        | {"b.py": glue.format("5 < cents")},
    )
    jobs = diff()[1]
    assert {x for x in jobs if jobs[x]["status"] == "refuted"} == {"a.py", "q.sql"}
    assert jobs["b.py"]["status"] in ("proved", "tested")


@pytest.mark.campaign
def test_recorded_schemas_hold_no_rows_and_are_used(change, diff):
    job = FRAMES + "def job(df, least):\n    return df.filter(F.col('n') {} least)\n"
    test = "from pyspark.sql import SparkSession\nfrom a import job\ndef test_it():\n"
    test += "    spark = SparkSession.builder.getOrCreate()\n"
    test += "    job(spark.createDataFrame([(1, 'Ada')], 'n int, who string'), 5)\n"
    other = RDD + "from dataclasses import dataclass\n@dataclass\nclass Conf:\n    least: int\n"
    other += "    token: str\n    scale: int = {}\ndef job(xs, conf: Conf):\n"
    other += "    return xs.mapValues(lambda x: x * conf.scale + conf.least)\n"
    test += (
        "    import b\n    b.job(spark.sparkContext.parallelize([('Ada', 1)]), b.Conf(7, 'Ada'))\n"
    )
    change(
        {"a.py": job.format(">"), "b.py": other.format(2), "test_a.py": test},
        {"a.py": job.format(">="), "b.py": other.format(3)},
    )
    words = [sys.executable, "-m", "pytest", "--flowlaw-record", "--flowlaw-stand-in"]
    subprocess.run(words, check=True, capture_output=True)
    assert "Ada" not in Path(settings.RECORDED).read_text()
    job, other = diff()[1].values()
    assert other["status"] == "refuted"  # each revision has its own default
    assert other["arguments"] == {"conf": "Conf(least=7, scale=3)"}
    assert "records of xs, recorded from the tests: tuple[str, int]" in other["report"]
    assert job["schemas"]["df"] == {"columns": "n int, who string", "inferred": False}
    assert job["counterexample"]["inputs"][0][0][0] == 5


def test_the_users_text_stays_text(change, flowlaw_cli):
    change({"a.py": SCALED.format("'a'")}, {"a.py": SCALED.format("'``` <b> [x](1) \x1b'")})
    markdown = flowlaw_cli("diff", "--format", "markdown")[1]
    assert markdown.count("\n````") == 2 and "\x1b" not in markdown
    (result,) = json.loads(flowlaw_cli("diff", "--format", "sarif")[1])["runs"][0]["results"]
    assert result["level"] == "error" and "[x](1)" not in result["message"]["text"]


def test_a_shallow_clone_says_what_to_fetch(change, flowlaw_cli, monkeypatch):
    change({"a.py": "1"}, {"a.py": "2"})
    git("switch", "-c", "work")
    git("commit", "-am", "more")
    git("clone", "--depth", "1", Path.cwd().as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert "nothing to compare with" in flowlaw_cli("diff")[2]
    status, _, errors = flowlaw_cli("diff", "origin/main")
    assert status == 2
    git(*errors.partition("Run: git ")[2].split())
    assert flowlaw_cli("diff", "origin/main")[0] == 0
