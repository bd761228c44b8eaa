"""Values for what nothing in a project spells out. A verdict that rests on one is no proof."""

import ast
import functools
import linecache
import operator
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from typing import Any

from flowlaw import loader
from flowlaw.diff.discovery import literals
from flowlaw.diff.discovery.vicinity import Vicinity
from flowlaw.generators.data.patterns import matching_texts
from flowlaw.semantics.relations.queries import NOW
from flowlaw.spec.errors import Location, is_ours
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.relations.failures import refuse

DAY, LINES_BEFORE = "2024-01-02", 12
# After the usual one come an afternoon after a short month, and a night in next year's first week.
MOMENTS = (NOW, datetime(2023, 3, 1, 15, 7, 9), datetime(2024, 12, 31, 0, 5))
_SHARES = (0.25, 0.5)  # which a few rows can meet exactly
_RIVALS = {"and_": "or_", "or_": "and_", "row_number": "rank", "rank": "row_number", "max": "min"}
_RIVALS |= dict.fromkeys(("sum", "min", "avg", "count", "first"), "max")
_TIDYING = re.compile(r"\.([lr]?strip|lower|upper|replace|split|removesuffix)\((?:'([^'\\]+)')?")
_BY_NAME: dict[str, Any] = {
    r"(^|_)(col|column|field|key|name|table|path|dir|file|bucket|prefix|url|uri)$": None,
    r"^(is|has|use|enable|should|include)_|^(header|debug|verbose)$": True,
    r"(^|_)(date|day|dt|ds)$": DAY,
    r"(^|_)year$": 2024,
    r"^[nk]$|(^|_)(num|count|limit|size|top|days|partitions|threshold|min|max|month|port)(_|$)": 2,
    r"(^|_)format$": "parquet",
    r"(^|_)mode$": "overwrite",
    r"^(how|join_type)$": "inner",
    r"^(sep|separator|delimiter)$": ",",
    r"(^|_)(log_?level)$": "INFO",
}
_OTHERS: dict[Any, Any] = {True: False, "overwrite": "append", "inner": "left", ",": ";"}
_OTHERS |= {"append": "overwrite", "left": "inner", "parquet": "json", "delta": "parquet"}
_OTHERS |= {"true": "false", "false": "true", "True": "False", "False": "True"}
_SEVERAL = re.compile(r"(^|_)(cols|columns|fields|keys|names|list)$")
_KEY = re.compile(r"\['(\w+)'\]|\.get\('(\w+)'(?:, \{\})?\)")
_OF_VALUES = "(?:year|month|day|parent|stem|suffix)"


def _respelled(text: str) -> str:
    """Return another name, path, separator or pattern of times."""
    if re.search(r"yy|%[Yd]|^\W*$", text):
        return text.replace("-", "/") if "-" in text else f"{text}-"
    with suppress(ValueError):
        return (date.fromisoformat(text) + timedelta(40)).strftime(
            "%F" if "-" in text else "%Y%m%d"
        )
    if re.fullmatch(r"\d+ (second|minute|hour|day)s?", text):
        return f"1{text}"
    return re.sub(r"(\w+)(\.\w+|\W*)$", r"\1_2\2", text)


