"""The stand-in for `SparkContext`."""

import functools
import os
import re
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, NoReturn, Self

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dataset import Session, lowering
from flowlaw.spec.frontends.spark.java import JavaName
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.frontends.spark.values import Accumulator, Broadcast, SparkConf
from flowlaw.spec.ir import plan

# A job may ask for its context anywhere, as `SparkContext.getOrCreate()` does.
RUNNING: ContextVar[Session] = ContextVar("session")

LOG_LEVELS = ("ALL", "DEBUG", "ERROR", "FATAL", "INFO", "OFF", "TRACE", "WARN")
# The class attributes in which PySpark keeps the object that was started.
_CURRENT = dict.fromkeys(("_instantiatedSession", "_activeSession"), "SparkSession")
_CURRENT["_active_spark_context"] = "SparkContext"


def _require_texts(*values: Any, optional: Any = None) -> None:
    """Py4J finds no method of the JVM for any other value."""
    for value in values if optional is None else (*values, optional):
        if not isinstance(value, str):
            raise TypeError(f"Spark takes a str here, not {value!r:.60}")


def _running() -> Session:
    try:
        return RUNNING.get()
    except LookupError:
        raise Refused(
            "Spark is started when this file is imported. Check the file as a script, or start "
            "Spark inside a function"
        ) from None


class Stopped:
    """It is among the contexts of a session once the job has stopped Spark."""


class LocalSession(Session):
    """The session of a test. A check tries many layouts; a test gets the one its master names."""

    slices = 2

    def start(self, master: str | None) -> None:
        threads = re.fullmatch(r"local(?:\[(\d+).*\])?", master or "")
        if master is not None:
            self.slices = int(threads[1] or 1) if threads else LocalSession.slices


class _Patchable(type):
    """Lets a test patch on the class the methods that only `__getattr__` gives."""

    def __getattr__(cls, name: str) -> Any:
        if name == "stop":
            return cls._stop
        if _CURRENT.get(name) == cls.__name__:
            return getattr(RUNNING.get(None), "contexts", {}).get(cls)
        raise AttributeError(name)


class Partial(metaclass=_Patchable):
    """An API of which only a part is modelled. The rest is refused by name."""

    def __getattr__(self, name: str) -> Any:
        if name == "stop":  # no method, since the prover must not take it for one without effect
            return self._stop
        if name in ("_jvm", "_jsc", "_gateway", "_jsparkSession", "_jconf"):
            return JavaName(name, self._session.contexts.setdefault(JavaName, set()))
        if name.startswith("_"):
            raise AttributeError(name)
        raise Refused(f"{type(self).__name__}.{name} cannot be modelled")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__} can only be used on the driver")


