"""Normalizations that exporters spell out."""

import numpy as np

from convert.hub.passes.fusion.products import is_multiple
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Node, Value
from translators.ir.match import Constant, Match, Matcher, Number, Op

_CENTRED = Op("Sub", "x", Op("ReduceMean", "x", Constant("mean axes"), name="mean"), name="centred")
_VARIANCE = Op("ReduceMean", "squares", Constant("variance axes"), name="variance", alone=True)
_LAYER_NORM = Op("Div", _CENTRED, Op("Sqrt", Op("Add", _VARIANCE, Number(name="epsilon"), alone=True), alone=True))


def _kept_axes(found: Match, mean: str) -> list[int] | None:
    """The axes of that mean, if it keeps them."""
    if not found.node(mean).attributes.get("keepdims", 1):
        return None
    return sorted(found[mean].axis(axis) for axis in found.array(f"{mean} axes").tolist())


def layer_norm(g: OnnxBuilder, matcher: Matcher, _: Node[Value], y: Value) -> Value | None:
    if (found := matcher.match(_LAYER_NORM, y)) is None:
        return None
    x, axes = found["x"], _kept_axes(found, "mean")
    if not axes or axes != _kept_axes(found, "variance") or axes != list(range(x.rank - len(axes), x.rank)):
        return None
    if not is_multiple(matcher, found["squares"], found["centred"], 1, 2):
        return None
    sizes = [dim for axis in axes if isinstance(dim := x.shape[axis], int)]
    scale = np.ones(sizes if len(sizes) == len(axes) else 1, FLOAT)
    return g.LayerNormalization(x, scale, axis=axes[0], epsilon=found.number("epsilon"))
