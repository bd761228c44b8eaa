"""Slips that the first guess of arguments, columns or ties would hide."""

import json

import pytest
from repositories import FRAMES, frames_job, statuses

from flowlaw.diff.platform.vicinity import Vicinity

pytestmark = pytest.mark.campaign
SESSION = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
DAYS = "{{'Mon': 1, 'Tue': {}, 'Wed': {}, 'Sat': 6}}[day]"
ARGUMENTS = {
    "a default number": ("top=100", "df.where(df.n > {})", "top", "100"),
    "a default name": ("key='id'", "df.groupBy({}).count()", "key", "'id'"),
    "a key of a dict": ("day='Sat'", "df.limit({})", DAYS.format(2, 3), DAYS.format(3, 2)),
    "the order of a list": ("cols: list[str]", "df.select({})", "cols", "sorted(cols)"),
    "one name for a list": (
        "cols: str | list[str]",
        "df.select({})",
        "[cols] if isinstance(cols, str) else cols",
        "list(cols)[:3]",
    ),
    "a name that is taken": (
        "name: str",
        "df.{}",
        "withColumn(name, F.lit(1))",
        "select('*', F.lit(1).alias(name))",
    ),
    "a column that a pivot makes": (
        "",
        "df.groupBy('k').pivot('p').count().select(F.coalesce('east', F.lit(0)) + {})",
        "F.col('k')",
        "F.col('k') + 1",
    ),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_slip_is_found_that_needs_another_argument(change, diff, name):
    parameter, body, *parts = ARGUMENTS[name]
    pair = [frames_job(body.format(x), f"df: DataFrame, {parameter}") for x in parts]
    assert statuses(change, diff, {"a.py": pair}) == {"a": "refuted"}


def test_a_value_that_the_job_never_took_refutes_nothing(change, diff):
    bodies = ("df.limit(1 if how == 'one' else 2)", "df.limit({'one': 1, 'two': 2}[how])")
    pair = [frames_job(x, "df: DataFrame, how='two'") for x in bodies]
    assert statuses(change, diff, {"a.py": pair}) != {"a": "refuted"}


def test_a_job_for_any_table_gets_other_columns_than_those_of_its_tests(change, diff):
    calls = {"version": 1, "jobs": {"a.py:job": [{"tables": {"df": "`b` int, `a` int"}}]}}
    pair = [frames_job(f"df.select(sorted(df.columns{x}))") for x in ("", ", key=str.lower")]
    recording = {".flowlaw/recorded.json": json.dumps(calls)}
    assert statuses(change, diff, {"a.py": pair}, recording) == {"a": "refuted"}


def test_choices_that_cannot_be_listed_hide_no_slip(change, diff):
    job = FRAMES + "def job(df):\n    df.{}.sortWithinPartitions('n').write.parquet('/o', '{}')"
    first = job.format("where('n > 1')", "append")
    taken = SESSION + (
        "xs = spark.sparkContext.parallelize(range(9)).map(lambda x: (x % 4, x))\n"
        "print(xs.groupByKey().keys().first())\nprint(xs.values().{})"
    )
    pairs = {
        "mode.py": [first, job.format("where('n > 1')", "overwrite")],
        "rows.py": [first, job.format("where('n > 2')", "append")],
        "same.py": [first, job.format("where('n >= 2')", "append")],
        "line.py": [taken.format(x) for x in ("max()", "min()")],
        "alike.py": [taken.format(x) for x in ("max()", "reduce(max)")],
    }
    told = statuses(change, diff, pairs)
    assert {x for x, status in told.items() if status == "refuted"} == {"mode", "rows", "line"}


def test_random_values_hide_no_slip_if_the_same_lines_draw_them(change, diff):
    job = f"import random\n{SESSION}{{}}\n{{}}\nspark.createDataFrame([(a, b {{}})]).show()"
    a, b = "a = random.random()", "b = random.random()"
    pairs = {
        "slip.py": [job.format(a, b, x) for x in ("", "+ 1")],
        "swapped.py": [job.format(a, b, ""), job.format(b, a, "")],
    }
    assert statuses(change, diff, pairs) == {"slip": "refuted", "swapped": "skipped"}


def test_a_value_is_followed_to_the_change_through_names_and_calls():
    code = "def low(df, bound):\n    return df.where(df.n {} bound)\ndef job(df, top, key):\n"
    code += "    half = top / 2\n    df = df.drop(key)\n    return low(df, half)"
    near = Vicinity((code.format("<"), code.format("<=")))
    assert [near.is_reached_by(x) for x in ("top", "key")] == [True, False]
