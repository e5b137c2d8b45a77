"""A difference, held against what rounding alone does to the source."""

import itertools
import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from convert.verification.comparing import (
    Pair,
    decibels,
    differing,
    distances,
    have_one_shape,
    is_discrete,
    magnitudes,
    power,
)
from convert.verification.scales import usual_sizes
from convert.verification.tolerance import CLEAN_FLOAT16, NEGLIGIBLE, Tolerance
from registry import Array


class Finding(IntEnum):
    """From the best to the worst."""

    EXPLAINED = 0  # rounding moves the source as far
    SUSPECT = 1  # within the usual tolerance, but far more than rounding explains
    UNTOLD = 2  # rounding moves the source so far that a fault could hide
    LOST = 3  # rounding explains it, and leaves too little of the result
    BEYOND = 4


# The most that a difference may be, in times the source's own, before it is BEYOND and before it is SUSPECT.
_MARGINS = 3, 2.5
# Compression is modelled as this tool does it, and other tools do it more roughly.
_COMPRESSED_MARGINS = 5, 2.5
_CANCELLED_MARGIN = 64
_FEWEST_FOR_SNR = 16
_JUMPY = 10  # times the usual spread: such a value has crossed an edge, and says nothing of the others
# Few runs show only some of the values that can jump. These are shares of the values that were seen to.
_UNSEEN_SHARE, _MOST_UNSEEN_SHARE = 0.1, 0.5
_MOST_JUMPED_SHARE, _FEW_JUMPS = 0.2, 2  # of the values that carry the result


def against_noise(pairs: Sequence[Pair], spreads: Sequence[Array], tolerance: Tolerance) -> Finding:
    """`spreads` say how far each value of the source moves."""
    findings = [Finding.EXPLAINED]
    measured = []
    for (expected, got), spread in zip(pairs, spreads, strict=True):
        changes_shape = bool(spread.size) and bool(np.isinf(spread).all())  # as when one more box passes a threshold
        if not have_one_shape(expected, got):
            findings.append(Finding.UNTOLD if changes_shape else Finding.BEYOND)
        elif expected.size:
            is_known = spread.size == expected.size and not changes_shape
            moved = spread.reshape(expected.shape) if is_known else np.zeros(expected.shape)
            measured.append((expected, got.reshape(expected.shape), moved))
    if measured:
        with np.errstate(invalid="ignore", over="ignore"):
            findings.append(_discrete(measured) if is_discrete(measured[0][0]) else _Floats(measured).judge(tolerance))
    return max(findings)


def _joined(arrays: Sequence[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])


def _by_jumps(unseen: int, seen: int, jumped: int, carrying: int) -> Finding:
    """Of the values that differ, `jumped` in all, `unseen` are not among the `seen` that rounding made jump."""
    if unseen > _MOST_UNSEEN_SHARE * seen:
        return Finding.BEYOND
    if unseen > _UNSEEN_SHARE * seen or jumped > max(_FEW_JUMPS, _MOST_JUMPED_SHARE * carrying):
        return Finding.UNTOLD
    return Finding.EXPLAINED


def _discrete(measured: Sequence[tuple[Array, Array, Array]]) -> Finding:
    expected, got, spread = map(_joined, zip(*measured, strict=True))
    differs, can_jump = differing(expected, got), spread > 0
    commonest = int(np.unique(expected, return_counts=True)[1].max())  # such as a mask's background
    return _by_jumps(
        int((differs & ~can_jump).sum()), int(can_jump.sum()), int(differs.sum()), expected.size - commonest
    )


class _Floats:
    def __init__(self, measured: Sequence[tuple[Array, Array, Array]]) -> None:
        runs = itertools.groupby((magnitudes(expected) for expected, _, _ in measured), key=np.shape)
        sizes = [np.stack(list(alike)) for _, alike in runs]  # a channel's usual size shows better in several samples
        self.usual = _joined([np.broadcast_to(usual_sizes(x), x.shape) for x in sizes])
        self.sizes = _joined(sizes)
        self.errors = _joined([distances(expected, got) for expected, got, _ in measured])
        self.spreads = np.nan_to_num(_joined([spread for _, _, spread in measured]), posinf=0)
        self.units = self.sizes + self.usual + NEGLIGIBLE
        shares = self.spreads / self.units
        self.usual_share = float(np.median(shares[self.sizes > 0])) if self.sizes.any() else 0.0

    def judge(self, tolerance: Tolerance) -> Finding:
        if np.isinf(self.errors).any():
            return Finding.BEYOND
        margin, suspect_margin = _MARGINS if tolerance.weight_bits is None else _COMPRESSED_MARGINS
        finding = self._judge(tolerance.at_first_sight, margin, tolerance.least_snr)
        if not tolerance.has_room_for_faults:
            return finding
        is_clean = self._judge(CLEAN_FLOAT16, suspect_margin, -math.inf) < Finding.BEYOND
        return finding if is_clean else max(finding, Finding.SUSPECT)

    def _judge(self, tolerance: Tolerance, margin: float, least_snr: float) -> Finding:
        errors, spreads, units = self.errors, self.spreads, self.units
        allowed = tolerance.atol + tolerance.rtol * self.sizes + tolerance.of_channel * self.usual
        allowed = allowed + 2 * margin * self.usual_share * units
        if tolerance.is_float32:  # a value that should be zero holds only the rounding of the large ones that cancel
            allowed += np.minimum(_CANCELLED_MARGIN * spreads, tolerance.rtol * self.sizes.mean())
        can_jump = spreads > np.maximum(_JUMPY * self.usual_share, tolerance.rtol) * units
        is_unseen = errors > allowed + 2 * margin * spreads
        has_jumped = can_jump & (errors > allowed)
        counts = (int(np.count_nonzero(x)) for x in (is_unseen, can_jump, has_jumped | is_unseen, self.sizes))
        finding = _by_jumps(*counts)

        is_calm = ~can_jump & ~is_unseen
        sizes, errors, spreads, units = (x[is_calm] for x in (self.sizes, errors, spreads, units))
        least = -20 * math.log10(tolerance.rtol) if tolerance.min_snr is None else tolerance.min_snr
        if self.usual_share:  # a value that is near zero by chance must not outweigh all the others
            units = np.maximum(units, spreads / self.usual_share)
        # By scale the small values decide, and as they are the large ones.
        for weights in (1 / units, np.ones(1)):
            noise = power(np.maximum(errors - NEGLIGIBLE, 0) * weights)
            is_noisy = sizes.size >= _FEWEST_FOR_SNR and decibels(power(sizes * weights), noise) < least
            if is_noisy and noise > margin**2 * power(spreads * weights):
                return Finding.BEYOND
        if errors.max(initial=0) > NEGLIGIBLE and decibels(power(sizes), power(errors)) < least_snr:
            return max(finding, Finding.LOST)
        return finding
