"""Text that a regular expression matches, since random text seldom does."""

import importlib
import itertools
import re
import string
import warnings
from typing import Any

_parser: Any = importlib.import_module("re._parser")
_CANDIDATES = "abc123ABC " + string.printable
_CLASSES = {"DIGIT": string.digits, "SPACE": string.whitespace}
_CLASSES["WORD"] = string.ascii_letters + string.digits + "_"
MOST_REPEATS, TURNS = 40, 3


def matching_texts(pattern: str | re.Pattern[str]) -> list[str]:
    """Return a few short texts in which `pattern` is found, as far as plain choices lead to any."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = re.compile(pattern)
            parsed = _parser.parse(compiled.pattern, compiled.flags)
            texts = [_spelled(parsed, turn) for turn in range(TURNS)]
    except (re.error, OverflowError, RecursionError):
        return []
    return [text for text in dict.fromkeys(texts) if compiled.search(text)]


def _spelled(parts: Any, turn: int) -> str:
    return "".join(_part(str(kind), given, turn) for kind, given in parts)


def _part(kind: str, given: Any, turn: int) -> str:
    """Each `turn` takes the next letter of a class, and the next alternative."""
    match kind:
        case "LITERAL":
            return chr(given)
        case "ANY":
            return "a"
        case "NOT_LITERAL":
            return "b" if chr(given) == "a" else "a"
        case "IN":
            letters = [*itertools.islice((x for x in _CANDIDATES if _is_among(x, given)), turn + 1)]
            return letters[-1] if letters else ""
        case "BRANCH":
            return _spelled(given[1][turn % len(given[1])], turn)
        case "SUBPATTERN":
            return _spelled(given[-1], turn)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = given
            times: int = min(max(least, 1), most, MOST_REPEATS)
            return _spelled(inner, turn) * times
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
