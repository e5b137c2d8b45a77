"""What every command prints: results to stdout, as text or JSON, and warnings and errors to stderr."""

import dataclasses
import json
import math
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from convert import progress
from convert.text import printable

FAILED, INTERRUPTED = 1, 130
_WIDEST_COLUMN = 48  # a longer cell pushes only the rest of its own row

json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result or the error as JSON.")


class Result:
    """A command fills in both forms of its result, and one of them is printed."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        self.lines: list[str] = []
        self.status = 0


@contextmanager
def reporting(as_json: bool, **fields: Any) -> Iterator[Result]:
    """Prints the result of the block, or its error, and exits. `fields` are in the JSON either way."""
    result = Result(fields)
    error = None
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that no temporary folder stays
    try:
        with warnings.catch_warnings(record=True) as caught, progress.shown():
            from registry import ConversionError, ConversionWarning, RefusedError

            warnings.simplefilter("always", ConversionWarning)
            try:
                yield result
            except ConversionError as failure:
                error = str(failure)
                result.status = FAILED
                result.lines = []
                result.fields |= {
                    "error": error,
                    "refusals": failure.refusals if isinstance(failure, RefusedError) else (),
                }
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        sys.exit(INTERRUPTED)
    result.fields["warnings"] = [str(warning.message) for warning in caught]
    _echo((f"warning: {warning}" for warning in result.fields["warnings"]), err=True)
    if error:
        _echo(f"error: {error}".split("\n"), err=True)
    with output_checked():
        _echo([json.dumps(plain(result.fields))] if as_json else result.lines)
    sys.exit(result.status)


@contextmanager
def output_checked() -> Iterator[None]:
    """Ends the command with a message where standard output is full. Click is silent about a closed pipe."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        click.echo(f"error: standard output cannot be written: {error.strerror}", err=True)
        sys.exit(FAILED)


def _echo(lines: Iterable[str], err: bool = False) -> None:
    """Text from a model must not be able to steer the terminal, nor to fail in its encoding."""
    stream = sys.stderr if err else sys.stdout
    if stream is None:  # it was closed before we started
        return
    encoding = stream.encoding or "utf-8"
    text = "".join(f"{printable(line)}\n" for line in lines)
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err, nl=False)


def plain(value: Any) -> Any:
    """Returns the value in types that JSON holds. JSON has no infinity or NaN, so those become text."""
    if dataclasses.is_dataclass(value):
        items = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {
            field.name: plain(x)
            for field, x in items
            if not (field.metadata.get("only_where_set") and x == field.default)
        }
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def columns(rows: Iterable[Sequence[object]], indent: str = "  ") -> list[str]:
    """Returns a line for each row, with the cells lined up. Lines are never wrapped, so `grep` finds a whole row."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
