"""Errors that name the file which they are about."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from registry import ConversionError, RefusedError


def is_path(given: Any) -> bool:
    """MXNet's symbol may be given as JSON text."""
    return isinstance(given, os.PathLike) or (
        isinstance(given, str) and not given.lstrip("\ufeff \t\r\n").startswith("{")
    )


@contextmanager
def naming(path: Any) -> Iterator[None]:
    """If `path` is one, makes errors name that file. A list of refusals names nodes instead."""
    try:
        with within_limits():
            yield
    except ConversionError as error:
        is_named = not is_path(path) or repr(Path(path).name)[1:-1] in str(error)
        if not is_named and not isinstance(error, RefusedError):
            error.args = (f"{str(path)!r}: {error}",)
        raise


@contextmanager
def within_limits() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise ConversionError(
            f"there is not enough memory for this model ({str(error) or type(error).__name__})"
        ) from error
    except RecursionError as error:
        raise ConversionError("the model is nested too deeply") from error
