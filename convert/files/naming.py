"""Errors that name the file which they are about."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from registry import ConversionError, RefusedError


def is_path(given: Any) -> bool:
    """A string is a path unless it starts as JSON does, since MXNet's symbol may be given as text."""
    if isinstance(given, str):
        return not given.lstrip("\ufeff \t\r\n").startswith("{")
    return isinstance(given, os.PathLike)


@contextmanager
def naming(path: Any) -> Iterator[None]:
    """Makes the block's errors name the file, if `path` is a path. A list of refusals names nodes instead."""
    try:
        with within_limits():
            yield
    except ConversionError as error:
        if is_path(path) and not isinstance(error, RefusedError):
            escaped_name = repr(Path(path).name)[1:-1]
            if escaped_name not in str(error):
                error.args = (f"{str(path)!r}: {error}",)
        raise


@contextmanager
def within_limits() -> Iterator[None]:
    """Reports running out of memory or of stack as a ConversionError."""
    try:
        yield
    except MemoryError as error:
        cause = str(error) or type(error).__name__
        raise ConversionError(f"there is not enough memory for this model ({cause})") from error
    except RecursionError as error:
        raise ConversionError("the model is nested too deeply") from error
