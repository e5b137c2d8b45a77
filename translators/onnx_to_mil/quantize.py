"""Quantized activations. Whatever these rules leave is computed in floats."""

from typing import Any

import numpy as np

from registry import onnx_to_mil
from translators.analysis.quantized import Levels, levels_of, quantizer_of
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.mil_limits import QUANTIZE_SINCE
from translators.ir.graph import FLOAT, HALF, INT32, DType, Value, present

_IGNORED = dict.fromkeys(("axis", "block_size", "output_dtype"), "it is read from the node, or else the rule declines")


@onnx_to_mil("DequantizeLinear", ignore=_IGNORED)
def dequantize(g: MilBuilder, x: Value, _scale: Value, _zero: Value | None = None) -> Value | None:
    """Writes this node and its QuantizeLinear as the pair of ops that the Neural Engine can compute in integers."""
    assert g.node is not None
    if g.ios < QUANTIZE_SINCE or (quantizer := quantizer_of(g.node)) is None:
        return None
    before, after = levels_of(quantizer), levels_of(g.node)
    assert before is not None and after is not None
    dtype = g.precision if g.node not in g.float32_nodes else FLOAT
    source = g.variable_of(present(quantizer.inputs)[0])
    source = g.cast(source, _float_type(before, source.dtype if dtype == HALF else FLOAT))
    arguments = {"input": source, "output_dtype": g.text(x.dtype.name), **_arguments(g, before, source.dtype)}
    (codes,) = g.write("quantize", arguments, [g.variable(x.dtype, source.shape)])
    result = g.variable(_float_type(after, dtype), source.shape)
    return g.write("dequantize", {"input": codes, **_arguments(g, after, result.dtype)}, [result])[0]


def _float_type(levels: Levels, wanted: DType) -> DType:
    """`wanted` if float16 holds the scale and all 256 levels, and otherwise float32."""
    limits = np.finfo(HALF)
    fits = levels.scale.min() >= limits.smallest_normal and levels.scale.max() * 255 <= limits.max
    return wanted if fits else FLOAT


def _arguments(g: MilBuilder, levels: Levels, dtype: DType) -> dict[str, Any]:
    arguments = {"scale": g.cast(levels.scale, dtype), "zero_point": g.cast(levels.zero, levels.zero.dtype)}
    return arguments if levels.axis is None else {**arguments, "axis": g.cast(levels.axis, INT32)}
