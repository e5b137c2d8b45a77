"""The flags of a conversion. Each becomes the keyword of the same meaning in `convert.options`."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
_SIZE = re.compile(r"0*[1-9]\d*|\d*:\d*", re.ASCII)


def _parse_shapes(_context: click.Context, _option: click.Parameter, flags: tuple[str, ...]) -> dict[str, Any]:
    shapes: dict[str, list[tuple[int | str, ...]]] = {}
    for flag in flags:
        name, _, text = flag.rpartition("=")
        sizes = [size.strip() for size in text.split(",")] if text else []
        if not name or not all(_SIZE.fullmatch(size) or size.isidentifier() for size in sizes):
            raise click.BadParameter(
                f"{flag!r} is not of the form NAME=1,3,224,224, with positive numbers, names or ranges (1:512) as sizes"
            )
        shapes.setdefault(name, []).append(tuple(int(size) if size.isdecimal() else size for size in sizes))
    return {name: listed[0] if len(listed) == 1 else listed for name, listed in shapes.items()}


def _parse_pairs(_context: click.Context, option: click.Parameter, flags: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for flag in flags:
        # The sign may be part of a metadata value, or else of the model's own name.
        name, sign, text = flag.partition("=") if option.name == "metadata" else flag.rpartition("=")
        if not name or not sign:
            raise click.BadParameter(f"{flag!r} is not of the form {option.metavar}")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice")
        pairs[name] = text
    return pairs


def _parse_per_image(context: click.Context, option: click.Parameter, flags: tuple[str, ...]) -> Any:
    """One value for all images, or NAME=VALUE for each."""
    if len(flags) > 1 and not all("=" in flag for flag in flags):
        raise click.BadParameter("give it once, with commas between values, or once for each image as NAME=VALUE")
    return _parse_pairs(context, option, flags) if flags and "=" in flags[0] else next(iter(flags), None)


def _parse_names(_context: click.Context, _option: click.Parameter, flags: tuple[str, ...]) -> list[str]:
    return [name for flag in flags for name in flag.split(",")]


def _pairs(*names: str, metavar: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, metavar=metavar, multiple=True, callback=_parse_pairs, help=help)


def _per_image(*names: str, metavar: str = "X[,X,X]", help: str) -> Callable[[Any], Any]:
    return click.option(*names, metavar=metavar, multiple=True, callback=_parse_per_image, help=help)


def _tensors(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(name, metavar="NAME,...", multiple=True, callback=_parse_names, help=help)


def _all_of(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


# What a model file lacks, or leaves to choose.
source_flags = _all_of(
    click.option(
        "--input-shape",
        "input_shapes",
        metavar="NAME=D0,D1,...",
        multiple=True,
        callback=_parse_shapes,
        help="An input's shape, as in x=1,3,224,224. A size may be a name (N), which stays dynamic, or a range "
        "(1:512). Repeat it for one input to list the allowed shapes.",
    ),
    _pairs("--input-dtype", "input_dtypes", metavar="NAME=TYPE", help="The type of an MXNet input, as in ids=int32."),
    click.option("--params", metavar="FILE", help="An MXNet source's weights. The default is the highest epoch."),
    click.option("--function", metavar="NAME", help="The function to take, of a package that has several."),
    click.option("--plugin", "plugins", metavar="FILE", multiple=True, help="A Python file of your own translators."),
)

# How the target's inputs and outputs differ from the source's.
interface_flags = _all_of(
    _tensors("--inputs", help="Start the model at these tensors."),
    _tensors("--outputs", help="End the model at these tensors."),
    click.option("--image", metavar="NAME", multiple=True, help="Make this input an image, of pixels from 0 to 255."),
    _per_image("--mean", help="The mean that the model subtracts, on the scale of 0 to 1."),
    _per_image("--std", help="The deviation that the model then divides by."),
    _per_image("--scale", help="In place of --mean and --std: the model takes pixel * scale + bias."),
    _per_image("--bias", help="See --scale."),
    _per_image("--color", "--colour", metavar="rgb|bgr|gray", help="The model's channel order. The default is rgb."),
    _per_image("--layout", metavar="nchw|nhwc", help="Of an image's tensor, where its shape does not tell."),
    click.option("--image-output", metavar="NAME", multiple=True, help="Make this output an image."),
    _per_image("--output-scale", help="An image output's pixels are value * scale + bias."),
    _per_image("--output-bias", help="See --output-scale."),
    click.option("--labels", metavar="FILE", help="Make a classifier, with labels as lines, a JSON list or id2label."),
    click.option("--labels-for", metavar="OUTPUT", help="The output that holds the scores, where several could."),
    click.option("--label-name", metavar="NAME", help="Of the predicted label. The default is classLabel."),
    click.option("--probabilities-name", metavar="NAME", help="The default is the name of the scores."),
    click.option("--softmax", is_flag=True, help="Turn a classifier's raw scores into probabilities."),
    _pairs("--rename", metavar="OLD=NEW", help="Rename an input or an output. Other options use the old name."),
)

# How the target is stored.
target_flags = _all_of(
    click.option(
        "--precision",
        type=click.Choice(["float16", "float32"]),
        help="The default is float16 for a .mlpackage, and float32 for a .mlmodel.",
    ),
    click.option(
        "--keep-float32", metavar="NAME", multiple=True, help="An operator type or a node to keep in float32."
    ),
    click.option("--quantize", metavar="int8|int4|palette:BITS", help="Compress a Core ML target's weights."),
    click.option("--min-ios", type=int, metavar="VERSION", help="The oldest iOS for a .mlpackage: 15 to 18, or 26."),
    click.option("--opset", type=int, metavar="VERSION", help="The opset of an ONNX target. The default is 18."),
    click.option("--zipmap", is_flag=True, help="Give an ONNX classifier's probabilities as maps, like onnxmltools."),
    click.option("--author", metavar="TEXT", help="The model's author."),
    click.option("--license", "--licence", metavar="TEXT", help="The model's licence."),
    click.option("--description", metavar="TEXT", help="What the model does."),
    click.option("--model-version", metavar="TEXT", help="The model's version."),
    _pairs("--metadata", metavar="KEY=VALUE", help="An entry of user metadata. May be repeated."),
)
