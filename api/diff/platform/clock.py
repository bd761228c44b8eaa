"""Gives the user's modules a `datetime` whose time stands still, so that two runs can agree."""

import builtins
import datetime
import re
from types import ModuleType
from typing import Any

from flowlaw.semantics.relations.queries import NOW
from flowlaw.spec.errors import is_user_code

ASKS = re.compile(r"\.(now|utcnow|today)\(")


class _Alike(type):
    """Its classes make instances of the real ones, and take those for their own."""

    def __call__(cls, *given: Any, **named: Any) -> Any:
        return cls.__mro__[1](*given, **named)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.__mro__[1])


def _now(tz: datetime.tzinfo | None = None) -> datetime.datetime:
    return NOW.replace(tzinfo=datetime.UTC).astimezone(tz) if tz else NOW


def stop() -> None:
    """It lasts for this process, which is the sandbox of one job."""
    stopped, real_import = ModuleType("datetime"), builtins.__import__
    nows = dict.fromkeys(("now", "utcnow", "today"), staticmethod(_now))
    vars(stopped).update(
        vars(datetime),
        datetime=_Alike("datetime", (datetime.datetime,), nows),
        date=_Alike("date", (datetime.date,), {"today": staticmethod(NOW.date)}),
    )

    def imported(name: str, globals: Any = None, *rest: Any, **named: Any) -> Any:
        module = real_import(name, globals, *rest, **named)
        if module is datetime and globals and "__file__" in globals:
            if is_user_code(globals.get("__name__", ""), globals["__file__"]):
                return stopped
        return module

    builtins.__import__ = imported  # type: ignore[assignment]
