"""The measures of a difference between tensors, and the verdict on them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from convert.verification.results import Comparison
from convert.verification.tolerance import NEGLIGIBLE, Tolerance
from registry import Array
from translators.ir.graph import is_integer

Pair = tuple[Array, Array]  # the source's tensor and the target's


def _is_text(array: Array) -> bool:
    return array.dtype.kind in "OSU"


def _flat(arrays: Sequence[Array], dtype: type) -> Array:
    return np.concatenate([array.astype(dtype).ravel() for array in arrays])


def compare(name: str, pairs: Sequence[Pair], tolerance: Tolerance) -> Comparison:
    """Axes of size 1 do not count: Core ML adds and drops them."""
    for expected, got in pairs:
        if np.squeeze(expected).shape != np.squeeze(got).shape and (expected.size or got.size):
            return Comparison(name, False, problem=f"its shape is {list(got.shape)}, not {list(expected.shape)}")
    sources, targets = zip(*pairs, strict=True)
    if _is_text(sources[0]) or _is_text(targets[0]):
        agree = _flat(sources, str) == _flat(targets, str)
        problem = _strays(agree, tolerance)
        return Comparison(
            name, not problem, top1_agreement=float(agree.mean()) if agree.size else None, problem=problem
        )
    expected, got = _flat(sources, float), _flat(targets, float)
    finite = np.isfinite(expected)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.where((expected == got) | (np.isnan(expected) & np.isnan(got)), 0, np.abs(got - expected))
        errors[np.isnan(errors)] = np.inf
        sizes = np.where(finite, np.abs(expected), 0)
        peak, worst, snr = float(sizes.max(initial=0)), float(errors.max(initial=0)), _snr(sizes, errors)
    if math.isinf(worst):
        problem = f"{np.isinf(errors).sum()} of {errors.size} values are infinite or NaN on one side only"
    elif (is_integer(sources[0].dtype) or sources[0].dtype == bool) and not tolerance.is_users:
        is_level = sources[0].dtype.itemsize == 1 and peak > 1  # pixels and quantized numbers round either way
        problem = _strays(errors <= is_level * max(1, tolerance.of_peak * peak), tolerance)
    else:
        allowed = tolerance.atol + tolerance.rtol * sizes + tolerance.of_peak * peak
        problem = _excess(errors, allowed, snr, tolerance)
    relative = worst / peak if peak else math.inf if worst else 0.0
    return Comparison(name, not problem, worst, relative, snr, _top1(pairs), problem)


def _snr(sizes: Array, errors: Array) -> float:
    signal, noise = float(np.linalg.norm(sizes)), float(np.linalg.norm(errors))
    if not noise:
        return math.inf
    return 20 * (math.log10(signal) - math.log10(noise)) if signal and math.isfinite(noise) else -math.inf


def _strays(agree: Array, tolerance: Tolerance) -> str | None:
    count = agree.size - int(agree.sum())
    return f"{count} of {agree.size} values differ" if count > tolerance.stray_share * agree.size else None


def _excess(errors: Array, allowed: Array, snr: float, tolerance: Tolerance) -> str | None:
    if count := int((errors > allowed).sum()):
        return f"{count} of {errors.size} values are out of tolerance"
    if tolerance.min_snr is not None and snr < tolerance.min_snr and errors.max() > NEGLIGIBLE:
        return f"its SNR is under {tolerance.min_snr:.3g} dB"
    return None


def _top1(pairs: Sequence[Pair]) -> float | None:
    """Of tensors that look like class scores: floats, a row to each item."""
    agree = []
    for expected, got in pairs:
        count = expected.shape[1] if expected.ndim > 1 else 0
        if expected.dtype.kind != "f" or count < 2 or not expected.size or expected.size != len(expected) * count:
            return None
        agree.append(expected.reshape(-1, count).argmax(1) == got.reshape(-1, count).argmax(1))
    return float(np.concatenate(agree).mean())


def excuse_near_ties(outputs: list[Comparison], pairs: Sequence[Sequence[Pair]], labels: Array) -> list[Comparison]:
    """A label may differ if it is the best by the target's own scores, and those are within tolerance."""
    own_choices = [
        np.concatenate([labels[got.reshape(-1, len(labels)).argmax(1)] for _, got in tensors]).astype(str)
        for output, tensors in zip(outputs, pairs, strict=True)
        if output.passed
        and len(labels)
        and all(y.dtype.kind == "f" and y.shape[-1:] == labels.shape for _, y in tensors)
    ]

    def excused(output: Comparison, tensors: Sequence[Pair]) -> Comparison:
        if output.passed or not own_choices or any(y.dtype.kind == "f" or x.size != y.size for x, y in tensors):
            return output
        expected, got = (_flat(side, str) for side in zip(*tensors, strict=True))
        is_tie = any(own.shape == got.shape and ((got == expected) | (got == own)).all() for own in own_choices)
        return replace(output, passed=True, problem=None) if is_tie else output

    return list(map(excused, outputs, pairs))


def could_fail(expected: Sequence[Array], tolerance: Tolerance) -> bool:
    """Whether a target that gave only zeros would have been caught."""
    if _is_text(expected[0]):
        return any(array.size for array in expected)
    known = [np.nan_to_num(array, posinf=0, neginf=0) if array.dtype.kind == "f" else array for array in expected]
    return not compare("", [(array, np.zeros_like(array)) for array in known], tolerance).passed
