"""Reading a model's files."""

import functools
import gc
import mmap
import os
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from google.protobuf.message import DecodeError, Message

from convert import process
from registry import Array, ConversionError

PathLike = str | os.PathLike[str]
Proto = TypeVar("Proto", bound=Message)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

LARGEST_PROTO = 2**31 - 1
_SMALLEST_MAPPED = 1 << 16
_MAPS = WeakValueDictionary[Hashable, mmap.mmap]()


def read_proto(
    path: Path, kind: type[Proto], description: str, read: Callable[[Path], bytes] = Path.read_bytes
) -> Proto:
    try:
        if not (data := read(path)):
            raise ConversionError(f"{str(path)!r} is empty")
        return kind.FromString(data)
    except OSError as error:
        raise ConversionError(f"{str(path)!r} cannot be read: {error.strerror}") from error
    except DecodeError as error:
        raise ConversionError(f"{str(path)!r} is not {description}, or is cut short") from error


def map_file(path: Path) -> Array:
    """The file's bytes, which are read only as they are used. A file is mapped once, as each map holds a descriptor."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size < _SMALLEST_MAPPED:
            return np.frombuffer(file.read(), np.uint8)
        key = (path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns)
        if (mapping := _MAPS.get(key)) is None:
            mapping = _MAPS[key] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(mapping, np.uint8)


def releasing_files(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Unmaps the files that a call has read, as Windows cannot replace a mapped one."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except ConversionError as error:
            if _MAPS:
                _drop_tracebacks(error)  # the caller may keep the error, and with it every frame that it came through
            raise
        finally:
            if _MAPS and not process.is_the_command:
                gc.collect()  # a graph's nodes and values refer to each other

    return call


def _drop_tracebacks(error: BaseException | None) -> None:
    while error is not None:
        error.__traceback__ = None
        error = error.__context__


def inside(model: Path, name: str, under: str = "") -> Path:
    """The path of a file that `model` names, relative to the subfolder `under`. It must lie in the model's folder.

    Download caches keep files behind symbolic links, so a link may lead to the folder where `model` really is.
    """
    path = model.parent / under / name
    if not Path(name).anchor and ".." not in Path(name).parts:
        real = Path(os.path.realpath(path))
        folder_as_named = os.path.realpath(model.parent)
        folder_behind_link = Path(os.path.realpath(model)).parent
        if real.is_relative_to(folder_as_named) or real.is_relative_to(folder_behind_link):
            return path
    raise ValueError(f"{name!r} is outside the model's folder")


def as_path(path: Any, role: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConversionError(f"the {role} must be a path, not {type(path).__name__}")
    return Path(path)
