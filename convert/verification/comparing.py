"""The measures of a difference between tensors, and the verdict on them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from convert.verification.results import Comparison
from convert.verification.scales import usual_sizes
from convert.verification.tolerance import NEGLIGIBLE, Tolerance
from registry import Array
from translators.ir.graph import is_integer

Pair = tuple[Array, Array]  # the source's tensor and the target's

_MOST_STACKED = 1 << 16  # elements
# A softmax reads all numbers below these alike, so a float16 target stores smaller masks.
_MASK = -65504
_HALF_MASK = -1e4


def is_text(array: Array) -> bool:
    return array.dtype.kind in "OSU"


def is_discrete(array: Array) -> bool:
    return is_text(array) or is_integer(array.dtype) or array.dtype == bool


def have_one_shape(expected: Array, got: Array) -> bool:
    """Axes of size 1 do not count: Core ML adds and drops them."""
    return np.squeeze(expected).shape == np.squeeze(got).shape or not (expected.size or got.size)


def without_masks(expected: Array, got: Array) -> Pair:
    """Zeros where both hold the large negative number that hides a position from a softmax."""
    if expected.dtype.kind != "f" or got.dtype.kind != "f":
        return expected, got
    masked = (expected < _MASK) & (got < _HALF_MASK)
    return np.where(masked, 0, expected), np.where(masked, 0, got)


def differing(expected: Array, got: Array) -> Array:
    """Exactly, even for integers that a float cannot hold."""
    if is_text(expected) or is_text(got):
        return expected.astype(str) != got.astype(str)
    with np.errstate(invalid="ignore"):
        return (expected != got) | (expected != got.astype(expected.dtype))


def distances(expected: Array, got: Array) -> Array:
    """Infinite where only one side is NaN."""
    expected, got = expected.astype(float), got.astype(float)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.asarray(np.abs(got - expected))
    if (undefined := np.isnan(errors)).any():
        errors[undefined] = np.inf
        errors[(expected == got) | (np.isnan(expected) & np.isnan(got))] = 0
    return errors


def magnitudes(expected: Array) -> Array:
    sizes = np.asarray(np.abs(expected.astype(float)))
    sizes[~np.isfinite(sizes)] = 0
    return sizes


def power(values: Array) -> float:
    return float(np.vdot(values, values))


def decibels(signal: float, noise: float) -> float:
    """Of two powers."""
    if not noise:
        return math.inf
    return 10 * (math.log10(signal) - math.log10(noise)) if signal and math.isfinite(noise) else -math.inf


@dataclass(frozen=True)
class Fit:
    """Of one sample. `error` is about the share by which its values are off."""

    is_within: bool
    error: float


@dataclass
class Tally:
    """The differences of one tensor over any number of samples, which are seen a few at a time."""

    tolerance: Tolerance
    fits: list[Fit] = field(default_factory=list)
    _shape_problem: str | None = None
    _is_exact: bool = False  # values must be equal
    _is_text: bool = False
    _count: int = 0
    _outside: int = 0
    _undefined: int = 0
    _peak: float = 0.0
    _worst: float = 0.0
    _signal: float = 0.0
    _noise: float = 0.0
    _scaled_signal: float = 0.0
    _scaled_noise: float = 0.0
    _rows: int = 0
    _agreeing_rows: int = 0

    def add(self, pairs: Iterable[Pair]) -> "Tally":
        for group in _groups(pairs):
            expected, got = group[0]
            if not have_one_shape(expected, got):
                self._shape_problem = (
                    self._shape_problem or f"its shape is {list(got.shape)}, not {list(expected.shape)}"
                )
                self.fits += [Fit(False, math.inf)] * len(group)
            elif not expected.size:
                self.fits += [Fit(True, 0.0)] * len(group)
            else:
                expected, got = (
                    np.stack(side).reshape(len(group), *expected.shape) for side in zip(*group, strict=True)
                )
                with np.errstate(invalid="ignore", over="ignore"):
                    self._add_stack(expected, got)
        return self

    def _add_stack(self, expected: Array, got: Array) -> None:
        self._is_text = is_text(expected) or is_text(got)
        self._is_exact = self._is_text or (is_discrete(expected) and not self.tolerance.is_users)
        if self._is_exact:
            outside = shares = differing(expected, got)
        if not self._is_text:
            sizes, errors = magnitudes(expected), distances(expected, got)
            self._measure(sizes, errors)
            if not self._is_exact:
                outside, shares = self._weigh(sizes, errors)
                self._count_best_classes(expected, got)
        self._count += expected.size
        self._outside += int(np.count_nonzero(outside))
        are_within = np.count_nonzero(outside.reshape(len(expected), -1), axis=1) == 0
        errors = np.sqrt(np.square(shares.reshape(len(expected), -1), dtype=float).mean(1))
        self.fits += map(Fit, np.asarray(are_within).tolist(), errors.tolist())

    def _measure(self, sizes: Array, errors: Array) -> None:
        self._peak, self._worst = max(self._peak, float(sizes.max())), max(self._worst, float(errors.max()))
        self._signal += power(sizes)
        self._noise += power(errors)
        self._undefined += int(np.count_nonzero(np.isinf(errors)))

    def _weigh(self, sizes: Array, errors: Array) -> tuple[Array, Array]:
        """Which values are out of tolerance, and each error as a share of its value's scale."""
        tolerance, usual = self.tolerance, usual_sizes(sizes)
        allowed = tolerance.atol + tolerance.rtol * sizes + tolerance.of_channel * usual
        outside = (errors > allowed) | np.isinf(errors)
        units = sizes + usual + NEGLIGIBLE
        shares = np.maximum(errors - NEGLIGIBLE, 0) / units
        self._scaled_signal += power(sizes / units)
        self._scaled_noise += power(shares)
        return outside, shares

    def _count_best_classes(self, expected: Array, got: Array) -> None:
        """Of tensors that look like class scores: floats, a row to each item."""
        classes = expected.shape[2] if expected.ndim > 2 else 0
        if expected.dtype.kind == "f" and classes > 1 and expected.size == math.prod(expected.shape[:3]):
            agree = expected.reshape(-1, classes).argmax(1) == got.reshape(-1, classes).argmax(1)
            self._rows += agree.size
            self._agreeing_rows += int(agree.sum())

    def comparison(self, name: str) -> Comparison:
        if self._shape_problem:
            return Comparison(name, False, problem=self._shape_problem)
        problem = self._problem()
        if self._is_text:
            return Comparison(name, not problem, top1_agreement=1 - self._outside / self._count, problem=problem)
        relative = math.inf if self._worst else 0.0
        if self._peak:
            relative = self._worst / self._peak
        top1 = self._agreeing_rows / self._rows if self._rows else None
        return Comparison(name, not problem, self._worst, relative, decibels(self._signal, self._noise), top1, problem)

    def _problem(self) -> str | None:
        tolerance = self.tolerance
        if self._undefined:
            return f"{self._undefined} of {self._count} values are infinite or NaN on one side only"
        if self._is_exact:
            is_within = self._outside <= tolerance.stray_share * self._count
            return None if is_within else f"{self._outside} of {self._count} values differ"
        if self._outside:
            return f"{self._outside} of {self._count} values are out of tolerance"
        if tolerance.min_snr is None or self._worst <= NEGLIGIBLE:
            return None
        if not tolerance.of_channel:
            is_within = decibels(self._signal, self._noise) >= tolerance.min_snr
            return None if is_within else f"its SNR is under {tolerance.min_snr:.3g} dB"
        is_within = decibels(self._scaled_signal, self._scaled_noise) >= tolerance.min_snr
        return None if is_within else f"with each value at its own scale, its SNR is under {tolerance.min_snr:.3g} dB"


def _groups(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    """Small tensors of one shape go together, so that a channel has enough values to show its usual size."""
    group: list[Pair] = []
    for expected, got in pairs:
        if group:
            is_alike = (expected.shape, got.shape) == (group[0][0].shape, group[0][1].shape)
            if not is_alike or len(group) * expected.size >= _MOST_STACKED:
                yield group
                group = []
        group.append((expected, got))
    if group:
        yield group


def compare(name: str, pairs: Iterable[Pair], tolerance: Tolerance) -> Comparison:
    return Tally(tolerance).add(pairs).comparison(name)


def could_fail(expected: Iterable[Array], tolerance: Tolerance) -> bool:
    """Whether a target that gave only zeros would have been caught."""
    return any(_differs_from_zeros(array, tolerance) for array in expected)


def _differs_from_zeros(array: Array, tolerance: Tolerance) -> bool:
    if is_text(array):
        return bool(array.size)
    known = np.nan_to_num(array, posinf=0, neginf=0) if array.dtype.kind == "f" else array
    return not compare("", [(known, np.zeros_like(known))], tolerance).passed
