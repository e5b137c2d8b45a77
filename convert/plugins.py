"""Users' own translators, from files and from installed packages."""

import os
import runpy
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from convert import process
from registry import ConversionError, temporary_translators

ENTRY_POINT_GROUP = "model_convert.plugins"
# The files that enclosing `plugins_loaded` blocks have already run.
_loaded: ContextVar[tuple[Path, ...]] = ContextVar("loaded", default=())


@contextmanager
def plugins_loaded(files: Any) -> Iterator[None]:
    """The translators of `files` last until the block ends. Those of installed packages stay."""
    paths = _paths_of(files)
    _load_installed()
    waiting = [path for path in paths if path not in _loaded.get()]
    token = _loaded.set((*_loaded.get(), *waiting))
    try:
        with temporary_translators():
            for path in waiting:
                if not path.is_file():
                    raise ConversionError(f"the plugin {str(path)!r} is not a file")
                with _running(str(path)):
                    runpy.run_path(str(path))
            yield
    finally:
        _loaded.reset(token)


def _paths_of(files: Any) -> list[Path]:
    if isinstance(files, str | os.PathLike):
        return [Path(files)]
    if not files:
        return []
    if isinstance(files, Iterable):
        paths = list(files)  # an iterator, such as a glob's, can be read only once
        if all(isinstance(path, str | os.PathLike) for path in paths):
            return [Path(path) for path in paths]
    raise ConversionError("plugins must list the paths of Python files")


@cache
def _load_installed() -> None:
    for entry in metadata.entry_points(group=ENTRY_POINT_GROUP):
        with _running(entry.value):
            entry.load()


@contextmanager
def _running(plugin: str) -> Iterator[None]:
    process.has_run_a_plugin = True
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == plugin]
        where = f" at line {lines[-1]}" if lines else ""
        raise ConversionError(f"the plugin {plugin!r} fails{where}: {type(error).__name__}: {error}") from error
