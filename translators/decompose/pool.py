from registry import decompose
from translators.analysis.windows import AutoPad, Window
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value
from translators.recipes.conv import pad_spatially, patches
from translators.recipes.pool import Padding, pool


def _is_plain(window: Window, ceil_mode: int) -> bool:
    fits = all(amount < size for amount, size in zip(window.pads, window.kernel * 2, strict=True))
    return fits and not (ceil_mode or window.same or max(window.dilations) > 1)


@decompose("AveragePool")
def average_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    count_include_pad: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value | None:
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    if _is_plain(window, ceil_mode):
        return None
    return pool(g, x, window, Padding.of(g, x, window, bool(ceil_mode)), "AVERAGE", bool(count_include_pad))


@decompose("MaxPool")
def max_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    storage_order: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
    output_count: int,
) -> list[Value] | None:
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    if _is_plain(window, ceil_mode) and output_count == 1:
        return None
    real = g.cast(x, FLOAT)
    padding = Padding.of(g, x, window, bool(ceil_mode))
    y = pool(g, real, window, padding, "MAX")
    if output_count == 1:
        return [g.cast(y, x.dtype)]
    return [g.cast(y, x.dtype), _indices_of_maxima(g, real, y, window, padding, bool(storage_order))]


def _indices_of_maxima(
    g: OnnxBuilder, x: Value, y: Value, window: Window, padding: Padding, is_column_major: bool
) -> Value:
    """Where in the flattened `x` each of its maxima `y` lies."""
    batch, channels, *spatial = g.dims(x)
    positions = g.Reshape(g.arange(g.count(spatial)), [1, 1, *(spatial[::-1] if is_column_major else spatial)])
    if is_column_major:
        positions = g.Transpose(positions, perm=[0, 1, *range(x.rank - 1, 1, -1)])
    values = patches(g, pad_spatially(g, x, padding.before, padding.ends, float("nan")), window)
    places = patches(g, pad_spatially(g, positions, padding.before, padding.ends), window)
    index = places[-1]
    for value, place in zip(values[-2::-1], places[-2::-1], strict=True):  # backwards, so that the first maximum wins
        index = g.Where(g.Equal(value, y), place, index)
    planes = g.Reshape(g.arange(batch * channels), [batch, channels, *[1] * window.rank])
    return index + planes * g.count(spatial)


@decompose("LpPool")
def lp_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    auto_pad: AutoPad,
    ceil_mode: int,
    p: int,
    kernel_shape: list[int],
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape, strides, dilations, pads, auto_pad)
    powers = g.Pow(g.Abs(x), float(p))
    padding = Padding.of(g, x, window, bool(ceil_mode))
    return g.Pow(pool(g, powers, window, padding, "SUM"), 1 / p)


@decompose("GlobalAveragePool")
def global_average_pool(g: OnnxBuilder, x: Value) -> Value:
    return g.ReduceMean(x, list(range(2, x.rank)), noop_with_empty_axes=1)


@decompose("GlobalMaxPool")
def global_max_pool(g: OnnxBuilder, x: Value) -> Value:
    return g.ReduceMax(x, list(range(2, x.rank)), noop_with_empty_axes=1)


@decompose("GlobalLpPool")
def global_lp_pool(g: OnnxBuilder, x: Value, *, p: int) -> Value:
    return g.Pow(g.ReduceSum(g.Pow(g.Abs(x), float(p)), list(range(2, x.rank)), noop_with_empty_axes=1), 1 / p)


@decompose("MaxUnpool")
def max_unpool(
    g: OnnxBuilder,
    x: Value,
    indices: Value,
    output_shape: Value | None = None,
    *,
    kernel_shape: list[int],
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    window = Window.of(kernel_shape, strides, None, pads)
    sizes = g.dims(x)
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        sizes[2 + axis] = (sizes[2 + axis] - 1) * stride + span - window.before[axis] - window.after[axis]
    if output_shape is not None:
        sizes = [g.Gather(output_shape, axis) for axis in range(x.rank)]
    flat = g.ScatterElements(g.full([g.count(sizes)], 0, x.dtype), g.Reshape(indices, [-1]), g.Reshape(x, [-1]))
    return g.Reshape(flat, sizes)
