"""What is asked about one job, and what is reported of it."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowlaw.checkers.options import Options
from flowlaw.diff.discovery.changes import Change
from flowlaw.diff.settings import Settings


@dataclass(frozen=True)
class Task:
    change: Change
    old: Path
    new: Path
    settings: Settings
    options: Options
    explains: bool = False
    is_alone: bool = False  # one revision is checked for dependence on layout
    is_outlined: bool = False  # both revisions are known to take the same steps
    is_brief: bool = False  # the run only confirms what is known
    whole: Change | None = None  # the job that calls this one, and sees more than its result
    deadline: float = math.inf  # for all runs of the job and of its parts, by `time.monotonic`

    @property
    def recorded(self) -> list[dict[str, Any]]:
        """The calls of its job in the tests."""
        calls = self.settings.recorded
        return calls.get(self.change.target) or calls.get(str(self.change.old.place)) or []

    @property
    def has_several_schemas(self) -> bool:
        return any(x.get("tables") != self.recorded[0].get("tables") for x in self.recorded)


@dataclass
class Finding:
    """What is reported of a job. It holds none of the user's objects."""

    target: str
    status: str
    lines: list[str]
    fields: dict[str, Any] = field(default_factory=dict)
    is_accepted: bool = False
    is_in_doubt: bool = False  # it is skipped, after a difference was seen
