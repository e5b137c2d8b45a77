"""How a NeuralNetwork's inputs and outputs are laid out as ONNX tensors, under Core ML's two shape mappings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from convert.formats.coreml.features import is_image
from convert.formats.coreml.schema import Model
from convert.hub.interface import Port, Sizes
from translators.builders.coreml.nn_limits import FIRST_ND_LAYER, MIN_RANK
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value

_LAYER_FIELDS = Model().neuralNetwork.layers.add().DESCRIPTOR.fields_by_name
RECURRENT_LAYERS = {"biDirectionalLSTM", "gru", "simpleRecurrent", "uniDirectionalLSTM"}


def _is_nd(node: Node[Any]) -> bool:
    return node.op in _LAYER_FIELDS and _LAYER_FIELDS[node.op].number >= FIRST_ND_LAYER


def _uses_sequence_axis(node: Node[Any]) -> bool:
    given = node.attributes
    return (
        node.op in {*RECURRENT_LAYERS, "cropResize", "sequenceRepeat"}
        or given.get("sequenceConcat", False)
        or (node.op == "permute" and given.get("axis", [0])[0] != 0)
        or (node.op == "reshape" and len(given.get("targetShape", ())) == 4)
    )


class ShapeMapping:
    """Under the old mapping every blob is [S, B, C, H, W]. Where S is always 1, it is left out."""

    def __init__(
        self, network: Message, features: Sequence[Message], graph: Graph[str], given: Sequence[Sizes], with_batch: bool
    ) -> None:
        self._with_batch = with_batch
        nodes = list(graph.all_nodes())
        self._rank_5_images = not network.imageInputShapeMapping
        rank_5_arrays = not network.arrayInputShapeMapping
        old = (self._rank_5_images if is_image(feature) else rank_5_arrays for feature in features)
        # N-D layers are not valid under the old mapping, so whoever used one meant the shapes as written.
        self.is_old = bool(features) and all(old) and not any(map(_is_nd, nodes))
        declared = [feature.type.multiArrayType.shape for feature in features]
        self._in_full = any(len(sizes) == 5 for sizes in (*given, *declared))  # whether an input has all five axes
        self._needs_channels = any(MIN_RANK.get(node.op, 0) >= 3 for node in nodes)
        self._rank = 5 if self._in_full or any(map(_uses_sequence_axis, nodes)) else 4
        self._reshaped = False
        self._is_one_item = False  # whether an input has no batch of its own, so that the outputs need none
        if self.is_old and self._rank == 4:
            for node in nodes:
                if node.op == "loadConstant":
                    node.attributes["rank"] = 4

    @property
    def has_one_step(self) -> bool:
        return self.is_old and not self._in_full

    def port(self, feature: Message, declared: Port, given: Sizes | None) -> Port:
        """The ONNX input for a feature, at the sizes that the caller gave, if any."""
        sizes = declared.sizes
        if sizes is None or not (is_image(feature) or (self.is_old and len(sizes) in (1, 3))):
            return declared.pinned(given)
        if given is not None and len(given) == 5 and self.is_old:
            return replace(declared, sizes=("S", "N", *sizes, 1, 1)[:5]).pinned(given)
        if not self._with_batch and not is_image(feature) and (given is None or len(given) == len(sizes)):
            self._is_one_item = True
            return declared.pinned(given)
        if not self._with_batch and is_image(feature):
            self._is_one_item = True
        batched = declared.batched("N" if self.is_old and self._with_batch else 1)
        return batched.pinned((1, *given) if given is not None and len(given) == len(sizes) else given)

    def blob(self, g: OnnxBuilder, feature: Message, x: Value) -> Value:
        """An ONNX input, as the layers take it."""
        if not self.is_old:
            return g.unsqueeze(x, [0]) if is_image(feature) and self._rank_5_images else x
        if len(feature.type.multiArrayType.shape) == x.rank == 2 and not self._needs_channels:
            return x
        if x.rank != len(feature.type.multiArrayType.shape) or x.rank <= 2:
            self._reshaped = True
        if x.rank <= 2:
            x = g.unsqueeze(x, [x.rank, x.rank + 1])
        return g.unsqueeze(x, range(self._rank - x.rank))

    def output(self, g: OnnxBuilder, feature: Message, y: Value) -> Value:
        """A blob, without the unit axes that only the mapping gave it."""
        if y.rank == 5 and y.shape[0] == 1 and (self.has_one_step or is_image(feature)):
            y = g.squeeze(y, [0])
        is_vector = len(feature.type.multiArrayType.shape) <= 2 and not is_image(feature)
        if self.has_one_step and self._reshaped and is_vector and y.shape[2:] == (1, 1):
            y = g.squeeze(y, [2, 3])
        if is_image(feature):
            return g.unsqueeze(y, range(4 - y.rank))
        declared_rank = len(feature.type.multiArrayType.shape) or y.rank - 1
        has_batch_of_one = y.rank > 1 and y.rank == declared_rank + 1 and y.shape[0] == 1
        if self.has_one_step and self._is_one_item and has_batch_of_one:
            return g.squeeze(y, [0])
        return y
