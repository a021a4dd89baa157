"""Numbers as text, as C's %.12g writes them."""

import numpy as np

from grstool.core.columns import Array
from grstool.kernels.jit import helper, kernel

DIGITS = 12
MOST_BYTES = DIGITS + 9  # a sign, a point, an exponent and a tab
_POWERS = np.array([float(f"1e{power}") for power in range(309)])
_WHOLE_POWERS = 10 ** np.arange(DIGITS + 1, dtype=np.uint64)
_TAB, _MINUS, _PLUS, _POINT, _ZERO, _E, _N, _A = b"\t-+.0eNA"
_TEN = np.uint64(10)


@helper
def _put(text: Array, at: int, number: np.uint64, count: int) -> int:
    for place in range(at + count - 1, at - 1, -1):
        text[np.uint64(place)] = _ZERO + np.uint8(number % _TEN)
        number //= _TEN
    return at + count


@helper
def _scaled(value: float, power: int) -> np.uint64:
    if power > 300:
        value, power = value * 1e300, power - 300
    return np.uint64(np.rint(value * _POWERS[power] if power >= 0 else value / _POWERS[-power]))


@helper
def _put_number(text: Array, at: int, value: float) -> int:
    if value < 0:
        text[at], at, value = _MINUS, at + 1, -value
    if value < 1e12 and value == np.floor(value):
        count = 1
        while np.uint64(value) >= _WHOLE_POWERS[count]:
            count += 1
        return _put(text, at, np.uint64(value), count)
    exponent = int(np.floor(np.log10(value)))
    digits, count = _scaled(value, DIGITS - 1 - exponent), DIGITS
    if digits >= _WHOLE_POWERS[DIGITS]:
        digits, exponent = digits // _TEN, exponent + 1
    while count > 1 and digits % _TEN == 0:
        digits, count = digits // _TEN, count - 1
    if -4 <= exponent < 0:
        text[at], text[at + 1] = _ZERO, _POINT
        return _put(text, at + 2, digits, count - exponent - 1)
    before = exponent + 1 if 0 <= exponent < DIGITS else 1
    if count <= before:
        at = _put(text, at, digits * _WHOLE_POWERS[before - count], before)
    else:
        _put(text, at + 1, digits, count)
        for place in range(at, at + before):
            text[place] = text[place + 1]
        text[at + before], at = _POINT, at + count + 1
    if 0 <= exponent < DIGITS:
        return at
    text[at], text[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return _put(text, at + 2, np.uint64(abs(exponent)), 3 if abs(exponent) > 99 else 2)


@kernel
def format_rows(values: Array, offsets: Array, text: Array) -> None:
    """Each row of ``values`` as tab-separated text, with NA for what is not finite."""
    at = 0
    for row in range(values.shape[0]):
        offsets[row] = at
        for column in range(values.shape[1]):
            if column:
                text[at], at = _TAB, at + 1
            if np.isfinite(values[row, column]):
                at = _put_number(text, at, values[row, column])
            else:
                text[at], text[at + 1], at = _N, _A, at + 2
    offsets[values.shape[0]] = at
