"""Tensors as images: [N, C, H, W] pixels of 0 to 255, with the model's preprocessing in the graph."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from convert.hub.interface import Image, Port, Sizes, check_name, shape_flag, show
from convert.hub.model import Imported
from convert.options.declared import Options, flag
from convert.options.values import as_names
from registry import ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value, is_integer

_CHANNELS = {"rgb": 3, "bgr": 3, "gray": 1}
_INPUT_SETTINGS, _OUTPUT_SETTINGS = ("mean", "std", "scale", "bias"), ("output_scale", "output_bias")


def check_settings(options: Options) -> None:
    """A setting that no image would use is an error."""
    inputs, outputs = as_names(options.image, "image"), as_names(options.image_output, "image_output")
    for settings, names, needed in (
        (_INPUT_SETTINGS, inputs, "--image"),
        (_OUTPUT_SETTINGS, outputs, "--image-output"),
        (("color", "layout"), [*inputs, *outputs], "--image or --image-output"),
    ):
        for setting in settings:
            given = getattr(options, setting)
            if given is not None and not names:
                raise ConversionError(f"{flag(setting)} describes an image; name one with {needed}")
            if isinstance(given, Mapping):
                for name in given:
                    check_name(name, names, "image")


def _setting(options: Options, setting: str, name: str) -> Any:
    given = getattr(options, setting)
    return given.get(name) if isinstance(given, Mapping) else given


def _number(given: Any) -> float:
    """Text may be a fraction, such as 1/127.5."""
    above, _, below = str(given).partition("/")
    number = float(above) / float(below or 1)
    if not math.isfinite(number):
        raise ValueError(given)
    return number


def _numbers(options: Options, setting: str, name: str, channels: int) -> list[float] | None:
    if (given := _setting(options, setting, name)) is None:
        return None
    try:
        entries = given.split(",") if isinstance(given, str) else np.ravel(given).tolist()
        numbers = [_number(entry) for entry in entries]
    except (ArithmeticError, TypeError, ValueError) as error:
        raise ConversionError(f"{flag(setting)} takes finite numbers, not {given!r}") from error
    if len(numbers) not in (1, channels):
        raise ConversionError(f"{flag(setting)} has {len(numbers)} values, and {name!r} has {channels} channels")
    return numbers * channels if len(numbers) == 1 else numbers


def _arrangement(options: Options, name: str, sizes: Sequence[object]) -> tuple[str, bool]:
    """The order of the channels, and whether they are the last axis."""
    color = _setting(options, "color", name)
    if color:
        color = str(color).lower().replace("grey", "gray")
    layout = _setting(options, "layout", name)
    if layout:
        layout = str(layout).lower()
    if color not in (None, *_CHANNELS) or layout not in (None, "nchw", "nhwc"):
        raise ConversionError("--color is rgb, bgr or gray, and --layout is nchw or nhwc")
    counts = [_CHANNELS[color]] if color else [1, 3]
    axes = {kind: axis for kind, axis in (("nchw", -3), ("nhwc", -1)) if layout in (None, kind)}
    fits = [kind for kind, axis in axes.items() if len(sizes) in (3, 4) and sizes[axis] in counts]
    shown = show(tuple(size if isinstance(size, int | str) else "" for size in sizes))
    if not fits:
        wanted = f"{' or '.join(map(str, counts))} channels in {' or '.join(axes).upper()} order"
        is_fixed = all(isinstance(size, int) for size in sizes)
        hint = "" if is_fixed else f"; if its channels are dynamic, pin them with {shape_flag(name)}"
        raise ConversionError(f"{name!r} has the shape {shown}, and an image needs {wanted}{hint}")
    if len(fits) > 1:
        raise ConversionError(f"the shape {shown} of {name!r} may be NCHW or NHWC; say which with --layout")
    (order,) = fits
    if not color:
        color = "rgb" if sizes[axes[order]] == 3 else "gray"
    return color, order == "nhwc"


def input_image(options: Options, name: str, sizes: Sequence[object]) -> Image:
    """What the options say of the source's input `name`, which has those sizes."""
    color, channels_last = _arrangement(options, name, sizes)
    count = _CHANNELS[color]
    mean, std, scale, bias = (_numbers(options, setting, name, count) for setting in _INPUT_SETTINGS)
    if mean or std:
        if scale or bias:
            raise ConversionError(f"give {name!r} either --mean and --std, or --scale and --bias")
        mean, std = mean or [0.0] * count, std or [1.0] * count
        if min(std) <= 0 or max(*map(abs, mean), *std) > 1:
            raise ConversionError(
                "--mean and --std are on the scale of 0 to 1, and --std is above 0; "
                "divide values meant for pixels by 255, or give --scale and --bias"
            )
        scale = [1 / (255 * s) for s in std]
        bias = [-m / s for m, s in zip(mean, std, strict=True)]
    return Image(color, channels_last, tuple(scale or [1.0] * count), tuple(bias or [0.0] * count))


def output_image(options: Options, name: str, sizes: Sequence[object]) -> Image:
    color, channels_last = _arrangement(options, name, sizes)
    count = _CHANNELS[color]
    scale, bias = (_numbers(options, setting, name, count) for setting in _OUTPUT_SETTINGS)
    return Image(color, channels_last, tuple(scale or [1.0] * count), tuple(bias or [0.0] * count))


