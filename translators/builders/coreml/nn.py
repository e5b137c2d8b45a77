"""The Core ML NeuralNetwork builder."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from registry import Array, Unsupported
from translators.analysis.values import is_sentinel
from translators.builders.base import Builder
from translators.builders.coreml.layers import Layers
from translators.builders.coreml.nn_limits import LARGEST_EXACT_INTEGER, LARGEST_SAFE_DIMENSION, check_layer
from translators.ir.dims import unknown_shape
from translators.ir.graph import FLOAT, Graph, Node, Value, is_integer, present
from translators.ir.large_arrays import converted

Operand = Value | Array | float | Sequence[float]


class NeuralNetworkBuilder(Builder, Layers):
    """`g.softmaxND(x, axis=1)` emits that layer, with its parameters named as in NeuralNetwork.proto.

    A nested message is a dict, and weights are an array. The output has the highest rank of the inputs, unless `rank`
    is given. Translators receive the ONNX graph's own values, with their types and shapes; the builder knows each one's
    blob, which is a float tensor, and of shape [1] for a scalar.
    """

    largest_integer = LARGEST_EXACT_INTEGER

    def __init__(self) -> None:
        super().__init__()
        self._blobs: dict[Value, Value] = {}

    def layer(self, kind: str, /, *inputs: Operand, rank: int | None = None, **parameters: Any) -> Value:
        blobs = [self.blob(x) for x in inputs]
        return self.multi(kind, [max(x.rank for x in blobs) if rank is None else rank], *blobs, **parameters)[0]

    def multi(self, kind: str, ranks: Sequence[int], /, *inputs: Operand, **parameters: Any) -> list[Value]:
        outputs = [self.variable(rank) for rank in ranks]
        self.write(kind, inputs, outputs, parameters)
        return outputs

    def write(self, kind: str, inputs: Sequence[Operand], outputs: Sequence[Value], parameters: dict[str, Any]) -> None:
        blobs = [self.blob(x) for x in inputs]
        settings = {name: value for name, value in parameters.items() if value is not None}
        check_layer(kind, [x.rank for x in blobs], [x.rank for x in outputs], settings)
        self.record(Node(kind, list(blobs), list(outputs), settings, self.origin))

    def variable(self, rank: int) -> Value:
        return Value(FLOAT, unknown_shape(max(rank, 1)))

    def input(self, x: Value) -> Value:
        return self.variable(x.rank)

    def blob(self, x: Operand) -> Value:
        if not isinstance(x, Value):
            x = self.constant(np.asarray(x))
        if x.const is not None and x not in self._blobs:
            blob = Value(FLOAT, x.shape or (1,), np.atleast_1d(as_floats(x.const)), x.name)
            self._blobs[x] = self._blobs[blob] = blob
        return self._blobs.get(x, x)

    def adopt(self, key: Hashable, value: Value) -> Value:
        assert isinstance(key, Value), "this builder takes graphs that the ONNX builder made"
        if value is key:
            return key
        blob = self._blobs[key] = self.blob(value)
        blob.name = blob.name or key.name
        if any(isinstance(dim, int) and dim > LARGEST_SAFE_DIMENSION for dim in key.known_shape or ()):
            self.warn(
                f"a tensor has a dimension above {LARGEST_SAFE_DIMENSION}; such models have failed to load on devices"
            )
        return key

    def stand_in(
        self, node: Node[Any], _inputs: Sequence[Value | None], _problem: Unsupported
    ) -> Sequence[Value | None]:
        for key in present(node.outputs):
            self._blobs[key] = self.variable(len(key.known_shape or ()))
        return node.outputs

    # Shorthands.

    def activation(self, kind: str, x: Operand, **parameters: Any) -> Value:
        return self.layer(f"activation.{kind}", x, **parameters)

    def affine(self, x: Operand, alpha: float = 1.0, beta: float = 0.0) -> Value:
        return self.activation("linear", x, alpha=alpha, beta=beta)

    def unary(self, kind: str, x: Operand, alpha: float = 1.0) -> Value:
        return self.layer("unary", x, type=kind, alpha=alpha, scale=1.0, epsilon=1e-45)  # 0 would mean 1e-6

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        return self.expandDims(x, axes=list(axes), rank=self.blob(x).rank + len(axes)) if axes else x

    def squeeze(self, x: Value, axes: Sequence[int]) -> Value:
        """A blob cannot be a scalar, so one axis always stays."""
        rank = self.blob(x).rank
        axes = list(axes)[: rank - 1]
        return self.layer("squeeze", x, axes=axes, rank=rank - len(axes)) if axes else x

    def truncate(self, x: Value) -> Value:
        return self.whereBroadcastable(self.greaterThan(x, alpha=0.0), self.floor(x), self.ceil(x))

    def assign(self, variable: Value, x: Operand) -> None:
        self.write("copy", [x], [variable], {})

    def network(self, emit: Callable[[], object]) -> Graph[Value]:
        """The layers that `emit` emits, for a branch or a loop."""

        def without_outputs() -> list[Value]:
            emit()
            return []

        return self.subgraph(without_outputs)


def as_floats(array: Array) -> Array:
    """A constant as Core ML stores it."""
    if not array.size:
        raise Unsupported("it works on an empty tensor, which Core ML cannot hold")
    if array.dtype.kind in "OSUc":
        raise Unsupported("it works on text or complex numbers, and a Core ML network holds only real ones")
    with np.errstate(over="ignore"):
        floats = converted(array, FLOAT)
    if is_integer(array.dtype) and array.dtype.itemsize >= 4:
        large = [int(number) for number in array[np.abs(floats) >= LARGEST_EXACT_INTEGER]]
        inexact = [number for number in large if int(np.float32(number)) != number and not is_sentinel(number)]
        if inexact:
            raise Unsupported(f"it works on the integer {inexact[0]}, which Core ML's float32 cannot hold exactly")
    elif array.dtype == np.float64 and (np.isinf(floats) & np.isfinite(array)).any():
        raise Unsupported("it has a float64 constant beyond the range of Core ML's float32")
    return floats
