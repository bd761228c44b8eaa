"""What a Databricks notebook has beyond Python: `dbutils`, and cells in other languages."""

import re
from types import SimpleNamespace
from typing import Any, NoReturn

from flowlaw.spec.errors import Location, Refused
from flowlaw.spec.relations.failures import refuse

# It is the first line of its cell, but for a title.
_COMMAND = re.compile(
    r"(?m)^# (?:COMMAND -+|Databricks .*)\s+(?:# DBTITLE.*\s+)?# MAGIC\s+(%[\w-]+)"
)
_IDLE = ("%md", "%md-sandbox", "%pip", "%conda")


def require_only_python(source: str, file: str) -> None:
    """To Python such a cell is a comment, so a run would pass over it."""
    for found in _COMMAND.finditer(source):
        if found[1] not in _IDLE:
            raise Refused(
                f"a cell of {found[1]} is not modelled in a script. Try `flowlaw diff`",
                Location(file, source.count("\n", 0, found.end()) + 1),
            )


class _Part(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{self._title}.{name}")


def _exit(value: Any = "") -> NoReturn:
    """What a notebook hands to its caller is an output, like what it prints."""
    print(value)
    raise SystemExit(0)


class Utilities(_Part):
    """A widget has the value that is `given`, or else its default."""

    def __init__(self, given: dict[str, Any]) -> None:
        values = {name: str(value) for name, value in given.items()}

        def declare(name: str, defaultValue: str = "", *_more: Any, **_named: Any) -> None:
            values.setdefault(name, defaultValue)

        def get(name: str) -> str:
            if name not in values:
                refuse(
                    f"the widget {name} is not modelled without a value; declare it with a "
                    "default, or for `flowlaw diff` give it in `widgets`"
                )
            return values[name]

        kinds = dict.fromkeys(("text", "dropdown", "combobox", "multiselect"), declare)
        self._title = "dbutils"
        self.widgets = _Part(_title="dbutils.widgets", get=get, removeAll=lambda: None, **kinds)
        self.notebook = _Part(_title="dbutils.notebook", exit=_exit)
