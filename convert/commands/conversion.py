"""`convert SOURCE TARGET`."""

from typing import TYPE_CHECKING, Any

import click

from convert.commands import verify as verify_command
from convert.commands.flags import SETTINGS, flags_of
from convert.commands.output import columns, json_flag, plain, reporting
from convert.text import show_size

if TYPE_CHECKING:
    from convert.api import Conversion


@click.command(params=flags_of(None), context_settings=SETTINGS)
@click.argument("source")
@click.argument("target")
@json_flag
@click.version_option(package_name="model-convert", message="model-convert %(version)s")
def conversion(source: str, target: str, as_json: bool, **options: Any) -> None:
    """Convert the model SOURCE into TARGET. Each is a .onnx, a .mlmodel, a .mlpackage or MXNet's NAME-symbol.json.

    \b
    The other commands, each with its own --help:
      convert inspect MODEL         What is in a model, and where it can go
      convert verify SOURCE TARGET  Whether two models give the same numbers
      convert run MODEL             Run a model on arrays or an image
      convert ops                   The operators that each format supports

    Exit status: 0 done, 1 refused or bad input, 2 wrong usage, 3 verification found a difference, 4 nothing could be
    verified.
    """
    with reporting(as_json, source=source, target=target, min_ios=None) as result:
        from convert.api import convert_file

        done = convert_file(source, target, **options)
        result.fields |= plain(done)
        result.lines = _summary(target, done)
        if done.verification is not None:
            result.lines += ["", *verify_command.describe(done.verification)]
            result.status = verify_command.STATUSES[done.verification.status] if options["verify"] else 0
        if options["report"]:
            result.lines.append(f"wrote {options['report']}")


def _summary(target: str, done: "Conversion") -> list[str]:
    oldest = f", for iOS {done.min_ios} and later" if done.min_ios else ""
    sides = {"input": done.inputs, "output": done.outputs}
    ports = [(side, x.name, x.with_default()) for side, features in sides.items() for x in features]
    return [f"wrote {target}, {show_size(done.size)}{oldest}", *columns(ports), *(f"  {x}" for x in done.summary)]
