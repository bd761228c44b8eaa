"""The stand-in for `dbutils`."""

from types import SimpleNamespace
from typing import Any, NoReturn

from flowlaw.spec.relations.failures import refuse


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
