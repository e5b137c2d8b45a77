"""Types and symbolic shapes: ONNX's own inference, sharpened by what is known of shape tensors.

Sizes found here are folded into the model, so a rule states only what holds for every input.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import zip_longest
from typing import Any

import onnx

from registry import Invalid
from translators.analysis.elements import elements_of
from translators.analysis.onnx_inference import ask_onnx
from translators.analysis.schema import REDUCTIONS
from translators.analysis.slices import clamp_slice
from translators.ir.dims import Dim, Shape, Symbol, broadcast, is_static, product, quotient, unknown, unknown_shape
from translators.ir.graph import DType, Value, padded

Inputs = Sequence[Any]  # Values, with None for omitted ones; each rule knows which its operator requires
Rule = Callable[[Inputs, Mapping[str, Any]], Sequence[Dim | None] | None]

_END_OF_AXIS = 2**31 - 1  # exporters spell "to the end" with this or any larger number
_BROADCASTING = {
    *("Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mod"),
    *("Mul", "Or", "Pow", "Sub", "Sum", "Where", "Xor"),
}
_KEEP_RANK = {"CenterCropPad", "CumSum", "Pad", "Resize", "Slice", "Split", "Tile", "TopK", "Trilu"}
_SPLIT_INTO_HEADS = {"Attention", "LinearAttention", "RotaryEmbedding"}
_MOST_AXES = 64  # as in NumPy


def infer(
    proto: onnx.NodeProto, opset: int, inputs: Inputs, attributes: Mapping[str, Any]
) -> list[tuple[DType, Shape | None]]:
    """The type and shape of each output. `attributes` includes the defaults."""
    if attributes.get("ceil_mode") and attributes["auto_pad"] != "NOTSET":
        proto = _without(proto, "ceil_mode")  # by the specification it changes nothing then, but ONNX rounds up
    results = ask_onnx(proto, opset, inputs)
    if proto.op_type in _SPLIT_INTO_HEADS:
        results = [(dtype, _without_false_zeros(shape, inputs)) for dtype, shape in results]
    if proto.op_type == "ConvTranspose" and (attributes.get("output_shape") or "SAME" in attributes["auto_pad"]):
        return [(results[0][0], _stated_output_shape(inputs, attributes))]
    if all(shape is not None and is_static(shape) for _, shape in results):
        return results
    op = proto.op_type
    found: Sequence[Dim | None] | None
    if not inputs or any(value is not None and value.known_shape is None for value in inputs):
        found = _target_rank(inputs[1]) if op == "Reshape" else None
    elif op in _RULES:
        found = _RULES[op](inputs, attributes)
    elif op in _KEEP_RANK or (op in REDUCTIONS and attributes["keepdims"]):
        found = [None] * inputs[0].rank
    else:
        found = None
    return [(dtype, _merge(shape, found)) for dtype, shape in results]


def _without_false_zeros(shape: Shape | None, inputs: Inputs) -> Shape | None:
    """ONNX's inference takes a dynamic width for 0 when it divides that into heads."""
    input_shapes = [x.known_shape or () for x in inputs if x is not None]
    if shape is None or all(map(is_static, input_shapes)):
        return shape
    return tuple(unknown() if size == 0 else size for size in shape)


def _stated_output_shape(inputs: Inputs, attributes: Mapping[str, Any]) -> Shape | None:
    """The output shape of a ConvTranspose with `output_shape` or SAME padding, where ONNX's inference gets it wrong."""
    x, w = inputs[:2]
    if x.known_shape is None or w.known_shape is None:
        return None
    strided = [product(pair) for pair in zip(x.shape[2:], attributes.get("strides") or [1] * x.rank, strict=False)]
    sizes = attributes.get("output_shape") or strided
    channels = product([w.shape[1], attributes["group"]])
    spatial_rank = x.rank - 2
    return (x.shape[0], channels, *sizes[-spatial_rank:])


def _without(proto: onnx.NodeProto, name: str) -> onnx.NodeProto:
    kept = [attribute for attribute in proto.attribute if attribute.name != name]
    return onnx.NodeProto(op_type=proto.op_type, input=proto.input, output=proto.output, attribute=kept)


def _merge(shape: Shape | None, found: Sequence[Dim | None] | None) -> Shape | None:
    """ONNX's `shape`, with each size that it left open replaced by the one that a rule `found`, if any."""
    if found is None:
        return shape
    pairs = zip(unknown_shape(len(found)) if shape is None else shape, found, strict=True)
    return tuple(dim if isinstance(dim, int) or better is None else better for dim, better in pairs)


def _target_rank(target: Value) -> list[Dim | None] | None:
    """A None for each entry of a 1-D tensor of sizes, if its length is known."""
    length = target.known_shape[0] if target.known_shape else None
    if not isinstance(length, int):
        return None
    if length > _MOST_AXES:
        raise Invalid(f"its output would have {length} axes")
    return [None] * length


def _sizes(target: Value) -> list[Dim | None] | None:
    """The entries of a 1-D tensor of sizes, as far as they are known."""
    elements = elements_of(target)
    return _target_rank(target) if elements is None else list(elements.flat)


