"""Classes and objects that bend Python's usual rules, for the lifter's catalogue to use."""

import abc
import dataclasses
import enum
import logging
import random
from collections import deque, namedtuple
from datetime import UTC, datetime


class Column(enum.IntEnum):
    FIRST = 0
    SECOND = 1


class Word(enum.StrEnum):
    AB = "ab"


class Hidden(enum.Enum):
    ONE = 1
    TWO = 2

    def __repr__(self):
        return "hidden"


@dataclasses.dataclass
class Boxed:
    item: object


class Position:
    def __index__(self):
        return 0


class Markup(str):
    pass


class Tagged(namedtuple("Tagged", "n")):
    pass


@dataclasses.dataclass
class Derived:
    name: str

    def __post_init__(self):
        self.size = len(self.name)


@dataclasses.dataclass(eq=False)
class ByIdentity:
    items: list


@dataclasses.dataclass(frozen=True)
class PartlyHashed:
    items: list = dataclasses.field(hash=False)


class Strict(logging.Logger):
    def error(self, message):
        raise ValueError(message)


class Intercepting(type):
    def __call__(cls, n):
        return n


@dataclasses.dataclass
class Intercepted(metaclass=Intercepting):
    n: int


class SilentError(Exception):
    def __bool__(self):
        return False


class Filler:
    def __init__(self, words):
        self.words = words


Pair = namedtuple("Pair", "x y", defaults=[1])
Pair.__new__.__defaults__ = (2,)


class Shadowed(Pair):
    x = 5


class Unequal(Pair):
    __ne__ = tuple.__eq__


class Keyed(namedtuple("Keyed", "text")):
    def keys(self):
        return [0]


@dataclasses.dataclass(init=False)
class Inheriting(Boxed):
    item: object = 2


class Ranked(dict):
    def __lt__(self, other):
        return True


class Forgiving:
    @property
    def size(self):
        return None.size

    def __getattr__(self, name):
        return 1

    def private(self, __n=1):
        return __n


class PositionError(Exception):
    __index__ = Position.__index__


class VirtualError(Exception, metaclass=abc.ABCMeta):
    pass


class Drawing:
    def __get__(self, instance, owner):
        return random.random()

    def __set__(self, instance, value):
        vars(instance)["luck"] = value


class Lucky:
    luck = Drawing()

    def __init__(self):
        self.luck = 0


@dataclasses.dataclass
class Preset:
    n: int = dataclasses.field(init=False, default=0)


class Reset(Preset):
    n = 1


@dataclasses.dataclass
class Listing(list):
    n: int


@dataclasses.dataclass(frozen=True, order=True)
class Money:
    cents: int

    def __post_init__(self):
        if self.cents == 25:
            raise ValueError(self.cents)

    def __add__(self, other):
        return Money(self.cents + other.cents) if isinstance(other, Money) else NotImplemented

    @property
    def share(self):
        return 1 // self.cents if self.cents < 2 else None.share


@dataclasses.dataclass(order=True)
class Version:
    major: int
    minor: int


@dataclasses.dataclass
class Patched(Version):
    patch: int


@dataclasses.dataclass
class Borrowing(Patched):
    __eq__ = Version.__eq__


class Scaled(Pair):
    def __mul__(self, factor):
        return Scaled(self.x * factor, self.y * factor)


class Humble(Pair):
    def __gt__(self, other):
        return False


class Unhashed(Pair):
    def __hash__(self):
        raise ValueError


@dataclasses.dataclass(frozen=True)
class Settings:
    limit: object
    client: object = dataclasses.field(init=False)


@dataclasses.dataclass(frozen=True)
class Sealed:
    item: object
    n: int


class Slotted:
    __slots__ = ("extra",)


@dataclasses.dataclass
class OnSlots(Slotted):
    n: int


class Spoiler(Pair):
    @property
    def spoilt(self):
        self.x[1] = 7


LISTING = Listing(1)
LISTING.append(3)
SLOTTED = OnSlots(0), OnSlots(0)
SLOTTED[0].extra, SLOTTED[1].extra = 1, 2
RING = Boxed(None)
RING.item = RING
ROW = [0]
TAGGED = Tagged(1)
TAGGED.tag = 2
CLASSES = (Column, Word, Hidden, ByIdentity, PartlyHashed, Intercepted, SilentError, Filler, Boxed)
CLASSES += (Pair, Shadowed, Unequal, Keyed, Inheriting, PositionError, VirtualError, Lucky, Reset)
CLASSES += (Listing, Money, Version, Patched, Borrowing, Scaled, Spoiler, Derived)
GLOBALS = {cls.__name__: cls for cls in CLASSES} | {
    "AWARE": datetime(2024, 1, 1, tzinfo=UTC),
    "POSITION": Position(),
    "MARKUP": Markup("ab"),
    "TAGGED": TAGGED,
    "SHORT": Derived("a"),
    "LONG": Derived("abc"),
    "LISTING": LISTING,
    "RING": RING,
    "SLOTTED": SLOTTED,
    "SETTINGS": Settings(2),
    "UNHASHED": Sealed(Unhashed(1), 2),
    "HUMBLE": Version(Humble(1), 0),
    "QUEUE": deque(),
    "RANKED": Ranked(),
    "LUCKY": Lucky(),
    "FORGIVING": Forgiving(),
    "TWICE": [ROW, ROW],
    "LOG": logging.getLogger(__name__),
    "STRICT": Strict("strict"),
}
