"""A command line for a script that was given none, from what its parser or its code asks of one."""

import argparse
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from flowlaw.diff.platform.inventions import DAY, MOMENTS, Inventor

LABEL = "a command line"
_POSITION = re.compile(r"(?:(\w+) = (\w+\()?)?(?:sys\.)?\bargv\[([1-9])\]")
_HAS_PARSER = re.compile(r"\.parse_(known_)?args\(|@click\.")


def by_position(text: str, inventor: Inventor) -> list[str]:
    values: dict[int, str] = {}
    for name, conversion, place in sorted(_POSITION.findall(text)):
        is_number = conversion in ("int(", "float(")
        values[int(place)] = "2" if is_number else inventor.string(name or f"argument_{place}")
    for place, pattern in re.findall(r"strptime\((?:sys\.)?argv\[([1-9])\], '([^']*)'", text):
        values[int(place)] = inventor.in_round("argv", MOMENTS[0]).strftime(pattern)
    ends = (int(end) - 1 for end in re.findall(r"\bargv\[\d?:([2-9])\]", text))
    places = range(1, max([0, *values, *ends]) + 1)
    # Both revisions get the same word, whatever each calls it.
    words = (inventor.made.get(f"argv[{i}]", values.get(i, f"argument_{i}")) for i in places)
    return [inventor.note(f"argv[{i}]", word, "argv") for i, word in enumerate(words, 1)]


class Parsers:
    """Answers argparse and click, in this process, which is the sandbox of one job."""

    def __init__(self, inventor: Inventor) -> None:
        self.inventor = inventor
        self._is_full = False  # an option that has no default gets a value too
        self._is_used = bool(_HAS_PARSER.search(inventor.text))
        if not self._is_used:
            return
        inventor.note(LABEL, "what is required")
        self._answer(argparse.ArgumentParser, "parse_known_args", self._of_argparse)
        if "@click." in inventor.text:
            with suppress(ImportError):
                import click

                self._answer(click.Command, "main", self._of_click)

    def fill(self) -> bool:
        """Give the optional arguments too from now on. Return whether that is new."""
        is_new, self._is_full = self._is_used and not self._is_full, True
        if is_new:
            self.inventor.note(LABEL, "all that has no default")
        return is_new

    def _answer(self, cls: type, name: str, words: Callable[[Any], Iterator[str]]) -> None:
        real = getattr(cls, name)

        def parse(parser: Any, args: Any = None, *given: Any, **named: Any) -> Any:
            is_subparser = args is not None and " " in getattr(parser, "prog", "")
            is_given = args or is_subparser or getattr(parser, "prog", "") == "getResolvedOptions"
            return real(parser, args if is_given else list(words(parser)), *given, **named)

        setattr(cls, name, parse)

    def _of_argparse(self, parser: argparse.ArgumentParser) -> Iterator[str]:
        groups = parser._mutually_exclusive_groups
        firsts = [x._group_actions[0] for x in groups if x.required]
        rivals = [action for x in groups for action in x._group_actions[1:]]
        for x in sorted(parser._actions, key=lambda x: x.nargs == argparse.PARSER):
            flag = max(x.option_strings, key=len, default=x.dest)
            is_open = x.default is None and x.nargs != 0 and x not in rivals
            if x.nargs == argparse.PARSER and isinstance(x.choices, Mapping):
                yield from self._subcommand(x.choices, self._of_argparse)
            elif x.required or x in firsts or (self._is_full and is_open):
                convert = x.type if callable(x.type) else str
                count = x.nargs if isinstance(x.nargs, int) else 1
                yield from x.option_strings[:1]
                yield from [value := self._value(flag, convert, x.choices, x.help)] * count
                if x.nargs in ("+", "*") and self.inventor.round and not x.choices:
                    yield self.inventor.note(f"{flag}[1]", f"{value}2")
            elif x.nargs is None and x not in rivals:
                yield from self._other(flag, x.dest, x.default, x.choices)
            elif type(x.default) is bool and x not in rivals:
                yield from [flag] * (self.inventor.instead(flag, x.dest, x.default) != x.default)

    def _of_click(self, command: Any) -> Iterator[str]:
        for x in command.params:
            is_open = x.to_info_dict()["default"] is None and not getattr(x, "is_flag", False)
            if x.required or (self._is_full and is_open):
                flag, choices = max(x.opts, key=len), getattr(x.type, "choices", None)
                yield from [flag] * flag.startswith("-")
                yield self._value(flag, x.type, choices, getattr(x, "help", None))
            elif not getattr(x, "is_flag", True):
                choices = getattr(x.type, "choices", None)
                yield from self._other(max(x.opts, key=len), x.name, x.default, choices)
            elif getattr(x, "is_bool_flag", False) and x.expose_value and x.default is not True:
                yield from x.opts[:1] * self.inventor.instead(x.opts[0], x.name, False)
        if commands := getattr(command, "commands", None):
            yield from self._subcommand(commands, self._of_click)

    def _other(self, flag: str, name: str, default: Any, choices: Any) -> Iterator[str]:
        if type(default) in (str, int, float) and flag.startswith("-"):
            other = self.inventor.instead(flag, name, default)
            if other != default and (not choices or other in choices):
                yield f"{flag}={other}"

    def _subcommand(self, commands: Any, words: Callable[[Any], Iterator[str]]) -> Iterator[str]:
        def is_far(name: str) -> bool:
            function = getattr(commands[name], "callback", None)
            return not self.inventor.vicinity.holds(getattr(function, "__name__", name))

        name = self.inventor.in_turn(sorted(sorted(commands), key=is_far))
        yield self.inventor.note("subcommand", name)
        yield from words(commands[name])

    def _value(self, flag: str, convert: Any, choices: Any, help: str | None) -> str:
        name = flag.lstrip("-")
        first = self.inventor.string(name.replace("-", "_"))
        if first == name and (scheme := re.search(r"(?i)\b(s3|gs)\b", help or "")):
            first = f"{scheme[1].lower()}://bucket/{name}"
        values = [self.inventor.in_turn([*map(str, choices)])] if choices else [first, "2", DAY]
        for value in values:
            with suppress(Exception):
                convert(value)
                return str(self.inventor.note(flag, value, name))
        return str(self.inventor.note(flag, values[0], name))
