"""An op's arguments, held against its definition once, before its translator reads them."""

import math
from collections.abc import Mapping, Sequence

from registry import Invalid
from translators.ir.dims import is_static
from translators.ir.graph import Value

_TEXT_ENDINGS = ("activation", "direction", "equation", "mode", "type")
_IMAGES = {"x": (4,)}
_RECURRENT = {
    "x": (3,),
    **dict.fromkeys(("initial_h", "initial_c", "weight_ih", "weight_hh", "weight_ih_back", "weight_hh_back"), (2,)),
    **dict.fromkeys(("bias", "bias_back", "input_bias", "peephole", "peephole_back"), (1,)),
}
_QUANTIZING = {"scale": (0, 1), "zero_point": (0, 1)}
_WINDOWED = {"x": (3, 4, 5), "weight": (3, 4, 5)}

_RANKS: dict[str, Mapping[str, Sequence[int]]] = {
    **dict.fromkeys(("batch_to_space", "crop", "pixel_unshuffle", "space_to_batch"), _IMAGES),
    **dict.fromkeys(("gru", "lstm", "rnn"), _RECURRENT),
    **dict.fromkeys(("avg_pool", "conv", "conv_transpose", "l2_pool", "max_pool"), _WINDOWED),
    **dict.fromkeys(("dequantize", "quantize"), _QUANTIZING),
    "affine": {"x": (4,), "transform_matrix": (2,)},
    "crop_resize": {"x": (4,), "roi": (5,), "boxes": (2,)},
    "resample": {"x": (4,), "coordinates": (4,)},
}
_COUNTS: dict[str, Mapping[str, int]] = {
    "batch_to_space": {"block_shape": 2, "crops": 4},
    "crop": {"crop_height": 2, "crop_width": 2},
    **{op: {"value": 1} for op in ("fill", "fill_like")},
    "space_to_batch": {"block_shape": 2, "paddings": 4},
}
_SLICES = {"slice_by_index", "slice_by_size", "slice_update"}
_FOR_EACH_AXIS = ("begin", "end", "size", "stride", "begin_mask", "end_mask", "squeeze_mask")
_POSITIVE = {"block_shape", "block_size", "dilations", "downscale_factor", "groups", "kernel_sizes", "strides"}
_WINDOW_SIZES = {"local_response_norm", "sliding_windows"}  # elsewhere a size may be -1
_GATES = {"rnn": 1, "gru": 3, "lstm": 4}


def check_arguments(op: str, names: Sequence[str], values: Sequence[Value | None]) -> None:
    given = {
        name: x for name, x in zip(names, values, strict=True) if x and not x.guessed and x.known_shape is not None
    }
    counts = _COUNTS.get(op, {})
    if op in _SLICES and "x" in given:
        counts = dict.fromkeys(_FOR_EACH_AXIS, given["x"].rank)
    if op in ("dequantize", "quantize"):
        _check_channels(given)
    for name, x in given.items():
        if x.const is not None and x.dtype.kind == "O" and op != "classify" and not name.endswith(_TEXT_ENDINGS):
            raise Invalid(f"input {name!r} is text")
        if x.rank not in _RANKS.get(op, {}).get(name, (x.rank,)):
            raise Invalid(f"input {name!r} cannot have the shape {list(x.shape)}")
        if name in counts and is_static(x.shape) and math.prod(x.static_shape) != counts[name]:
            raise Invalid(f"input {name!r} needs {counts[name]} entries, and has the shape {list(x.shape)}")
        is_positive = name in _POSITIVE or (name == "size" and op in _WINDOW_SIZES)
        if is_positive and x.const is not None and not (x.const > 0).all():
            raise Invalid(f"input {name!r} must be positive")
        if op in _GATES and ("weight" in name or "bias" in name) and x.size(0) % _GATES[op]:
            raise Invalid(f"input {name!r}, of the shape {list(x.shape)}, does not hold {_GATES[op]} gates")


def _check_channels(given: Mapping[str, Value]) -> None:
    """A scale and a zero point are each one number, or one for each channel of the input."""
    vectors = [given[name] for name in _QUANTIZING if name in given and given[name].rank == 1]
    if vectors and "input" in given and not given["input"].rank:
        raise Invalid("it has a scale or a zero point for each channel, and its input has no axes")
    if len({x.shape for x in vectors} - {(1,)}) > 1:
        raise Invalid("its scale and its zero point differ in length")
