"""The `convert` command."""

import json
import warnings
from dataclasses import asdict
from typing import Any

import click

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


def _echo(text: str, *, err: bool = False) -> None:
    """Text from a model must not be able to steer the terminal."""
    click.echo("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text), err=err)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("source")
@click.argument("target")
@click.option(
    "--input-shape",
    "input_shapes",
    metavar="NAME=D0,D1,...",
    multiple=True,
    callback=_parse_shapes,
    help="Pin an input's shape, as in x=1,3,224,224. A name in place of a number stays dynamic. Once for each input.",
)
@click.option("--function", metavar="NAME", help="The function to convert, of a package that has several.")
@click.option("--precision", type=click.Choice(["float16", "float32"]), help="Of a .mlpackage. The default is float16.")
@click.option(
    "--min-ios",
    type=int,
    metavar="VERSION",
    help="The oldest iOS for a .mlpackage: 15, 16 (the default), 17, 18 or 26.",
)
@click.option(
    "--keep-float32",
    metavar="NAME",
    multiple=True,
    help="An operator type or a node to keep in float32. May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result or the error as JSON.")
@click.version_option(package_name="model-convert", message="model-convert %(version)s")
def main(source: str, target: str, as_json: bool, **options: Any) -> None:
    """Convert the model SOURCE into TARGET. Each is a .onnx, a .mlmodel or a .mlpackage.

    Exit status: 0 done, 1 refused or bad input, 2 wrong usage.
    """
    from convert.api import convert_file
    from registry import ConversionError, ConversionWarning, RefusedError

    failure, min_ios = None, None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConversionWarning)
        try:
            min_ios = convert_file(source, target, **options).min_ios
        except ConversionError as error:
            failure = error
    report: dict[str, Any] = {
        "source": source,
        "target": target,
        "min_ios": min_ios,
        "warnings": [str(w.message) for w in caught],
    }
    for warning in report["warnings"]:
        _echo(f"warning: {warning}", err=True)
    if failure:
        _echo(f"error: {failure}", err=True)
        refusals = failure.refusals if isinstance(failure, RefusedError) else ()
        report |= {"error": str(failure), "refusals": [asdict(refusal) for refusal in refusals]}
    if as_json:
        click.echo(json.dumps(report))
    elif not failure:
        _echo(f"wrote {target}" + (f", for iOS {min_ios} and later" if min_ios else ""))
    raise SystemExit(1 if failure else 0)
