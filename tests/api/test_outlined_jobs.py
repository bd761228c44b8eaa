"""Whole jobs in proofs that hold for every schema and environment.

In the files of cases, `«old¦new»` is a change, `SAFE` is one that keeps the result, and `---`
begins the file `b.py`. A body with no `def` is that of a function. A case with `=` is proved, and
one with `!` is not. One with `?` cannot be followed even if it stays as it is.
"""

import json
import re
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest
from repositories import FRAMES, frames_job, outlined, statuses

HEAD = f"""{FRAMES}import functools, logging, os, random, sys
from datetime import date
from pyspark.sql import Column, Window
import service
c, by_k, log = F.col, Window.partitionBy("k"), logging.getLogger(__name__)
"""
SAFE = "«.where('a > 0')¦.filter(0 < c('a'))»"
SLOWER = ("spark", "refactors", "surroundings", "choices", "python")
JOB = "def job(spark, df: DataFrame, u: DataFrame, name: str, x):\n"


def revision(body, side, is_a_script=False):
    body = re.sub("«(.*?)¦(.*?)»", rf"\{side}", body.replace("SAFE", SAFE), flags=re.S)
    is_whole = is_a_script or re.search(r"(?m)^    (def job|class Job)", body)
    own, _, other = (textwrap.dedent(body) if is_whole else JOB + body).partition("---\n")
    for text in (own, other):
        compile(text, "a case", "exec")
    return {"a.py": HEAD + own, "b.py": other}


@pytest.mark.parametrize(
    "file",
    ["scripts", *(pytest.param(x, marks=pytest.mark.campaign) for x in SLOWER)],
)
def test_code_is_followed_or_else_must_be_the_same(tmp_path, file):
    text = (Path(__file__).parent / "outline_cases" / f"{file}.txt").read_text("utf-8")
    cases = re.findall(r"(?m)^([=!?]) (.*)\n((?: .*\n)+)", text)
    pairs = [[revision(x[2], side, file == "scripts") for side in (1, 2)] for x in cases]
    changed = outlined(tmp_path, pairs)
    others = [[x[0]] * 2 for x, y in zip(pairs, changed, strict=True) if not y]
    unchanged = iter(outlined(tmp_path / "unchanged", others))
    marks = ["=" if x else "!" if next(unchanged) else "?" for x in changed]
    wrong = [(mark, *case) for mark, case in zip(marks, cases, strict=True) if mark != case[0]]
    assert cases and not wrong, "\n".join(map(" ".join, wrong))


def test_a_proof_needs_no_example_unless_the_change_is_what_hinders_one(change, diff):
    rare = FRAMES + "def job(df):\n    if df.count() < 500:\n        return df\n    return df{}\n"
    stuck = FRAMES + "def job(df):\n    assert df.count() > 500\n    return df{}\n"
    steps = ".where(F.col('a') > 0)", ".filter('0 < a')"
    pairs = {"rare.py": [*map(rare.format, steps)], "stuck.py": [*map(stuck.format, steps)]}
    pairs["broken.py"] = [pairs["stuck.py"][0], "from json import nothing\n" + pairs["stuck.py"][1]]
    found = statuses(change, diff, pairs)
    assert found["rare"] == found["stuck"] == "proved" != found["broken"]


def test_a_declared_schema_gives_a_proof_that_rests_on_no_made_up_value(change, diff):
    job = frames_job("df.where({} > len(name))", "df, name")
    pairs = {"a.py": (job.format("F.col('a')"), job.format("df.a"))}
    declared = {"pyproject.toml": '[tool.flowlaw.tables.df]\nschema = "a long"\n'}
    assert statuses(change, diff, pairs, declared) == {"a": "proved"}


def test_a_recording_that_does_not_suit_a_job_gives_way(change, diff):
    job = frames_job("df.where(F.col('a') {} 0).select(*names)", "df, names")
    calls = {"a.py:job": [{"arguments": {}, "tables": {"df": "`a` bigint"}}]}
    recording = {".flowlaw/recorded.json": json.dumps({"version": 1, "jobs": calls})}
    pairs = {"a.py": (job.format(">"), job.format(">="))}
    assert statuses(change, diff, pairs, recording) == {"a": "refuted"}


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("step", "other", "status"),
    [
        ("", "", "refuted"),
        (".where('a > 0')", "", "proved"),
        (".where('a > 0')", ", c int", "refuted"),
    ],
)
def test_recorded_schemas_may_be_only_samples(change, diff, step, other, status):
    job = frames_job("df.select(sorted(df.columns{}))" + step, "df")
    calls = [{"arguments": {}, "tables": {"df": "`b` int, `a` int" + x}} for x in ("", other)]
    recording = {".flowlaw/recorded.json": json.dumps({"version": 1, "jobs": {"a.py:job": calls}})}
    pairs = {"a.py": (job.format(""), job.format(", key=str.lower"))}
    assert statuses(change, diff, pairs, recording) == {"a": status}


WORDS = """import sys
from pyspark import SparkConf, SparkContext
{}
print(SparkContext.getOrCreate().textFile({}).map({}).count())
"""


