"""Sizes that MXNet infers backwards, as in the start state `zeros(shape=(0, H))` of a recurrent network.

Such an axis is open. It is built with size 1, all its entries being alike, until a node ties it to another tensor.
"""

from collections.abc import Hashable

from convert.formats.mxnet.input_needs import KEEP_SHAPE
from convert.walker import Call
from registry import UnknownShape
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, present
from translators.mxnet_to_onnx.aliases import canonical
from translators.mxnet_to_onnx.arithmetic import SAME_SHAPE
from translators.mxnet_to_onnx.generate import FILLS, open_axes

_ROW_BY_ROW = {"BatchNorm", "Convolution", "Deconvolution", "FullyConnected", "LayerNorm", "Pooling", "SliceChannel"}
_REMEDY = "give the node that makes that tensor its whole shape, or make the tensor an input"


class OpenSizes:
    def __init__(self, g: OnnxBuilder, graph: Graph[str]) -> None:
        self._g = g
        graphs = [graph, *(subgraph for node in graph.all_nodes() for subgraph in node.subgraphs)]
        self._outputs = {key for each in graphs for key in each.outputs}
        self._open: dict[Hashable, set[int]] = {}

    def settle(self, call: Call) -> None:
        """Expands the call's inputs along the open axes that it ties, and notes those that stay open."""
        node = call.node
        if canonical(node.op) in FILLS:
            axes = set(open_axes(node.attributes.get("shape") or (), node.defaults["numpy_shapes"]))
        elif any(key in self._open for key in node.inputs):
            axes = self._after(call, [self._open.get(key, set()) for key in node.inputs])
        else:
            return
        if not axes:
            return
        if not self._outputs.isdisjoint(node.outputs):
            raise UnknownShape(f"the size of axis {min(axes)} of its output is not given", _REMEDY)
        self._open |= dict.fromkeys(present(node.outputs), axes)

    def _after(self, call: Call, axes: list[set[int]]) -> set[int]:
        """The open axes of the call's outputs, where `axes` has those of each input."""
        op = canonical(call.node.op)
        given, inputs = call.attributes, present(call.inputs)
        if op == "RNN" and not axes[0] and set().union(*axes) == {1}:
            return set()  # its translator expands the states to the batch
        if op in SAME_SHAPE or op == "stack" or (op == "where" and inputs[0].rank == inputs[-1].rank):
            left = self._tie(call, axes)
            if not (left and op == "stack"):
                return left
        elif op in ("Concat", "_npi_concatenate"):
            if inputs[0].axis(given.get("dim", 1)) not in set().union(*axes):
                return self._tie(call, axes)
        elif not any(axes[1:]):
            mixes_rows = given.get("axis") is not None and inputs[0].axis(given["axis"]) == 0
            if op in KEEP_SHAPE or (op in _ROW_BY_ROW and axes[0] == {0} and not mixes_rows):
                return axes[0]
        raise UnknownShape("one of its inputs has a size that the file leaves for MXNet to infer", _REMEDY)

    def _tie(self, call: Call, axes: list[set[int]]) -> set[int]:
        """Expands each input along its open axes to the size of another's. Returns those that are open in all."""
        g = self._g
        pairs = list(zip(present(call.inputs), axes, strict=True))
        for position, (x, own) in enumerate(pairs):
            sizes = {axis: g.dim(other, axis) for other, theirs in pairs for axis in own - theirs}
            if sizes:
                call.inputs[position] = g.Expand(x, [sizes.get(axis, 1) for axis in range(x.rank)])
        return set.intersection(*axes)
