"""What flowlaw costs to start: its help, a first proof, and its plugin in an unrelated pytest run.

Each figure is the best wall time of several new processes, with compiled modules cached.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

FLOWLAW = Path(sysconfig.get_path("scripts"), "flowlaw")
JOBS = Path(__file__).resolve().with_name("peer_jobs.py")
PROOF = ["equiv", f"{JOBS}:grouped", f"{JOBS}:reduced", "--input", "tuple[str, int]"]
EXAMPLES = JOBS.parents[2] / "docs" / "examples"
ORDERS = [f"{EXAMPLES / 'orders.py'}:{name}" for name in ("before", "after")]
FRAMES = ["equiv", *ORDERS, "--schema", EXAMPLES / "tables.sql"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "test_unrelated.py"]
COMMANDS = {
    "help": [FLOWLAW, "--help"],
    "proof": [FLOWLAW, *PROOF, "--require-proof"],
    "frames": [FLOWLAW, *FRAMES, "--require-proof"],
    "pytest": PYTEST,
    "pytest alone": [*PYTEST, "-p", "no:flowlaw"],
}


def best_times(folder, runs):
    """The commands take turns, so that a busy spell falls on all of them."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    times = {name: [] for name in COMMANDS}
    for _ in range(1 + runs):  # the first fills the cache
        for name, command in COMMANDS.items():
            started = time.perf_counter()
            subprocess.run(
                command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL
            )
            times[name].append(time.perf_counter() - started)
    return {name: min(seconds[1:]) for name, seconds in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="of each command (15)")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_unrelated.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        best = best_times(folder, runs)
    rows = [
        ("`flowlaw --help`", best["help"], 0.2),
        ("A simple proof from a cold start", best["proof"], 1.5),
        ("The same for two DataFrame jobs", best["frames"], round(2 * best["proof"], 3)),
        ("What the plugin adds to a pytest run", best["pytest"] - best["pytest alone"], 0.03),
    ]
    print("| What | Seconds | Target |\n|---|---|---|")
    for what, seconds, target in rows:
        print(f"| {what} | {seconds:.3f} | {target} |")
    return any(seconds > target for _, seconds, target in rows)


if __name__ == "__main__":
    sys.exit(main())
