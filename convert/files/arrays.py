"""NumPy's files."""

import zipfile
from pathlib import Path

import numpy as np

from registry import Array, ConversionError


def load_arrays(path: Path) -> dict[str, Array] | Array:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except OSError as error:
        raise ConversionError(f"{str(path)!r} cannot be read: {error.strerror or error}") from error
    except (EOFError, ValueError, zipfile.BadZipFile) as error:
        raise ConversionError(f"{str(path)!r} is not a NumPy file of plain arrays, or is cut short") from error
