"""Starts and stops a local Flink. Every use of PyFlink's private names is here."""

import os
import signal
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from unittest.mock import patch

from pyflink import java_gateway
from pyflink.common import Configuration
from pyflink.datastream import RuntimeExecutionMode, StreamExecutionEnvironment

_ADDRESSES = (
    "jobmanager.bind-host",
    "jobmanager.rpc.address",
    "rest.address",
    "rest.bind-address",
    "taskmanager.bind-host",
    "taskmanager.host",
)


class Local:
    """A Flink on this machine, which starts when it is first needed."""

    def __init__(self) -> None:
        self._our_jvm: int | None = None

    @cached_property
    def environment(self) -> Any:
        if java_gateway._gateway is None and "PYFLINK_GATEWAY_PORT" not in os.environ:
            self._our_jvm = java_gateway.get_gateway().jvm.ProcessHandle.current().pid()
        configuration = Configuration()
        for key, value in _local_settings().items():
            configuration.set_string(key, value)
        with _without_loopback_server():
            return StreamExecutionEnvironment.get_execution_environment(configuration)

    def stop(self) -> None:
        vars(self).pop("environment", None)
        if self._our_jvm is None:
            return
        jvm, self._our_jvm = self._our_jvm, None
        gateway, java_gateway._gateway = java_gateway._gateway, None
        gateway.shutdown()
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(jvm, signal.SIGTERM)
            os.waitpid(jvm, 0)


def _local_settings() -> dict[str, str]:
    # Running Python inside the JVM is faster, and needs Python as a shared library.
    mode = "thread" if sysconfig.get_config_var("Py_ENABLE_SHARED") else "process"
    return dict.fromkeys(_ADDRESSES, "127.0.0.1") | {
        "parallelism.default": "1",
        "restart-strategy.type": "none",
        "python.execution-mode": mode,
        "python.executable": sys.executable,
        "python.pythonpath": os.pathsep.join(map(os.path.abspath, sys.path)),
    }


def _without_loopback_server() -> Any:
    """Each new local environment would start a worker pool that listens on every interface."""
    return patch.dict(os.environ, _python_worker_execution_mode="process")


def of_stream(stream: Any) -> Any:
    with _without_loopback_server():
        return StreamExecutionEnvironment(stream._j_data_stream.getExecutionEnvironment())


def holds(environment: Any, stream: Any) -> bool:
    origin = stream._j_data_stream.getExecutionEnvironment()
    return bool(origin.equals(environment._j_stream_execution_environment))


@contextmanager
def batch_mode(environment: Any) -> Iterator[None]:
    settings = environment._j_stream_execution_environment.getConfiguration()
    before = settings.getString("execution.runtime-mode", "STREAMING")
    environment.set_runtime_mode(RuntimeExecutionMode.BATCH)
    try:
        yield
    finally:
        environment.set_runtime_mode(RuntimeExecutionMode[before.upper()])
