"""The options that all checks take."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.errors import FlowlawError


@dataclass(frozen=True)
class Options:
    timeout: float = 10
    floats: str = "rounded"
    seed: int = 0
    examples: int = 1000
    rows: int = 0  # of each dataset in a large run, if there is to be one
    replay: Sequence[Layout] = ()  # the layouts of an earlier counterexample, to try first
    smtlib: bool = False
    check_schema: bool = True
    check_order: bool = True
    require_determinism: bool = True
    conf: Mapping[str, Any] = field(default_factory=dict)
    progress: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout < math.inf:
            raise FlowlawError(f"timeout= is a positive number of seconds, not {self.timeout!r}")
        if self.floats not in ("rounded", "real", "ieee"):
            raise FlowlawError(f'floats= is "rounded", "real" or "ieee", not {self.floats!r}')
        for name in ("check_schema", "check_order", "require_determinism"):
            if not isinstance(getattr(self, name), bool):
                raise FlowlawError(f"{name}= is True or False, not {getattr(self, name)!r}")
        if not isinstance(self.conf, Mapping):
            raise FlowlawError(f"conf= is a dict of Spark's settings, not {self.conf!r}")
        if not isinstance(self.seed, int):
            raise FlowlawError(f"seed= is an int, not {self.seed!r}")
        if not isinstance(self.examples, int) or self.examples < 1:
            raise FlowlawError(f"examples= is a count of at least 1, not {self.examples!r}")
        if type(self.rows) is not int or self.rows < 0:
            raise FlowlawError(f"rows= is a count of records, not {self.rows!r}")

    @property
    def ieee(self) -> bool:
        return self.floats == "ieee"
