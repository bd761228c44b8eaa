"""Slips that the first guess of arguments, columns or ties would hide."""

import json
import re

import pytest
from repositories import FRAMES, frames_job, statuses

from flowlaw.diff.discovery.vicinity import Vicinity
from flowlaw.diff.platform.inventions import Inventor

pytestmark = pytest.mark.campaign
SESSION = f"{FRAMES}from pyspark.sql import SparkSession\n"
SESSION += "spark = SparkSession.builder.getOrCreate()\n"
SIGNATURE = re.compile(r"\((.*?)\) -> (.*)", re.S)
# Each has the old code in «before¦after», and a function has its further parameters first.
SLIPS = {
    "a default number": "(top=100) -> df.where(df.n > «top¦100»)",
    "a default name": "(key='id') -> df.groupBy(«key¦'id'»).count()",
    "a key of a dict": "(day='Sat') -> df.limit({'Mon': 1, 'Tue': «2¦3», 'Sat': 6}[day])",
    "a zero": "(low=None) -> df.where(df.n > («5 if low is None else low¦low or 5»))",
    "the order of a list": "(cols: list[str]) -> df.select(«cols¦sorted(cols)»)",
    "a default function": "(f=F.sum) -> df.agg(«f¦F.sum»('n').alias('x'))",
    "a dot": "() -> df.select([F.col(«f'`{x}`'¦x») for x in df.columns])",
    "a forbidden column": "(forbidden_cols: list[str]) -> "
    "df.limit(len([x for x in df.columns if x in forbidden_cols«¦[:1]»]))",
    "a number for Python": "() -> [x.v * x.w «>¦>=» 2 for x in df.select('v', 'w').collect()]",
    "a text from a variable": "(**context) -> df.where(df.day «>¦>=» context['ds'])",
    "a pair": "(ends=(0, 9)) -> df.where(df.n.between(«*ends¦ends[0], 9»))",
    "a table that is missing": f"{FRAMES}def job(spark):\n    try:\n"
    "        n = spark.table('u').count()\n    except Exception:\n        n = «0¦1»\n"
    "    return spark.table('t').limit(n)",
    "a table that is there": "(spark) -> df.write.saveAsTable("
    "'u', mode=«'append' if spark.catalog.tableExists('u') else ¦»'overwrite')",
    "a ranking that is shown": f"{SESSION}df = spark.table('t')\ndf.write.saveAsTable('u')\n"
    "df.orderBy(F.«desc¦asc»('n')).limit(1).show()",
    "a row beside random values": f"{SESSION}df = spark.range(9).withColumn('r', F.rand())\n"
    "df.where('id «>¦>=» 3').show()\nprint(df.first())",
    "a star": "(*cols) -> df.groupBy(*cols«¦[:1]»).count()",
    "a third table": "(more: list[DataFrame]) -> more[0].union(more[«1¦-1»])",
    "a capital": "(land: str) -> df.where(F.lower('c') == land«.lower()¦»)",
    "a name that is taken": "(name) -> df.«withColumn(name, df.n)¦select('*', df.n.alias(name))»",
    "a pivot": "() -> df.groupBy('k').pivot('p').count().select(F.col('east') + «1¦2»)",
    "a padded name": "() -> df.toDF(*[x«.strip()¦».lower() for x in df.columns])",
    "a type": "() -> df.select([x for x, y in df.dtypes if y in ('string', «'float', ¦»'date')])",
    "one of two columns": "() -> df.limit(int('a' in df.columns «and¦or» 'b' in df.columns))",
    "an afternoon": "() -> df.withColumn('h', F.date_format(F.now(), '«HH¦hh»'))",
    "a percentile": "() -> df.agg(F.percentile_approx('n', 0.«99¦95»).alias('x'))",
    "a crowd": "() -> df.groupBy('k').count().where('count «>¦>=» 200')",
    "a separator": "() -> df.write.csv('/o', sep='«|¦,»')",
    "a check of columns": FRAMES + "def job(df: DataFrame, cols: list[str]):\n"
    "    if «any¦all»(x not in df.columns for x in cols):\n"
    "        raise ValueError()\n    return df",
    "a default of an object": FRAMES
    + "class Cfg:\n    def __init__(self, top=5, low=5): self.top, self.low = top, low\n"
    "def job(df: DataFrame, cfg: Cfg): return df.where(df.n > cfg.«top¦low»)",
    "a default of an option": f"{SESSION}import argparse\np = argparse.ArgumentParser()\n"
    "p.add_argument('--top', type=int, default=9)\na = p.parse_args()\n"
    "spark.table('t').limit(«a.top¦9»).write.saveAsTable('u')",
    "a default of a variable": f"{SESSION}import os\ntop = int(os.getenv('TOP_N', '3'))\n"
    "spark.range(«top¦3»).show()",
    "a count in a message": f"{SESSION}df = spark.table('t')\nrows = df.count()\n"
    "kept = df.where('n > 0').count()\ndf.write.saveAsTable('u')\nprint('kept', «kept¦rows»)",
    "lines of JSON": f"{SESSION}import json\n"
    "xs = spark.sparkContext.textFile('in').map(json.loads)\n"
    "print(xs.filter(lambda x: x['n'] «>¦>=» 2).count())",
    "a folder that it makes": f"{FRAMES}import os\ndef job(spark):\n"
    "    os.makedirs('in', exist_ok=True)\n"
    "    return spark.read.text('in').where('length(value) «>¦>=» 1').count()",
    "two whole files": f"{SESSION}xs = spark.sparkContext.wholeTextFiles('in').values()\n"
    "print(xs.map(len).«max¦min»())",
}


def revisions(text):
    if found := SIGNATURE.match(text):
        text = frames_job(found[2], f"df: DataFrame, {found[1]}")
    return [re.sub("«(.*?)¦(.*?)»", side, text) for side in (r"\1", r"\2")]


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_found_that_needs_another_guess(change, diff, name):
    assert statuses(change, diff, {"a.py": revisions(SLIPS[name])}) == {"a": "refuted"}


def test_a_change_that_no_check_compares_earns_no_pass(change, diff):
    bodies = {
        "late.py": "() -> df.withWatermark('at', '«5¦9» minutes').groupBy('at').count()",
        "sorted.py": "() -> df«.orderBy('k')¦».coalesce(1).write.csv('/o')",
        "none.py": f"{FRAMES}def job(spark):\n"
        "    return spark.createDataFrame([], 'n int').where('n «>¦>=» 1').count() + «0¦id(0) * 0»",
    }
    told = statuses(change, diff, {x: revisions(y) for x, y in bodies.items()})
    assert told == dict.fromkeys(("late", "sorted", "none"), "skipped")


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


def test_a_function_that_is_no_longer_called_offers_no_values():
    job = "def job(df, kind):\n    if kind == 'a':\n        return f(df)\n    if kind == 'b':\n"
    job += "        return {}(df)\n"
    gone = "def g(df):\n    return df.select(['a', 'day', 'n'])"
    assert Inventor((job.format("g") + gone, job.format("f"))).choices("kind") == ["b", "a"]
