"""The user's own inputs and expected outputs: arrays, NumPy and JSON files, and images."""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from convert.files.arrays import load_arrays
from convert.files.staging import staged
from convert.hub.interface import Port, show
from convert.running.engines.base import holds_dictionary
from convert.text import listed
from registry import Array, ConversionError

Item = Array | Path  # a path is an image, which is read once its size is known
Named = TypeVar("Named")

_KEY_TYPES = {"O": str, "i": int}
_READ_BACK_MARK = b"model-convert read-back"


def _load_json(path: Path) -> dict[str, Item]:
    """An object with a value for each input, which is how text and dictionaries are given."""
    try:
        entries = dict(json.loads(path.read_bytes()))
        return {name: _from_json(value) for name, value in entries.items()}
    except OSError as error:
        raise ConversionError(f"{str(path)!r} cannot be read: {error.strerror}") from error
    except (RecursionError, TypeError, ValueError) as error:
        raise ConversionError(f"{str(path)!r} is not a JSON object with a value for each input: {error}") from error


def _from_json(value: Any) -> Array:
    """Among numbers, null is a missing value."""
    array = np.array(value, object if isinstance(value, dict) else None)
    are_numbers = array.dtype == object and all(isinstance(item, int | float | None) for item in array.flat)
    return array.astype(float) if are_numbers else array


def read_items(data: Any) -> dict[str, Item]:
    """Returns the data's arrays and image files by name. One that comes alone has an empty name."""
    if isinstance(data, Mapping):
        return {str(name): _only_item(name, value) for name, value in data.items()}
    if not isinstance(data, str | os.PathLike):
        try:
            return {"": np.asarray(data)}
        except ValueError as error:
            raise ConversionError(f"the data is not an array: {error}") from error
    path = Path(data)
    if path.suffix.lower() == ".json":
        return _load_json(path)
    if path.suffix.lower() not in (".npy", ".npz"):
        return {"": path}
    loaded = load_arrays(path)
    return dict(loaded) if isinstance(loaded, dict) else {"": loaded}


def _only_item(name: str, value: Any) -> Item:
    if isinstance(value, Mapping):  # the value of a dictionary input
        return np.array(dict(value), object)
    items = read_items(value)
    if len(items) != 1 and name not in items:
        raise ConversionError(f"{str(value)!r} holds {len(items)} arrays, and none is called {name!r}")
    return items[name] if name in items else next(iter(items.values()))


def arrange(items: Mapping[str, Named], aliases: Sequence[Sequence[str]]) -> dict[str, Named]:
    """Matches the items with the entries of `aliases`, and returns each under its entry's first name.

    They match by name. If no name matches and the counts are equal, they match by position.
    """
    found = {names[0]: items[name] for names in aliases for name in reversed(names) if name in items}
    if not found and len(items) == len(aliases):
        return {names[0]: item for names, item in zip(aliases, items.values(), strict=True)}
    return found


def require_all(found: Mapping[str, Any], names: Sequence[str], items: Mapping[str, Item]) -> None:
    if missing := [name for name in names if name not in found]:
        held = "one unnamed array" if list(items) == [""] else listed(list(items)) or "nothing"
        raise ConversionError(
            f"the data has nothing for the input {missing[0]!r}: it holds {held}, and the model takes {listed(names)}"
        )


def fit(array: Array, port: Port) -> Array:
    """Returns the array in the port's type, with leading axes of size 1 added or dropped to reach the port's rank."""
    if port.dtype.names:  # a dictionary
        return array
    if port.sizes is not None:
        extra = array.ndim - len(port.sizes)
        if extra < 0:
            array = array.reshape((1,) * -extra + array.shape)
        elif all(size == 1 for size in array.shape[:extra]):
            array = array.reshape(array.shape[extra:])
    return array.astype(port.dtype, copy=False)


def checked(array: Array, port: Port) -> Array:
    """Fits the user's own array to the port, and raises if its type, its values or its shape do not suit."""
    label = f"the data for {port.name!r}"
    if port.dtype.names and holds_dictionary(array):
        try:
            key_type = _KEY_TYPES[port.dtype["key"].kind]
            return np.array({key_type(key): float(x) for key, x in array.item().items()}, object)
        except (TypeError, ValueError) as error:
            raise ConversionError(f"{label} is not the kind of dictionary that the model takes: {error}") from error
    if not _can_be_cast(array, port):
        raise ConversionError(f"{label} has the type {array.dtype}, and the model takes {_type_name(port)}")
    with np.errstate(invalid="ignore", over="ignore"):
        fitted = fit(array, port)
    if port.dtype.kind in "iub" and not np.array_equal(fitted.ravel(), array.ravel()):
        raise ConversionError(f"{label} has values that the model's type, {port.dtype}, cannot hold")
    sizes = fitted.shape if port.sizes is None else port.sizes
    pairs = zip(sizes, fitted.shape, strict=False)
    if len(sizes) != fitted.ndim or any(isinstance(size, int) and size not in (0, given) for size, given in pairs):
        raise ConversionError(f"{label} has the shape {list(array.shape)}, and the model takes {show(sizes)}")
    return fitted


def _can_be_cast(array: Array, port: Port) -> bool:
    if port.dtype.names or holds_dictionary(array):
        return False
    if array.dtype.kind == "c":
        return port.dtype.kind == "c"
    is_text = array.dtype.kind in "OSU"
    return is_text == (port.dtype.kind == "O")


def _type_name(port: Port) -> str:
    if port.dtype.names:
        return "a dictionary"
    return "text" if port.dtype.kind == "O" else port.dtype.name


def save_arrays(path: Path, arrays: Mapping[str, Array], is_read_back: bool) -> None:
    """Writes a .npz file. `np.savez` would mistake a tensor called "file" for its own argument."""
    with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.comment = _READ_BACK_MARK if is_read_back else b""
        for name, array in arrays.items():
            if holds_dictionary(array):
                raise ConversionError(f"{name!r} is a dictionary, which a .npz file cannot hold")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array.astype(str) if array.dtype == object else array, allow_pickle=False)


def came_from_read_back(data: Any) -> bool:
    """Whether the file holds outputs that a read-back saved. Those cannot show a fault in our own reader."""
    if not isinstance(data, str | os.PathLike) or not zipfile.is_zipfile(data):
        return False
    with zipfile.ZipFile(data) as archive:
        return archive.comment == _READ_BACK_MARK
