"""The phase of a Fourier transform's bins, as PyTorch spells out `atan2`, at the two points where rounding decides it.

A target computes the transform as a matrix product, whose rounding is not that of the source's runtime.
"""

import math
from collections.abc import Callable
from functools import partial

from convert.hub.passes.rewrite import rewrite
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value, padded, present
from translators.ir.match import RESHAPES, Number, Op, behind, made_by, match, number_of

_Rule = Callable[[OnnxBuilder, Node[Value]], list[Value] | None]

_FOURIER = {"DFT", "STFT"}
_ANY_TRANSFORM = _FOURIER | {"Conv", "MatMul"}  # as exporters write one that ONNX's operators do not suit
_SELECTING = RESHAPES | {"Cast", "Gather", "Slice", "Transpose"}
_ARCTANGENT = Op("Atan", Op("Div", "imaginary", "real"))
_LEFT_HALF = Op(
    "Where",
    Op("Greater", "imaginary", Number(0)),
    Op("Add", _ARCTANGENT, Number(math.pi)),
    Op("Sub", _ARCTANGENT, Number(math.pi)),
)


def settle_phases(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    if not graph.has("Atan"):
        return graph
    changes: dict[str, str] = {}  # each with the first node that it applies to

    def rule(node: Node[Value], change: str, replacement: _Rule) -> list[Value] | None:
        if results := replacement(g, node):
            changes.setdefault(change, node.origin[1])
        return results

    graph = rewrite(g, graph, partial(rule, change="pi, not -pi, for a negative real bin", replacement=_on_the_cut))
    graph = rewrite(g, graph, partial(rule, change="0, not NaN, for an empty bin", replacement=_without_nan))
    if changes:
        described = " and ".join(f"{change} (node {name!r})" for change, name in changes.items())
        g.warn(f"a spectrum's phase follows atan2 where rounding would decide it: it is {described}")
    return graph


def _on_the_cut(g: OnnxBuilder, node: Node[Value]) -> list[Value] | None:
    """A negative mean has the phase +π in PyTorch, and -π as it is exported.

    Unless the length is a power of two, onnxruntime's rounding leaves a positive imaginary part, and so gives +π too.
    """
    found = match(_LEFT_HALF, node.outputs[0])
    if found is None or (transform := _behind(found["imaginary"], _FOURIER)) is None:
        return None
    if (length := _length(transform)) is None or length.bit_count() == 1:
        return None
    return [g.Where(g.GreaterOrEqual(found["imaginary"], 0), *present(node.inputs)[1:])]


def _without_nan(g: OnnxBuilder, node: Node[Value]) -> list[Value] | None:
    """In silence both parts of a bin are rounding errors, and may both be 0. Its phase is then 0, as in `atan2`."""
    found = match(_ARCTANGENT, node.outputs[0])
    if found is None or not all(_behind(found[part], _ANY_TRANSFORM) for part in ("real", "imaginary")):
        return None
    real, imaginary = found["real"], found["imaginary"]
    return [g.Atan(imaginary / g.Where(g.And(g.Equal(real, 0), g.Equal(imaginary, 0)), 1, real))]


def _behind(x: Value, ops: set[str]) -> Node[Value] | None:
    return made_by(behind(x, _SELECTING)[-1], ops)


def _length(transform: Node[Value]) -> int | None:
    if transform.op == "STFT":
        _, _, window, given = padded(transform.inputs, 4)
        own = window and window.known_shape and window.shape[0]
    else:
        x, given, axis = padded(transform.inputs, 3)
        position = number_of(axis) if axis else -2
        own = x.shape[int(position)] if x.known_shape and position is not None else None
    length = number_of(given) if given else own
    return int(length) if isinstance(length, int | float) else None
