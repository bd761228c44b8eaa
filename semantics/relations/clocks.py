"""A `datetime` module whose time stands still, so that two runs of a job can agree."""

import datetime
from types import ModuleType
from typing import Any

from flowlaw.semantics.relations.queries import MOMENT


class _Alike(type):
    """Its classes make instances of the real ones, and take those for their own."""

    def __call__(cls, *given: Any, **named: Any) -> Any:
        return cls.__mro__[1](*given, **named)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.__mro__[1])


def _now(tz: datetime.tzinfo | None = None) -> datetime.datetime:
    return MOMENT.get().replace(tzinfo=datetime.UTC).astimezone(tz) if tz else MOMENT.get()


STOPPED = ModuleType("datetime")
vars(STOPPED).update(
    vars(datetime),
    datetime=_Alike(
        "datetime",
        (datetime.datetime,),
        dict.fromkeys(("now", "utcnow", "today"), staticmethod(_now)),
    ),
    date=_Alike("date", (datetime.date,), {"today": staticmethod(lambda: _now().date())}),
)