class SparkContext(Partial):
    defaultParallelism = defaultMinPartitions = LocalSession.slices
    version = "4.0.0"
    master = "local"
    appName = applicationId = "flowlaw"
    pythonVer = f"{sys.version_info.major}.{sys.version_info.minor}"
    uiWebUrl = None

    _session: Session
    _conf: SparkConf
    _numbers: dict[plan.Plan, int]
    _checkpoint_folder: str | None = None
    _broadcasts: tuple[Broadcast[Any], ...] = ()
    _is_started = False  # by the job or by its caller, and not stopped since
    _counts_runs = False  # an accumulator shows how often a step is run

    def __new__(
        cls,
        master: Any = None,
        appName: Any = None,
        *_arguments: Any,
        conf: Any = None,
        **_keywords: Any,
    ) -> "SparkContext":
        if cls.of(_running())._is_started:
            raise ValueError("Cannot run multiple SparkContexts at once")
        return cls._joined(master, appName, conf)

    @classmethod
    def _joined(cls, master: Any, appName: Any, conf: Any) -> "SparkContext":
        context = cls.of(_running())
        context._is_started = not context._session.is_shared
        if conf is not None:
            context._conf.setAll(conf.getAll())
        if isinstance(context._session, LocalSession):
            master = master or (conf and conf.get("spark.master", None))
            context._session.start(master)
            given = {"master": master, "appName": appName or context._conf.get("spark.app.name")}
            for name in filter(given.get, given):  # they stay until the context stops
                vars(context).setdefault(name, given[name])
            context.defaultParallelism = context._configured_parallelism or context._session.slices
        return context

    @classmethod
    def of(cls, session: Session) -> "SparkContext":
        if cls not in session.contexts:
            context = session.contexts[cls] = object.__new__(cls)
            context._session, context._conf, context._numbers = session, SparkConf(), {}
        found: SparkContext = session.contexts[cls]
        return found

    @classmethod
    def getOrCreate(cls, conf: Any = None) -> "SparkContext":
        return cls._joined(None, None, conf)

    @property
    def _configured_parallelism(self) -> int | None:
        return int(self._conf.get("spark.default.parallelism", 0)) or None

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def _number(self, node: plan.Plan) -> int:
        return self._numbers.setdefault(node, len(self._numbers))

    def _stop(self) -> None:
        self._session.contexts[Stopped], self._is_started = True, False
        if isinstance(self._session, LocalSession):  # the next test's context starts afresh
            self._conf, self._session.slices = SparkConf(), LocalSession.slices
            for name in ("master", "appName"):
                vars(self).pop(name, None)

    def getConf(self) -> SparkConf:
        return self._conf

    def setCheckpointDir(self, dirName: str) -> None:
        _require_texts(dirName)
        self._checkpoint_folder = dirName
        if isinstance(self._session, LocalSession) and ":" not in dirName:
            os.makedirs(dirName, exist_ok=True)

    def getCheckpointDir(self) -> str | None:
        return self._checkpoint_folder

    def parallelize(self, c: Iterable[Any], numSlices: int | None = None) -> RDD[Any]:
        return self._distribute(list(c), numSlices, not isinstance(c, range))

    @lowering
    def _distribute(self, records: Any, count: int | None, in_batches: bool = False) -> RDD[Any]:
        step = plan.Step("parallelize", self._session.backend.locate())
        records = self._session.backend.snapshot(records)
        count = self._configured_parallelism if count is None else count
        if count is None and isinstance(self._session, LocalSession):
            count = self._session.slices
        return RDD(self._session, plan.Records(records, count, in_batches, step=step))

    def emptyRDD(self) -> RDD[Any]:
        return self._distribute([], 0)

    def range(
        self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None
    ) -> RDD[Any]:
        start, end = (0, start) if end is None else (start, end)
        return self.parallelize(range(start, end, step), numSlices)

    @lowering
    def textFile(
        self, name: Any, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[Any]:
        source = self._session.backend.read(
            str(name), minPartitions, self._session.step("textFile")
        )
        lines: RDD[Any] = RDD(self._session, source)
        return lines if use_unicode else lines.map(str.encode)

    @lowering
    def wholeTextFiles(
        self, path: Any, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[Any]:
        backend, step = self._session.backend, self._session.step("wholeTextFiles")
        pairs = [
            (f"file:{os.path.abspath(name)}", backend.read_text(name, step))
            for name in backend.files_of(str(path))
        ]
        records = pairs if use_unicode else [(a.encode(), b.encode()) for a, b in pairs]
        return RDD(self._session, plan.Records(records, step=step))

    def setLogLevel(self, logLevel: str) -> None:
        if logLevel.upper() not in LOG_LEVELS:
            raise ValueError(f"Spark's levels of logs are {', '.join(LOG_LEVELS)}")

    def setJobDescription(self, value: str) -> None:
        _require_texts(optional=value)

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        _require_texts(groupId, optional=description)
        if not isinstance(interruptOnCancel, bool):
            raise TypeError("interruptOnCancel is True or False")

    def setLocalProperty(self, key: str, value: str) -> None:
        _require_texts(key, optional=value)

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        _require_texts(key, value)

    def addFile(self, path: str, recursive: bool = False) -> None:
        _require_texts(path)

    def addPyFile(self, path: str) -> None:
        _require_texts(path)

    addArchive = addPyFile

    def cancelJobGroup(self, groupId: str) -> None:
        _require_texts(groupId)

    def cancelAllJobs(self) -> None:
        """No action runs beside the driver."""

    def union(self, rdds: list[RDD[Any]]) -> RDD[Any]:
        return functools.reduce(RDD.union, rdds[1:], rdds[0])

    @lowering
    def broadcast(self, value: Any) -> Broadcast[Any]:
        self._broadcasts += (shared := Broadcast(self._session.backend.snapshot(value)),)
        return shared

    def accumulator(self, value: Any, accum_param: Any = None) -> Accumulator[Any]:
        self._counts_runs = True
        return Accumulator(value, accum_param)
