"""Writing files so that a failure, an interrupt or a kill leaves the old target whole."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from registry import ConversionError

_AT_FDCWD, _SWAP = -100, 2  # Linux's RENAME_EXCHANGE and macOS's RENAME_SWAP are both 2


def check_target(target: Path, sources: Iterable[Path]) -> None:
    """Before the work starts. `sources` are the files that must outlive it."""
    try:
        if not target.parent.is_dir():
            raise ConversionError(f"{str(target)!r} cannot be written: its folder does not exist")
        for source in filter(Path.exists, sources) if target.exists() else ():
            places = {source.absolute(), source.resolve()}
            holds_source = any(map(target.samefile, places.union(*(place.parents for place in places))))
            is_in_package = source.suffix.lower() == ".mlpackage" and target.resolve().is_relative_to(source.resolve())
            if holds_source or is_in_package:
                raise ConversionError(f"writing {str(target)!r} would destroy {str(source)!r}; choose another target")
    except (OSError, ValueError) as error:
        raise _failure(target, error) from error


def _failure(target: Path, error: Exception) -> ConversionError:
    return ConversionError(f"{str(target)!r} cannot be written: {getattr(error, 'strerror', None) or error}")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path to write in place of `target`. On success it and any files beside it replace their namesakes."""
    try:
        work = Path(tempfile.mkdtemp(prefix=".convert-", dir=target.parent))
        try:
            for name in ("new", "old"):
                (work / name).mkdir()
            yield (draft := work / "new" / target.name)
            for path in filter(Path.is_file, draft.parent.rglob("*")):
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            _commit(work, sorted(os.listdir(draft.parent), key=lambda name: name == draft.name))
        finally:
            if not _is_needed(work):
                shutil.rmtree(work, ignore_errors=True)
    except OSError as error:
        raise _failure(target, error) from error


def _is_needed(work: Path) -> bool:
    """Whether an interrupted commit has left part of the target in it."""
    targets = [work.parent / path.name for path in work.glob("*/*")]
    return any(map(_is_switched, targets)) or any(not (work.parent / old.name).exists() for old in work.glob("old/*"))


def _is_switched(target: Path) -> bool:
    return target.is_symlink() and target.readlink().parent.name == "current"


def _commit(work: Path, names: Sequence[str]) -> None:
    targets = [work.parent / name for name in names]
    for target in targets:
        if target.is_dir() and (work / "new" / target.name).is_file():
            raise ConversionError(f"{str(target)!r} is a folder, so it is not replaced")
    if len(names) == 1 and (work / "new" / names[0]).is_file():
        os.replace(work / "new" / names[0], targets[0])
    elif len(names) == 1 and targets[0].exists() and _swap(work / "new" / names[0], targets[0]):
        return
    elif len(names) > 1 and any(target.exists() for target in targets) and _prepare_links(work, targets):
        _switch(work, targets)
    else:
        _replace_in_turn(work, targets)


def _swap(new: Path, old: Path) -> bool:
    """Exchange two folders in one step, if the system can."""
    if sys.platform == "win32":
        return False
    system, paths = ctypes.CDLL(None), (os.fsencode(new), os.fsencode(old))
    if sys.platform == "linux" and hasattr(system, "renameat2"):
        return system.renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _SWAP) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(*paths, _SWAP) == 0


def _prepare_links(work: Path, targets: Sequence[Path]) -> bool:
    """False where the file system has no links."""
    if sys.platform == "win32":  # a link to a folder cannot be replaced there
        return False
    try:
        (work / "links").mkdir()
        (work / "current").symlink_to("old")
        (work / "next").symlink_to("new")
        for target in targets:
            (work / "links" / target.name).symlink_to(Path(work.name, "current", target.name))
            if target.exists():
                os.link(target.resolve(), work / "old" / target.name)
    except OSError:
        for path in work.glob("old/*"):
            path.unlink()
        return False
    return True


def _switch(work: Path, targets: Sequence[Path]) -> None:
    """Two files cannot be renamed in one step. So for a moment both are links through one more, which is."""
    try:
        for target in targets:
            os.replace(work / "links" / target.name, target)
        os.replace(work / "next", work / "current")
    finally:
        for target in filter(_is_switched, targets):
            if target.exists():
                os.replace(target.resolve(), target)
            else:
                target.unlink()


def _replace_in_turn(work: Path, targets: Sequence[Path]) -> None:
    """All the old files step aside first, so that a kill cannot leave a graph beside another's weights."""
    moved: list[tuple[Path, Path]] = []
    moves = [(target, work / "old" / target.name) for target in reversed(targets) if target.exists()]
    moves += [(work / "new" / target.name, target) for target in targets]
    try:
        for move in moves:
            moved.append(move)
            os.replace(*move)
    except BaseException:
        for before, after in reversed(moved):
            if not before.exists():
                os.replace(after, before)
        raise
