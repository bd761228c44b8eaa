"""Imports run only down the table of parts, and the public names are what they claim."""

import ast
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest

import flowlaw

ROOT = Path(__file__).parents[2]
BELOW = {
    "checkers": {"proofs", "generators", "semantics", "spec"},
    "proofs": {"spec"},
    "generators": {"semantics", "spec"},
    "semantics": {"spec"},
    "spec": set(),
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", BELOW)
def test_a_part_imports_only_those_below_it(part):
    names = [name for path in (ROOT / part).rglob("*.py") for name in imported(path)]
    used = {f"{name}.".split(".")[1] for name in names if name.partition(".")[0] == "flowlaw"}
    assert names and used <= BELOW[part] | {part}


def test_every_public_name_loads_and_no_module_hides_one():
    modules = {path.stem for path in (ROOT / "api").iterdir()}
    assert modules & set(flowlaw.__all__) == {"collectives", "strategies"}
    assert all(getattr(flowlaw, name) for name in flowlaw.__all__)


def home_of(name):
    parts = name.split(".")[1:]
    return parts if parts[0] in BELOW else ["api", *parts]


def test_no_two_packages_import_each_other():
    graph = nx.DiGraph()
    for path in (x for part in ("api", *BELOW) for x in (ROOT / part).rglob("*.py")):
        homes = (home_of(name) for name in imported(path) if name.startswith("flowlaw."))
        # The front ends of engines stand apart from the dataset that they share.
        depth = 3 if ROOT / "spec" / "frontends" in path.parent.parents else 2
        own = "/".join(path.relative_to(ROOT).with_suffix("").parts[:depth])
        for home in homes:
            is_engine = home[1:2] == ["frontends"] and ROOT.joinpath(*home[:3]).is_dir()
            graph.add_edge(own, "/".join(home[: 2 + is_engine]))
    assert len(graph) > 50
    assert [cycle for cycle in nx.strongly_connected_components(graph) if len(cycle) > 1] == []


def test_no_package_is_crowded():
    folders = Counter(x.parent for part in ("api", *BELOW) for x in (ROOT / part).rglob("*.py"))
    assert max(folders.values()) <= 23
