"""The flags that say how to run and compare models. Each becomes the keyword of the same name."""

from pathlib import Path
from typing import Any

import click

from convert.commands.flags import Command, interface_flags, source_flags


def conversion_flags(*keywords: str) -> list[click.Parameter]:
    """Those flags of a conversion that another command has a use for too."""
    command = click.command("")(source_flags(interface_flags(lambda: None)))
    return [flag for flag in command.params if flag.name in keywords]


def parse_data(entries: tuple[str, ...]) -> list[Any]:
    """A sample for each file, or one from all the entries of the form NAME=FILE."""
    named = [entry.partition("=") for entry in entries if "=" in entry and not Path(entry).exists()]
    if named and len({name for name, _, _ in named}) < len(entries):
        raise click.BadParameter("give either files, or NAME=FILE once for each input")
    return [{name: path for name, _, path in named}] if named else list(entries)


seed_flag = click.option("--seed", type=int, metavar="N", help="Of the random inputs. The default is 0.")
mxnet_flag = click.option("--mxnet-python", metavar="FILE", help="An interpreter that has MXNet, to run its models.")
_AMOUNT = {"type": float, "metavar": "X"}
_FLAGS: tuple[Any, ...] = (
    click.option(
        "--data",
        metavar="[NAME=]FILE",
        multiple=True,
        callback=lambda _context, _option, entries: parse_data(entries) or None,
        help="Inputs to compare on, as .npz, .npy or an image, in place of random ones. May be repeated.",
    ),
    click.option("--expect", metavar="FILE.npz", help="The source's outputs, saved elsewhere, to compare with."),
    seed_flag,
    click.option("--rtol", **_AMOUNT, help="The error allowed as a share of each value."),  # type: ignore[arg-type]
    click.option("--atol", **_AMOUNT, help="The error allowed on top of that."),  # type: ignore[arg-type]
    click.option("--min-snr", **_AMOUNT, help="The least signal-to-noise ratio, in dB."),  # type: ignore[arg-type]
    mxnet_flag,
    click.option("--report", metavar="FILE.html", help="Write a page with the errors and what each node became."),
)


def check_flags(command: Command) -> Command:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command
