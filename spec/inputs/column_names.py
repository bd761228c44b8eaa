"""Matches the names of columns with those of a record's fields."""

import re
import unicodedata
from collections.abc import Collection


def identifier(name: str) -> str:
    return re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name)).strip("_")


def key(name: object) -> str:
    """Return what is left of `name` without case and punctuation."""
    return identifier(str(name)).replace("_", "").casefold()


def matching(field: str, names: Collection[str]) -> str | None:
    """Return the one of `names` that stands for `field`, or None if there is no single one."""
    alike = [field] if field in names else [name for name in names if key(name) == key(field)]
    return alike[0] if len(alike) == 1 else None
