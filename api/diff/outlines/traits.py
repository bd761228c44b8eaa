"""What may be known of an unknown value, short of its class."""

import enum
import re
from typing import Any


class Trait(enum.Flag):
    NONE = 0
    PLAIN = enum.auto()  # it is no Column, and holds none
    DATA = enum.auto()  # what it holds does not depend on any table
    FROZEN = enum.auto()  # it cannot change, and is no list
    COLLECTION = enum.auto()  # it gives the same items each time
    ORDERED = enum.auto()  # it is a list
    MAPPING = enum.auto()

    RECORD = PLAIN | DATA
    SCALAR = PLAIN | DATA | FROZEN
    LIST = COLLECTION | ORDERED
    DICT = COLLECTION | MAPPING


_KINDS = {"str": str, "int": int, "float": float}
_TRAITS = {
    r"bool|(\w+\.)?(date|datetime|Decimal|Path)": Trait.SCALAR,
    r"(\w+\.)?Namespace": Trait.RECORD,
    r"list\[str\]": Trait.LIST | Trait.RECORD,
    r"list(\[.*\])?": Trait.LIST | Trait.DATA,
    r"(tuple|Sequence)(\[.*\])?": Trait.COLLECTION | Trait.DATA,
    r"(dict|Mapping)\[str, (str|int|float)\]": Trait.DICT | Trait.RECORD,
    r"(dict|Mapping)\b.*": Trait.DICT | Trait.DATA,
}


def plainly(hint: str) -> str:
    """Spell an annotation in one way. Any value may be None anyway."""
    hint = re.sub(r"^Optional\[(.*)\]$", r"\1", re.sub(r"typing\.| \| None$", "", hint))
    return re.sub(r"\b(List|Dict|Tuple)\b", lambda found: found[0].lower(), hint)


def of_annotation(hint: str) -> tuple[Any, Trait, Any]:
    """Return the class of a parameter if that is a plain one, its traits, and its items' class."""
    traits = next((y for x, y in _TRAITS.items() if re.fullmatch(x, hint)), Trait.NONE)
    return (
        _KINDS.get(hint),
        traits,
        str if re.fullmatch(r"(list|Sequence)\[str\]", hint) else None,
    )
