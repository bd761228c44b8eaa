"""The defaults of checks, and what the test runner has set for those inside a test."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# An analysis of several questions has this long, and each may take a share of what is left.
LONG_TIMEOUT, SHARES = 60, 3


@dataclass
class Surroundings:
    defaults: dict[str, Any] = field(default_factory=dict)
    require_proof: bool = False
    store: Callable[[], Path] | None = None  # makes the folder for counterexamples
    test: str = ""
    statuses: list[str] = field(default_factory=list)


current: Surroundings | None = None