def _reshape(inputs: Inputs, attributes: Mapping[str, Any]) -> Sequence[Dim | None] | None:
    x, sizes = inputs[0], _sizes(inputs[1])
    if sizes is None:
        return None
    # Unless `allowzero` is set, a 0 keeps the input's size on that axis.
    dims: list[Any] = [
        x.shape[x.axis(i)] if size == 0 and not attributes["allowzero"] else size for i, size in enumerate(sizes)
    ]
    open_axes = [i for i, dim in enumerate(dims) if dim is None or dim == -1]
    rest = product(dim for i, dim in enumerate(dims) if i not in open_axes)
    for i in open_axes:
        dims[i] = quotient(product(x.shape), rest) if len(open_axes) == 1 else None
    return dims


def _flatten(inputs: Inputs, attributes: Mapping[str, Any]) -> Sequence[Dim | None]:
    shape, axis = inputs[0].shape, attributes["axis"]
    return [product(shape[:axis]), product(shape[axis:])]


def _together(*shapes: Sequence[Dim | None]) -> list[Dim | None]:
    """The shape to which these broadcast."""
    columns = zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return [reduce(broadcast, column) for column in columns][::-1]


def _expand(inputs: Inputs, _: Mapping[str, Any]) -> Sequence[Dim | None] | None:
    sizes = _sizes(inputs[1])
    return None if sizes is None else _together(inputs[0].shape, sizes)


def _mat_mul(inputs: Inputs, _: Mapping[str, Any]) -> Sequence[Dim | None] | None:
    a, b = (x.shape for x in inputs)
    return [*_together(a[:-2], b[:-2]), a[-2], b[-1]] if min(len(a), len(b)) > 1 else None


def _tile(inputs: Inputs, _: Mapping[str, Any]) -> Sequence[Dim | None]:
    shape = inputs[0].shape
    repeats = _sizes(inputs[1]) or [None] * len(shape)
    return [None if count is None else product([dim, count]) for dim, count in zip(shape, repeats, strict=True)]


def _range(inputs: Inputs, _: Mapping[str, Any]) -> Sequence[Dim | None]:
    operands = [elements_of(value) for value in inputs]
    start, limit, delta = (None if known is None else known.item() for known in operands)
    return [limit if start == 0 and delta == 1 and isinstance(limit, Symbol) else None]


def _slice(inputs: Inputs, _: Mapping[str, Any]) -> Sequence[Dim | None]:
    x, starts, ends, axes, steps = padded(inputs, 5)
    begins = _sizes(starts)
    if begins is None or (axes is not None and axes.const is None):
        return [None] * x.rank
    count = len(begins)
    dims: list[Dim | None] = list(x.shape)
    sliced = range(count) if axes is None else axes.const.ravel().tolist()
    unknowns = [None] * count
    stops = _sizes(ends) or unknowns
    strides = [1] * count if steps is None else _sizes(steps) or unknowns
    for axis, start, end, step in zip(sliced, begins, stops, strides, strict=True):
        dims[axis] = _sliced_size(dims[axis], start, end, step)
    return dims


def _sliced_size(dim: Dim | None, start: Dim | None, end: Dim | None, step: Dim | None) -> Dim | None:
    if isinstance(start, int) and isinstance(end, int):
        if isinstance(dim, int) and isinstance(step, int):
            return len(range(dim)[slice(*clamp_slice(dim, start, end, step))])
        if step == 1 and _is_always_empty(start, end):
            return 0
    is_all_forwards = start == 0 and step == 1 and (end == dim or (isinstance(end, int) and end >= _END_OF_AXIS))
    is_all_backwards = start == -1 and step == -1 and isinstance(end, int) and end <= -_END_OF_AXIS
    return dim if is_all_forwards or is_all_backwards else None


def _is_always_empty(start: int, end: int) -> bool:
    """Whether a forward slice with these bounds takes nothing from an axis of any size."""
    count_from_same_end = (start < 0) == (end < 0)
    return end == 0 or (count_from_same_end and start >= end)


def _pad(inputs: Inputs, _: Mapping[str, Any]) -> Sequence[Dim | None]:
    x, pads = inputs[0], _sizes(inputs[1])
    if pads is None or len(inputs) > 3:
        return [None] * x.rank
    return [dim if pads[i] == pads[i + x.rank] == 0 else None for i, dim in enumerate(x.shape)]


def _resize(inputs: Inputs, attributes: Mapping[str, Any]) -> Sequence[Dim | None]:
    x, _, scales, sizes = padded(inputs, 4)
    dims: list[Dim | None] = list(x.shape)
    axes = attributes.get("axes") or range(x.rank)
    found: Sequence[Any] | None = None
    if sizes is not None and attributes["keep_aspect_ratio_policy"] == "stretch":
        found = _sizes(sizes)
    elif scales is not None and attributes["coordinate_transformation_mode"] != "tf_crop_and_resize":
        pairs = zip(axes, _sizes(scales) or [None] * len(axes), strict=True)
        found = [None if scale is None else product([x.shape[axis], scale]) for axis, scale in pairs]
    for axis, dim in zip(axes, found or [None] * len(axes), strict=True):
        dims[axis] = dim
    return dims


_RULES: dict[str, Rule] = {
    **dict.fromkeys(_BROADCASTING, lambda inputs, _: _together(*(x.shape for x in inputs))),
    "MatMul": _mat_mul,
    "ConstantOfShape": lambda inputs, _: _sizes(inputs[0]),
    "Expand": _expand,
    "Flatten": _flatten,
    "MaxUnpool": lambda inputs, _: _sizes(inputs[2]) if len(inputs) > 2 else None,
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow"), lambda *_: [None]),
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Tile": _tile,
}
