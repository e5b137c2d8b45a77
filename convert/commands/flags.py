"""The flags of the options that `convert.options.declared` declares."""

from pathlib import Path
from typing import Any

import click

from convert.options.declared import ALL, TOPICS, Form, Option, flags
from convert.options.shapes import parse_shape

SETTINGS = {"help_option_names": ["-h", "--help"]}  # of every command


def _parse_shapes(_context: click.Context, _option: click.Parameter, entries: tuple[str, ...]) -> dict[str, Any]:
    shapes: dict[str, list[tuple[int | str, ...]]] = {}
    for flag in entries:
        name, _, text = flag.rpartition("=")
        sizes = parse_shape(text)
        if not name or sizes is None:
            raise click.BadParameter(
                f"{flag!r} is not of the form NAME=1,3,224,224, with positive numbers, names or ranges (1:512) as sizes"
            )
        shapes.setdefault(name, []).append(sizes)
    return {name: listed[0] if len(listed) == 1 else listed for name, listed in shapes.items()}


def _parse_pairs(_context: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for flag in entries:
        # A second "=" belongs to the value of metadata. In any other option it belongs to the name.
        name, sign, text = flag.partition("=") if option.name == "metadata" else flag.rpartition("=")
        if not name or not sign:
            raise click.BadParameter(f"{flag!r} is not of the form {option.metavar}")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice")
        pairs[name] = text
    return pairs


def _parse_per_image(context: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> Any:
    """One value for all images, or NAME=VALUE for each."""
    if len(entries) > 1 and not all("=" in flag for flag in entries):
        raise click.BadParameter("give it once, with commas between values, or once for each image as NAME=VALUE")
    if not entries:
        return None
    return _parse_pairs(context, option, entries) if "=" in entries[0] else entries[0]


def _parse_names(_context: click.Context, _option: click.Parameter, entries: tuple[str, ...]) -> list[str]:
    return [name for flag in entries for name in flag.split(",")]


def parse_data(entries: tuple[str, ...]) -> list[Any]:
    """A sample for each file, or one from all the entries of the form NAME=FILE."""
    named = [entry.partition("=") for entry in entries if "=" in entry and not Path(entry).exists()]
    if named and len({name for name, _, _ in named}) < len(entries):
        raise click.BadParameter("give either files, or NAME=FILE once for each input")
    return [{name: path for name, _, path in named}] if named else list(entries)


def _parse_samples(_context: click.Context, _option: click.Parameter, entries: tuple[str, ...]) -> list[Any] | None:
    return parse_data(entries) or None


_FORMS: dict[Form, dict[str, Any]] = {
    "text": {},
    "integer": {"type": int},
    "number": {"type": float},
    "switch": {"is_flag": True},
    "repeated": {"multiple": True},
    "names": {"multiple": True, "callback": _parse_names},
    "pairs": {"multiple": True, "callback": _parse_pairs},
    "per image": {"multiple": True, "callback": _parse_per_image},
    "shapes": {"multiple": True, "callback": _parse_shapes},
    "data": {"multiple": True, "callback": _parse_samples},
}


def flags_of(command: str | None) -> list[click.Parameter]:
    """Returns the flags that a command takes. The command None is a conversion, which takes them all."""
    chosen = [(name, option) for name, option in ALL.items() if command is None or command in option.commands]
    return [_flag(name, option) for name, option in sorted(chosen, key=lambda pair: TOPICS.index(pair[1].topic))]


def _flag(name: str, option: Option) -> click.Option:
    settings = dict(_FORMS[option.form])
    if option.choices:
        settings["type"] = click.Choice(option.choices)
    targets = f" For {' and '.join(f'.{to}' for to in option.targets)} targets." if option.targets else ""
    return click.Option([*flags(name), name], metavar=option.metavar, help=option.help + targets, **settings)
