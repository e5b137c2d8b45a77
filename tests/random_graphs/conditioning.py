"""Whether a sample has one right answer in float32, judged on the reference side alone.

Each tensor is computed in several runs for each input size: a plain one, and twins in which every inexact result is
disturbed by some units in the last place. Where a twin strays, rounding decides the result, and the node is drawn anew.
MXNet's interpreter imports this too, so it needs only NumPy.
"""

import numpy as np

RTOL, ATOL = 1e-4, 1e-5  # as in every other test
SIZES = 2
TWINS = 2  # disturbed in opposite directions, so that one of them crosses any step that the plain run stands on
RUNS = SIZES * (1 + TWINS)  # run `i` is at size `i % SIZES`, and the plain runs come first

_NOISE = 1e-6
_LARGEST_FLOAT = 1e4
_LARGEST_INTEGER = 2**24  # Core ML's NeuralNetwork holds integers as floats
_PATTERN = np.random.default_rng(0).uniform(-1, 1, 1 << 16)
_PATTERN += np.sign(_PATTERN) * 0.5


class Rejected(Exception):
    """What was drawn is not a valid, well-conditioned sample."""


def disturbed(runs, salt, terms):
    """`salt` makes the noise of one node differ from another's. It grows with the `terms` that a result sums."""
    results, unit = list(runs), _NOISE * max(1, terms / 128)
    for size in range(SIZES):
        plain = runs[size]
        magnitude = np.abs(plain)
        magnitude = np.where(magnitude < _LARGEST_FLOAT, magnitude, 0)  # masks are exact
        start = salt * 97 % 4096
        noise = _PATTERN[start : start + plain.size].reshape(plain.shape)
        noise = noise * (magnitude + max(0.25, magnitude.sum() / (plain.size or 1))) * unit
        for run, sign in ((SIZES + size, 1), (2 * SIZES + size, -1)):
            results[run] = np.asarray(runs[run] + sign * noise, plain.dtype)
    return results


def is_undisturbed(runs):
    return all(runs[run] is runs[run % SIZES] for run in range(SIZES, RUNS))


def is_on_grid(runs):
    """Whether all values are multiples of 1/64, as exact arithmetic on coarse inputs gives."""
    with np.errstate(all="ignore"):
        return all((plain * 64 % 1 == 0).all() for plain in runs[:SIZES])


def check(runs, is_passing=False):
    """A tensor that `is_passing` is never an output, so it may be empty, huge or NaN."""
    for size in range(SIZES):
        plain = runs[size]
        if not (plain.size or is_passing) or plain.size > 20_000 or plain.ndim != runs[0].ndim:
            raise Rejected("empty, too large, or of varying rank")
        magnitude = np.abs(plain.astype(float))
        if not is_passing and not magnitude.max() <= (_LARGEST_FLOAT if plain.dtype.kind == "f" else _LARGEST_INTEGER):
            raise Rejected("out of range")
        for twin in runs[SIZES + size :: SIZES]:
            if twin is not plain and not agrees(twin, plain, magnitude):
                raise Rejected("ill-conditioned")


def agrees(got, expected, magnitude=None):
    """Integers and booleans must be equal."""
    if got.shape != expected.shape:
        return False
    if expected.dtype.kind != "f":
        return bool((got == expected).all())
    magnitude = np.abs(expected) if magnitude is None else magnitude
    with np.errstate(invalid="ignore"):
        is_near = np.abs(got - expected) <= ATOL + RTOL * magnitude
    is_same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return bool(np.where(np.isfinite(expected), is_near, is_same).all())
