from registry import upgrade
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import INT, Value


@upgrade("Squeeze-1", "Squeeze-11")
def squeeze(g: OnnxBuilder, x: Value, *, axes: list[int] | None = None) -> Value:
    return g.Squeeze(x, axes or None)


@upgrade("Unsqueeze-1", "Unsqueeze-11")
def unsqueeze(g: OnnxBuilder, x: Value, *, axes: list[int]) -> Value:
    return g.Unsqueeze(x, axes)


@upgrade("Split-2", "Split-11", "Split-13")
def split(
    g: OnnxBuilder,
    x: Value,
    sizes: Value | None = None,
    *,
    axis: int,
    split: list[int] | None = None,
    output_count: int,
) -> list[Value]:
    if sizes is not None and sizes.known_shape == (0,):  # an empty tensor stands for an omitted input
        sizes = None
    given = split or sizes
    return g.multi("Split", output_count, x, given, axis=axis, num_outputs=None if given else output_count)


@upgrade("Pad-2")
def pad(g: OnnxBuilder, x: Value, *, pads: list[int], mode: str, value: float) -> Value:
    return g.Pad(x, pads, value, mode=mode)


@upgrade("Pad")
def current_pad(
    g: OnnxBuilder, x: Value, pads: Value, fill: Value | None = None, axes: Value | None = None, *, mode: str
) -> Value:
    """The operator allows int32 axes, and ONNX's shape inference does not."""
    return g.Pad(x, pads, fill, axes and g.cast(axes, INT), mode=mode)


@upgrade("Crop-1")
def crop(g: OnnxBuilder, x: Value, *, border: list[int], scale: list[int] | None = None) -> Value:
    left, top, right, bottom = border
    ends = [top + scale[0], left + scale[1]] if scale else [-bottom or END, -right or END]
    return g.Slice(x, [top, left], ends, [2, 3])
