"""What the test runner has set for the checks that are called inside a test."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Surroundings:
    defaults: dict[str, Any] = field(default_factory=dict)
    require_proof: bool = False
    store: Callable[[], Path] | None = None  # makes the folder for counterexamples
    test: str = ""
    statuses: list[str] = field(default_factory=list)


current: Surroundings | None = None
