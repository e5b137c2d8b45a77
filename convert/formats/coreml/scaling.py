"""The scale and the bias that a graph applies to an image before all else."""

from dataclasses import dataclass, replace

import numpy as np

from convert.hub.interface import Image
from convert.hub.model import Imported
from translators.ir.graph import Graph, Node, Value
from translators.ir.match import Constant, Matcher, Op


@dataclass(frozen=True)
class Scaling:
    """`result` is the pixels * scale + bias, and `nodes` compute it."""

    image: Image
    nodes: list[Node[Value]]
    result: Value


def leading_scaling(graph: Graph[Value], pixels: Value, image: Image) -> Scaling:
    matcher = Matcher(graph)
    channels = len(image.scale)
    numbers = {"Mul": (1.0,) * channels, "Add": (0.0,) * channels}
    nodes = []
    x = pixels
    for op in numbers:
        reader = next((node for node in graph.nodes if x in node.inputs), None)
        found = matcher.match(Op(op, "x", Constant("operand"), name="y"), reader.outputs[0]) if reader else None
        if not found or matcher.uses[x] != 1 or found["y"].known_shape != x.shape:
            continue
        operand = found.array("operand")
        if operand.size == 1 or operand.shape[-3:] == (operand.size, 1, 1):
            numbers[op] = tuple(np.broadcast_to(operand.ravel(), channels).tolist())
            nodes.append(found.node("y"))
            x = found["y"]
    return Scaling(replace(image, scale=numbers["Mul"], bias=numbers["Add"]), nodes, x)


def take_scalers(model: Imported) -> dict[str, Image]:
    """Takes out of the graph what a NeuralNetwork's own preprocessing can do, and returns that for each input."""
    inputs = list(model.graph.inputs)
    scalers = {}
    for position, port in enumerate(model.inputs):
        if port.image:
            found = leading_scaling(model.graph, inputs[position], port.image)
            # It has one scale for all channels, and reads 0 as a scale that is not set.
            if len(set(found.image.scale)) == 1 and found.image.scale[0] != 0:
                model.graph.nodes = [node for node in model.graph.nodes if node not in found.nodes]
                found.result.producer = None
                inputs[position] = found.result
                scalers[port.name] = found.image
    model.graph.inputs = inputs
    return scalers
