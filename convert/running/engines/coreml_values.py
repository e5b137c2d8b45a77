"""Our arrays as the values that coremltools hands to Core ML, and its results as our arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from convert.hub.outline import Feature
from convert.running.engines.base import CannotRun, as_array, require
from registry import Array

_MAPPED_RANK = 5  # under the old shape mapping every blob is [sequence, batch, channels, height, width]


def as_items(feature: Feature, array: Array) -> list[Any]:
    """Core ML takes one item of a batch at a time."""
    if feature.shape is None and not feature.allowed_shapes:  # a number, a string or a dictionary
        return array.ravel().tolist()
    if feature.role == "image":
        if array.ndim == _MAPPED_RANK and len(array) > 1:
            raise CannotRun("Core ML takes no sequence of images")
        return [_picture(feature, planes) for planes in array.reshape(-1, *array.shape[-3:])]
    # Given in full, a blob keeps its sequence, whose steps depend on each other.
    rank = array.ndim if array.ndim == _MAPPED_RANK or feature.shape is None else len(feature.shape)
    item_shape = ((1,) * rank + array.shape)[-rank:]
    # coremltools shares the array's memory with Core ML, so that must be writable, in order and of a type that it has.
    dtype = np.float32 if feature.type == "float16" else feature.type
    return [np.array(item, dtype, order="C") for item in array.reshape(-1, *item_shape)]


def _picture(feature: Feature, planes: Array) -> Any:
    """A PIL image is RGB whichever order the model wants."""
    from_array = require("PIL.Image", "Pillow").fromarray
    if feature.color == "float16 gray":
        return from_array(planes[0].astype(np.float32))
    pixels = np.moveaxis(planes.round().clip(0, 255).astype(np.uint8), 0, -1)
    if feature.color == "gray":
        return from_array(pixels[..., 0])
    return from_array(pixels[..., ::-1] if feature.color == "bgr" else pixels)


def as_tensor(feature: Feature, items: Sequence[Any], labels: Sequence[str | int]) -> Array:
    """The results for the items of a batch, as one tensor."""
    arrays = [_planes(feature, item) if feature.role == "image" else as_array(item, labels) for item in items]
    if len(arrays) == 1:
        return arrays[0]
    return np.concatenate(arrays) if arrays[0].shape[:1] == (1,) else np.stack(arrays)


def _planes(feature: Feature, picture: Any) -> Array:
    planes = np.moveaxis(np.atleast_3d(np.asarray(picture, np.float32))[..., :3], -1, 0)
    return (planes[::-1] if feature.color == "bgr" else planes)[np.newaxis]


def with_repeated_labels(given: Array, read: Array, labels: Sequence[str | int]) -> Array:
    """Core ML's dictionary holds one score for a label that occurs twice, and does not say whose.

    That score goes to the class that is nearest to it in the read-back. The label's other classes keep the read-back's.
    """
    scores = read.reshape(given.shape).astype(given.dtype)
    rows, names = np.arange(len(scores)), np.array(labels)
    for label in set(labels):
        (classes,) = np.nonzero(names == label)
        nearest = classes[np.abs(scores[:, classes] - given[:, classes]).argmin(axis=1)]
        scores[rows, nearest] = given[rows, nearest]
    return scores
