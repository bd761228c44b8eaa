"""Errors, and the user's lines that they point to."""

import linecache
import os
import sys
import sysconfig
import traceback
from dataclasses import dataclass
from functools import cache
from types import FrameType
from typing import Any

# A fault in the prover costs a user only a proof. The project's own tests want to see it.
DEBUGGING = bool(os.environ.get("FLOWLAW_DEBUG"))
OUR_FAULT = "This is a fault in flowlaw itself, and not in your code. Please report it."
_QUERY_ENGINE = tuple(
    f"flowlaw.{name}."
    for name in "spec.analysis spec.functions spec.relations spec.sql semantics.relations".split()
)
_LIBRARY_FOLDERS = (
    *{sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")},
    # An environment may take in others, as with --user, --system-site-packages or a .pth file.
    *{x + os.sep for x in sys.path if os.path.basename(x) in ("site-packages", "dist-packages")},
    "<frozen",
)


@dataclass(frozen=True, slots=True)
class Location:
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        inside = self.file.startswith(os.getcwd() + os.sep)
        return f"{os.path.relpath(self.file) if inside else self.file}:{self.line}"

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def quote(self) -> str:
        return f"{self}  {self.source}".rstrip()


class FlowlawError(Exception):
    """A check or run that cannot be carried out as asked."""

    def __init__(self, message: str, where: Location | None = None) -> None:
        Exception.__init__(self, message, where)
        self.message, self.where = message, where

    def __str__(self) -> str:
        if self.where is None:
            return self.message
        return f"{self.where}: {self.message}\n    {self.where.source}".rstrip()


class Unsupported(FlowlawError):
    """Code that the prover cannot model. It costs a proof; the fuzzer can still run it."""

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class Refused(BaseException):
    """Ends a run whose program asks for something that cannot be modelled.

    It is no `Exception`, so that neither the program's handlers nor ours take it for an outcome.
    """

    def __init__(self, message: str, where: Location | None = None) -> None:
        self.error = FlowlawError(message, where or caller_location())


class Unmodelled(BaseException):
    """Ends a run on an example whose result no model covers. The check passes over it."""

    def __init__(self, message: str) -> None:
        self.message = message


class InternalError(FlowlawError):
    """What the user sees of a `Fault`."""


class Fault(BaseException):
    """A fault of flowlaw. It is no `Exception`, so it is never an outcome, and never swallowed."""

    @property
    def error(self) -> InternalError:
        return InternalError(f"{OUR_FAULT} {self}")


def fault_from(error: BaseException) -> Fault:
    return Fault("".join(traceback.format_exception(error, limit=-6)).rstrip())


def is_our_slip(error: BaseException) -> bool:
    """Return whether `error` arose in our code, and is of a kind that no record can cause."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    module = str(frames[-1].f_globals.get("__name__")) if frames else ""
    if module.startswith(_QUERY_ENGINE):  # it raises only Spark's errors on purpose
        return not (hasattr(error, "getCondition") or isinstance(error, FlowlawError))
    is_slip = isinstance(error, AssertionError | NameError | NotImplementedError)
    return is_slip and is_ours(module) and ".frontends." not in module  # those mimic an engine


class OutOfTime(BaseException):
    """Interrupts whatever is running when a budget ends."""


def is_ours(module: object) -> bool:
    return isinstance(module, str) and (module == "flowlaw" or module.startswith("flowlaw."))


@cache
def is_library_file(file: str) -> bool:
    return file.startswith(_LIBRARY_FOLDERS)


def is_user_function(function: Any) -> bool:
    module = function.__globals__.get("__name__")
    if module == "__main__":
        return True
    return not is_ours(module) and not is_library_file(function.__code__.co_filename)


def is_user_class(cls: type) -> bool:
    """A module that is not imported any more is a checkout's."""
    home = cls.__module__
    if home == "__main__" or home not in sys.modules:
        return not is_ours(home)
    file = getattr(sys.modules[home], "__file__", None)
    return not (is_ours(home) or file is None or is_library_file(file))


def is_user_frame(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    # Most frames are ours, and reading `f_code` is an audited event.
    return not module.startswith("flowlaw.") and is_user_code(module, frame.f_code.co_filename)


@cache
def is_user_code(module: str, file: str) -> bool:
    if module == "__main__":
        return not file.endswith((os.sep + "flowlaw", "__main__.py"))
    return not (is_ours(module) or is_library_file(file) or file == "<string>")


def caller_location() -> Location | None:
    """Return the innermost line of user code on the stack."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_user_frame(frame):
        frame = frame.f_back
    return None if frame is None else Location(frame.f_code.co_filename, frame.f_lineno)


def error_location(error: BaseException) -> Location | None:
    """Return the innermost line of user code that `error` passed through."""
    frames = [pair for pair in traceback.walk_tb(error.__traceback__) if is_user_frame(pair[0])]
    return Location(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else None


def function_location(function: Any) -> Location | None:
    code = getattr(getattr(function, "func", function), "__code__", None)
    return None if code is None else Location(code.co_filename, code.co_firstlineno)


def function_name(function: Any) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))
