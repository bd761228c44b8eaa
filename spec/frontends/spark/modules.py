"""The names of PySpark's modules that the model itself needs."""

from typing import Any

from flowlaw.spec.ir.backend import Backend, Group
from flowlaw.spec.relations.failures import CLASSES


class Py4JJavaError(Exception):
    """What the driver sees of an error in a task. The task's own error is its `__cause__`."""


class PythonException(CLASSES["PythonException"]):  # type: ignore[misc, valid-type]
    """The same, once a `SparkSession` has put in its own handler of Java's errors."""


def task_error(backend: Backend) -> type[Exception]:
    return PythonException if backend.has_sql_session else Py4JJavaError


class ResultIterable(Group):
    def __class_getitem__(cls, _element: Any) -> type:
        return cls


def portable_hash(key: Any) -> int:
    """Stands for the default placement of keys."""
    return hash(key)
