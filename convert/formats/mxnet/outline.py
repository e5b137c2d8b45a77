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


def _sizes(x: Value) -> tuple[int | str, ...] | None:
    if x.known_shape is None:
        return None
    return tuple(dim if isinstance(dim, int) else "?" for dim in x.shape)


def _output(name: str, y: Value) -> Feature:
    return Feature(name, "unknown", None) if y.guessed else Feature(name, y.dtype.name, _sizes(y))


def written_interface(graph: Graph[Value], imported: Imported) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    """The inputs and outputs of a symbol that has just been built from `imported`."""
    heads = [f"{name.removesuffix('_output')}_output" for name in imported.output_names]  # as MXNet lists them
    return (
        tuple(map(_feature, (port.name for port in imported.inputs), graph.inputs, imported.graph.inputs)),
        tuple(map(_feature, heads, graph.outputs, imported.graph.outputs)),
    )


def _feature(name: str, stored: Value, like: Value) -> Feature:
    sizes = _sizes(like)
    return Feature(name, stored.dtype.name, (1,) if sizes == () else sizes)
