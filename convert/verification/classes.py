"""A class for each pixel, against the scores from which it was to be picked."""

from collections.abc import Sequence

import numpy as np

from convert.hub.adapt.vision.segmenter import ScoreMap
from convert.running.pixels import read_classes, score_planes
from convert.verification.results import Comparison
from convert.verification.task_results import leeway
from convert.verification.tolerance import Tolerance
from registry import Array


def compare_classes(
    name: str, scores: ScoreMap, trials: Sequence[tuple[Array, Sequence[int], Array]], tolerance: Tolerance
) -> Comparison:
    """Each trial has the source's output, the image's size and the target's classes. A near tie may go either way."""
    same = wrong = total = 0
    for output, size, got in trials:
        if np.squeeze(got).shape != tuple(length for length in size if length != 1):
            return Comparison(name, False, problem=f"its shape is {list(got.shape)}, not {list(size)}")
        got = got.reshape(size).astype(int)
        agrees = got == read_classes(scores, output, size)
        is_right = (
            agrees if scores.axis is None else agrees | _is_near_tie(score_planes(scores, output, size), got, tolerance)
        )
        same, wrong, total = same + int(agrees.sum()), wrong + int((~is_right).sum()), total + got.size
    problem = f"{wrong} of {total} pixels have another class, and not at a near tie" if wrong else None
    return Comparison(name, not wrong, top1_agreement=same / total, problem=problem)


def _is_near_tie(planes: Array, got: Array, tolerance: Tolerance) -> Array:
    chosen = np.take_along_axis(planes, got.clip(0, len(planes) - 1)[np.newaxis], 0)[0]
    # Either of the two scores may be off.
    return (got >= 0) & (got < len(planes)) & (planes.max(0) - chosen <= 2 * leeway(tolerance, np.abs(planes).max()))
