"""The flags of a conversion. Each becomes the keyword of the same meaning in `convert.options`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
Shapes = dict[str, tuple[int | str, ...]]


def _parse_shapes(_context: click.Context, _option: click.Parameter, flags: tuple[str, ...]) -> Shapes:
    shapes: Shapes = {}
    for flag in flags:
        name, _, text = flag.rpartition("=")
        sizes = [size.strip() for size in text.split(",")] if text else []
        if not name or not all((size.isdecimal() and int(size) > 0) or size.isidentifier() for size in sizes):
            raise click.BadParameter(
                f"{flag!r} is not of the form NAME=1,3,224,224, with positive numbers or names as sizes"
            )
        if name in shapes:
            raise click.BadParameter(f"{name!r} is given twice")
        shapes[name] = tuple(int(size) if size.isdecimal() else size for size in sizes)
    return shapes


def _parse_pairs(_context: click.Context, option: click.Parameter, flags: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for flag in flags:
        name, _, text = flag.rpartition("=")
        if not name or name in pairs:
            raise click.BadParameter(
                f"{name!r} is given twice" if name else f"{flag!r} is not of the form {option.metavar}"
            )
        pairs[name] = text
    return pairs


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
        help="Pin an input's shape, as in x=1,3,224,224. A name in place of a number stays dynamic.",
    ),
    click.option(
        "--input-dtype",
        "input_dtypes",
        metavar="NAME=TYPE",
        multiple=True,
        callback=_parse_pairs,
        help="The type of an MXNet input, as in ids=int32. The default is float32.",
    ),
    click.option("--params", metavar="FILE", help="An MXNet source's weights. The default is the highest epoch."),
    click.option("--function", metavar="NAME", help="The function to take, of a package that has several."),
)

# How the target's inputs and outputs differ from the source's.
interface_flags = _all_of()

# How the target is stored.
target_flags = _all_of(
    click.option(
        "--precision", type=click.Choice(["float16", "float32"]), help="Of a .mlpackage. The default is float16."
    ),
    click.option(
        "--min-ios",
        type=int,
        metavar="VERSION",
        help="The oldest iOS for a .mlpackage: 15, 16 (the default), 17, 18 or 26.",
    ),
    click.option(
        "--keep-float32",
        metavar="NAME",
        multiple=True,
        help="An operator type or a node to keep in float32. May be repeated.",
    ),
    click.option("--opset", type=int, metavar="VERSION", help="The opset of an ONNX target. The default is 18."),
    click.option(
        "--zipmap", is_flag=True, help="Give an ONNX classifier's probabilities as maps, as onnxmltools does."
    ),
)
