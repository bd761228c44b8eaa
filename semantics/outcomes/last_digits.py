"""Tells the last digits of a result, which rounding may change, from the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction

SHARE = 1e-6  # of a result, up to which a difference that is due to rounding is in its last digits
LOST_SHARE = Fraction(1, 10_000)  # of an operand, below which a difference has lost digits
ERROR_OF_A_SUM = 1e-12  # as a share of its largest term


@dataclass
class Ledger:
    """What an exact run has added and subtracted."""

    largest_term: float = 0.0
    has_lost_digits: bool = False

    def note(self, operation: str, a: Fraction, b: Fraction, result: Fraction) -> None:
        if operation == "add":
            self.largest_term = max(self.largest_term, abs(float(a)), abs(float(b)))
        elif operation == "sub":
            self.has_lost_digits |= abs(result) < abs(a) * LOST_SHARE

    @property
    def slack(self) -> float:
        """How far the order of its additions alone may move a result."""
        return 0.0 if self.has_lost_digits else self.largest_term * ERROR_OF_A_SUM


LEDGER: ContextVar[Ledger | None] = ContextVar("ledger", default=None)


@contextmanager
def recorded() -> Iterator[Ledger]:
    token = LEDGER.set(ledger := Ledger())
    try:
        yield ledger
    finally:
        LEDGER.reset(token)
