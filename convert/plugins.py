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

from registry import ConversionError, temporary_translators

ENTRY_POINT_GROUP = "model_convert.plugins"
_loaded: ContextVar[tuple[Path, ...]] = ContextVar("loaded", default=())  # by the blocks around this one


@contextmanager
def plugins_loaded(files: Any) -> Iterator[None]:
    """The translators of `files` last until the block ends. Those of installed packages stay."""
    paths = [files] if isinstance(files, str | os.PathLike) else files or ()
    if not isinstance(paths, Iterable) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ConversionError("plugins must list the paths of Python files")
    _load_installed()
    waiting = [path for path in map(Path, paths) if path not in _loaded.get()]
    token = _loaded.set((*_loaded.get(), *waiting))
    try:
        with temporary_translators():
            for path in waiting:
                if not path.is_file():
                    raise ConversionError(f"the plugin {str(path)!r} is not a file")
                with _blamed_on(str(path)):
                    runpy.run_path(str(path))
            yield
    finally:
        _loaded.reset(token)


@cache
def _load_installed() -> None:
    for entry in metadata.entry_points(group=ENTRY_POINT_GROUP):
        with _blamed_on(entry.value):
            entry.load()


@contextmanager
def _blamed_on(plugin: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == plugin]
        where = f" at line {lines[-1]}" if lines else ""
        raise ConversionError(f"the plugin {plugin!r} fails{where}: {type(error).__name__}: {error}") from error
