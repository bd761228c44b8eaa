"""The cost model of Stratosphere's optimiser. All amounts are in bytes."""

from dataclasses import dataclass
from typing import Literal

Shipping = Literal["forward", "hash", "range", "broadcast"]


@dataclass(frozen=True, order=True)
class Cost:
    """Costs compare by network, then disk, then CPU."""

    network: float = 0
    disk: float = 0
    cpu: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.network + other.network, self.disk + other.disk, self.cpu + other.cpu)


def of_shipping(shipping: Shipping, size: float, receivers: int) -> Cost:
    return Cost(size * {"forward": 0, "hash": 1, "range": 1.1, "broadcast": receivers}[shipping])


def of_sorting(size: float) -> Cost:
    return Cost(disk=2 * size, cpu=7 * size)


def of_hash_join(build: float, probe: float) -> Cost:
    return Cost(disk=2 * build + probe, cpu=4 * (2 * build + probe))
