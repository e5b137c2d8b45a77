"""Core ML itself, on macOS, through coremltools."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from convert.hub.interface import Port
from convert.hub.outline import Feature
from convert.running.engines.base import Arrays, CannotRun, Rejected, RunFailed, as_array, one_line, port_of, require
from convert.running.engines.read_back import ReadBack
from convert.running.model_file import ModelFile
from registry import Array


class CoreMLEngine:
    """On the CPU, where a NeuralNetwork computes in float32. It takes the same arrays as a read-back does."""

    name = "Core ML"

    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._states = {x.name for x in file.outline.inputs if x.role == "state"}

    def interface(self) -> tuple[list[Port], list[str]]:
        outline = self._file.outline
        # Our reader knows which axes the shape mapping adds. Core ML takes one item of a batch at a time.
        read = {port.name: port.sizes for port in ReadBack(self._file).interface()[0]}
        ports = []
        for port in (port_of(x) for x in outline.inputs if x.name not in self._states):
            sizes = read.get(port.name) or ()
            padding = (1,) * (len(sizes) - len(port.sizes or ()))
            ports.append(Port(port.name, port.dtype, (*padding, *(port.sizes or ())) if sizes else port.sizes))
        return ports, [feature.name for feature in outline.outputs]

    @cached_property
    def _model(self) -> Any:
        coremltools = require("coremltools", "coremltools")
        try:
            require("coremltools.libcoremlpython", "the compiled part of coremltools")
        except Exception as error:
            raise CannotRun("this build of coremltools cannot call Core ML") from error
        path, function = str(self._file.path), self._file.options.function
        try:
            return coremltools.models.MLModel(
                path, compute_units=coremltools.ComputeUnit.CPU_ONLY, function_name=function
            )
        except Exception as error:
            raise Rejected(f"Core ML does not load it: {one_line(error)}") from error

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        outline = self._file.outline
        inputs, outputs = ({x.name: x for x in side} for side in (outline.inputs, outline.outputs))
        if not (inputs.keys() >= set(feeds) and outputs.keys() >= set(wanted)):
            raise CannotRun("Core ML does not show the tensors inside a model")
        model, values = self._model, {name: _feature_value(inputs[name], array) for name, array in feeds.items()}
        try:
            results = model.predict(values, state=model.make_state()) if self._states else model.predict(values)
        except Exception as error:  # it raises plain Exception too
            raise RunFailed(one_line(error)) from error
        return {name: _tensor(outputs[name], results[name], outline.labels) for name in wanted}

    def close(self) -> None:
        vars(self).pop("_model", None)


def _feature_value(feature: Feature, array: Array) -> Any:
    if feature.type.endswith("image"):
        planes, from_array = array.reshape(array.shape[-3:]), require("PIL.Image", "Pillow").fromarray
        if feature.type.startswith("float16"):
            return from_array(planes[0].astype(np.float32))
        pixels = np.moveaxis(planes.round().clip(0, 255).astype(np.uint8), 0, -1)
        return from_array(
            pixels[..., 0] if len(planes) == 1 else pixels[..., ::-1] if "BGR" in feature.type else pixels
        )
    if feature.shape is None:
        return array.item() if array.size == 1 else array
    return array.reshape(array.shape[max(0, array.ndim - len(feature.shape)) :])


def _tensor(feature: Feature, value: Any, labels: Sequence[str | int]) -> Array:
    if not feature.type.endswith("image"):
        return as_array(value, labels)
    planes = np.moveaxis(np.atleast_3d(np.asarray(value, np.float32))[..., :3], -1, 0)
    return (planes[::-1] if "BGR" in feature.type else planes)[np.newaxis]
