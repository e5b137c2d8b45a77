from itertools import pairwise

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import Size, Value
from translators.mxnet_to_onnx.arguments import (
    COUNT,
    Bounds,
    Ints,
    bounded,
    require_count,
    require_positive,
    require_rank,
)
from translators.mxnet_to_onnx.numbers import flat, scalar_like

_MOST_PARTS = 1 << 16


def _bounds(g: OnnxBuilder, x: Value, axis: int, start: int | None, stop: int | None, stride: int) -> list[Size]:
    """ONNX's start, end, axis and step."""
    whole_start, whole_end = (0, END) if stride > 0 else (-1, -END)
    end: Size = whole_end if stop is None else stop
    if stride < 0 and start is not None and start < -1:  # from before the axis nothing is taken; ONNX would clamp
        end = g.Where(g.Less(g.dim(x, axis), -start), g.dim(x, axis), end)
    return [whole_start if start is None else start, end, x.axis(axis), stride]


@mxnet_to_onnx("slice")
def slice_(g: OnnxBuilder, x: Value, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Value:
    steps = [1 if stride is None else stride for stride in step or [1] * len(begin)]
    require_count(len(begin), end=end, step=steps)
    axes = enumerate(zip(begin, end, steps, strict=True))
    rows = [_bounds(g, x, axis, *given) for axis, given in axes if given not in ((None, None, 1), (0, None, 1))]
    if not rows:
        return x
    starts, ends, cut_axes, strides = map(list, zip(*rows, strict=True))
    return g.Slice(x, starts, ends, cut_axes, strides)


@mxnet_to_onnx("slice_axis")
def slice_axis(g: OnnxBuilder, x: Value, *, axis: int, begin: int, end: int | None = None) -> Value:
    return g.slice(x, axis, begin, END if end is None else end)


def window(g: OnnxBuilder, x: Value, spans: dict[int, tuple[Size, Size]]) -> Value:
    """`spans` maps axes to a start and a length, which must lie inside the axis."""
    for axis, (start, length) in spans.items():
        size = x.shape[x.axis(axis)]
        end = start + length
        if isinstance(end, int) and isinstance(start, int) and isinstance(size, int) and not 0 <= start <= end <= size:
            raise Invalid(f"it takes {length} entries from {start} on axis {axis} of {list(x.shape)}")
        x = g.slice(x, axis, start, end)
    return x


@mxnet_to_onnx("slice_like")
def slice_like(g: OnnxBuilder, x: Value, like: Value, *, axes: Ints = ()) -> Value:
    return window(g, x, {axis: (0, g.dim(like, axis)) for axis in map(x.axis, axes or range(x.rank))})


@mxnet_to_onnx("Crop", ignore=COUNT)
def crop(
    g: OnnxBuilder,
    x: Value,
    like: Value | None = None,
    *,
    offset: Ints = (0, 0),
    h_w: Ints = (0, 0),
    center_crop: bool = False,
) -> Value:
    require_rank(x, 4)
    if like is not None:
        require_rank(like, 4)
    require_count(2, offset=offset, h_w=h_w)
    if like is None and min(h_w) < 1:
        raise Invalid("it has neither a second input nor h_w")
    sizes = h_w if like is None else g.dims(like)[2:]
    starts = [(g.dim(x, axis) - size) // 2 for axis, size in enumerate(sizes, 2)] if center_crop else offset
    return window(g, x, {2: (starts[0], sizes[0]), 3: (starts[1], sizes[1])})


def _assign(g: OnnxBuilder, x: Value, values: Value, begin: Bounds, end: Bounds, step: Bounds) -> Value:
    serials = g.Reshape(g.arange(g.count(g.dims(x))), g.dims(x))
    places = slice_(g, serials, begin=begin, end=end, step=step)
    updates = flat(g, g.Expand(values, g.dims(places)))
    return g.Reshape(g.ScatterND(flat(g, x), g.Reshape(places, [-1, 1]), updates), g.dims(x))


@mxnet_to_onnx("_slice_assign")
def slice_assign(g: OnnxBuilder, x: Value, values: Value, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Value:
    return _assign(g, x, values, begin, end, step)


@mxnet_to_onnx("_slice_assign_scalar")
def slice_assign_scalar(
    g: OnnxBuilder, x: Value, *, begin: Bounds, end: Bounds, step: Bounds = (), scalar: float = 0.0
) -> Value:
    return _assign(g, x, scalar_like(g, scalar, x.dtype), begin, end, step)


def _split(g: OnnxBuilder, x: Value, axis: int, sizes: list[Size], squeeze_axis: bool) -> list[Value]:
    parts = g.split(x, x.axis(axis), sizes)
    return [g.Squeeze(part, [axis]) for part in parts] if squeeze_axis else parts


@mxnet_to_onnx("SliceChannel")
def slice_channel(
    g: OnnxBuilder, x: Value, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False
) -> list[Value]:
    require_positive(num_outputs=num_outputs)
    bounded(num_outputs, "outputs", _MOST_PARTS)
    if isinstance(size := g.dim(x, axis), int) and size % num_outputs:
        raise Invalid(f"axis {axis} of {list(x.shape)} does not divide into {num_outputs} equal parts")
    return _split(g, x, axis, [1 if squeeze_axis else size // num_outputs] * num_outputs, squeeze_axis)


@mxnet_to_onnx("_split_v2")
def split_v2(
    g: OnnxBuilder, x: Value, *, indices: Ints = (), axis: int = 1, squeeze_axis: bool = False, sections: int = 0
) -> list[Value]:
    """`indices` are the parts' starts. Where sections are uneven, the first ones are longer."""
    size = g.dim(x, axis)
    bounded(sections, "outputs", _MOST_PARTS)
    if sections:
        return _split(g, x, axis, [(size + (sections - 1 - i)) // sections for i in range(sections)], squeeze_axis)
    if not indices:
        raise Invalid("it has neither indices nor sections")
    lengths: list[Size] = [end - start for start, end in pairwise(indices)]
    return _split(g, g.slice(x, axis, indices[0]), axis, [*lengths, size - indices[-1]], squeeze_axis)


def _register_split(name: str, own_axis: int) -> None:
    @mxnet_to_onnx(name, ignore={"axis": "the operator's name says which axis it splits"})
    def split(
        g: OnnxBuilder, x: Value, *, indices: Ints = (), squeeze_axis: bool = False, sections: int = 0
    ) -> list[Value]:
        axis = own_axis if x.rank > 1 else 0
        return split_v2(g, x, indices=indices, axis=axis, squeeze_axis=squeeze_axis, sections=sections)


_register_split("_npi_hsplit", 1)
_register_split("_npi_dsplit", 2)
