"""Valid models for the field fuzzer to damage: drawn ones, or those in a folder."""

import copy
import json
import shutil
from functools import lru_cache
from pathlib import Path

import onnx
from files.field_damage import damage_message, damage_symbol
from random_graphs.draft import Draft
from random_graphs.motifs import MOTIFS
from support.running import FIXTURES

from convert import ConversionError, convert_file
from convert.formats.coreml.schema import Model

_PATTERNS = ("*.onnx", "*.mlmodel", "*.mlpackage", "*-symbol.json")
_LARGEST_MODEL = 100_000  # bytes; larger ones add time, and no kinds of field
NAMES = ("m.onnx", "m.mlmodel", "m.mlpackage", "m-symbol.json")


def drawn_models(folder, count):
    """Random ONNX graphs and a forest, each in every format that takes it."""
    models = [Draft(seed).compose(MOTIFS).model for seed in range(count)] + [onnx.load(FIXTURES / "tree.onnx")]
    for number, model in enumerate(models):
        (own := folder / str(number)).mkdir(parents=True)
        onnx.save(model, own / NAMES[0])
        for name in NAMES[1:]:
            try:
                convert_file(own / NAMES[0], own / name)
            except ConversionError:
                continue
    return models_in(folder)


def models_in(folder):
    found = [path for pattern in _PATTERNS for path in Path(folder).rglob(pattern) if "Data" not in path.parts]
    return sorted(path for path in found if _size(path) < _LARGEST_MODEL)


def _size(path):
    files = path.rglob("*") if path.is_dir() else [path, *_weights(path)]
    return sum(file.stat().st_size for file in files)


def _weights(path):
    return sorted(path.parent.glob(path.name.replace("-symbol.json", "-*.params"))) if path.suffix == ".json" else []


@lru_cache(maxsize=256)
def _parsed(file):
    if file.suffix == ".json":
        return json.loads(file.read_bytes())
    return (onnx.ModelProto if file.suffix == ".onnx" else Model).FromString(file.read_bytes())


def damaged_copy(path, folder, rng):
    """The path of a copy in `folder`, with one field changed or a few."""
    copied, file = folder / path.name, path
    if path.is_dir():
        shutil.copytree(path, copied)
        file = next(path.rglob("*.mlmodel"))
    for weights in _weights(path):
        shutil.copy(weights, folder)
    model = copy.deepcopy(_parsed(file))
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        (damage_symbol if isinstance(model, dict) else damage_message)(model, rng)
    data = json.dumps(model).encode() if isinstance(model, dict) else model.SerializeToString(deterministic=True)
    (copied / file.relative_to(path) if path.is_dir() else copied).write_bytes(data)
    return copied