def source_axes(image: Image, rank: int) -> list[int]:
    """For each axis of the source's tensor, the axis of [N, C, H, W] that it is."""
    return ([0, 2, 3, 1] if image.channels_last else [0, 1, 2, 3])[-rank:]


def _as_nchw(image: Image, sizes: Sequence[Any]) -> tuple[Any, ...]:
    known = dict(zip(source_axes(image, len(sizes)), sizes, strict=True))
    return tuple(known.get(axis, 1) for axis in range(4))


def _affine(x: Value, image: Image) -> Value:
    def operand(numbers: Sequence[float]) -> Any:
        return numbers[0] if len(set(numbers)) == 1 else np.array(numbers, np.float32).reshape(1, -1, 1, 1)

    x = x if set(image.scale) == {1} else x * operand(image.scale)
    return x if set(image.bias) == {0} else x + operand(image.bias)


def make_inputs(g: OnnxBuilder, model: Imported, options: Options) -> None:
    names = [port.name for port in model.inputs]
    inputs = list(model.graph.inputs)
    for name in as_names(options.image, "image"):
        check_name(name, names, "input")
        position = names.index(name)
        port, tensor = model.inputs[position], inputs[position]
        image = input_image(options, name, port.sizes or ())
        is_raw = set(image.scale) == {1} and set(image.bias) == {0}
        if "float" not in port.dtype.name and not (is_raw and is_integer(port.dtype) and port.dtype != np.int8):
            raise ConversionError(f"input {name!r} has the type {port.dtype}, which cannot hold these pixels")
        inputs[position] = g.variable(FLOAT, _as_nchw(image, tensor.shape), name)
        g.origin = ("input", name)
        _prepend(g, model, inputs[position], tensor, image)
        model.inputs[position] = _image_port(port, image)
    model.graph.inputs = inputs


def _prepend(g: OnnxBuilder, model: Imported, pixels: Value, tensor: Value, image: Image) -> None:
    def emit() -> list[Value]:
        x = _affine(pixels, image)
        x = g.Transpose(x, perm=[0, 2, 3, 1]) if image.channels_last else x
        return [g.cast(g.squeeze(x, range(4 - tensor.rank)), tensor.dtype)]

    graph = model.graph
    front = g.subgraph(emit)
    (new,) = front.outputs
    for node in graph.all_nodes():
        node.inputs = [new if x is tensor else x for x in node.inputs]
    for part in (graph, *(inner for node in graph.all_nodes() for inner in node.subgraphs)):
        part.outputs = [new if y is tensor else y for y in part.outputs]
    graph.nodes[:0] = front.nodes
    g.tensors |= {name: new for name, x in g.tensors.items() if x is tensor}


def _image_port(port: Port, image: Image) -> Port:
    axes = source_axes(image, len(port.sizes or ()))
    return replace(
        port,
        dtype=FLOAT,
        sizes=_as_nchw(image, port.sizes or ()),
        declared=port.declared and _as_nchw(image, port.declared),
        bounds={axes[axis]: bounds for axis, bounds in port.bounds.items()},
        listed=tuple(_as_nchw(image, shape) for shape in port.listed),
        default_shape=port.default_shape and _as_nchw(image, port.default_shape),
        stored_type=None,
        role="image",
        image=image,
    )


def make_outputs(g: OnnxBuilder, model: Imported, options: Options) -> None:
    def emit() -> list[Value]:
        outputs = list(model.graph.outputs)
        for name in as_names(options.image_output, "image_output"):
            check_name(name, model.output_names, "output")
            position = model.output_names.index(name)
            y = outputs[position]
            if y.guessed:  # the refusal that it follows says more
                continue
            image = output_image(options, name, y.known_shape or ())
            g.origin = ("output", name)
            y = g.unsqueeze(g.cast(y, FLOAT), range(4 - y.rank))
            y = g.Transpose(y, perm=[0, 3, 1, 2]) if image.channels_last else y
            outputs[position] = g.Clip(_affine(y, image), 0, 255)
            text = model.outputs[position].description
            model.outputs[position] = Port.of(name, outputs[position], description=text, role="image", image=image)
        return outputs

    end = g.subgraph(emit)
    model.graph.nodes += end.nodes
    model.graph.outputs = end.outputs


def describe(model: Imported) -> list[str]:
    lines = [
        f"input {port.name!r} takes {_kind(port.image)}, {_extent(port.sizes or ())}; {_formula(port.image, 'pixel')}"
        for port in model.inputs
        if port.image
    ]
    outputs = [(port.name, port.image) for port in model.outputs if port.image]
    return lines + [f"output {name!r} gives {_kind(image)}; {_formula(image, 'value')}" for name, image in outputs]


def _kind(image: Image) -> str:
    return ("grey pixels" if image.color == "gray" else f"pixels in {image.color.upper()} order") + " from 0 to 255"


def _extent(sizes: Sizes) -> str:
    height, width = (size if isinstance(size, int) else "flexible" for size in sizes[2:])
    return f"height {height} and width {width}"


def _formula(image: Image, operand: str) -> str:
    def shown(numbers: Sequence[float]) -> str:
        texts = [f"{number + 0:.6g}" for number in numbers]  # adding 0 turns -0.0 into 0.0
        return texts[0] if len(set(texts)) == 1 else f"({', '.join(texts)})"

    if set(image.scale) == {1} and not any(image.bias):
        return "they are not scaled"
    return f"the model computes {operand} * {shown(image.scale)} + {shown(image.bias)}"
