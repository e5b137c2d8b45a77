"""Rewrites node forms that onnxruntime accepts, and ONNX's specification does not, into the specified ones."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from convert.walker import Call
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import Value, padded

# For each operator, the positions of the inputs that are one number, and may come at any rank.
_SCALARS: dict[str, Sequence[int]] = {
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow"), (0,)),
    **dict.fromkeys(("CumProd", "CumSum", "Trilu"), (1,)),
    **dict.fromkeys(("Clip", "DFT", "Dropout"), (1, 2)),
    "MelWeightMatrix": range(5),
    "Pad": (2,),
    "Range": range(3),
    "STFT": (1, 3),
}
# And of those that are a list, and may come at any rank.
_LISTS: dict[str, Sequence[int]] = {
    **dict.fromkeys(("Compress", "Expand", "Pad", "Upsample"), (1,)),
    "ConstantOfShape": (0,),
    "GroupNormalization": (1, 2),
    "Resize": (1, 2, 3),
    "STFT": (2,),
}
_WITH_LENIENT_INPUTS = {*_SCALARS, *_LISTS, "Split", "Squeeze"}
_POOLS = {"AveragePool", "LpPool", "MaxPool"}
# These attributes count as left out when they are empty.
_EMPTY_IS_DEFAULT = {
    *("auto_pad", "dilations", "kernel_shape", "output_padding", "output_shape", "pads", "strides"),
}


def as_specified(g: OnnxBuilder, call: Call) -> Call:
    op = call.node.op
    if op not in _WITH_LENIENT_INPUTS and _EMPTY_IS_DEFAULT.isdisjoint(call.attributes):
        return call
    inputs = [x if x is None or x.guessed else _input(g, op, position, x) for position, x in enumerate(call.inputs)]
    attributes = _attributes(op, call.attributes)
    if op == "Split" and call.node.version >= 18 and "num_outputs" not in attributes:
        x, sizes, *surplus = padded(inputs, 2)
        if sizes is None or sizes.known_shape == (0,):  # equal parts, as before that attribute
            inputs = [x, None, *surplus]
            attributes["num_outputs"] = len(call.node.outputs)
    return Call(call.node, inputs, attributes)


def _input(g: OnnxBuilder, op: str, position: int, x: Value) -> Value:
    if x.known_shape is None:
        return x
    if position in _SCALARS.get(op, ()) and x.rank and is_static(x.shape) and math.prod(x.static_shape) == 1:
        return g.scalar(x)
    if position in _LISTS.get(op, ()) and x.rank != 1:
        return g.Reshape(x, [-1])
    if op == "STFT" and position == 0 and x.rank == 2:  # a real signal
        return g.unsqueeze(x, [2])
    if op == "Squeeze" and position == 1 and x.const is not None and len(np.unique(x.const)) < x.const.size:
        return g.constant(np.unique(x.const))
    return x


def _attributes(op: str, given: Mapping[str, Any]) -> dict[str, Any]:
    attributes = {name: value for name, value in given.items() if not (name in _EMPTY_IS_DEFAULT and _is_empty(value))}
    pads = attributes.get("pads")
    is_automatic = attributes.get("auto_pad", "NOTSET") != "NOTSET"
    if is_automatic and isinstance(pads, list) and (op in _POOLS or not any(pads)):  # auto_pad prevails
        del attributes["pads"]
    if op == "Squeeze" and isinstance(attributes.get("axes"), list):
        attributes["axes"] = list(dict.fromkeys(attributes["axes"]))
    return attributes


def _is_empty(value: Any) -> bool:
    return isinstance(value, (str, list)) and not value
