"""Reading a protobuf file, and writing files so that a failure leaves nothing behind."""

import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from google.protobuf.message import DecodeError, Message

from registry import Array, ConversionError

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


def map_file(path: Path) -> Array:
    """The file's bytes, read only as they are used."""
    with path.open("rb") as file:
        if not path.stat().st_size:
            return np.zeros(0, np.uint8)
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def inside(folder: Path, name: str) -> Path:
    """A path that a model gives, judged by its name alone: download caches keep files behind symbolic links."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise ValueError(f"{name!r} is outside the model's folder")
    return folder / name


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path to write in place of `target`. On success it replaces the target, after any files beside it."""
    try:
        with tempfile.TemporaryDirectory(prefix=".convert-", dir=target.parent) as name:
            (folder := Path(name, "new")).mkdir()
            yield (draft := folder / target.name)
            for path in filter(Path.is_file, folder.rglob("*")):
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            for path in sorted(folder.iterdir(), key=lambda path: path == draft):
                _replace(path, target.with_name(path.name), Path(name, "old"))
    except OSError as error:
        raise ConversionError(f"{str(target)!r} cannot be written: {error.strerror}") from error


def _replace(new: Path, target: Path, spare: Path) -> None:
    """A folder cannot be renamed over another, so the old one steps aside, and comes back on a failure."""
    try:
        if new.is_dir() and target.exists():
            target.rename(spare)
        new.replace(target)
    finally:
        if spare.exists() and not target.exists():
            spare.rename(target)