class Inventor:
    """Makes up one value for each name, which both revisions get. `texts` is their code."""

    def __init__(self, texts: tuple[str, str]) -> None:
        self.texts, self.text = texts, "\n".join(texts)
        self.vicinity = Vicinity(texts)
        self.made: dict[str, Any] = {}  # by the name that a report shows
        self.unshared: list[str] = []  # the parameters that only one revision has
        self.turn, self.turns = 0, 1  # which of the values that the code tells apart, of how many
        self._asked: dict[str, str] = {}  # what the code asks for by a word, as for a key
        self.round = 0  # after the usual values come others, which all differ, and then empty ones
        self.has_defaults = False  # of settings that get to the change
        self.days: dict[str, int] = {}  # the names of dates, in their order
        self._ranks: dict[str, int] = {}
        self._form = "{name}"  # of a text for which nothing suggests a value
        self._dotted = _KEY.sub(lambda found: f".{found[1] or found[2]}", self.text)

    @functools.cached_property
    def spelled_out(self) -> dict[str, Any]:
        """The settings that only one revision takes, with what the other has in their place."""
        found = literals.spelled_out(self.texts)
        return {word: value for word, value in found.items() if self._is_of_one(word)}

    def _is_of_one(self, word: str) -> bool:
        pattern = re.sub(r"\\?[-_]", "[-_]", re.escape(word))
        return len({bool(re.search(rf"\b{pattern}\b", x)) for x in self.texts}) > 1

    def note(self, label: str, value: Any, word: str = "") -> Any:
        if isinstance(value, SparkSession):  # there is only one, so it is no guess
            return value
        self.made[label] = value
        self._asked |= {label: word} if word else {}
        return value

    @contextmanager
    def trying(self, label: str, value: Any) -> Iterator[None]:
        self.made[label] = value
        try:
            yield
        finally:
            self.made.pop(label, None)

    def one_sided(self, only_tested: bool = False) -> str | None:
        """Return a value that only one revision asks for. The other may spell out the real one."""
        alone = {label: word for label, word in self._asked.items() if self._is_of_one(word)}
        # Under another name, it may still decide a branch or a loop that only one revision has.
        tests = ({*re.findall(r"(?m)^ *((?:if|elif|for|while) .*)", x)} for x in self.texts)
        forks = "\n".join(set.symmetric_difference(*tests))
        for label, word in (alone | {x: x for x in self.unshared}).items():
            if word.replace("-", "_") in self.spelled_out:
                continue
            names = re.findall(rf"(\w+) = .*\b{re.escape(word)}\b", self.text)
            if not only_tested or any(
                re.search(rf"\b{re.escape(x)}\b", forks) for x in (word, *names)
            ):
                return label
        return None

    def string(self, name: str) -> str:
        if name in self.spelled_out:
            return str(self.spelled_out[name])
        value = self.choice(name) or self.suggested(name)
        return self._text(name) if value is None else str(value)

    def _text(self, name: str) -> str:
        """In a further round, a text needs whatever tidying the change has lost or gained."""
        text = self._form.format(name=name)
        if not (self.round and self.vicinity.is_reached_by(name)):
            return text
        ours, theirs = (Counter(_TIDYING.findall(x)) for x in self.texts)
        for method, part in (ours - theirs) + (theirs - ours):
            if method in ("lower", "upper"):
                text = text.title()
            elif method in ("replace", "split"):
                text = f"{text}{part or ' '}2"
            else:
                text = f"{part or ' '}{text}" if method == "lstrip" else f"{text}{part or ' '}"
        lists = re.findall(rf"\b{re.escape(name)}\.split\('([^'\\])'\)", self._dotted)
        return f"{text}{lists[0]}{name}_2" if lists else text

    def forget_command_line(self) -> None:
        self.made = {x: y for x, y in self.made.items() if not x.startswith("argv")}

    def takes_pattern(self, where: Location) -> bool:
        """Have texts match the pattern that the code tries just before it raises at `where`."""
        lines = "".join(linecache.getlines(where.file)[: where.line][-LINES_BEFORE:])
        found = re.findall(r"""\bre\.(search|match|fullmatch)\(\s*(r?(['"]).*?\3),""", lines)
        if self._form != "{name}" or not (found and self.made):
            return False
        manner, pattern = found[-1][0], ast.literal_eval(found[-1][1])
        for match in matching_texts(pattern)[:1]:
            is_free = manner == "search" and re.search(pattern, f"name_{match}")
            self._form = "{name}_" * bool(is_free) + re.sub("([{}])", r"\1\1", match)
            self.forget_command_line()
        return self._form != "{name}"

    def choice(self, name: str) -> str | None:
        return self.in_turn(found) if (found := self.choices(name)) else None

    def choices(self, name: str) -> list[str]:
        tested = rf"\b{re.escape(name)}(?:\.lower\(\))? (?:==|!=|(?:not )?in) [\[({{]?'([^'\\]*)'"
        found = re.findall(tested, self._dotted)
        word = re.escape(name)
        found += re.findall(rf"\b{word} not in [\[({{]'[^']*', '([^'\\]*)'", self._dotted)
        for pair in re.findall(rf"\b{word} (?:not )?in [\w.]*?(\w+)\b|(\w+)\[{word}\]", self.text):
            listed = re.search(rf"(?m)^{''.join(pair)}(?::.*?)? = [\[({{](.*)", self.text)
            entries = re.findall(r"(?:^|, )'([^'\\]*)'", listed[1]) if listed else []
            found += [*entries[:1], *filter(self.vicinity.is_edited, entries)]
        for items in re.findall(rf"\b{word} (?:not )?in [\[({{]((?:'[^'\\]*',? ?)+)", self._dotted):
            found += filter(self.vicinity.is_edited, re.findall("'(.*?)'", items))
        return self.vicinity.nearest_first(list(dict.fromkeys(found)))

    def others(self, name: str, usual: Any) -> list[Any]:
        """Return what a caller may give in place of a default, if that can bear on the change."""
        near = self.vicinity
        siblings = near.siblings(usual) if type(usual) is str else []
        if edited := [x for x in siblings if near.is_edited(x)]:
            return edited
        if not near.is_reached_by(name):
            return []
        if type(usual) in (list, tuple) and all(type(x) is str for x in usual):
            return [type(usual)([*usual[::-1], f"other_{name}"])]
        if usual and type(usual) in (list, tuple, dict):
            values = usual.values() if type(usual) is dict else usual
            others = [[*self.others(name, x), x][0] for x in values]
            return [
                dict(zip(usual, others, strict=True))
                if type(usual) is dict
                else type(usual)(others)
            ]
        if rival := _RIVALS.get(getattr(usual, "__name__", "")):
            if usual in (operator.and_, operator.or_):
                return [getattr(operator, rival)]
            return [functions.named(rival)] if is_ours(usual.__module__ or "") else []
        if type(usual) is bool:
            return [not usual]
        if type(usual) in (int, float):
            is_share, step = 0 < usual < 1, self._step(name) + 2
            return [
                usual * 2 / step if is_share else usual + step,
                *[usual * 0] * (name in self.tested_anew),
            ]
        if type(usual) is not str or (self.choices(name) and not siblings):  # it has its turns
            return []
        return siblings[:1] or [_OTHERS.get(usual) or _respelled(usual)]

    def may_vary(self, name: str) -> bool:
        """Ask for a further round if a default gets to the change. Return whether this is one."""
        is_near = self.vicinity.is_reached_by(name) and not self._is_of_one(name)
        self.has_defaults |= is_near
        return is_near and bool(self.round)

    def instead(self, label: str, name: str, usual: Any) -> Any:
        """Return the default of a setting, or in a further round another value."""
        is_number = type(usual) is str and re.fullmatch(r"[1-9]\d{0,5}(\.\d+)?|0(\.\d+)?", usual)
        if self._is_of_one(name):  # the other revision may spell out its default
            return usual
        others = self.others(name, ast.literal_eval(usual) if is_number else usual)
        self.has_defaults |= bool(others)
        if not (others and self.round):
            return usual
        other = others[min(self.round, len(others)) - 1]
        return self.note(label, str(other) if is_number else other)

    def in_turn(self, values: Sequence[str]) -> str:
        self.turns = max(self.turns, len(values))
        return values[self.turn % len(values)]

    def is_plural(self, name: str) -> bool:
        return bool(_SEVERAL.search(name))

    def suggested(self, name: str) -> Any:
        key = name.lower().replace("-", "_")
        if found := re.search(r"(?:^|_)(csv|json|parquet)(_path|_file)?$", key):
            return f"{name}.{found[1]}"
        usual = next((value for x, value in _BY_NAME.items() if re.search(x, key)), None)
        as_number = rf"(?i)\b(int|float)\([\w.]*\b{re.escape(key)}\)"
        usual = 2 if usual is None and re.search(as_number, self._dotted) else usual
        is_day = usual == DAY
        patterns = re.findall(r"strptime\((.*?), '([^']*%[^']*)'\)", self._dotted)
        own = [y for x, y in patterns if re.search(rf"\b{re.escape(name)}\b", x)]
        own += [y for _, y in patterns if is_day]  # it may be parsed under another name
        if own or is_day:
            return self.in_round(name, MOMENTS[0]).strftime(own[0] if own else "%Y-%m-%d")
        return self.in_round(name, usual)

    def _step(self, name: str) -> int:
        return 1 + 2 * self._ranks.setdefault(name, len(self._ranks))

    def in_round(self, name: str, usual: Any) -> Any:
        """Two values that are alike, or one that the code spells out, can hide a slip."""
        if isinstance(usual, date):
            self.days.setdefault(name, len(self.days))
        if not self.round or usual is None:
            return usual
        if self.round > 1 and name in self.tested_anew and isinstance(usual, int | float | list):
            return type(usual)()
        step = self._step(name)
        if isinstance(usual, date):
            moment = MOMENTS[self.round] + timedelta(40 * self.days[name])
            return moment if isinstance(usual, datetime) else moment.date()
        if type(usual) is float:  # it may be a share
            return _SHARES[step // 2 % len(_SHARES)]
        if type(usual) is int:
            return usual + step
        if type(usual) is list:  # longer, and in no order
            return [*usual[::-1], f"{name}_3" if type(usual[0]) is str else 3]
        return _OTHERS.get(usual, usual) if isinstance(usual, bool | str) else usual

    @functools.cached_property
    def tested_anew(self) -> set[str]:
        """The names whose truth or length only one revision tests."""
        test = r"\b(?:if|and|or)(?: not)? (?:len\()?(?:\w+\.)*(\w+)(?:\)|:| and | or | else )"
        test += r"|\b(\w+) or |\bmax\((?:\d+, )?(\w+)"
        ours, theirs = ({*map("".join, re.findall(test, x))} for x in self.texts)
        return ours ^ theirs

    def value(self, name: str, label: str) -> Any:
        """Return a value that suits the name, and what the code does with it."""
        if name in self.spelled_out:
            return self.spelled_out[name]
        word = re.escape(name)
        if name in ("spark", "spark_session"):
            return SparkSession.of(loader.standing_session())
        if re.search(rf"\b{word}\.(items|keys|values)\(\)", self._dotted):
            ends = ("", "_2")[: 1 + bool(self.round)]
            return {f"{name}_key{x}": f"{name}_value{x}" for x in ends}
        if self.has_members(name):
            return Bundle(self, label)
        items = re.findall(rf"for (\w+) in [\w.]*\b{word}\b(?!\.|\([^)])", self._dotted)
        if any(x != name and self.has_members(x) for x in items):
            return [Bundle(self, f"{label}[0]")]
        is_spread = re.search(rf"(for \w+ in |\(\*|\.isin\()[\w.]*\b{word}\b", self._dotted)
        if _SEVERAL.search(name) or is_spread:
            return self.in_round(name, [f"{name}_1", f"{name}_2"])
        if (found := self.choice(name) or self.suggested(name)) is not None:
            return found
        bare = re.sub(rf"[\w.]*\blit\(([\w.]*{word})\)", r"\1", self._dotted)
        is_number = re.search(
            rf" ([-*%]|//?|[<>]=?) (\w+\.)*{word}\b(?!\.)|\b{word} ([-*%]|[<>]=?) "
            rf"|\.(between|limit)\((\w+, )?{word}[,)]"
            rf"|\b{word} or \d|\d if {word} is None|\b(min|max)\((\d+, {word}\)|{word}, \d)",
            bare,
        )
        return self.in_round(name, 2) if is_number else self._text(name)

    def has_members(self, name: str) -> bool:
        aliases = re.findall(rf"(?m)(\w+) = [\w.]*\b{re.escape(name)}$", self._dotted)
        names = "|".join(map(re.escape, [name, *aliases]))
        member = rf"\.(?:get\('|(?!{_OF_VALUES}\b)\w+\b(?![(']))"
        return bool(re.search(rf"\b(?:{names}){member}", self._dotted))


class Function:
    """Stands for a function of Columns or of a DataFrame. What it returns depends on each one."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *given: Any, **named: Any) -> Any:
        match given:
            case (DataFrame() as df, *_):
                mark = functions.lit(len(given) + len(named))
                return df.union(df).withColumn(self.__name__, mark)
            case (Column() as a, Column() as b):
                return a < b
            case (Column() | str() as a,):
                column = functions.col(a) if isinstance(a, str) else a
                return functions.when(functions.named("hash")(column) > len(named) << 29, column)
        refuse(f"{self.__name__}, which is not given in `arguments`, with these arguments")

    def __repr__(self) -> str:
        return "<a function>"


class Bundle:
    """Stands for a configuration. It has each key and attribute that the code asks for."""

    def __init__(self, inventor: Inventor, label: str) -> None:
        self._inventor, self._label = inventor, label

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            refuse(f"{self._label} as a collection is not modelled; give it in `arguments`")
        label = f"{self._label}.{key}"
        return self._inventor.note(label, self._inventor.value(key, label), key)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        is_method = f".{name}()" in self._inventor.text and name not in dir(dict)
        return functools.partial(self.__getitem__, name) if is_method else self[name]

    def get(self, key: str, default: Any = None) -> Any:
        is_needed = f"[{key!r}]" in self._inventor.text or default in (None, {})
        label = f"{self._label}.{key}"
        return self[key] if is_needed else self._inventor.instead(label, key, default)

    def __contains__(self, key: object) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<{self._label}>"
