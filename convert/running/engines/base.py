"""What every engine does, and how it can fail."""

import importlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from convert.hub.interface import Port
from convert.hub.outline import Feature
from registry import Array, ConversionError

Arrays = dict[str, Array]


class CannotRun(ConversionError):
    """The engine lacks something that the model needs, so another engine may still run it."""


class RunFailed(ConversionError):
    """The model fails on these inputs."""


class Rejected(RunFailed):
    """The format's own runtime does not load the model."""


class Engine(Protocol):
    name: str

    def interface(self) -> tuple[list[Port], list[str]]:
        """The inputs as this engine takes them, and the names of the outputs."""

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        """`feeds` and `wanted` may name tensors inside the model. A wanted one that the engine lacks is left out."""

    def close(self) -> None: ...


def require(module: str, distribution: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConversionError(
            f"this needs {distribution}, which cannot be imported ({error}); "
            f"install it with: pip install 'model-convert[verify]'"
        ) from error


def port_of(feature: Feature) -> Port:
    kind = "float32" if feature.role == "image" else feature.type
    dtype = np.dtype(kind if kind in np.sctypeDict else object)
    sizes = feature.shape and tuple(x if isinstance(x, int) or x.isidentifier() else "" for x in feature.shape)
    return Port(feature.name, dtype, sizes)


def as_array(value: Any, labels: Sequence[str | int]) -> Array:
    """A runtime's result. Probabilities in dictionaries become rows, in the order of the labels."""
    rows = [value] if isinstance(value, dict) else value
    if isinstance(rows, list) and rows and isinstance(rows[0], dict):
        return np.array([_in_order(row, labels) for row in rows])
    if isinstance(value, list) and len({np.shape(item) for item in value}) > 1:
        return np.concatenate([np.ravel(item) for item in value])
    return np.asarray([] if value is None else value)


def _in_order(scores: Mapping[Any, float], labels: Sequence[str | int]) -> list[float]:
    keys = labels if set(labels) == set(scores) else sorted(scores)
    return [scores[key] for key in keys]


def holds_dictionary(array: Array) -> bool:
    """A dictionary input travels as an array of one object."""
    return array.size == 1 and isinstance(array.item(), dict)


def one_line(error: Exception) -> str:
    return " ".join(re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error)).split())
