"""Rules for logging, and for the clocks that are read to time a job. Neither changes a result."""

import logging
import time
from datetime import date, datetime
from typing import Any

from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine
from flowlaw.spec.lifter.rules.registry import RULES, Rule, method, models, only_constants
from flowlaw.spec.state import why_unmodelled

_LEVELS = ("debug", "info", "warning", "error", "exception", "critical")


@models(print, *(getattr(logging, level) for level in _LEVELS))
@method(logging.Logger, *_LEVELS)
def _no_effect(m: Machine, *arguments: Any, **keywords: Any) -> None:
    if "file" in keywords:
        m.assume("printing does not fail")


@models(logging.log)
def _log(m: Machine, level: Any, message: Any, /, *arguments: Any, **keywords: Any) -> None:
    if v.class_of(m.force(level)) is not int:
        m.refuse("a logging level that is no int is not modelled")


@method(logging.Logger, "log")
def _log_to(m: Machine, logger: Any, level: Any, message: Any, /, *more: Any, **named: Any) -> None:
    _log(m, level, message)


@models(logging.basicConfig)
def _configure(m: Machine, **settings: Any) -> None:
    m.assume("setting up logging does not fail")


@method(logging.Logger, "setLevel")
def _set_level(m: Machine, logger: Any, level: Any) -> None:
    _configure(m)


@models(logging.getLogger)
def _logger(m: Machine, name: Any = None) -> logging.Logger:
    if not isinstance(only_constants(m, [name])[0], str | None):
        m.refuse("a logger whose name is no string is not modelled")
    return logging.getLogger(name)


@method(logging.Logger, "isEnabledFor")
def _is_enabled(m: Machine, logger: Any, level: Any) -> v.Reading:
    _log(m, level, "")
    return v.Reading("the result may depend on the logging level", m.where, True)


def _clock(read: Any) -> Rule:
    def rule(m: Machine, *arguments: Any, **keywords: Any) -> v.Reading:
        if arguments or keywords:
            m.refuse(why_unmodelled(read))
        return v.Reading(why_unmodelled(read), m.where, read())

    return rule


_CLOCKS = (time.time, time.perf_counter, time.monotonic, datetime.now, date.today)
RULES |= {clock: _clock(clock) for clock in _CLOCKS}
