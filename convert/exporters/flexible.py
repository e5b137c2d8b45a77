"""The shapes at which Core ML first loads a model, within the ranges and lists that the caller gave."""

from convert.adapt.shapes import nearest_allowed
from convert.exporters.default_shapes import find_default_shapes
from convert.hub import Imported, Load
from convert.interface import InputShapes
from translators.builders.onnx import OnnxBuilder


def default_shapes(load: Load, model: Imported, emptied: int) -> list[tuple[int, ...]]:
    ports = {port.name: port for port in model.inputs}
    if any(port.listed for port in model.inputs):  # the others are fixed
        return [nearest_allowed(port, port.sizes or ()) for port in model.inputs]

    def load_within(g: OnnxBuilder, input_shapes: InputShapes | None = None) -> Imported:
        return load(g, {name: nearest_allowed(ports[name], shape) for name, shape in (input_shapes or {}).items()})

    found = find_default_shapes(load_within, model, emptied)
    return [nearest_allowed(port, shape) for port, shape in zip(model.inputs, found, strict=True)]
