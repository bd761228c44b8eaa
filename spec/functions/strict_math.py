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
_POWER = (
    5.99999999999994648725e-01, 4.28571428578550184252e-01, 3.33333329818377432918e-01,
    2.72728123808534006489e-01, 2.30660745775561754067e-01, 2.06975017800338417784e-01,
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


def _head(value: float) -> float:
    """Return `value` without the lower half of its bits, so that products of two are exact."""
    return float(struct.unpack(">d", struct.pack(">d", value)[:4] + bytes(4))[0])


def _binary_log(value: float) -> tuple[float, float]:
    """Return the logarithm to the base 2 as a head and a rest."""
    fraction, exponent = math.frexp(value)
    digits, near, exponent = _high_word(fraction) & 0xFFFFF, 2 * fraction, exponent - 1
    if digits >= 0xBB67A:
        near, exponent = fraction, exponent + 1
    is_far = 0x3988E < digits < 0xBB67A  # from 1, so it is compared with 1.5
    centre = 1.5 if is_far else 1.0
    u, v = near - centre, 1 / (near + centre)
    s_head = _head(s := u * v)
    word = (_high_word(near) >> 1 | 0x20000000) + 0x80000 + (is_far << 18)
    t_head = float(struct.unpack(">d", word.to_bytes(4) + bytes(4))[0])
    s_rest = v * ((u - s_head * t_head) - s_head * (near - (t_head - centre)))
    r = (s * s) * (s * s) * _polynomial(_POWER, s * s) + s_rest * (s_head + s)
    t_head = _head(3 + s_head * s_head + r)
    u, v = s_head * t_head, s_rest * t_head + (r - ((t_head - 3) - s_head * s_head)) * s
    p_head = _head(u + v)
    shift, shift_rest = (
        (5.84962487220764160156e-01, 1.35003920212974897128e-08) if is_far else (0, 0)
    )
    z_head = 9.61796700954437255859e-01 * p_head
    z_rest = -7.02846165095275826516e-09 * p_head + (v - (p_head - u)) * 9.61796693925975554329e-01
    head = _head(z_head + (z_rest := z_rest + shift_rest) + shift + exponent)
    return head, z_rest - (((head - exponent) - shift) - z_head)


def power(base: float, exponent: float) -> float:
    near = math.pow(base, exponent)
    is_usual = 1e-300 < abs(near) < 1e300 and 1e-300 < abs(base) < 1e300 and abs(exponent) < 2**31
    if not is_usual or exponent in (0, 1, -1, 0.5, 2):
        return base * base if exponent == 2 else near
    head, rest = _binary_log(abs(base))
    high, low = _head(exponent) * head, (exponent - _head(exponent)) * head + exponent * rest
    is_small = _high_word(total := low + high) <= 0x3FE00000
    doublings = 0 if is_small else int(_head(total) + math.copysign(0.5, total))
    t = _head(low + (high := high - doublings))
    u = t * 6.93147182464599609375e-01
    v = (low - (t - high)) * 6.93147180559945286227e-01 + t * -1.90465429995776804525e-09
    w = v - ((z := u + v) - u)
    c = z - z * z * _polynomial(_EXP, z * z)
    return math.copysign(math.ldexp(1 - ((z * c / (c - 2) - (w + z * w)) - z), doublings), near)
