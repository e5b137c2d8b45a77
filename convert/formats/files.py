"""Reading a protobuf file, and writing files so that a failure leaves nothing behind."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from registry import ConversionError

PathLike = str | os.PathLike[str]
Proto = TypeVar("Proto", bound=Message)

LARGEST_PROTO = 2**31 - 1


def read_proto(path: Path, kind: type[Proto], description: str) -> Proto:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ConversionError(f"{str(path)!r} cannot be read: {error.strerror}") from error
    if not data:
        raise ConversionError(f"{str(path)!r} is empty")
    try:
        return kind.FromString(data)
    except DecodeError as error:
        raise ConversionError(f"{str(path)!r} is not {description}, or is cut short") from error


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path to write in place of `target`. On success it replaces the target, after any files beside it."""
    try:
        with tempfile.TemporaryDirectory(prefix=".convert-", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            yield draft
            for path in sorted(Path(folder).iterdir(), key=lambda path: path == draft):
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
                path.replace(target.with_name(path.name))
    except OSError as error:
        raise ConversionError(f"{str(target)!r} cannot be written: {error.strerror}") from error
