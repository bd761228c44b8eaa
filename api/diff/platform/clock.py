"""Gives the user's modules a clock that stands still, so that two runs can agree."""

import builtins
import linecache
import re
import sys
import time
import timeit
from types import ModuleType
from typing import Any

from flowlaw.diff.platform.inventions import MOMENTS, Inventor
from flowlaw.semantics.relations.queries import MOMENT, NOW
from flowlaw.spec.errors import is_user_code

ASKS = re.compile(r"\.(now|utcnow|today)\(")

_WORDS = "now utcnow today current_date current_timestamp".split()


def bears_on_change(inventor: Inventor) -> bool:
    return any(map(inventor.vicinity.is_reached_by, _WORDS))


def wind(inventor: Inventor) -> None:
    """Set the time of this round."""
    if MOMENT.get() != (moment := MOMENTS[inventor.round]) and bears_on_change(inventor):
        MOMENT.set(moment)
        inventor.note("the time", str(moment))


def without_sleep() -> ModuleType:
    vars(module := ModuleType("time")).update(vars(time), sleep=lambda _seconds: None)
    return module


def stopped_time() -> ModuleType:
    clocks = dict.fromkeys(("time", "monotonic", "perf_counter"), NOW.timestamp)

    def strftime(format: str, moment: Any = NOW.timetuple()) -> str:  # noqa: B008
        return time.strftime(format, moment)

    vars(module := ModuleType("time")).update(vars(without_sleep()) | clocks, strftime=strftime)
    return module


def stopped_timeit() -> ModuleType:
    vars(module := ModuleType("timeit")).update(vars(timeit), default_timer=NOW.timestamp)
    return module


def install(stopped: dict[str, ModuleType]) -> None:
    """Give the `stopped` modules to user's files that ask the time, for as long as this process."""
    real_import = builtins.__import__

    def imported(name: str, globals: Any = None, *rest: Any, **named: Any) -> Any:
        module = real_import(name, globals, *rest, **named)
        if name in stopped and module is sys.modules[name] and (globals or {}).get("__file__"):
            file = globals["__file__"]
            if is_user_code(globals.get("__name__", ""), file):
                if name != "datetime" or ASKS.search("".join(linecache.getlines(file))):
                    return stopped[name]
        return module

    builtins.__import__ = imported
