"""The objects that a detector finds. A raw head is read here in NumPy, apart from the graph that a conversion adds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from convert.hub.adapt.vision.heads import Head
from registry import Array


@dataclass(frozen=True)
class DetectedObject:
    """`box` is the centre, the width and the height, as shares of the picture's width and height."""

    label: str | int
    score: float
    box: tuple[float, float, float, float]


def _rows(head: Head, output: Array) -> Array:
    table = output[0].astype(float)
    return table.T if head.is_transposed else table


def read_scores(head: Head, count: int, output: Array) -> Array:
    """Every box's scores for `count` classes, from the output `head.scores`."""
    kind, rows = head.layout.scores, _rows(head, output)
    if kind == "times objectness":
        return rows[:, 4:5] * rows[:, 5:]
    if kind == "one with its class":
        return np.where(rows[:, 5:] == np.arange(count), rows[:, 4:5], 0)
    if kind == "sigmoid":
        return 0.5 + 0.5 * np.tanh(rows / 2)  # unlike exp, this cannot overflow
    if kind == "softmax":
        powers = np.exp(rows - rows.max(1, keepdims=True))
        return (powers / powers.sum(1, keepdims=True))[:, :count]
    return rows[:, 4:]


def read_boxes(head: Head, size: Sequence[int], output: Array) -> Array:
    """Every box's place from 0 to 1, from the output `head.boxes`. `size` is the image's height and width."""
    boxes = _rows(head, output)[:, :4]
    if head.layout.has_corners:
        boxes = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    return boxes / np.tile(size[::-1], 2) if head.layout.in_pixels else boxes


def overlaps(box: Array, others: Array) -> Array:
    """The intersection over the union of one box with each of the others."""
    starts = np.maximum(box[:2] - box[2:] / 2, others[:, :2] - others[:, 2:] / 2)
    ends = np.minimum(box[:2] + box[2:] / 2, others[:, :2] + others[:, 2:] / 2)
    shared = (ends - starts).clip(0).prod(1)
    union = box[2:].prod() + others[:, 2:].prod(1) - shared
    return np.divide(shared, union, out=np.zeros(len(others)), where=union > 0)


def suppress(scores: Array, boxes: Array, iou: float, confidence: float) -> list[int]:
    """The rows that Core ML's suppression keeps, the best first."""
    best, classes = scores.max(1), scores.argmax(1)
    kept: list[int] = []
    for row in np.argsort(-best, kind="stable")[: np.count_nonzero(best >= confidence)]:
        rivals = [other for other in kept if classes[other] == classes[row]]
        if not (overlaps(boxes[row], boxes[rivals]) > iou).any():
            kept.append(int(row))
    return kept


def as_objects(scores: Array, boxes: Array, labels: Sequence[str | int]) -> tuple[DetectedObject, ...]:
    """Rows of zeros, with which a detector may fill its outputs, are left out. A class with no label is its number."""
    found = []
    for row, (x, y, width, height) in zip(scores, boxes.tolist(), strict=True):
        best = int(row.argmax())
        if row[best] > 0:
            label = labels[best] if best < len(labels) else best
            found.append(DetectedObject(label, float(row[best]), (x, y, width, height)))
    return tuple(sorted(found, key=lambda each: -each.score))
