"""The inputs and outputs of a model that has just been converted, from what is still in memory."""

from convert.hub import Exported
from convert.outline import onnx
from convert.outline.records import Feature
from translators.graph import Value


def interface(exported: Exported, to: str) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    if to == "onnx":
        return onnx.interface(exported.model.outline)
    if to != "mxnet":
        from convert.outline import coreml

        # Where a model has an outline, its whole spec would be a copy of the weights.
        return coreml.interface(getattr(exported.model, "outline", None) or exported.model.spec)
    graph, imported = exported.graph, exported.imported
    heads = [f"{name.removesuffix('_output')}_output" for name in imported.output_names]  # as MXNet lists them
    return (
        tuple(map(_feature, (port.name for port in imported.inputs), graph.inputs, imported.graph.inputs)),
        tuple(map(_feature, heads, graph.outputs, imported.graph.outputs)),
    )


def _feature(name: str, stored: Value, like: Value) -> Feature:
    if like.known_shape is None:
        return Feature(name, stored.dtype.name, None)
    return Feature(name, stored.dtype.name, tuple(dim if isinstance(dim, int) else "?" for dim in like.shape) or (1,))
