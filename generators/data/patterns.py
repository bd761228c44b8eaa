"""Text that a regular expression matches, since random text seldom does."""

import importlib
import re
import string
import warnings
from typing import Any

_parser: Any = importlib.import_module("re._parser")
_CANDIDATES = "a1A " + string.printable
_CLASSES = {"DIGIT": string.digits, "SPACE": string.whitespace}
_CLASSES["WORD"] = string.ascii_letters + string.digits + "_"
MOST_REPEATS = 40


def matching_text(pattern: str | re.Pattern[str]) -> str | None:
    """Return a short text in which `pattern` is found, if its first choices lead to one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = re.compile(pattern)
            text = _spelled(_parser.parse(compiled.pattern, compiled.flags))
    except (re.error, OverflowError, RecursionError):
        return None
    return text if compiled.search(text) else None


def _spelled(parts: Any) -> str:
    return "".join(_part(str(kind), given) for kind, given in parts)


def _part(kind: str, given: Any) -> str:
    match kind:
        case "LITERAL":
            return chr(given)
        case "ANY":
            return "a"
        case "NOT_LITERAL":
            return "b" if chr(given) == "a" else "a"
        case "IN":
            return next((x for x in _CANDIDATES if _is_among(x, given)), "")
        case "BRANCH":
            return _spelled(given[1][0])
        case "SUBPATTERN":
            return _spelled(given[-1])
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = given
            times: int = min(max(least, 1), most, MOST_REPEATS)
            return _spelled(inner) * times
    return ""


def _is_among(letter: str, members: Any) -> bool:
    is_negated = found = False
    for kind, given in members:
        match str(kind):
            case "NEGATE":
                is_negated = True
            case "LITERAL":
                found |= ord(letter) == given
            case "RANGE":
                found |= given[0] <= ord(letter) <= given[1]
            case "CATEGORY":
                words = str(given).split("_")
                found |= (letter in _CLASSES[words[-1]]) != ("NOT" in words)
    return found != is_negated
