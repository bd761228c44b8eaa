"""Imports run only down the table of parts, and the public names are what they claim."""

import ast
from pathlib import Path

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
