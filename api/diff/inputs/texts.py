"""Made-up lines for a text file that a job parses, in the form that its code suggests."""

import ast
import json
import re
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from flowlaw.generators.data.patterns import matching_texts

_WORDS = ("a", "b", "a", "c", "b", "a")
_START = datetime(2024, 2, 28, 9, 5)
MOST_FIELDS = 30
_PATTERN = re.compile(r"""(?:\bre\.(?:compile|match|search)\(|^\w+ = )(('|").*?(?<!\\)\2)""", re.M)


def write(path: Path, lines: list[str], code: str) -> None:
    """A job that reads whole files compares them, so it gets a folder of two."""
    parts = {path / "a.txt": lines, path / "b.txt": lines[:2]}
    for own, some in (parts if "wholeTextFiles(" in code else {path: lines}).items():
        own.parent.mkdir(parents=True, exist_ok=True)
        own.write_text("".join(f"{line}\n" for line in some), "utf-8")


def lines_for(code: str) -> list[str]:
    return _documents(code) or _matches(code) or _fields(code)


def _documents(code: str) -> list[str]:
    keys = dict.fromkeys(re.findall(r"(?:\w\[|\.get\()'(\w+)'", code) * ("json.loads" in code))

    def value(key: str, word: str) -> object:
        item = rf"'{key}'(?:, \w+)?[\])]"
        if re.search(rf"{item} ([-+*/]|[<>]=?|[=!]= \d)|(int|float|sum)\(\w+\W+{key}\b", code):
            return _number(word)
        return next(iter(re.findall(rf"{item} == '([^']*)'", code) * (word == "a")), word)

    return [json.dumps({x: value(x, word) for x in keys}) for word in _WORDS if keys]


def _matches(code: str) -> list[str]:
    for spelled, _ in _PATTERN.findall(code) if re.search(r"\.groups?\w*\(", code) else ():
        with suppress(re.error, SyntaxError):
            if re.compile(pattern := ast.literal_eval(spelled)).groups > 1:
                return matching_texts(pattern) * 2
    return []


def _number(word: str) -> int:
    return 1 + ord(word) - ord("a")


def _fields(code: str) -> list[str]:
    """Use the separator at which the code splits, and as many fields as it takes."""
    splits = re.findall(r"\.split\('(\\t|[^'\\]+)'", code)
    separator = splits[0].replace(r"\t", "\t") if splits else " "
    places = [int(x) + 1 for x in re.findall(r"\[(\d+)\]", code) if int(x) < MOST_FIELDS]
    unpacked = re.findall(r"(?m)^ *\(?(\w+(?:, \w+)+)\)? = .*\.split\(", code)
    names = unpacked[0].split(", ") if unpacked else []
    counted = re.findall(r"\blen\((?!sys|argv)\w+\) (?:[=!]=|<|>=) ([2-9]|1\d)\b", code)
    width = len(names) or max([2, *places, *map(int, counted)])
    has_numbers = re.search(r"\b(int|float)\((?!(sys\.)?argv)", code)
    times = {
        int(place) if place else names.index(name): pattern
        for name, place, pattern in re.findall(r"strptime\((\w+)(?:\[(\d+)\])?, '([^']*)'", code)
        if place or name in names
    }

    def field(line: int, place: int) -> str:
        word = _WORDS[(line + line * place + place) % len(_WORDS)]
        if place in times:
            return (_START + timedelta(hours=29 * _number(word))).strftime(times[place])
        return str(_number(word)) if has_numbers else word

    return [separator.join(field(line, x) for x in range(width)) for line in range(len(_WORDS))]
