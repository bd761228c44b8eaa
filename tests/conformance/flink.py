"""Runs the catalogue of PyFlink on the stand-in, and on real Flink, which is too slow for CI."""

import importlib
import time
from pathlib import Path
from unittest.mock import patch

from conformance.engines import on_stand_in

import flowlaw
from flowlaw.semantics.outcomes.comparison import Raised

CATALOGUE = Path(__file__).parent / "catalogue" / "flink_streams.py"
RAISES = "raises"
# Each group is one job, with its runtime mode.
GROUPS = {
    "IN_BATCH_MODE": "BATCH",
    "IN_THREAD_MODE": "BATCH",
    "IN_STREAMING_MODE": "STREAMING",
    "RAISING": "BATCH",
}
SECONDS_PER_JOB = 120
# All tasks run at once, since each wave of them would start Python anew.
SETTINGS = {
    "execution.batch-shuffle-mode": "ALL_EXCHANGES_PIPELINED",
    "jobmanager.scheduler": "Default",
    "taskmanager.memory.managed.size": "512m",
    "taskmanager.memory.network.min": "128m",
    "taskmanager.memory.network.max": "128m",
}


def on_model(catalogue, group, name):
    from flowlaw.spec.frontends.flink.environment import RuntimeExecutionMode

    def program(xs, ys):
        xs.get_execution_environment().set_runtime_mode(RuntimeExecutionMode[GROUPS[group]])
        return getattr(catalogue, group)[name](xs, ys).map(repr)

    outcome = on_stand_in(program, "flink", [catalogue.PAIRS], [catalogue.OTHERS])
    return RAISES if isinstance(outcome, Raised) else sorted(outcome)


def ends_in_time(client):
    """Wait for a job and raise its error, or cancel it."""
    result, deadline = client.get_job_execution_result(), time.monotonic() + SECONDS_PER_JOB
    while not result.done():
        if time.monotonic() > deadline:
            client.cancel()
            return False
        time.sleep(0.2)
    result.result()
    return True


def on_flink(environment, catalogue, group, names, folder):
    """Return the sorted texts of each program's records."""
    from py4j.protocol import Py4JJavaError
    from pyflink.datastream import RuntimeExecutionMode

    def saver(name):
        def save(record):
            with open(folder / name, "a") as file:
                file.write(f"{record!r}\n")
            return ""

        (folder / name).touch()
        return save

    environment.set_runtime_mode(RuntimeExecutionMode[GROUPS[group]])
    inputs = [environment.from_collection(data) for data in (catalogue.PAIRS, catalogue.OTHERS)]
    try:
        for name in names:
            getattr(catalogue, group)[name](*inputs).map(saver(name))
        if not ends_in_time(environment.execute_async()):
            return dict.fromkeys(names, f"no end of the job {group} in {SECONDS_PER_JOB} s")
    except Py4JJavaError:
        if group != "RAISING":
            raise
        return dict.fromkeys(names, RAISES)
    return {name: sorted((folder / name).read_text().splitlines()) for name in names}


def new_environment(group):
    """Its workers are threads of this process, whose pool would listen on every interface."""
    from grpc import _server
    from pyflink.common import Configuration
    from pyflink.datastream import StreamExecutionEnvironment

    from flowlaw.semantics.engines.adapters import flink_environments

    configuration, listen = Configuration(), _server._Server.add_insecure_port
    settings = flink_environments._local_settings() | SETTINGS
    settings["python.execution-mode"] = "thread" if group == "IN_THREAD_MODE" else "process"
    for key, value in settings.items():
        configuration.set_string(key, value)
    with patch.object(_server._Server, "add_insecure_port", lambda x, _: listen(x, "localhost:0")):
        return StreamExecutionEnvironment.get_execution_environment(configuration)


def comparisons(folder, groups=GROUPS):
    """Yield the name of each entry, with Flink's answer and the model's."""
    real = importlib.import_module("conformance.catalogue.flink_streams")
    modelled = flowlaw.load(CATALOGUE)
    for group in groups:
        names = list(getattr(real, group))
        for some in [[name] for name in names] if group == "RAISING" else [names]:
            answers = on_flink(new_environment(group), real, group, some, folder)
            for name, found in answers.items():
                yield name, found, on_model(modelled, group, name)
