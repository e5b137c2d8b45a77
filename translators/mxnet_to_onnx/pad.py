from typing import Literal

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Size, Value
from translators.mxnet_to_onnx.arguments import Ints
from translators.mxnet_to_onnx.numbers import scalar_like


def _widths(x: Value, pad_width: Ints) -> dict[int, tuple[int, int]]:
    if len(pad_width) != 2 * x.rank:
        raise Invalid(f"pad_width={list(pad_width)} does not have two entries for each axis of {list(x.shape)}")
    return dict(enumerate(zip(pad_width[::2], pad_width[1::2], strict=True)))


@mxnet_to_onnx("Pad")
def pad(
    g: OnnxBuilder,
    x: Value,
    *,
    mode: Literal["constant", "edge", "reflect"],
    pad_width: Ints,
    constant_value: float = 0.0,
) -> Value:
    fill = scalar_like(g, constant_value, x.dtype) if mode == "constant" and constant_value else None
    return g.pad(x, _widths(x, pad_width), fill, mode)


def _mirrored(g: OnnxBuilder, places: Value, size: Size, repeats_edge: bool) -> Value:
    """Places outside an axis, folded back into it. ONNX's own reflection cannot be wider than the axis."""
    period = g.maximum(2 * size if repeats_edge else 2 * (size - 1), 1)
    forwards = g.Mod(places, period)
    backwards = period - 1 - forwards if repeats_edge else period - forwards
    return g.Min(forwards, backwards)


@mxnet_to_onnx("_npi_pad")
def numpy_pad(
    g: OnnxBuilder,
    x: Value,
    *,
    pad_width: Ints,
    mode: Literal["constant", "edge", "reflect", "symmetric", "maximum", "minimum"] = "constant",
    constant_value: float = 0.0,
    constant_values: float = 0.0,  # MXNet 2's name
    reflect_type: Literal["even"] = "even",  # noqa: ARG001 (the annotation refuses any other)
) -> Value:
    if mode == "constant" or mode == "edge":
        return pad(g, x, mode=mode, pad_width=pad_width, constant_value=constant_value or constant_values)
    for axis, (before, after) in _widths(x, pad_width).items():
        if not before and not after:
            continue
        size = g.dim(x, axis)
        places = g.Range(-before, size + after, 1)
        if mode in ("maximum", "minimum"):  # the extreme becomes one more row, which all the padding reads
            extreme = g.ReduceMax(x, [axis]) if mode == "maximum" else g.ReduceMin(x, [axis])
            x = g.Concat(x, extreme, axis=axis)
            places = g.Where(g.Less(places, 0), size, g.Min(places, size))
        else:
            places = _mirrored(g, places, size, repeats_edge=mode == "symmetric")
        x = g.Gather(x, places, axis=axis)
    return x
