"""An unknown key in a small dict or set of texts. A job is run for each that it may be."""

from typing import Any

from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import Unknown, is_unknown

MOST_KEYS = 7


class Missing(KeyError):
    """The job has asked for a key that is not there."""


def is_followed(owner: Any, key: Any) -> bool:
    is_small = type(owner) in (dict, set) and len(owner) <= MOST_KEYS
    return is_small and is_unknown(key) and all(type(x) is str for x in owner)


def matched(owner: Any, key: Unknown) -> str | None:
    if Trait.FROZEN not in key._traits:
        key._run.need("is hashable", key._label)
    return next((x for x in sorted(owner) if key == x), None)


def item(owner: Any, key: Any) -> Any:
    if not is_followed(owner, key):
        return owner[key]
    if (found := matched(owner, key)) is None:
        raise Missing(key)
    return owner[found]


def has(key: Any, owner: Any) -> bool:
    return matched(owner, key) is not None if is_followed(owner, key) else key in owner
