import math

import numpy as np

from registry import Invalid, classic_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import FLOAT, Value

_LOWEST = float(np.finfo(np.float32).min)

INPUT_FIELDS = (
    "confidenceInputFeatureName",
    "coordinatesInputFeatureName",
    "iouThresholdInputFeatureName",
    "confidenceThresholdInputFeatureName",
)
OUTPUT_FIELDS = ("confidenceOutputFeatureName", "coordinatesOutputFeatureName")
_IGNORED = {
    **dict.fromkeys((*INPUT_FIELDS, *OUTPUT_FIELDS), "the reader orders the features by them"),
    **dict.fromkeys(("stringClassLabels", "int64ClassLabels"), "the importer keeps them as metadata"),
}


@classic_to_onnx("nonMaximumSuppression", ignore=_IGNORED)
def non_maximum_suppression(
    g: OnnxBuilder,
    confidence: Value,
    coordinates: Value,
    iou: Value | None = None,
    least: Value | None = None,
    *,
    pickTop: Message,
    iouThreshold: float,
    confidenceThreshold: float,
    box_counts: tuple[int, int],
) -> list[Value]:
    """`box_counts` is the fewest and the most boxes that the outputs declare, where -1 means no bound."""
    if isinstance(coordinates.shape[-1], int) and coordinates.shape[-1] != 4:
        raise Invalid(f"its coordinates have the shape {list(coordinates.shape)}, and a box needs four")
    boxes = g.Reshape(g.cast(coordinates, FLOAT), [-1, 4])
    classes = g.dim(confidence, -1)
    scores = g.Reshape(g.cast(confidence, FLOAT), [-1, classes])
    best = g.ReduceMax(scores, [1], keepdims=0)
    eligible = g.unsqueeze(g.GreaterOrEqual(best, _threshold(g, least, confidenceThreshold)), [0])
    if pickTop is not None and pickTop.perClass:
        is_best_class = g.Equal(g.ArgMax(scores, axis=1, keepdims=0), g.unsqueeze(g.arange(classes), [1]))
        eligible = g.And(eligible, is_best_class)
    candidates = g.unsqueeze(g.Where(eligible, best, -math.inf), [0])
    box_count = g.dim(boxes, 0)
    overlap = _threshold(g, iou, iouThreshold)
    selected = g.NonMaxSuppression(
        g.unsqueeze(boxes, [0]), candidates, [box_count], overlap, [_LOWEST], center_point_box=1
    )
    chosen = g.Gather(selected, 2, axis=1)  # each row is a batch, a class and a box

    # ONNX gives the boxes class by class, and Core ML gives the most confident first.
    _, order = g.multi("TopK", 2, g.Gather(best, chosen), g.Shape(chosen), axis=0)
    fewest, most = box_counts
    kept = g.slice(g.Gather(chosen, order), 0, 0, END if most < 0 else most)
    outputs = [g.Gather(x, kept) for x in (scores, boxes)]
    if fewest:  # rows of zeros make up the number
        outputs = [g.slice(g.pad(y, {0: (0, fewest)}), 0, 0, g.maximum(g.dim(kept, 0), fewest)) for y in outputs]
    if fewest == most:
        outputs = [g.Reshape(y, [most, width]) for y, width in zip(outputs, (classes, 4), strict=True)]
    return outputs


def _threshold(g: OnnxBuilder, given: Value | None, stored: float) -> Value:
    return g.value([stored]) if given is None else g.Reshape(g.cast(given, FLOAT), [1])
