"""The class of each pixel. Raw scores are read here in NumPy, apart from the graph that a conversion adds."""

from collections.abc import Sequence

import numpy as np

from convert.hub.adapt.vision.segmenter import ScoreMap
from registry import Array


def _resized(planes: Array, size: Sequence[int]) -> Array:
    """Bilinear, between the centres of the pixels."""
    for axis, wanted in enumerate(size, 1):
        length = planes.shape[axis]
        places = ((np.arange(wanted) + 0.5) * length / wanted - 0.5).clip(0, length - 1)
        before = places.astype(int)
        share = (places - before).astype(np.float32).reshape((-1, 1) if axis == 1 else -1)
        planes = planes.take(before, axis) * (1 - share) + planes.take(np.minimum(before + 1, length - 1), axis) * share
    return planes


def score_planes(scores: ScoreMap, output: Array, size: Sequence[int]) -> Array:
    """A score for each class and pixel of an image of that height and width, from a map that has an axis of scores."""
    assert scores.axis is not None
    planes = _resized(np.moveaxis(output, scores.axis, 1)[0].astype(np.float32), size)
    return planes if scores.threshold is None else np.concatenate([np.full_like(planes, scores.threshold), planes])


def read_classes(scores: ScoreMap, output: Array, size: Sequence[int]) -> Array:
    if scores.axis is not None:
        return score_planes(scores, output, size).argmax(0)
    classes = output.reshape(output.shape[-2:])
    rows, columns = (np.arange(size[axis]) * classes.shape[axis] // size[axis] for axis in (0, 1))
    return classes[np.ix_(rows, columns)]


def shares(classes: Array, labels: Sequence[str | int]) -> tuple[tuple[str | int, float], ...]:
    """Each class that is there, with its share of the pixels, the largest first. One with no label is its number."""
    numbers, counts = np.unique(classes.astype(int), return_counts=True)
    pairs = sorted(zip(numbers.tolist(), counts.tolist(), strict=True), key=lambda pair: -pair[1])
    return tuple((labels[n] if 0 <= n < len(labels) else n, count / classes.size) for n, count in pairs)
