"""Puts made-up values in place of an example's, which may come from a sample of real data.

A value is cut into secrets: runs of letters, runs of digits, days, and times of day. Each has one
stand-in wherever it occurs, so lengths, separators and equalities between records stay as they are.
"""

import dataclasses
import datetime
import math
import random
import re
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.shrinker import Example, map_scalars
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir.types import Rejected

Secret = str | datetime.date | datetime.time  # letters are in lower case
Swap = Callable[[Any], Any]  # from a secret to what stands for it

TRIES, LOOSE_TRIES = 14, 10  # for one secret; after the loose ones, its first half is kept
FIRST_FEW = 30  # of the tidy stand-ins of one form
PLAIN = frozenset("abc01234")  # what shrinking ends with, and what tells nothing
FIRST_DAY = datetime.date(2001, 1, 1)
NOON, DAY = 43_200, 86_400  # in seconds
_RUN = r"[^\W\d_]+|\d+"
_DAY, _CLOCK = r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)", r"(?<!\d)\d\d:\d\d:\d\d(?!\d)"
# A day or a time in text stays a valid one, and keeps the letters that ISO 8601 puts around it.
_PIECE = re.compile(rf"(?P<day>{_DAY})|(?P<clock>{_CLOCK})|(?P<mark>(?<=\d)(T(?=\d)|Z\b))|{_RUN}")
_YEAR = re.compile(r"(19|20)\d\d")
_JSON_KEY = re.compile(r'(?<=[{,])\s*"[A-Za-z_]+"\s*:')
_ACCENTED, _CASELESS = "àáâäèéêëìíîïòóôöùúûü", "一二三四五六七八九十"