@pytest.mark.campaign
def test_a_script_of_rdds_is_proved_if_its_arguments_only_name_files(change, diff):
    def pair(first, path, functions=("len", "lambda x: len(x)")):
        return [WORDS.format(first, path, x) for x in functions]

    usage = "if len(sys.argv) != 2:\n    sys.exit('give a path')"
    rare = pair("", "'in.txt'", ("len", "len if len(sys.argv) < 9 else int"))
    pairs = {
        "fixed.py": pair("", "'in.txt'"),
        "path.py": pair(usage, "sys.argv[1]"),
        "rare.py": rare,
    }
    pairs["tested.py"] = pair(
        "path = sys.argv[1]", "path", ("len", "int if path == 'q' * 3 else len")
    )
    here = "import os; n = {}", "'in.txt'", ("len", "lambda x: len(x) + n")
    pairs["file.py"] = pair(here[0].format("os.path.exists('/no/file')"), *here[1:])
    widget = "dbutils.widgets.text('w', 'a'); n = dbutils.widgets.get('w').count('q')"
    pairs["widget.py"] = [f"# Databricks notebook source\n{x}" for x in pair(widget, *here[1:])]
    pairs["more.py"] = [WORDS.format(x, "sys.argv[1]", "len") for x in ("", "x = sys.argv[2]")]
    pairs["hadoop.py"] = [
        WORDS.format(f"SparkConf().set('spark.hadoop.x', '{x}')", "'in.txt'", "len") for x in "ab"
    ]
    parser = "from argparse import ArgumentParser as P; p = P(); p.add_argument('-n', default=0)"
    pairs["parsed.py"] = pair(f"{parser}; n = int(p.parse_args().n)", *here[1:])
    found = statuses(change, diff, pairs, {"in.txt": "a\nb\n"})
    assert {x for x, y in found.items() if y != "tested"} == {"fixed", "path"}
    assert found["fixed"] == found["path"] == "proved"


CALLER = """from pyspark.sql import DataFrame, functions as F
c = F.col
def clean(df: DataFrame):
    return df{}
def job(df: DataFrame):
    global RUNS
    RUNS = 1
    {}
"""


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("steps", "caller", "is_proved"),
    [
        (SAFE, "return clean(df).limit(3)", True),
        ("«.alias('o')¦»", "return clean(df).select('o.a')", False),
        (".select(F.col('a')«¦.alias('a')»)", "return clean(df).select(df['a'])", False),
        ("«.withColumn('x', F.col('b'))¦».select('a')", "return clean(df)", True),
        (
            "«.withColumn('x', F.col('b'))¦».select('a')",
            "try:\n        return clean(df)\n    except Exception:\n        return df",
            False,
        ),
    ],
)
def test_a_job_that_is_not_followed_is_proved_by_its_parts(change, steps, caller, is_proved):
    from flowlaw.diff.outlines import whole_jobs

    with task_of(change, CALLER.format(steps, caller)) as task:
        assert whole_jobs.are_alike(task) == is_proved


@pytest.mark.parametrize(
    "rest",
    [
        "class E(json.JSONEncoder):\n    def default(self, x):\n        return «str¦repr»(x)\n",
        "«from json import dumps as E\n¦»def E():\n    pass\n«¦from json import dumps as E\n»",
        "E = []\n«E.append(1)\n¦»E.append(2)\n«¦E.append(1)\n»",
    ],
)
def test_parts_do_not_cover_a_change_that_lies_beside_them(change, rest):
    from flowlaw.diff.discovery.parts import parts_of

    with task_of(
        change, f"import json\n{rest}{CALLER.format(SAFE, 'return clean(df), E')}"
    ) as task:
        assert parts_of(task.change, (task.old, task.new), task.settings) == []


@contextmanager
def task_of(change, text):
    from flowlaw.checkers.options import Options
    from flowlaw.diff import settings
    from flowlaw.diff.discovery import changes, revisions
    from flowlaw.diff.findings import Task

    change(*({"a.py": re.sub("«(.*?)¦(.*?)»", x, text, flags=re.S)} for x in (r"\1", r"\2")))
    own = settings.read(root := revisions.repository(), [], None)
    with revisions.since(root, revisions.merge_base(root, "main")) as both:
        (job,) = changes.survey(both, own, ["a.py:job"]).changes
        yield Task(job, both.old, both.new, own, Options())


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("function", "is_proved"),
    [
        ("(day):\n    «parts = day.split('/')\n    return parts¦return day.split('/')»[2]", True),
        ("(day):\n    return day.split('/')[«2¦-1»]", False),
        ("(day«¦: str»)«¦ -> str»:\n    return day", False),
    ],
)
def test_the_function_of_a_udf_is_a_part(change, function, is_proved):
    from flowlaw.diff.outlines import whole_jobs

    text = frames_job("df.select(year('day'))") + f"@F.udf\ndef year{function}\n"
    with task_of(change, text) as task:
        assert whole_jobs.are_alike(task) == is_proved


@pytest.mark.campaign
def test_a_script_is_not_proved_for_one_file_of_settings_or_after_its_stop(change, diff):
    flag = "import json; n = json.load(open('n.json'))"
    pairs = {"a.py": [WORDS.format(flag, "'in.txt'", x) for x in ("len", "lambda x: len(x) + n")]}
    saves = "from pyspark import SparkContext\nsc = SparkContext()\nr = sc.textFile('in.txt')\n"
    pairs["b.py"] = [f"{saves}{x}\nr.saveAsTextFile('out')\n" for x in ("", "sc.stop()")]
    found = statuses(change, diff, pairs, {"in.txt": "a\n", "n.json": "0"})
    assert found.keys() == {"a", "b"} and "proved" not in found.values()
