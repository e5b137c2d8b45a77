"""The folder of a `.mlpackage`: a manifest, and under `Data` a spec and its weights."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from convert.files.reading import inside, read_proto
from convert.files.recognise import check_file
from convert.files.staging import staged
from convert.formats.coreml.schema import Model
from registry import ConversionError
from translators.builders.coreml.nn_weights import Message

MODEL_PATH = "@model_path/"  # in a weight file's name, the folder of the spec
WEIGHT_FILE = "weights/weight.bin"
_MANIFEST = "Manifest.json"
_AUTHOR = "com.apple.CoreML"
# Identifiers need only differ within a package, so fixed ones keep its bytes the same each time.
_ITEMS = (
    ("4162a620-3ecc-5f69-98e6-688ae43826a6", "model.mlmodel", "CoreML Model Specification"),
    ("400292c8-8f07-52ba-aee7-308c2c9a0e43", "weights", "CoreML Model Weights"),
)


def read_package(package: Path) -> tuple[Message, Path]:
    """The spec, and its path."""
    listing = package / _MANIFEST
    if not os.path.exists(listing):
        raise ConversionError(f"{str(package)!r} is not a package: its {_MANIFEST} is missing")
    check_file(listing)
    try:
        manifest = json.loads(listing.read_bytes())
        entry = manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"]
        path = inside(listing, entry, under="Data")
    except (RecursionError, UnicodeError, json.JSONDecodeError) as error:
        raise ConversionError(f"{str(listing)!r} is not JSON, or is cut short: {error}") from error
    except (LookupError, OSError, TypeError, ValueError) as error:
        raise ConversionError(f"the manifest of {str(package)!r} does not lead to a model: {error}") from error
    check_file(path, ".mlmodel")
    return read_proto(path, Model, "a Core ML model"), path


def _is_replaceable(target: Path) -> bool:
    """Whether the folder is empty or a package. Other programs have folders with a Manifest.json too."""
    try:
        return not any(target.iterdir()) or b"rootModelIdentifier" in (target / _MANIFEST).read_bytes()
    except OSError:
        return False


@contextmanager
def staged_package(target: Path, spec: Message) -> Iterator[Path]:
    """Yields the spec's folder, for its weight files. On success the package replaces `target`."""
    if target.exists() and not _is_replaceable(target):
        raise ConversionError(f"{str(target)!r} exists and is not a package, so it is not replaced")
    entries = {
        identifier: {"author": _AUTHOR, "description": text, "name": name, "path": f"{_AUTHOR}/{name}"}
        for identifier, name, text in _ITEMS
    }
    manifest = {"fileFormatVersion": "1.0.0", "itemInfoEntries": entries, "rootModelIdentifier": next(iter(entries))}
    with staged(target) as draft:
        folder = draft / "Data" / _AUTHOR
        (folder / WEIGHT_FILE).parent.mkdir(parents=True)
        (draft / _MANIFEST).write_text(json.dumps(manifest, indent=4), encoding="utf-8")
        (folder / "model.mlmodel").write_bytes(spec.SerializeToString(deterministic=True))
        yield folder