class Disguise:
    """Replaces the values of `example` for as long as `holds` accepts the result."""

    def __init__(
        self,
        inputs: Sequence[Input],
        constants: Constants,
        example: Example,
        holds: Callable[[Example], bool],
    ) -> None:
        self.best = self._example = example
        self._inputs, self._holds = inputs, holds
        self._chance = random.Random(0)
        # What the program spells out is no secret, and is what a failure most often needs.
        self._numbers = {abs(n) + step for n in constants.numbers for step in (-1, 0, 1)}
        self._literals = sorted({x for x in constants.texts if len(x) > 1}, key=len, reverse=True)
        spelled = (str(x).lower() for x in (*constants.texts, *constants.numbers))
        self._known: set[Secret] = {*PLAIN, *spelled}
        self._secrets: dict[Secret, None] = {}
        self._rewritten(lambda secret: self._secrets.setdefault(secret) or secret)
        self._drop_harmless()
        self._accepted: dict[Secret, Secret] = {}
        self._tidy = self._tidy_stand_ins()

    def _drop_harmless(self) -> None:
        """Leave alone what shrinking or an earlier disguise made, so that a replay repeats."""
        if not (plain := list(filter(_looks_made_up, self._secrets))):
            return
        samples = repr([given.samples for given in self._inputs]).lower()
        # The letter of an escape such as `\t` must not join the word that follows it.
        runs = set(re.findall(_RUN, re.sub(r"\\(x..|u....|.)", " ", samples)))
        for secret in plain:
            if isinstance(secret, str):
                is_sampled = secret in runs
            else:  # in text, or as the arguments in the `repr` of a date or a datetime
                arguments = repr(secret).partition("(")[2].removesuffix(")")
                is_sampled = str(secret) in samples or arguments in samples
            if not is_sampled:
                del self._secrets[secret]
                self._known.add(secret)

    def replace_at_once(self, admitted_only: bool = True) -> bool:
        """Return whether one try left no secret."""
        return not self._secrets or self._accept(self._tidy, admitted_only)

    def replace(self) -> None:
        """Replace each secret that can be. The failure needs the others."""
        left = self._refused(list(self._secrets))
        # One secret may be free to change only once another has, as where one must be the larger.
        while len(still := [x for x in left if not self._replace_one(x)]) < len(left):
            left = still

    def _refused(self, secrets: list[Secret]) -> list[Secret]:
        """Give `secrets` their tidy stand-ins, and return those for which that did not hold."""
        if not secrets or self._accept({secret: self._tidy[secret] for secret in secrets}):
            return []
        if half := len(secrets) // 2:
            return self._refused(secrets[:half]) + self._refused(secrets[half:])
        return secrets

    def _replace_one(self, secret: Secret) -> bool:
        taken = {*self._secrets, *self._accepted.values(), *self._known}
        drawn = dict.fromkeys(self._drawn(secret, attempt) for attempt in range(TRIES))
        return any(self._accept({secret: x}) for x in drawn if x not in taken)

    def _accept(self, more: dict[Secret, Secret], admitted_only: bool = True) -> bool:
        stand_ins = self._accepted | more
        try:
            example = self._rewritten(lambda secret: stand_ins.get(secret, secret))
        except Rejected:
            return False
        pairs = zip(self._inputs, example.records, strict=True)
        is_admitted = (given.admits(list(some.values())) for given, some in pairs)
        if (admitted_only and not all(is_admitted)) or not self._holds(example):
            return False
        self.best, self._accepted = example, stand_ins
        return True

    # Stand-ins

    def _tidy_stand_ins(self) -> dict[Secret, Secret]:
        """Return plainly made-up ones, such as `aaa` and `100`, in the order of their secrets."""
        taken: set[Secret] = {*self._secrets, *self._known}
        counts: dict[object, int] = {}
        tidy: dict[Secret, Secret] = {}
        for secret in sorted(self._secrets, key=str):
            form = _nth(secret, 0)
            start = counts.get(form, 0)
            # Short secrets may use up their form, and then two of them share a stand-in.
            numbers = range(start, start + len(taken) + 1)
            number = next((n for n in numbers if _nth(secret, n) not in taken), None)
            if number is None:
                number = next(n for n in (start, start + 1) if _nth(secret, n) != secret)
            tidy[secret], counts[form] = _nth(secret, number), number + 1
            taken.add(tidy[secret])
        return tidy

    def _drawn(self, secret: Secret, attempt: int) -> Secret:
        chance = self._chance
        if isinstance(secret, datetime.time):
            return _nth(secret, chance.randrange(DAY))
        if isinstance(secret, datetime.date):
            days = chance.randint(1, 20 if attempt >= LOOSE_TRIES else 4_000) * (-1) ** attempt
            with suppress(OverflowError):
                return secret + datetime.timedelta(days)
            return secret - datetime.timedelta(days)
        if secret.isdigit() and attempt < 4:  # low ones are also months, days and hours
            return _nth(secret, chance.randrange(3 if len(secret) == 2 else FIRST_FEW))
        kept = len(secret) // 2 if attempt >= LOOSE_TRIES else 0
        drawn = (chance.choice(_alphabet(secret, i)) for i in range(kept, len(secret)))
        return secret[:kept] + "".join(drawn)

    # Values

    def _rewritten(self, swap: Swap) -> Example:
        def record(given: Input, value: Any) -> Any:
            if given.type is None or (given.has_header and value == given.samples[0]):
                return value
            return map_scalars(value, given.type, lambda x: self._scalar(x, swap), strict=True)

        pairs = zip(self._inputs, self._example.records, strict=True)
        records = ({n: record(given, x) for n, x in some.items()} for given, some in pairs)
        return dataclasses.replace(self._example, records=tuple(records))

    def _scalar(self, value: Any, swap: Swap) -> Any:
        if isinstance(value, str):
            return self._text(value, swap)
        if isinstance(value, bytes):
            text = self._text(value.decode("utf-8", "surrogateescape"), swap)
            return text.encode("utf-8", "surrogateescape")
        if isinstance(value, datetime.datetime):
            time = _swapped_time(value.time(), swap)
            return datetime.datetime.combine(swap(value.date()), time, value.tzinfo)
        if isinstance(value, datetime.date):
            return swap(value)
        if isinstance(value, bool) or not _is_finite(value) or abs(value) in self._numbers:
            return value
        digits, mark, exponent = str(value).lower().partition("e")
        return type(value)(self._runs(digits, swap) + mark + exponent)

    def _text(self, text: str, swap: Swap) -> str:
        literals = [re.escape(literal) for literal in self._literals if literal in text]
        keys = [_JSON_KEY.pattern] * text.startswith("{")  # these name fields
        if not (kept := "|".join([*keys, *literals])):
            return self._runs(text, swap)
        pieces = re.split(f"({kept})", text)
        pieces[::2] = (self._runs(piece, swap) for piece in pieces[::2])
        return "".join(pieces)

    def _runs(self, text: str, swap: Swap) -> str:
        def piece(match: re.Match[str]) -> str:
            if match["mark"]:
                return match[0]
            with suppress(ValueError):
                if match["day"]:
                    return str(swap(datetime.date.fromisoformat(match[0])))
                if match["clock"]:
                    return str(_swapped_time(datetime.time.fromisoformat(match[0]), swap))
            return re.sub(_RUN, lambda run: self._run(run[0], swap), match[0])

        return _PIECE.sub(piece, text)

    def _run(self, run: str, swap: Swap) -> str:
        secret = "".join(letter.lower()[0] for letter in run)
        if secret in self._known or not run.strip("0") or (new := swap(secret)) == secret:
            return run
        return "".join(b.upper() if a.isupper() else b for a, b in zip(run, new, strict=True))


def _looks_made_up(secret: Secret) -> bool:
    return len(str(secret)) < 3 or secret in (_nth(secret, n) for n in range(FIRST_FEW))


def _swapped_time(time: datetime.time, swap: Swap) -> Any:
    return time if time == datetime.time() else swap(time)


def _is_finite(number: int | float | Decimal) -> bool:
    return isinstance(number, int) or math.isfinite(number)


def _alphabet(secret: str, place: int) -> str:
    """Return the characters that are of one class with the one at `place`."""
    letter = secret[place]
    if letter.isdigit():
        if place or len(secret) == 1:
            return string.digits
        return "0" if letter == "0" else string.digits[1:]
    if letter.isascii():
        return "abcdef" if not secret.strip("abcdef") else string.ascii_lowercase
    return _ACCENTED if letter.islower() else _CASELESS


def _nth(secret: Secret, number: int) -> Secret:
    """Return the tidy stand-in of this `number`, among those of the form of `secret`."""
    if isinstance(secret, datetime.date):
        return FIRST_DAY + datetime.timedelta(number)
    if isinstance(secret, datetime.time):
        return (datetime.datetime.min + datetime.timedelta(seconds=NOON + number)).time()
    if _YEAR.fullmatch(secret):
        return str(FIRST_DAY.year + number % 98)
    number += secret.startswith("0")
    letters = []
    for place in reversed(range(len(secret))):
        alphabet = _alphabet(secret, place)
        number, position = divmod(number, len(alphabet))
        letters.append(alphabet[position])
    return "".join(reversed(letters))
