"""What detectors and segmenters share: one image, and labels that may come from the model itself."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from convert.files.labels import read_labels
from convert.hub.interface import Port, show
from convert.hub.model import Imported
from convert.hub.sizes.relations import Relations, Wish
from convert.refusals import raise_problems
from registry import Array, ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.dims import is_static
from translators.ir.graph import Value

_USUAL_IMAGE = Wish(sizes=[640])
_LABEL_KEYS = ("names", "class_labels", "id2label", "labels")  # Ultralytics' key, ours, and two that people add


def labels_of(given: Array | None, metadata: Mapping[str, str], option: str) -> Array:
    if given is not None:
        return given
    if (key := next((key for key in _LABEL_KEYS if key in metadata), None)) is None:
        raise ConversionError(f"{option} needs --labels, as the model's metadata has no class names")
    try:
        names = ast.literal_eval(metadata[key])
        if not isinstance(names, dict | list | tuple):
            raise ValueError(names)
        return read_labels(names)
    except (ConversionError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise ConversionError(f"the model's metadata entry {key!r} is no list of class names; give --labels") from error


def only_image(g: OnnxBuilder, model: Imported, option: str) -> Value:
    """The model's one input, as [1, channels, height, width]."""
    raise_problems(remove_dead_code(model.graph))  # what follows a refused node has no shape to go by
    if not (images := [port for port in model.inputs if port.image]):
        names = " or ".join(repr(port.name) for port in model.inputs)
        raise ConversionError(f"{option} needs an image; name the input {names} with --image")
    if others := [port.name for port in model.inputs if port is not images[0]]:
        raise ConversionError(
            f"Vision gives a model one image and nothing else; fix input {others[0]!r} with --constant, "
            "which is 1 for a mask of pixels"
        )
    port = images[0]
    if not (is_static(port.sizes or ()) or port.listed or port.default_shape):
        shape = Relations([port], model.graph).shapes(_USUAL_IMAGE)[port.name]
        model.inputs = [replace(port, default_shape=shape)]
        g.warn(
            f"Vision scales a picture to the default size of {port.name!r}, {shape[2]} by {shape[3]}; "
            "give the size that the model was trained at with --input-shape"
        )
    return model.graph.inputs[0]


def show_outputs(outputs: Mapping[str, Value]) -> str:
    return ", ".join(f"{name!r} {show(Port.of(name, y).sizes or ())}" for name, y in outputs.items())


def end_with(model: Imported, outputs: Mapping[str, Value], texts: Mapping[str, str], read: set[str | None]) -> None:
    """Replaces the model's outputs, of which those in `read` have gone into the new ones."""
    if left_out := [repr(name) for name in model.output_names if name not in read]:
        model.summary.append(f"Outputs left out: {', '.join(left_out)}")
    model.outputs = [Port.of(name, y, description=texts[name]) for name, y in outputs.items()]
    model.graph.outputs = list(outputs.values())
