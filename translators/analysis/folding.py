"""Constant folding, by ONNX's reference implementation."""

import math
from collections.abc import Sequence

import numpy as np
import onnx

from registry import Array, Invalid
from translators.dims import is_static
from translators.graph import Value, present
from translators.onnx_schema import ELEMENTWISE, REDUCTIONS, RESHAPES

# Left out are random operators, and network layers, whose reference code is slow and covers only some modes.
_FOLDABLE = frozenset(
    {
        *(ELEMENTWISE | REDUCTIONS | RESHAPES),
        *("ArgMax", "ArgMin", "BitCast", "BlackmanWindow", "Compress", "Concat", "ConstantOfShape", "CumSum"),
        *("DequantizeLinear", "DequantizePacked", "DynamicQuantizeLinear", "Expand", "EyeLike", "Gather"),
        *("HammingWindow", "HannWindow", "MatMul", "MelWeightMatrix", "NonZero", "Pack", "QuantizeLinear", "Range"),
        *("ScatterND", "Slice", "Split", "Tile", "TopK", "Transpose", "Trilu", "Unique", "Unpack"),
    }
)
# These stand for their results, however large: no target can compute them later.
_ALWAYS_FOLDED = {"DequantizePacked", "MelWeightMatrix", "Unpack"}
_FREE_ELEMENTS = 1 << 16


def fold(
    proto: onnx.NodeProto, opset: int, inputs: Sequence[Value | None], outputs: Sequence[Value]
) -> list[Array] | None:
    """The outputs' values, unless they depend on the model's inputs or would inflate the model."""
    shapes = [value.static_shape for value in outputs if value.known_shape is not None and is_static(value.shape)]
    if len(shapes) == len(outputs) and all(0 in shape for shape in shapes):
        return [np.zeros(value.static_shape, value.dtype) for value in outputs]
    arrays = [value.const for value in present(inputs) if value.const is not None]
    if proto.op_type not in _FOLDABLE or len(arrays) < len(present(inputs)):
        return None
    grows = sum(map(math.prod, shapes)) > sum(array.size for array in arrays) + _FREE_ELEMENTS
    if grows and proto.op_type not in _ALWAYS_FOLDED:
        return None
    results = evaluate(proto, opset, [value.const if value else None for value in inputs])
    return [result.astype(value.dtype, copy=False) for result, value in zip(results, outputs, strict=True)]


def evaluate(proto: onnx.NodeProto, opset: int, arrays: Sequence[Array | None]) -> list[Array]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and many models have nothing to fold

    feeds = {name: array for name, array in zip(proto.input, arrays, strict=True) if name}
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in ReferenceEvaluator(proto, opsets={"": opset}).run(None, feeds)]
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise Invalid(f"{proto.op_type} fails on its constant inputs: {error.__cause__ or error}") from error
