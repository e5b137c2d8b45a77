"""The files that a command writes beside its work: a report, a graph, saved arrays."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from convert.files.reading import as_path
from convert.files.staging import check_target
from registry import ConversionError

# The extensions that each kind may have.
REPORT = (".html", ".htm")
GRAPH = (".dot", ".gv")
ARRAYS = (".npz",)


def paths_in(*arguments: Any) -> Iterator[Path]:
    """Every path among the arguments, at any depth of lists and mappings."""
    for given in arguments:
        if isinstance(given, str | os.PathLike):
            yield Path(given)
        elif isinstance(given, Mapping):
            yield from paths_in(*given.values())
        elif isinstance(given, list | tuple):
            yield from paths_in(*given)


def side_file(path: Any, role: str, suffixes: tuple[str, ...], *read: Any) -> Path | None:
    """The path, checked so that a slip overwrites neither a model nor a file in `read`. Call it before the work."""
    if path is None:
        return None
    found = as_path(path, role)
    if found.suffix.lower() not in suffixes:
        raise ConversionError(f"the name of the {role}, {str(found)!r}, must end in {' or '.join(suffixes)}")
    check_target(found, paths_in(*read))
    return found
