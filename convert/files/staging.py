"""Writing files so that a failure, an interrupt or a kill never loses the old target, nor mixes it with the new."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from registry import ConversionError


def check_target(target: Path, sources: Iterable[Path]) -> None:
    """Raises if `target` has no folder, or if writing it would destroy one of `sources`. Call it before the work."""
    try:
        if not target.parent.is_dir():
            raise ConversionError(f"{str(target)!r} cannot be written: its folder does not exist")
        if not target.exists():
            return
        for source in sources:
            if source.exists() and _would_destroy(target, source):
                raise ConversionError(f"writing {str(target)!r} would destroy {str(source)!r}; choose another target")
    except (OSError, ValueError) as error:
        raise _failure(target, error) from error


def _would_destroy(target: Path, source: Path) -> bool:
    """Whether `target` is the source itself, a folder around it, or a part of its package."""
    for place in (source.absolute(), source.resolve()):
        if any(target.samefile(path) for path in (place, *place.parents)):
            return True
    return source.suffix.lower() == ".mlpackage" and target.resolve().is_relative_to(source.resolve())


def _failure(target: Path, error: Exception) -> ConversionError:
    return ConversionError(f"{str(target)!r} cannot be written: {getattr(error, 'strerror', None) or error}")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path to write in place of `target`. On success it and any files beside it replace their namesakes."""
    # Not mkdtemp: on Windows, what is made in its folder stays readable by the owner alone, wherever it is moved.
    work = _behind_links(target).parent / f".convert-{os.urandom(6).hex()}"
    new, old = work / "new", work / "old"
    places: dict[str, Path] = {}
    try:
        try:
            for folder in (work, new, old):
                folder.mkdir()
            yield new / target.name
            _flush(new)
            # The file that names the others comes last, so that it never stands without them.
            names = sorted(os.listdir(new), key=lambda name: name == target.name)
            places = {name: _behind_links(target.parent / name) for name in names}
            _put_in_place(new, old, places)
        finally:
            holds_the_only_copy = any((old / name).exists() and not place.exists() for name, place in places.items())
            if not holds_the_only_copy:
                shutil.rmtree(work, ignore_errors=True)
    except OSError as error:
        raise _failure(target, error) from error


def _behind_links(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _flush(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _put_in_place(new: Path, old: Path, places: Mapping[str, Path]) -> None:
    """Moves each file of the folder `new` to its place, and whatever was there to the folder `old`."""
    taken = {name: place for name, place in places.items() if place.exists()}
    for name, place in taken.items():
        _check_kind(new / name, place)
        shutil.copymode(place, new / name)
    arrivals = [(new / name, place) for name, place in places.items()]
    if len(arrivals) == 1:
        draft, place = arrivals[0]
        if draft.is_file():  # one file replaces another in a single step
            os.replace(draft, place)
            return
    # All the old files step aside first, so that a kill cannot leave a graph beside another model's weights.
    departures = [(place, old / name) for name, place in reversed(taken.items())]
    _move_all_or_none(departures + arrivals)


def _check_kind(draft: Path, place: Path) -> None:
    if draft.is_file() and not place.is_file():
        kind = "a folder" if place.is_dir() else "not an ordinary file"
        raise ConversionError(f"{str(place)!r} is {kind}, so it is not replaced")


def _move_all_or_none(moves: Iterable[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for before, after in moves:
            begun.append((before, after))
            os.replace(before, after)
    except BaseException:
        for before, after in reversed(begun):
            if not before.exists():
                os.replace(after, before)
        raise
