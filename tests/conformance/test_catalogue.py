"""Every modelled method has an entry in the catalogue. No engine is needed to see that."""

import ast
import inspect
import re
import sys
import textwrap
from pathlib import Path

import pytest
from conformance import flink
from conformance.catalogue import dask_bags, spark_rdds
from conformance.engines import on_stand_in

from flowlaw.spec.frontends.dask import bag, graph, modules
from flowlaw.spec.frontends.flink import streams, windows
from flowlaw.spec.frontends.spark import context, rdd, values

ROOT = Path(__file__).parents[2]
SPARK = rdd.RDD, context.SparkContext, values.Broadcast, values.Accumulator
# These work only in a whole script, and tests/semantics compares scripts with the engines.
IN_SCRIPTS = {"toDebugString", "read_text", "to_textfiles"}


def modelled(cls):
    members = {name: inspect.getattr_static(cls, name) for name in dir(cls) if name[0] != "_"}
    return {
        name
        for name, member in members.items()
        if isinstance(member, property | classmethod) or inspect.isfunction(member)
        if getattr(member, "__name__", "") != "refuse" and name not in IN_SCRIPTS
    }


@pytest.fixture
def used(monkeypatch):
    """Run programs, and return the names that the catalogue itself read from each class."""

    def run(api, programs, classes, layout):
        found = {cls: set() for cls in classes}

        def watcher(cls, read):
            def watch(self, name):
                if "catalogue" in sys._getframe(1).f_globals["__name__"]:
                    found[cls].add(name)
                return read(self, name)

            return watch

        for cls in classes:
            monkeypatch.setattr(cls, "__getattribute__", watcher(cls, cls.__getattribute__))
        for program in programs:
            on_stand_in(program, api, layout)
        return found

    return run


def does_nothing(method):
    """Whether the body only returns, after at most capturing its functions or checking types."""
    if not inspect.isfunction(method := getattr(method, "__func__", method)):
        return False
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(method))).body
    steps = map(ast.unparse, definition.body[bool(method.__doc__) :])
    others = {x for x in steps if not x.startswith(("_require_texts(", "if not isinstance("))}
    return others <= {"pass", "return self", "self._plan()"}


def test_each_method_of_spark_has_an_entry(used):
    inert = [program for _, program in spark_rdds.WITHOUT_EFFECT.values()]
    found = used("spark", [*spark_rdds.PROGRAMS.values(), *inert], SPARK, spark_rdds.LAYOUTS[1])
    missing = {name for cls in SPARK for name in modelled(cls) - found[cls]}
    # `of` is flowlaw's own, and local Spark refuses every profile of resources.
    # `toDF` only calls `createDataFrame`.
    assert missing == {"of", "toDF", "withResources"}


def test_each_method_that_does_nothing_has_an_entry_that_says_why(used):
    inert = {
        name for cls in SPARK for name in modelled(cls) if does_nothing(getattr(cls, name, None))
    }
    assert inert == set(spark_rdds.WITHOUT_EFFECT)
    for name, (why, program) in spark_rdds.WITHOUT_EFFECT.items():
        found = used("spark", [program], SPARK, [[1]])
        assert why and any(name in names for names in found.values()), name


def test_each_method_of_dask_has_an_entry(used):
    classes = bag.DaskBag, graph.Item, bag.Strings, modules._Module
    programs = (dask_bags.IN_ORDER | dask_bags.SHUFFLED).values()
    found = used("dask", programs, classes, [[3, 1], [4, 1, 5]])
    functions = {*modelled(modules._Functions), "compute", "persist"}
    assert not functions - found[modules._Module]
    assert not {name for cls in classes[:2] for name in modelled(cls) - found[cls]}
    assert "match" in found[bag.Strings]  # the others are all made by one function


def test_each_transform_of_beam_has_an_entry():
    """The names are those that the reader looks for, and those that the manual lists."""
    reader = (ROOT / "spec/frontends/beam/reader.py").read_text()
    names = set(re.findall(r"\b(?:beam|util|pvalue)\.((?:As)?[A-Z]\w+)", reader))
    names -= {"PCollection", "PTransform", "PValue", "DoOutputsTuple", "AsSideInput"}
    names -= {"EmptySideInput"}
    table = re.search(r"\| Kind \| Modelled \|.*?\n\n", (ROOT / "docs/beam.md").read_text(), re.S)
    names |= set(re.findall(r"`(\w+)`", table[0]))
    files = (ROOT / "tests/conformance/catalogue").glob("beam_*.py")
    tree = ast.parse("\n".join(file.read_text() for file in files))
    assert not names - {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}


def test_each_method_of_flink_has_an_entry():
    classes = streams.KeyedStream, streams.ConnectedStreams, windows.WindowedStream
    names = {name for cls in classes for name in modelled(cls)} - set(streams._WITHOUT_EFFECT)
    tree = ast.parse(flink.CATALOGUE.read_text())
    names -= {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert names == {"execute_and_collect", "print", "sink_to"}  # tests/spec runs these in scripts
