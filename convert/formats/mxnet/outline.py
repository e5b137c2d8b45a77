"""The outline of an MXNet model."""

from convert.hub.model import Imported
from convert.hub.outline import Feature, Outline, count_operators, total_weights
from translators.ir.graph import Graph, Value


def outline(graph: Graph[str], imported: Imported | None) -> Outline:
    """The files give little more than names. Types and shapes come from `imported`, where the model could be read."""
    inputs = [Feature(name, "float32", None) for name in graph.inputs]
    outputs = [Feature(name, "unknown", None) for name in graph.outputs]
    if imported:
        inputs = [Feature(port.name, port.dtype.name, port.sizes) for port in imported.inputs]
        outputs = list(map(_output, imported.output_names, imported.graph.outputs))
    stored = graph.constants.values()
    return Outline(
        "MXNet symbol",
        tuple(inputs),
        tuple(outputs),
        {},
        total_weights((array.dtype.name, 8 * array.itemsize, array.size) for array in stored),
        count_operators(node.op for node in graph.all_nodes()),
        computes_in_float16=any(array.dtype.name == "float16" for array in stored),
    )


def _output(name: str, y: Value) -> Feature:
    if y.guessed:
        return Feature(name, "unknown", None)
    sizes = tuple(dim if isinstance(dim, int) else "?" for dim in y.known_shape or ())
    return Feature(name, y.dtype.name, None if y.known_shape is None else sizes)


def written_interface(graph: Graph[Value], imported: Imported) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    """Of a symbol that has just been built from `imported`."""
    heads = [f"{name.removesuffix('_output')}_output" for name in imported.output_names]  # as MXNet lists them
    return (
        tuple(map(_feature, (port.name for port in imported.inputs), graph.inputs, imported.graph.inputs)),
        tuple(map(_feature, heads, graph.outputs, imported.graph.outputs)),
    )


def _feature(name: str, stored: Value, like: Value) -> Feature:
    if like.known_shape is None:
        return Feature(name, stored.dtype.name, None)
    return Feature(name, stored.dtype.name, tuple(dim if isinstance(dim, int) else "?" for dim in like.shape) or (1,))
