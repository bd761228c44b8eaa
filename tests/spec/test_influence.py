"""Which readings of the clock, chance and the environment reach the DataFrames of a driver."""

import functools
import linecache
import random
import textwrap

import pytest

from flowlaw.spec.errors import Unsupported
from flowlaw.spec.influence import dealings, drivers
from flowlaw.spec.influence.holdings import Holdings
from flowlaw.spec.python.loader import Checkout

HEAD = """
import itertools, logging, os, random, time
from datetime import date, datetime, timedelta
from os import getenv as setting
log = logging.getLogger("job")
"""
REACHING = {
    "a branch": "def job(df):\n return df.limit(1) if datetime.now().weekday() == 0 else df",
    "an early return": "def job(df):\n if setting('X'):\n  return None\n return df",
    "a raise": "def job(df):\n assert not os.environ.get('X')\n return df",
    "a constant": "N = int(os.getenv('N', '5'))\ndef job(df):\n return df.limit(N)",
    "a default": "def job(df, day=date.today()):\n return df.where(df.day < day)",
    "a setting": "C = {'n': 1}\nif setting('X'):\n C['n'] = 2\ndef job(df):\n return df[C['n']]",
    "a helper": "def n():\n return time.time_ns()\ndef job(df):\n return df.limit(n() // 10**30)",
    "a parameter": "def cut(df, n):\n df.save(n)\ndef job(df):\n cut(df, n=random.random())",
    "an alias": "def job(df):\n a = []\n b = a\n b.append(setting('X'))\n return df.select(a)",
    "an argument": "def add(a):\n a += [setting('X')]\ndef job(df):\n add(a := [])\n return df[a]",
    "a shuffle": "def job(df):\n a = df.columns\n random.shuffle(a)\n return df.select(a)",
    "a handler": """
        def job(df):
            try:
                print(os.environ["X"])
            except KeyError:
                return df
            return df.limit(1)""",
    "a loop": """
        def job(df):
            for name in "ab":
                df = df.drop(name)
                if random.random() < 1e-9:
                    break
            return df""",
    "an attribute": """
        class Job:
            def __init__(self):
                self.size = len(setting("X", ""))
            def __call__(self, df):
                return df.limit(self.size)
        job = Job()""",
    "an import": """
        def load():
            global N
            N = len(setting("X", ""))
        load()
        def job(df):
            return df.limit(N)""",
    "a counter": "C = itertools.count()\ndef job(df):\n return df.limit(next(C) // 10**9)",
    "a set": "def job(df):\n return df.select(*(set(df.columns) - {'a'}))",
    "a loop over a set": "S = {'a', 'b'}\ndef job(df):\n return df.select([x for x in S])",
    "a cluster": "def job(df, sc):\n return df.limit(sc.defaultParallelism)",
    "a library": "def job(df):\n import unheard_of\n return df.limit(unheard_of.size())",
}
APART = {
    "a log": """
        def stamp():
            return datetime.now().strftime("%H:%M")
        def report(what, start):
            log.info("%s: %s after %d", stamp(), what, round(time.time() - start))
        def job(df):
            start, times = time.time(), {}
            try:
                df = df.distinct()
                times["distinct"] = time.time() - start
            except Exception:
                log.exception(stamp())
            if times["distinct"] > 60 or os.getenv("DEBUG"):
                report("slow", start)
                df.printSchema()
            return df""",
    "a decorator": """
        def timed(function):
            def wrapper(*given):
                start = time.perf_counter()
                result = function(*given)
                print(time.perf_counter() - start)
                return result
            return wrapper
        @timed
        def job(df):
            return df.distinct()""",
    "other code": """
        PATH = os.getenv("PATH")
        def job(df):
            return df.distinct()
        def main(spark):
            job(spark.table(PATH))""",
    "partitions": "def job(df, sc):\n n = 2 * sc.defaultParallelism\n return df.repartition(n)",
    "a session": "def job(b):\n return b.master(setting('M')).getOrCreate().table('t')",
    "sets": """
        NEEDED = {"a", "b"}
        def job(df):
            if missing := NEEDED - set(df.columns):
                raise ValueError(f"{missing} are missing")
            kept = [name for name in df.columns if name in NEEDED]
            return df.where(df.a.isin(list(NEEDED))).select(*sorted(NEEDED), *kept)""",
}


def loaded(tmp_path, text, head=HEAD):
    (path := tmp_path / "driver.py").write_text(head + textwrap.dedent(text) + "\n")
    linecache.checkcache()
    with (checkout := Checkout(path)).active():
        return checkout.load(path).job, checkout


@pytest.mark.parametrize("text", REACHING.values(), ids=REACHING)
def test_a_reading_that_can_reach_a_dataframe_is_found(tmp_path, text):
    job, checkout = loaded(tmp_path, text)
    with pytest.raises(Unsupported, match="may decide what the driver builds"):
        drivers.of_function([Holdings(job)], checkout)


@pytest.mark.parametrize("text", APART.values(), ids=APART)
def test_a_reading_that_stays_apart_is_harmless(tmp_path, text):
    job, checkout = loaded(tmp_path, text)
    assert drivers.of_function([Holdings(job)], checkout).instants == {}


def test_a_reading_is_followed_through_another_module(tmp_path):
    (tmp_path / "knobs.py").write_text("import os\nSIZE = len(os.getenv('X', ''))\nFIXED = 3\n")
    head = "import knobs\nfrom knobs import SIZE as N\n"
    for value in ("N", "knobs.SIZE", "knobs.os.getpid()"):
        job, checkout = loaded(tmp_path, f"def job(df):\n return df.limit({value})", head)
        with pytest.raises(Unsupported, match="the environment"):
            drivers.of_function([Holdings(job)], checkout)
    job, checkout = loaded(tmp_path, "def job(df):\n return df.limit(knobs.FIXED)", head)
    assert drivers.of_function([Holdings(job)], checkout).instants == {}


def test_a_source_that_the_caller_gives_is_found(tmp_path):
    job, checkout = loaded(tmp_path, "def job(df, draw):\n return df.limit(draw())")
    with pytest.raises(Unsupported, match="chance"):
        drivers.of_function([Holdings(functools.partial(job, draw=random.random))], checkout)


@pytest.mark.parametrize(
    ("text", "words", "differ"),
    [
        ("{}\nr.saveAsTextFile('out')", ("pass", "os.makedirs('out')"), True),
        ("OLD = {!r}\nshutil.rmtree(OLD)", ("out", "output"), True),
        ("if {}found:\n shutil.rmtree('out')", ("", "not "), True),
        ("CODEC = {}\nr.saveAsTextFile('out', CODEC)", ("None", "'gzip'"), True),
        ("sc._jsc.hadoopConfiguration().set('a', {!r})", "ab", True),
        ("N = {}\nshutil.rmtree('out')\nconf.set('spark.app.name', N)", "12", False),
    ],
)
def test_what_is_done_to_files_is_compared_with_its_causes(text, words, differ):
    assert dealings.differ(*map(text.format, words)) == differ
