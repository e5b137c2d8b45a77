"""The samples that `--data` names: arrays, files, folders of files, and tables."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from convert.options.declared import flag
from convert.running.engines.base import Arrays, require
from convert.running.inputs.data import read_items
from convert.running.inputs.feeds import given_feeds
from convert.running.inputs.images import open_image
from convert.running.inputs.table_columns import samples_in
from convert.running.inputs.table_file import read_table
from convert.running.inputs.wanted import Wanted
from convert.text import listed
from registry import ConversionError

_ARRAY_FILES = (".npz", ".npy")
_TABLE_FILES = (".csv", ".tsv")


def check_readable(data: Any, option: str = "data") -> None:
    """Raises for a file that is missing or damaged, which needs no model to tell."""
    entries = list(_entries(data, lambda _: None))
    if not entries:
        raise ConversionError(f"{option} ({flag(option)}) must hold at least one sample")
    for entry in entries:
        if _is_table(entry):
            read_table(entry)
            continue
        for item in read_items(entry).values():
            if isinstance(item, Path):
                open_image(item)


def given_samples(
    data: Any, inputs: Sequence[Wanted], aliases: Mapping[str, str], note: Callable[[str], None]
) -> Iterator[tuple[str, Arrays]]:
    """Each sample with a name by which the user can find it. `aliases` are other names for the inputs."""
    for number, entry in enumerate(_entries(data, note), 1):
        if _is_table(entry):
            parts = samples_in(read_table(entry), inputs, aliases, note)
        elif isinstance(entry, Path):
            parts = iter([(str(entry), entry)])
        else:
            parts = iter([(f"sample {number}", entry)])
        for name, part in parts:
            try:
                yield name, given_feeds(part, inputs, aliases, note)
            except ConversionError as error:
                if repr(name) in str(error) or not isinstance(entry, Path):
                    raise
                raise ConversionError(f"{name}: {error}") from error


def _is_table(entry: Any) -> bool:
    return isinstance(entry, Path) and entry.suffix.lower() in _TABLE_FILES


def _entries(data: Any, note: Callable[[str], None]) -> Iterator[Any]:
    entries = data if isinstance(data, list | tuple) else [data]
    for entry in entries:
        if not isinstance(entry, str | os.PathLike):
            yield entry
        elif os.path.isdir(entry):
            yield from _files_in(Path(entry), note)
        else:
            yield Path(entry)


def _files_in(folder: Path, note: Callable[[str], None]) -> list[Path]:
    """At any depth, since a test set often has a folder for each class. Hidden files are the system's, not samples."""
    files = sorted(
        path
        for path in folder.rglob("*")
        if not path.is_dir() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    pictures = require("PIL.Image", "Pillow")
    suffixes = {suffix for suffix, kind in pictures.registered_extensions().items() if kind in pictures.OPEN}
    samples = [path for path in files if path.suffix.lower() in {*suffixes, *_ARRAY_FILES}]
    # Beside images or arrays, a table or a JSON file holds their annotations.
    samples = samples or [path for path in files if path.suffix.lower() in (".json", *_TABLE_FILES)]
    if not samples:
        raise ConversionError(f"the folder {str(folder)!r} holds no images and no .npz, .npy, .json or .csv files")
    if others := sorted(set(files) - set(samples)):
        note(f"in {str(folder)!r}, these are not taken for samples: {listed([path.name for path in others])}")
    return samples
