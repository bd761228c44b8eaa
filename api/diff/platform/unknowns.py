"""A function of SQL that is not modelled stands for some function of its arguments."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.functions import registry

_REFUSED = re.compile(r"the function (\w+) is not modelled")
_TESTS = re.compile(r"(is|has)_|st_(contains|within|intersects|is)")


def _calls(name: str, text: str) -> Iterator[str]:
    for found in re.finditer(rf"(?i)\b{name}\s*\(", text):
        end, depth = found.end(), 1
        while depth and end < len(text):
            depth, end = depth + {"(": 1, ")": -1}.get(text[end], 0), end + 1
        yield re.sub(r"\s|\\n", "", text[found.start() : end])


def stand_in(error: str, inventor: Inventor) -> bool:
    """Return whether there is such a function. Both revisions must call it in the same words."""
    if not (found := _REFUSED.search(error)) or (name := found[1]) in registry.RULES:
        return False
    before, after = (Counter(_calls(name, x)) for x in inventor.texts)
    if not before or before != after:
        return False

    def number(*given: Any) -> int:
        return zlib.crc32(repr((name, given)).encode()) % 97

    if _TESTS.match(name):  # with constant arguments, only another turn gives the other answer
        inventor.turns = max(inventor.turns, 2)
        registry.define(name, "any... -> boolean", lambda *x: (number(*x) + inventor.turn) % 2 == 0)
    else:
        registry.define(name, "any... -> string", lambda *x: str(number(*x)))
    inventor.note(f"{name}()", "some function")
    return True
