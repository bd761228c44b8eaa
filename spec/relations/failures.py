"""Spark's errors, and the refusal of what is not modelled."""

import functools
import sys
from contextvars import ContextVar
from typing import Any, NoReturn

from flowlaw.spec.errors import FlowlawError, Refused, caller_location

IN_CHECK: ContextVar[bool] = ContextVar("in_check", default=False)


def refuse(what: str) -> NoReturn:
    """In a check no handler of the job may hide a refusal. A test's session raises it plainly."""
    message = what if " modelled" in what else f"{what} is not modelled"
    raise Refused(message) if IN_CHECK.get() else FlowlawError(message, caller_location())


class PySparkException(Exception):
    is_soft = False  # it gives null unless ANSI mode is on
    is_overflow = False

    def __init__(self, message: str = "", errorClass: str | None = None, **_more: Any) -> None:
        Exception.__init__(self, f"[{errorClass}] {message}" if errorClass else message)
        self._condition = errorClass

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self).__name__, self.args[0], self._condition)

    def getCondition(self) -> str | None:
        return self._condition

    getErrorClass = getCondition

    def getMessage(self) -> str:
        return str(self)

    def getMessageParameters(self) -> dict[str, str]:
        return {}

    def getSqlState(self) -> NoReturn:
        refuse("an error's SQL state, query context or note of a breaking change")

    getQueryContext = getBreakingChangeInfo = getSqlState
    desc = property(getMessage)


CLASSES: dict[str, type[PySparkException]] = {"PySparkException": PySparkException}
for _name, _bases in {
    "AnalysisException": (),
    "ParseException": ("AnalysisException",),
    "TempTableAlreadyExistsException": ("AnalysisException",),
    "IllegalArgumentException": (),
    "NumberFormatException": ("IllegalArgumentException",),
    "ArithmeticException": (),
    "ArrayIndexOutOfBoundsException": (),
    "DateTimeException": (),
    "PythonException": (),
    "QueryExecutionException": (),
    "SparkNoSuchElementException": (),
    "StreamingQueryException": (),
    "UnknownException": (),
    "SessionNotSameException": (),
    "PySparkPicklingError": (),
    "SparkRuntimeException": (),
    "SparkUpgradeException": (),
    "UnsupportedOperationException": (),
    **{
        f"PySpark{builtin.__name__}": ("PySparkException", builtin)
        for builtin in (AssertionError, AttributeError, IndexError, KeyError, RuntimeError)
    },
    "PySparkImportError": ("PySparkException", ImportError),
    "PySparkNotImplementedError": ("PySparkException", NotImplementedError),
    "PySparkTypeError": ("PySparkException", TypeError),
    "PySparkValueError": ("PySparkException", ValueError),
}.items():
    _classes = [CLASSES[x] if isinstance(x, str) else x for x in _bases] or [PySparkException]
    CLASSES[_name] = type(_name, tuple(_classes), {"__module__": __name__})
globals().update(CLASSES)


@functools.cache
def _also(kind: str, theirs: Any) -> type[PySparkException]:
    return type(kind, (CLASSES[kind], theirs), {"__module__": __name__})


def error(kind: str, condition: str | None, message: str) -> PySparkException:
    """Return an error that a handler for the installed PySpark's class catches too."""
    ours = CLASSES[kind]
    theirs: Any = getattr(sys.modules.get("pyspark.errors"), kind, ours)
    is_other = isinstance(theirs, type) and theirs is not ours
    return (_also(kind, theirs) if is_other else ours)(message, condition)


def _rebuilt(kind: str, text: str, condition: str | None) -> PySparkException:
    return error(kind, condition, text.removeprefix(f"[{condition}] "))


def reject(condition: str, message: str) -> NoReturn:
    """Raise as Spark's analyzer does."""
    raise error("AnalysisException", condition, message)


def mismatch(kind: str, message: str) -> NoReturn:
    reject(f"DATATYPE_MISMATCH.{kind}", message)


def misuse(condition: str, message: str, kind: str = "PySparkTypeError") -> NoReturn:
    """Raise as PySpark does for arguments that it checks itself."""
    raise error(kind, condition, message)


def fail(
    condition: str, message: str, kind: str = "SparkRuntimeException", *, is_soft: bool = False
) -> NoReturn:
    """Raise for a value, as a task does."""
    failure = error(kind, condition, message)
    failure.is_soft = is_soft
    raise failure


def overflow(message: str, condition: str = "ARITHMETIC_OVERFLOW") -> NoReturn:
    failure = error("ArithmeticException", condition, message)
    failure.is_soft = failure.is_overflow = True
    raise failure


class OutOfModel(Exception):
    """A value on which the model of a function is not known to be right."""
