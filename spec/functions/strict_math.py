"""Java's `StrictMath`, whose last digit can differ from that of the C library."""

import functools
import math
import struct
from collections.abc import Sequence

# The logarithm of 2 in two parts, and the published coefficients that Java's specification fixes.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_EXP = (
    1.66666666666666019037e-01, -2.77777777770155933842e-03, 6.61375632143793436117e-05,
    -1.65339022054652515390e-06, 4.13813679705723846039e-08,
)  # fmt: skip
_LOG = (
    6.666666666666735130e-01, 3.999999999940941908e-01, 2.857142874366239149e-01,
    2.222219843214978396e-01, 1.818357216161805012e-01, 1.531383769920937332e-01,
    1.479819860511658591e-01,
)  # fmt: skip


def _polynomial(coefficients: Sequence[float], value: float) -> float:
    return functools.reduce(lambda total, c: c + value * total, reversed(coefficients))


def _high_word(value: float) -> int:
    return int.from_bytes(struct.pack(">d", abs(value))[:4])


def exp(value: float) -> float:
    if not 2**-28 <= abs(value) < 700:
        return math.exp(value)
    is_small = _high_word(value) <= 0x3FD62E42  # up to half the logarithm of 2
    doublings = 0 if is_small else int(value * math.log2(math.e) + math.copysign(0.5, value))
    high, low = value - doublings * _LN2_HIGH, doublings * _LN2_LOW
    rest = high - low
    c = rest - rest * rest * _polynomial(_EXP, rest * rest)
    if is_small:
        return 1 - (rest * c / (c - 2) - rest)
    return math.ldexp(1 - ((low - rest * c / (2 - c)) - high), doublings)


def cosh(value: float) -> float:
    if _high_word(value) < 0x3FD62E43 or not abs(value) < 700:
        return math.cosh(value)
    growth = exp(abs(value))
    return 0.5 * growth + 0.5 / growth


def log(value: float) -> float:
    if not math.isfinite(value):
        return value
    fraction, exponent = math.frexp(value)
    digits = _high_word(fraction) & 0xFFFFF
    if digits < 0x6A09C:  # bring it between the roots of 1/2 and of 2
        fraction, exponent = 2 * fraction, exponent - 1
    f, high, low = fraction - 1, exponent * _LN2_HIGH, exponent * _LN2_LOW
    if (digits + 2) & 0xFFFFF < 3:
        return high - ((f * f * (0.5 - f / 3) - low) - f)
    s = f / (2 + f)
    square, fourth = s * s, (s * s) * (s * s)
    rest = square * _polynomial(_LOG[::2], fourth) + fourth * _polynomial(_LOG[1::2], fourth)
    if 0x6147A <= digits <= 0x6B851:
        half = 0.5 * f * f
        return high - ((half - (s * (half + rest) + low)) - f)
    return high - ((s * (f - rest) - low) - f)
