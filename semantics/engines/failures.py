"""Finds the user's own error and line behind a failure on an engine."""

import builtins
import re
import sys
import traceback
from collections.abc import Iterable

from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.spec.errors import Location, is_library_file, is_ours

_PYTHON_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\):\n((?:[ \t].*\n)+)([\w.<>]+)(?:: (.*))?"
)
_FRAME = re.compile(r'File "(.+)", line (\d+)')
_LONGEST_SUMMARY = 300


def users_line(frames: Iterable[tuple[str, int]]) -> Location | None:
    """Return the innermost of a worker's frames that lies in the user's code."""
    modules = list(sys.modules.items())
    ours = {vars(module).get("__file__") for name, module in modules if is_ours(name)}
    lines = [
        Location(file, line)
        for file, line in frames
        if file not in ours and not is_library_file(file) and Location(file, line).source
    ]
    return lines[-1] if lines else None


def recovered(error: Exception) -> Raised:
    """Return the error of a task, which a JVM hands over only as text, or else `error` itself."""
    frames = traceback.walk_tb(error.__traceback__)
    driver = users_line((frame.f_code.co_filename, line) for frame, line in frames)
    found = _PYTHON_TRACEBACK.findall(str(error))
    if not found:
        is_java = type(error).__module__.startswith("py4j")
        return Raised(RuntimeError(_java_cause(error)) if is_java else error, driver)
    located = [(users_line((f, int(n)) for f, n in _FRAME.findall(x[0])), x) for x in found]
    where, (_, name, message) = next((pair for pair in located if pair[0]), located[0])
    return Raised(_rebuilt(name, message), where or driver)


def _rebuilt(name: str, message: str) -> Exception:
    module, _, name = name.rpartition(".")
    cls = getattr(sys.modules.get(module, builtins), name, None)
    base = cls if isinstance(cls, type) and issubclass(cls, Exception) else Exception
    # Only the text is known, which the class's own constructor may reject or quote again.
    plain = {"__init__": Exception.__init__, "__str__": Exception.__str__}
    error: Exception = type(name, (base,), plain | {"__module__": base.__module__})(message)
    return error


def summary(error: Exception) -> str:
    """Return one line on a failure of the engine itself."""
    cause = recovered(error).error
    first_line = str(cause).strip().partition("\n")[0]
    return f"{type(cause).__name__}: {first_line}"[:_LONGEST_SUMMARY]


def _java_cause(error: Exception) -> str:
    """Py4J names the call that failed on its first line, and the reason on the next."""
    return str(error).strip().split("\n")[:2][-1].strip(": ")[:_LONGEST_SUMMARY]
