"""`flowlaw diff` on small repositories."""

import json
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

import flowlaw
from flowlaw.diff import outlines, settings
from flowlaw.diff.discovery import changes, revisions
from flowlaw.diff.inputs import hints
from flowlaw.reports import serialization
from flowlaw.spec.jobs.job import Job

RDD = "from pyspark import RDD\n"
FRAMES = "from pyspark.sql import DataFrame, functions as F\n"
SCALED = RDD + "def job(xs: RDD[int]):\n    return xs.map(lambda x: {})\n"
SCHEMA = "create table orders (id int, cents int); create table shops (id int, city string)"


def git(*words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).unlink() if text is None else Path(name).write_text(text, "utf-8")


@pytest.fixture
def change(tmp_path, monkeypatch):
    """Commit some files to a new repository, and then edit some."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def made(before, after):
        git("init", "-b", "main")
        write(before)
        git("add", "-A")
        git("commit", "-m", "base")
        write(after)

    return made


@pytest.fixture
def diff(flowlaw_cli):
    def run(*words):
        status, printed, errors = flowlaw_cli("diff", "main", "--json", "--examples", 20, *words)
        assert printed, errors
        return status, {job["target"]: job for job in json.loads(printed)["jobs"]}

    return run


def found():
    root = revisions.repository()
    with revisions.since(root, revisions.merge_base(root, "main")) as both:
        survey = changes.survey(both, settings.read(root, [], None), [])
    return {x.target: str(x.old.place) for x in survey.changes}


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
    [("import absent\n" + SCALED.format(2), "absent"), (RDD + "def job(:", "cannot read a.py")],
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


def frames_job(body, signature="df"):
    return f"{FRAMES}def job({signature}):\n    return {body}\n"


@pytest.mark.parametrize(
    ("before", "after", "are_alike"),
    [
        ("df.filter(df.a > 1).where('b is null')", "df.where(df.b.isNull() & ~(df.a <= 1))", True),
        (
            "df.withColumn('c', df.a).where(df.b > 0)",
            "df.where('b > 0').withColumn('c', df.a)",
            True,
        ),
        (
            "df.withColumn('b', df.a).where('b > 0')",
            "df.where('b > 0').withColumn('b', df.a)",
            False,
        ),
        ("df.where(df.a > 1)", "df.where(df.a.isNotNull() & (df.a > 1))", True),
        ("df.where(df.a.eqNullSafe(df.b))", "df.where('a <=> b and a is not null')", False),
        ("df.withColumn('c', F.lit(0.0))", "df.withColumn('c', F.lit(0).cast('double'))", True),
        ("df.withColumn('c', F.year('a'))", "df.withColumn('c', F.year('a').cast('int'))", True),
        ("df.agg(F.sum('a'))", "df.agg(F.sum('a').cast('long'))", False),
        (
            "df.join(df.limit(1), 'k').agg(F.max('a'))",
            "df.limit(1).join(df, 'k').agg(F.max('a'))",
            True,
        ),
        (
            "df.join(df.limit(1), 'k').agg(F.max('k'))",
            "df.limit(1).join(df, 'k').agg(F.max('k'))",
            False,
        ),
        ("df.filter(df.a > 1)", "df.filter(df.a >= 2)", False),  # not for doubles
        ("df.select('a', 'b')", "df.select('a', 'b').select('*')", False),
        ("df.drop('b')", "df.select('a')", False),  # not with a third column
        ("df.select(df.a.cast('long'))", "df.select(df.a)", False),
        ("df.dropna(subset=['a'])", "df.where(df.a.isNotNull())", False),  # not for NaN
        ("df.drop('a') if 'c' in df.columns else df", "df", False),
        (
            "df.drop('a') if 'c' in df.columns else df",
            "df if 'c' not in df.columns else df.drop('a')",
            True,
        ),
        ("df.select(df.columns[0])", "df.select(df.columns[0])", False),
        ("df.where(df.a > 0).limit(1)", "df.limit(1).where(df.a > 0)", False),
    ],
)
def test_outlines_are_alike_only_if_no_schema_tells_them_apart(tmp_path, before, after, are_alike):
    (tmp_path / "a.py").write_text(frames_job(before) + f"def other(df): return {after}")
    module = flowlaw.load(tmp_path / "a.py")
    jobs = [Job(module.job), Job(module.other)]
    inputs = [flowlaw.table("a long, b long")]
    for job in jobs:
        job.prepare(inputs)
    assert outlines.are_alike(jobs, inputs, "") == are_alike


def statuses(change, diff, pairs, others=()):
    before, after = ({x: pair[i] for x, pair in pairs.items()} for i in (0, 1))
    change(before | dict(others), after)
    return {x.partition(".")[0]: job["status"] for x, job in diff()[1].items()}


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
        "broken.py": (script.format(flag, "args.target"), script.format(flag, "arg.target")),
    }
    assert statuses(change, diff, pairs) == {"moved": "skipped", "broken": "refuted"}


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
    assert (jobs["a.py"]["status"], jobs["b.ipynb"]["status"]) == ("refuted", "tested")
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
    status, _, errors = flowlaw_cli("diff", "origin/main")
    assert status == 2
    git(*errors.partition("Run: git ")[2].split())
    assert flowlaw_cli("diff", "origin/main")[0] == 0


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
    }
    assert statuses(change, diff, pairs) == {
        "slip": "refuted",
        "same": "tested",
        "request": "skipped",
        "answer": "skipped",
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
    }
    assert statuses(change, diff, pairs) == {"idle": "tested", "moved": "skipped"}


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


def test_a_schema_that_one_revision_passes_is_not_taken_for_the_files(change, diff):
    reads = ("schema='n string'", "inferSchema=True")
    pair = [frames_job(f"spark.read.csv('s3://b/in', {x})", "spark") for x in reads]
    assert statuses(change, diff, {"a.py": pair}) == {"a": "skipped"}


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
        SESSION + "print(spark.createDataFrame(zip(range(5_000_000))).where('_1 {} 1').count())",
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
    skipped = dict.fromkeys(("rows", "call", "stream"), "skipped")
    assert statuses(change, diff, pairs) == {"same": "tested"} | skipped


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
        "label.py": [script.format(f"'{x}', df.count()", "count()") for x in "ab"],
        "mended.py": [
            script.format(1, save.replace(".write", x)) for x in (".select('x').write", ".write")
        ],
    }
    refuted = dict.fromkeys(("count", "label", "mended"), "refuted")
    assert statuses(change, diff, pairs) == {"banner": "tested"} | refuted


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
