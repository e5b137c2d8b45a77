"""The label with the best score."""

from registry import Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static, product
from translators.ir.graph import Value


def classify(g: OnnxBuilder, scores: Value, labels: Value) -> list[Value]:
    """A classifier's label as [N], and its scores as [N, labels]."""
    count = labels.size(0)
    shape = scores.shape
    # The scores of one sample fill some number of the last axes.
    tails = [product(shape[axis:]) for axis in range(scores.rank)]
    if count not in tails and is_static(shape[1:] or shape):
        raise Invalid(f"the classifier has {count} labels, and scores of the shape {list(shape)}")
    rows = g.Reshape(scores, [-1, count])
    return [g.Gather(labels, g.ArgMax(rows, axis=1, keepdims=0)), rows]
