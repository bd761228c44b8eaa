"""PySpark's own doctests, read from the installed package, run against the stand-in."""

import doctest
import io
from pathlib import Path

import pytest

from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING, SparkContext
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.jobs.spark_imports import imports_redirected

pytestmark = pytest.mark.engine
MANUAL = Path(__file__).parents[2] / "docs" / "pyspark.md"


def passes(name, text):
    session = Session(Reference(Layout([[[]] * 4]), writes=True))  # they are written for local[4]
    names = {"sc": SparkContext.of(session), "RDD": RDD}
    flags = doctest.ELLIPSIS
    if "spark." in text:  # it is of pyspark.sql, which runs its doctests so
        names["spark"] = SparkSession.of(session)
        flags |= doctest.NORMALIZE_WHITESPACE
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    token, report = RUNNING.set(session), io.StringIO()
    try:
        with imports_redirected():
            runner = doctest.DocTestRunner(optionflags=flags)
            return not runner.run(test, out=report.write).failed, report.getvalue()
    except Refused as refusal:
        return False, str(refusal.error)
    finally:
        RUNNING.reset(token)


def test_every_public_name_is_there(pyspark):
    assert [name for name in vars(pyspark.RDD) if name[0] != "_" and not hasattr(RDD, name)] == []


def test_the_doctests_pass_but_for_those_that_the_manual_lists(pyspark, spark_session):
    """A live session gives RDD the method toDF, so one is started whatever ran before."""
    texts = {name: member.__doc__ or "" for name, member in vars(pyspark.RDD).items()}
    results = {n: passes(n, text) for n, text in texts.items() if n[0] != "_" and ">>>" in text}
    failing = {name: report for name, (passed, report) in results.items() if not passed}
    listed = MANUAL.read_text(encoding="utf-8").partition("## Doctests")[2]
    print(*(f"{name}: {report}" for name, report in failing.items()), sep="\n")
    assert [name for name in failing if f"`{name}`" not in listed] == []
    assert len(results) - len(failing) >= 80
