"""Writes a counterexample on tables as a test of plain PySpark, for the stand-in and for Spark."""

import os
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path

from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Trial
from flowlaw.checkers.engines import replay
from flowlaw.checkers.verdict import Counterexample
from flowlaw.semantics.engines import spark_frames
from flowlaw.semantics.outcomes.comparison import Raised, Sheet
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.query import Query

_HELPERS = '''
@pytest.fixture(params=["stand-in", "spark"])
def engine(request, monkeypatch):
    """A session, and the way to import a file for it."""
    if request.param == "stand-in":
        spark, load = flowlaw.spark_session(), flowlaw.load
    else:
        builder = pytest.importorskip("pyspark.sql").SparkSession.builder
        spark = builder.master("local[1]").getOrCreate().newSession()

        def load(path):
            monkeypatch.syspath_prepend(Path(path).parent)
            return SimpleNamespace(**runpy.run_path(path))

    for key, value in {settings!r}.items():
        spark.conf.set(key, value)
    return spark, load


def frame(spark, schema, *partitions):
    rows = spark.sparkContext.parallelize(partitions, len(partitions)).flatMap(list)
    return spark.createDataFrame(rows, schema)


def result(frame):
    return {result}
'''
_IMPORTS = """import datetime
import runpy
from decimal import Decimal
from math import inf, nan
from pathlib import Path
from types import SimpleNamespace

import pytest
"""


def source(
    question: Question, found: Counterexample, title: str, programs: Sequence[tuple[Path, str]]
) -> tuple[list[str], list[str]]:
    """Return the imports and the rest. Each program is a file, and code that names it `module`."""
    try:
        trials = replay.in_arrival_order(replay.trials_of(question, found), question)
        _require_plain(question, trials)
    except FlowlawError as error:
        return [], ["", "", f"# There is no test for real Spark: {' '.join(error.message.split())}"]
    is_sorted = all(getattr(trial.outcome, "runs", None) for trial in trials)
    rows = "map(tuple, frame.collect())"
    result = f"list({rows})" if is_sorted else f"sorted({rows}, key=repr)"
    helpers = _HELPERS.format(
        settings=spark_frames.SETTINGS | dict(question.options.conf),
        result="frame.dtypes, " * question.options.check_schema + result,
    )
    body = ["spark, load = engine"]
    for name, trial in zip(("first", "second"), trials, strict=True):
        body += _run(name, trial, question, *programs[question.subjects.index(trial.subject)])
    test = [f"def {title}_on_these_rows(engine):", *(f"    {line}" for line in body)]
    return _IMPORTS.splitlines(), [
        "",
        *helpers.splitlines(),
        "",
        "",
        *test,
        "    assert first == second",
    ]


def _require_plain(question: Question, trials: Sequence[Trial]) -> None:
    spark_frames.require_views(question.tables)
    if not all(given.table or given.plain for given in question.inputs):
        raise FlowlawError("an input is no table")
    for trial in trials:
        values = (trial.layout[i][0][0] for i, given in enumerate(question.inputs) if given.plain)
        if not all(
            isinstance(value, int | float | str | date | Decimal | None) for value in values
        ):
            raise FlowlawError("an argument is no number, text or date")
        if trial.layout.schedule:
            raise FlowlawError("it cannot be told in which order rows arrive")
        if not isinstance(trial.outcome, Sheet | Raised):
            raise FlowlawError("the result is not one DataFrame")
        if (
            isinstance(query := getattr(trial.subject, "native", None), Query)
            and query.dialect != "spark"
        ):
            raise FlowlawError(f"it cannot run the dialect {query.dialect}")


def _run(name: str, trial: Trial, question: Question, path: Path, code: str) -> list[str]:
    job, lines, arguments = trial.subject, [], []
    assert isinstance(job, Job)
    for i, partitions in enumerate(trial.layout):
        if (table := question.tables.get(i)) is None:
            arguments.append(repr(partitions[0][0]))
            continue
        parts = ([spark_frames.for_spark(row, table.schema) for row in part] for part in partitions)
        rows = ", ".join(map(repr, parts)) or "[]"
        lines.append(f"table{i + 1} = frame(spark, {spark_frames.ddl(table.schema)!r}, {rows})")
        if table.name:
            lines.append(f"table{i + 1}.createOrReplaceTempView({table.name!r})")
        else:
            arguments.append(f"table{i + 1}")
    if not isinstance(job.native, Query):
        lines.append(f"module = load({os.path.relpath(path)!r})")
    placed = job.with_contexts(
        arguments, lambda role: "spark" + ".sparkContext" * (role != "SparkSession")
    )
    return [*lines, f"{name} = result({code}({', '.join(placed)}))"]
