import numpy as np

from registry import Array, Invalid, classic_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.classic_to_onnx.fields import either_vector, has_entries, matrix, side_by_side
from translators.ir.graph import FLOAT, INT, STRING, Value


@classic_to_onnx("kNearestNeighborsClassifier", ignore={"uniformWeighting": "it is the only other scheme"})
def nearest_neighbors(
    g: OnnxBuilder,
    *inputs: Value,
    nearestNeighborsIndex: Message,
    numberOfNeighbors: Message,
    stringClassLabels: Message,
    int64ClassLabels: Message,
    defaultStringLabel: str | None,
    defaultInt64Label: int | None,
    inverseDistanceWeighting: Message,
) -> list[Value]:
    x = side_by_side(g, inputs)
    sample_labels = neighbor_labels(stringClassLabels, int64ClassLabels, defaultStringLabel, defaultInt64Label)
    labels, classes = np.unique(sample_labels, return_inverse=True)
    if nearestNeighborsIndex is None or numberOfNeighbors is None or numberOfNeighbors.defaultValue < 1:
        raise Invalid("it needs an index, and at least one neighbour")
    if not nearestNeighborsIndex.floatSamples:
        g.warn("the nearest-neighbours model has no samples yet, so it always gives its default label")
        certain = g.full([g.dim(x, 0), 1], 1)
        return [onnx_ml.best_label(g, certain, labels), certain]
    samples = matrix((sample.vector for sample in nearestNeighborsIndex.floatSamples), "samples").astype(FLOAT)
    onnx_ml.require_width(x, samples.shape[1])
    if len(samples) != len(classes):
        raise Invalid(f"it has {len(samples)} samples and {len(classes)} labels")

    # A matrix product would be quicker than these differences, but it loses the smallest distances to rounding.
    distances = g.ReduceSumSquare(g.unsqueeze(x, [1]) - samples, [2], keepdims=0)
    count = min(numberOfNeighbors.defaultValue, len(samples))
    negated, nearest = g.multi("TopK", 2, g.Neg(distances), [count], axis=1)
    nearest_classes = g.unsqueeze(g.Gather(classes.astype(INT), nearest), [2])
    votes = g.cast(g.Equal(nearest_classes, np.arange(len(labels))), FLOAT)  # [rows, neighbours, classes]
    if inverseDistanceWeighting is not None:
        g.warn("neighbours are weighted by 1 / squared distance; Apple does not say whether it takes the root first")
        lengths = g.Neg(negated)
        # The weights are relative to the nearest's, so that samples at no distance share the whole vote.
        weights = g.Where(g.Greater(lengths, 0), g.slice(lengths, 1, 0, 1) / lengths, 1)
        votes = votes * g.unsqueeze(weights, [2])
    totals = g.ReduceSum(votes, [1], keepdims=0)
    return [onnx_ml.best_label(g, totals, labels), totals / g.ReduceSum(totals, [1])]


def neighbor_labels(strings: Message, integers: Message, default_string: str | None, default: int | None) -> Array:
    """The label of each sample. A model without samples has only its default label."""
    if not has_entries(strings) and not has_entries(integers):
        if default_string is not None:
            return np.array([default_string], STRING)
        if default is not None:
            return np.array([default], INT)
    return either_vector(strings, integers)
