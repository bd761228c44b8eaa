"""Values that lie just beside a given one, where two versions of a test are likeliest to part."""

import datetime
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from flowlaw.generators.data.constants import Constants

MOST_RUNS = 24
_FRACTIONS = ("0.005", "0.01", "0.025", "0.5", "1")
_DAYS = (1, 2, 3, 4, 5, 6, 7, 15, 30, 31, 365, 366)
_SECONDS = (1e-6, 0.5, 1, 60, 1_800, 3_600, 43_200)
_RUN = re.compile(r"[0-9]+|[^\W\d_]+|.", re.DOTALL)
_OTHER_DIGITS = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")


def beside(value: Any, constants: Constants) -> list[Any]:
    """Return other scalars of the same class, the likelier ones first."""
    numbers = [text for text in ("nan", "inf") if text in constants.texts]
    return [other for other in dict.fromkeys(_beside(value, numbers)) if other != value]


def _beside(value: Any, numbers: Sequence[str]) -> Iterator[Any]:
    match value:
        case bool():
            yield not value
        case int():
            yield from (value + 1, value - 1, -value, value * 10, value // 2, 0)
        case float() if math.isfinite(value):
            yield from (math.nextafter(value, end) for end in (math.inf, -math.inf))
            yield from (round(value + s * float(x), 9) for x in _FRACTIONS for s in (1, -1))
            yield from (-value, 0.0)
        case Decimal() if value.is_finite():
            yield from (value + sign * Decimal(x) for x in _FRACTIONS for sign in (1, -1))
            yield from (-value, Decimal(0))
        case datetime.date():
            yield from _moments(value)
        case str():
            yield from _texts(value, numbers)
        case bytes():
            yield from (text.encode() for text in _texts(value.decode(errors="ignore"), numbers))


def _moments(value: datetime.date) -> Iterator[datetime.date]:
    steps = [datetime.timedelta(days) for days in _DAYS]
    if isinstance(value, datetime.datetime):
        steps += (datetime.timedelta(seconds=seconds) for seconds in _SECONDS)
    with suppress(OverflowError, ValueError):
        yield from (value + sign * step for step in steps for sign in (1, -1))
        yield from (value.replace(year=value.year + years) for years in (1, -1, -100))


def _texts(text: str, numbers: Sequence[str]) -> Iterator[str]:
    """Each kind of change is made everywhere in the text before the next kind is."""
    runs = list(_RUN.finditer(text))
    if len(runs) > MOST_RUNS:
        runs[MOST_RUNS // 2 : -MOST_RUNS // 2] = []
    for changes in itertools.zip_longest(*(_respelled(run[0], numbers) for run in runs)):
        pairs = zip(runs, changes, strict=True)
        yield from (
            text[: run.start()] + x + text[run.end() :] for run, x in pairs if x is not None
        )
    yield from (text + end for end in (" ", "\n", "\f", "a", "0"))
    yield from (start + text for start in (" ", "a", "0"))


def _respelled(run: str, numbers: Sequence[str]) -> Iterator[str]:
    """Yield what might stand for a number, a word or a sign."""
    if run.isascii() and run.isdigit():
        yield from (f"-{run}", "0", f"{run}0", "", *numbers, f"0{run}", f"{run}.5", "9", "a")
        if len(run) < MOST_RUNS:
            yield from (str(abs(int(run) + step)).zfill(len(run)) for step in (1, -1, 2, 3))
        yield from (run + run, run.translate(_OTHER_DIGITS), "²")
    elif run.isalpha():
        yield from (run + run[-1], "", run.swapcase(), run.capitalize(), run[:-1], run + run)
        yield from (f"{run[:-1]}é", f'"{run}"', f'"{run},{run}"')
    else:
        yield from (f"{run} ", "", run + run, "a", "\t" if run == " " else " ")
