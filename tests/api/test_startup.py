"""The help, the pytest plugin and a simple proof load no heavy library that they do not need."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

JOBS = Path(__file__).parents[1] / "benchmarks" / "peer_jobs.py"
PROOF = ["equiv", f"{JOBS}:grouped", f"{JOBS}:reduced", "--input", "tuple[str, int]"]
ENGINES = {"apache_beam", "dask", "pyflink", "pyspark"}
HEAVY = ENGINES | {"hypothesis", "lark", "networkx", "numpy", "pandas", "pyarrow", "sympy", "yaml"}
SOLVING = {"cloudpickle", "z3"}


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        (["flowlaw", "--help"], set()),
        (["pytest", "-p", "flowlaw.pytest_plugin", "test_unrelated.py"], set()),
        (["flowlaw", *PROOF, "--require-proof", "--timeout", "60"], SOLVING),
    ],
    ids=["help", "plugin", "proof"],
)
def test_only_what_is_needed_is_imported(arguments, needed, write):
    write("test_unrelated.py", "def test_nothing(): pass")
    # The interpreter's own report also covers the forked process of a check.
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", *arguments],
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-s"},
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.split("|")[-1].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "flowlaw" in loaded
    assert loaded & (HEAVY | SOLVING) == needed
