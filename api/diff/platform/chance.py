"""Gives each run the same random values, so that two runs can agree."""

import functools
import itertools
import random
import re
import sys
import tempfile
import uuid
from collections import deque
from collections.abc import Callable
from typing import Any

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.errors import caller_location
from flowlaw.spec.frontends.frames import store

DRAWS = re.compile(r"\bimport random\b|\bfrom random\b|\.random\.\w|\bFaker\(")
LABEL = "the seed of random values"
_OF_RANDOM = "random uniform randint randrange choice choices sample shuffle gauss".split()
_OF_OTHERS = re.compile(r"Faker\(|\.random\.\w|Random\(|variate\(|uuid4\(")
_TEMPORARY = "/temporary"
_ID = uuid.UUID("00000000-0000-4000-8000-000000000000")
_is_seeded = _has_temporary_files = False
_drawn: deque[list[str]] = deque([[]], 2)  # the lines that have drawn in each of the last runs


def install(inventor: Inventor) -> None:
    """It lasts as long as this process, which is the sandbox of one job."""
    global _is_seeded, _has_temporary_files
    _has_temporary_files = "tempfile" in inventor.text
    if _is_seeded := bool(DRAWS.search(inventor.text)):
        inventor.note(LABEL, 0)
        for name in _OF_RANDOM:
            vars(random)[name] = _noted(getattr(random, name))
    # The id of a run may be constant. That of a row may have to be unique.
    if "uuid4(" in inventor.text and not re.search(r"udf\b|\.rdd\b", inventor.text):
        vars(uuid)["uuid4"] = lambda: _ID
        inventor.note("uuid4()", str(_ID))


def _noted(draw: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(draw)
    def noted(*given: Any, **named: Any) -> Any:
        if where := caller_location():
            _drawn[-1].append(re.sub(r"\d+", "0", where.source.strip()))
        return draw(*given, **named)

    return noted


def have_drawn_alike(text: str) -> bool:
    """Return whether the same lines got the values of the last two runs, as far as both drew.

    Their numbers may differ, since another bound or weight is another result.
    """
    pairs = list(zip(_drawn[0], _drawn[-1], strict=False))
    return bool(pairs) and all(x == y for x, y in pairs) and not _OF_OTHERS.search(text)


def restart() -> None:
    if _has_temporary_files:
        for folder in [x for x, y in store.COPIES.items() if y == _TEMPORARY]:
            del store.COPIES[folder]
        store.COPIES[tempfile.gettempdir()] = _TEMPORARY  # each run has its own
        vars(tempfile)["_name_sequence"] = map("{:08}".format, itertools.count())
    if _is_seeded:
        _drawn.append([])
        random.seed(0)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(0)
