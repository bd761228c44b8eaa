"""Spark as an `Engine`."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyspark

from flowlaw.semantics.engines.engine import Engine
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir.plan import Function

_LOCAL_SETTINGS = {
    "spark.app.name": "flowlaw",
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
_SECONDS_TO_EXIT = 20


class SparkEngine(Engine[Any]):
    name = "spark"

    def __init__(self, handle: Any = None) -> None:
        self._cleanup = ExitStack()
        given = getattr(handle, "sparkContext", handle)
        self.session = None if given is handle else handle  # the user's own, with its views
        self.context: Any = given or pyspark.SparkContext._active_spark_context or self._start()
        if self.context._jsc is None:
            raise FlowlawError("this SparkContext has been stopped")

    def _start(self) -> Any:
        with ExitStack() as cleanup:
            if pyspark.SparkContext._gateway is None:
                cleanup.callback(_stop_jvm)
            variables = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
            for name in variables.keys() - os.environ.keys():
                os.environ[name] = variables[name]
                cleanup.callback(os.environ.pop, name, None)
            with _stderr_hidden():
                context = pyspark.SparkContext(conf=_local_conf())
            cleanup.callback(context.stop)
            context.setLogLevel("OFF")
            self._cleanup = cleanup.pop_all()
        return context

    def owns(self, value: Any) -> bool:
        return isinstance(value, pyspark.RDD)

    def numbered(self, native: Any) -> tuple[int, Any]:
        blocks = native.mapPartitionsWithIndex(lambda index, records: [(index, list(records))])
        return native.getNumPartitions(), blocks

    def distribute(self, partitions: Sequence[Sequence[Any]]) -> Any:
        if not partitions:
            return self.context.emptyRDD()
        return self.context.parallelize(list(partitions), len(partitions)).flatMap(iter)

    def flat_map(self, data: Any, function: Callable[[Any], Iterable[Any]]) -> Any:
        return data.flatMap(function)

    def union(self, left: Any, right: Any) -> Any:
        return left.union(right)

    def fold_by_key(
        self, pairs: Any, zero: Callable[[], Any], add: Function, merge: Function
    ) -> Any:
        count = max(pairs.getNumPartitions(), 1)
        return pairs.combineByKey(lambda value: add(zero(), value), add, merge, count, int)

    def gather(self, pairs: Any, keys: int) -> Any:
        return pairs.groupByKey(max(keys, 1), int).mapValues(list)

    def collect(self, data: Any) -> list[Any]:
        return list(data.collect())

    def cache(self, data: Any) -> Any:
        self._cleanup.callback(data.unpersist)
        return data.cache()

    def close(self) -> None:
        self._cleanup.close()


def _local_conf() -> Any:
    conf = pyspark.SparkConf()
    # Under spark-submit, the JVM is already there and knows its cluster.
    return conf if "PYSPARK_GATEWAY_PORT" in os.environ else conf.setAll([*_LOCAL_SETTINGS.items()])


@contextmanager
def _stderr_hidden() -> Iterator[None]:
    """Give a JVM that starts now a file for its log, and show the log only if it fails to."""
    sys.stderr.flush()
    saved = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            log.seek(0)
            if causes := [line.strip() for line in log if "Error" in line or "Exception" in line]:
                raise FlowlawError(f"spark did not start: {causes[-1]}") from error
            raise
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def _stop_jvm() -> None:
    """`SparkContext.stop` leaves the JVM running until Python exits."""
    gateway: Any = pyspark.SparkContext._gateway
    pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
    if gateway is None:
        return
    gateway.shutdown()
    if (process := gateway.proc) is not None:
        process.stdin.close()  # the JVM takes this as the sign to exit
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_EXIT)
        process.kill()
        process.wait()
