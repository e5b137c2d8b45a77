"""Constant folding, within limits that keep it from inflating a model. A node beyond them is left to run."""

import math
from collections.abc import Iterable, Sequence
from weakref import WeakValueDictionary

import numpy as np
import onnx

from registry import Array, Invalid
from translators.analysis.evaluation import evaluate
from translators.analysis.packed_folding import fold_packed
from translators.analysis.schema import ELEMENTWISE, REDUCTIONS
from translators.ir.dims import is_absurd, is_static
from translators.ir.graph import Value, present
from translators.ir.large_arrays import converted
from translators.ir.match import RESHAPES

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
_VIEWS = RESHAPES | {"Slice", "Split", "Transpose"}

# All in elements.
_ALWAYS_SMALL = 1 << 10
_MOST_GROWTH_OF_A_NODE = 1 << 16
_FREE_IN_A_MODEL = 1 << 24
_PER_WEIGHT_ELEMENT = 16


class Allowance:
    """How many elements folding may still compute for one model. Each weight that it reads adds to that, once."""

    def __init__(self) -> None:
        self._left = _FREE_IN_A_MODEL
        self._counted: WeakValueDictionary[int, Array] = WeakValueDictionary()

    def spend(self, count: int, sources: Iterable[Array]) -> bool:
        """Takes `count` elements from the allowance, if it has that many once `sources` have added to it."""
        for array in sources:
            if id(array) not in self._counted:
                self._counted[id(array)] = array
                self._left += _PER_WEIGHT_ELEMENT * array.size
        if count > self._left:
            return False
        self._left -= count
        return True

    def note_results(self, arrays: Iterable[Array]) -> None:
        """Marks arrays that folding made, so that they add nothing when a later node reads them."""
        self._counted.update({id(array): array for array in arrays})


def _is_empty(value: Value) -> bool:
    shape = value.known_shape
    return shape is not None and is_static(shape) and 0 in shape


def fold(
    proto: onnx.NodeProto,
    opset: int,
    inputs: Sequence[Value | None],
    outputs: Sequence[Value],
    allowance: Allowance,
) -> list[Array] | None:
    """The outputs' values, unless they depend on the model's inputs or would inflate the model."""
    if all(map(_is_empty, outputs)):
        if any(is_absurd(value.static_shape) for value in outputs):
            raise Invalid(f"its output would have the shape {list(outputs[0].shape)}")
        return [np.zeros(value.static_shape, value.dtype) for value in outputs]
    for value in inputs:
        if value and value.const is None:
            return None
    if (op := proto.op_type) not in _FOLDABLE:
        return None
    shapes = [value.static_shape for value in outputs if value.known_shape is not None and is_static(value.shape)]
    are_shapes_fixed = len(shapes) == len(outputs)
    arrays = [value.const if value else None for value in inputs]
    if are_shapes_fixed and (packed := fold_packed(proto, arrays, outputs)) is not None:
        return packed
    count = sum(map(math.prod, shapes))
    is_limited = count > _ALWAYS_SMALL and op not in _ALWAYS_FOLDED
    if is_limited:
        sources = [value.const for value in set(present(inputs)) if value.const is not None]
        grows = count > sum(array.size for array in sources) + _MOST_GROWTH_OF_A_NODE
        if grows or not allowance.spend(0 if op in _VIEWS else count, sources):
            return None
    results = evaluate(proto, opset, arrays, outputs)
    results = [converted(result, value.dtype) for result, value in zip(results, outputs, strict=True)]
    if is_limited:
        allowance.note_results(results)
    return results
