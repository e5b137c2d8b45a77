"""A spelled-out RMS norm as one node, for a target that has a form of it without the squares."""

from collections.abc import Callable

import numpy as np

from convert.hub.float16.exponentials import reduced_axes
from convert.hub.float16.numbers import is_float
from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.dims import is_static
from translators.ir.graph import Graph, Node, Value
from translators.ir.match import Either, Matcher, Number, Op, Pattern, Through

_SQUARES = Either(Op("Pow", "squared", Number(2)), Op("Mul", "squared", "squared"))
_MEAN = Op("ReduceMean", _SQUARES, name="mean")
_VARIANCE = Op("Add", _MEAN, Number(name="epsilon"))


def _cast(pattern: Pattern) -> Pattern:
    return Through(pattern, {"Cast"})


# Core ML's `rsqrt` reads back with an epsilon of its own.
_GUARDED = Either(_VARIANCE, Op("Add", _VARIANCE, Number(name="second epsilon")))
_ROOT = Either(Op("Sqrt", _GUARDED), Op("Pow", _GUARDED, Number(0.5)))
_INVERSE = Either(Op("Reciprocal", _ROOT), Op("Div", Number(1), _ROOT), Op("Pow", _GUARDED, Number(-0.5)))
_RMS_NORM = Either(Op("Div", "x", _cast(_ROOT)), Op("Mul", "x", _cast(_INVERSE)))


def gather_rms_norms(g: OnnxBuilder, graph: Graph[Value], is_apart: Callable[[Node[Value]], bool]) -> Graph[Value]:
    if not graph.has("Div", "Mul"):
        return graph
    matcher = Matcher(graph, is_apart)

    def uncast(x: Value) -> Value:
        return [earlier for earlier in matcher.behind(x, {"Cast"}) if is_float(earlier)][-1]

    def rule(node: Node[Value]) -> list[Value] | None:
        found = matcher.match(_RMS_NORM, y := node.outputs[0]) if node.op in ("Div", "Mul") else None
        if found is None or y is None or not is_float(y) or not is_float(found["squared"]):
            return None
        x, mean = found["x"], found.node("mean")
        if uncast(x) is not uncast(found["squared"]) or x.known_shape != y.known_shape:
            return None
        axes = reduced_axes(mean)
        if not axes or axes != list(range(axes[0], x.rank)) or not mean.attributes.get("keepdims", 1):
            return None
        if not is_static(x.shape[-1:]):  # the other form splits this axis
            return None
        epsilon = sum(found.number(name) for name in ("epsilon", "second epsilon") if found.get(name))
        return [g.RMSNormalization(x, np.ones(1, x.dtype), axis=axes[0], epsilon=epsilon)]

    return remove_dead_code(rewrite(g, graph, rule))
