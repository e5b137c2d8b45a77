"""The `convert` command."""

import json
import warnings
from dataclasses import asdict
from typing import Any

import click

from convert.commands.flags import interface_flags, source_flags, target_flags


def _echo(text: str, *, err: bool = False) -> None:
    """Text from a model must not be able to steer the terminal."""
    click.echo("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text), err=err)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("source")
@click.argument("target")
@source_flags
@interface_flags
@target_flags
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
