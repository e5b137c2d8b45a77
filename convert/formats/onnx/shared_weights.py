"""One copy of a weight that folding has left in several layouts, such as an embedding tied to an output layer."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.deferred import Deferred
from translators.ir.graph import Graph, Value, present
from translators.ir.large_arrays import stored_order, view_key

_LARGEST_COPIED = 1 << 10  # elements


def share_weights(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    """The first layout is stored, and nodes make the others from it. Runtimes fold those as they load the model."""
    nodes = list(graph.all_nodes())
    stored: dict[Hashable, Value] = {}
    derived: dict[Value | None, Value] = {}

    def emit() -> list[Value]:
        for node in nodes:
            for x in present(node.inputs):
                if x in derived or not (key := _memory(x)):
                    continue
                first = stored.setdefault(key, x)
                if first is not x:
                    g.origin = node.origin
                    derived[x] = _laid_out(g, first, x)
            node.inputs = [derived.get(x, x) for x in node.inputs]
        return []

    graph.nodes = [*g.subgraph(emit).nodes, *graph.nodes]
    return graph


def _memory(x: Value) -> Hashable:
    """Returns a key that all transpositions and reshapes of one large array share, or None for any other value."""
    if x.const is None or x.const.size <= _LARGEST_COPIED or x.dtype.kind != "f":
        return None
    if isinstance(x.const, Deferred):  # packed weights are shared as they are stored
        return None
    plain = x.const.transpose(stored_order(x.const))
    return view_key(plain.reshape(-1)) if plain.flags.c_contiguous else None


def _laid_out(g: OnnxBuilder, x: Value, like: Value) -> Value:
    def unfolded(op: str, inputs: list[Value], shape: list[Any], **attributes: Any) -> Value:
        y = g.variable(x.dtype, tuple(shape))
        g.attach(op, inputs, [y], attributes)
        return y

    def transposed(y: Value, perm: list[int]) -> Value:
        return y if perm == sorted(perm) else unfolded("Transpose", [y], [y.shape[axis] for axis in perm], perm=perm)

    assert x.const is not None and like.const is not None
    order = stored_order(like.const)
    sizes = [like.shape[axis] for axis in order]
    y = transposed(x, stored_order(x.const))
    if list(y.shape) != sizes:
        y = unfolded("Reshape", [y, g.value(sizes)], sizes)
    return transposed(y, np.argsort(order).tolist())
