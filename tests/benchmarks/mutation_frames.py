"""Holds a project's mutation report to real Spark, and compares what a mutant costs there.

    flowlaw mutate TARGET... --stand-in --json -- TESTS > report.json
    python tests/benchmarks/mutation_frames.py report.json TESTS

Run both in the project. Each killing test of the report must pass on the original and fail on its
mutant, in one session of the suite's own fixture. Every few mutants then get the suite's tests in
that warm session, and on the stand-in, whose cost includes starting its processes.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

import cloudpickle
import psutil
import pytest

from flowlaw.generators.mutation.frames.patches import PatchedJob
from flowlaw.generators.mutation.frames.sources import owners_within
from flowlaw.generators.mutation.frames.survey import patch_of
from flowlaw.mutation.baseline import Reach
from flowlaw.mutation.plugin import Mutation
from flowlaw.mutation.runner import Runner
from flowlaw.mutation.subjects import Subject
from flowlaw.spec.jobs.job import Job


def clocks(has_jvm=False):
    """Return the wall time, and the CPU time of this process and all that it has started."""
    cpu = sum(sum(getrusage(whose)[:2]) for whose in (RUSAGE_SELF, RUSAGE_CHILDREN))
    running = psutil.Process().children(recursive=True) if has_jvm else ()
    cpu += sum(sum(x.cpu_times()[:4]) for x in running)
    return Counter(wall=time.monotonic(), cpu=cpu)


def run_pytest(report, words, on_runner):
    """Collect the tests as `flowlaw mutate` does, and leave the rest to `on_runner`."""

    def mutate(self, suite, fence):
        runner = Runner(suite, self._settings(), lambda *_: None, fence)
        on_runner(runner, suite, list(map(Subject, report)))

    Mutation._mutate = mutate
    targets = (f"--flowlaw-mutate={target}" for target in report)
    if pytest.main([*targets, "--flowlaw-workers=1", "-q", "-W", "ignore", *words]):
        raise SystemExit("pytest did not get through")


def on_the_stand_in(report, words, every):
    """Return the chosen mutants' share of the cost, and each target's tests and changes."""
    cost, found = Counter(), {}

    def timed(_stage, answers, count):
        start = clocks()
        trials = dict(answers)
        seconds = [trials[number].seconds for number in range(count)]
        share = sum(seconds[::every]) / sum(seconds)
        cost.update({name: share * x for name, x in (clocks() - start).items()})
        return trials.items()

    def on_runner(runner, suite, subjects):
        runner._counted = timed
        for subject, reach in zip(subjects, runner.baseline(subjects).reaches, strict=True):
            study, owners = runner._study(subject, reach), owners_within(subject.root)
            kept = [x for x in study.mutants if not x.removed_by]
            list(runner._try_all(subject, study.unmutated, reach, kept))
            changes = {
                x.id: {(owners.index(s.owner), s.name): s.value for s in x.job.patch.settings}
                for x in kept
            }
            found[subject.target] = [suite.items[i].nodeid for i in reach.tests], changes

    run_pytest(report, ["--flowlaw-stand-in", *words], on_runner)
    return cost, cloudpickle.dumps(found)


def on_spark(report, words, every, found, folder):
    """Return the cost of the chosen mutants, and counts of what agrees with the report."""
    cost, counts, written, found = Counter(), Counter(), {}, cloudpickle.loads(found)
    for target, mutants in report.items():
        for name in (name for name, x in mutants.items() if x.get("test")):
            file = written[target, name] = Path(folder, f"test_killing_{len(written)}.py").resolve()
            file.write_text(mutants[name]["test"])

    def on_runner(runner, suite, subjects):
        places = {key: i for i, x in enumerate(suite.items) for key in (x.path, x.nodeid)}
        suite.run(places[found[subjects[0].target][0][0]], None)  # starts the session
        runner._owns_jvm = True

        def failures(subject, each, tests):
            job, owners = Job(subject.function), owners_within(subject.root)
            jobs = [PatchedJob(job, patch_of(changes, owners)) for changes in each]
            work = runner._trials(subject, Reach([places[x] for x in tests]), jobs)
            return [trial.failure for _, trial in runner._test(work, range(len(jobs)))]

        for subject in subjects:
            for name, changes in found[target := subject.target][1].items():
                if (target, name) in written:
                    wrong, kill = failures(subject, [{}, changes], [written[target, name]])
                    is_right = bool(kill and not kill.refused and not wrong)
                    counts["that pass and kill"] += is_right
                    print(target, name, kill.message[:60] if is_right else f"WRONG: {wrong, kill}")
        for subject in subjects:
            tests, changes = found[target := subject.target]
            names, start = list(changes)[::every], clocks(has_jvm=True)
            kills = failures(subject, map(changes.get, names), tests)
            cost.update(clocks(has_jvm=True) - start)
            for name, kill in zip(names, kills, strict=True):
                is_alike = bool(kill) == (report[target][name]["status"] == "killed")
                counts.update({"mutants timed": 1, "with the same fate": is_alike})
                if not is_alike:
                    print(target, name, "has another fate on Spark:", kill)

    os.environ["PYSPARK_PYTHON"] = sys.executable
    counts["killing tests"] = len(written)
    run_pytest(report, [*words, folder], on_runner)
    return cost, counts


def in_a_new_process(work, *given):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *given).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--every", type=int, default=4, help="time one mutant in so many")
    parser.add_argument("--folder", default="tests", help="where a test gets the suite's fixtures")
    arguments, words = parser.parse_known_args()
    runs = json.loads(arguments.report.read_text())["runs"]
    report = {run["target"]: {x["id"]: x for x in run["mutants"]} for run in runs}
    ours, found = in_a_new_process(on_the_stand_in, report, words, arguments.every)
    with tempfile.TemporaryDirectory(prefix="killing_", dir=arguments.folder) as folder:
        theirs, counts = in_a_new_process(on_spark, report, words, arguments.every, found, folder)
    print(*(f"{name}: {count}" for name, count in counts.items()), sep="\n")
    for clock in ours:
        a, b = (1000 * cost[clock] / counts["mutants timed"] for cost in (ours, theirs))
        print(f"{clock} ms a mutant: {a:.1f} on the stand-in, {b:.0f} on Spark, 1 to {b / a:.0f}")
    return counts["that pass and kill"] < counts["killing tests"]


if __name__ == "__main__":
    sys.exit(main())
