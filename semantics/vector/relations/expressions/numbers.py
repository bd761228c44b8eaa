"""Exact arithmetic on arrays: in machine words while bounds show that it fits, or else in ints."""

from typing import Any, NamedTuple

import numpy as np

from flowlaw.semantics.vector.columns import Array
from flowlaw.semantics.vector.relations import vectors
from flowlaw.semantics.vector.relations.vectors import WIDE, Vector
from flowlaw.spec.relations.datatypes import DataType

EXACT_IN_A_DOUBLE = 2**53


class Exact(NamedTuple):
    """The numbers `digits / 10**scale`. No digits exceed `magnitude` in size."""

    digits: Array
    scale: int
    magnitude: int

    @staticmethod
    def of(vector: Vector) -> "Exact":
        return Exact(vector.values, vector.type.scale, vector.magnitude)

    def holding(self, magnitude: int) -> Array:
        """Return the digits in a form that has room for `magnitude`. A constant is one item."""
        digits = self.digits[:1] if self.digits.strides == (0,) else self.digits
        is_wide = max(magnitude, self.magnitude) >= WIDE
        return digits.astype(object if is_wide else np.int64, copy=False)

    def at_scale(self, scale: int) -> "Exact":
        """Halves are rounded away from zero."""
        if scale == self.scale:
            return self
        if scale < self.scale:
            return quotient(self, whole(1), scale)
        factor = 10 ** (scale - self.scale)
        most = self.magnitude * factor
        return Exact(self.holding(max(most, factor)) * factor, scale, most)

    def as_doubles(self, divisor: Any = 1) -> Array:
        """Return each number over `divisor`, rounded once."""
        unit = 10**self.scale
        if max(self.magnitude, unit) <= EXACT_IN_A_DOUBLE:
            return np.asarray(self.digits / (divisor * unit), np.float64)
        return np.asarray(self.holding(WIDE) / (np.asarray(divisor, object) * unit), np.float64)


def whole(number: int) -> Exact:
    return Exact(np.array([number]), 0, abs(number))


def at_one_scale(a: Exact, b: Exact) -> tuple[Exact, Exact]:
    scale = max(a.scale, b.scale)
    return a.at_scale(scale), b.at_scale(scale)


def added(a: Exact, b: Exact, operation: np.ufunc = np.add) -> Exact:
    a, b = at_one_scale(a, b)
    most = a.magnitude + b.magnitude
    return Exact(operation(a.holding(most), b.holding(most)), a.scale, most)


def product(a: Exact, b: Exact) -> Exact:
    most = a.magnitude * b.magnitude
    return Exact(a.holding(most) * b.holding(most), a.scale + b.scale, most)


def quotient(a: Exact, b: Exact, scale: int, is_rounded: bool = True) -> Exact:
    """Return `a / b` at `scale`, cut off or with halves rounded up. A divisor of 0 counts as 1."""
    a, b = at_one_scale(a._replace(scale=a.scale - scale), b)
    most = 2 * (a.magnitude + b.magnitude)
    top, bottom = a.holding(most), b.holding(most)
    size = np.maximum(np.abs(bottom), 1)
    found = (np.abs(top) + (size // 2 if is_rounded else 0)) // size
    return Exact(np.where((top < 0) != (bottom < 0), -found, found), scale, a.magnitude)


def remainder(a: Exact, b: Exact) -> Exact:
    """It has the sign of `a`. A divisor of 0 counts as 1."""
    a, b = at_one_scale(a, b)
    most = max(a.magnitude, b.magnitude)
    top = a.holding(most)
    found = np.abs(top) % np.maximum(np.abs(b.holding(most)), 1)
    return Exact(np.where(top < 0, -found, found), a.scale, b.magnitude)


def fitted(number: Exact, kind: DataType, size: int) -> tuple[Vector, Array | None]:
    """Return `size` numbers as values of `kind`, and which of them it has no room for."""
    digits, _, most = number.at_scale(kind.scale)
    limit = kind.bounds.stop if kind.is_integral else 10**kind.precision
    outside = None
    if most >= limit:
        outside = vectors.stretched((digits >= limit) | (digits <= -limit - kind.is_integral), size)
        digits = np.where(outside, 0, digits) if outside.any() else digits
    values = vectors.narrowed(digits)
    is_tight = outside is None and values is digits
    values = vectors.stretched(values, size)
    return Vector(kind, values, magnitude=most if is_tight else None), outside
