"""The same random numbers for two models: the nth node that draws starts from the nth seed in every run."""

from convert.running.model_file import ModelFile
from translators.analysis.schema import RANDOM
from translators.ir.graph import FLOAT, Graph, Node, Value, padded, present

# Each of these takes its numbers from onnxruntime's generator in the order of its result's elements.
DISTRIBUTIONS = {
    "RandomNormal": "normal",
    "RandomNormalLike": "normal",
    "RandomUniform": "uniform",
    "RandomUniformLike": "uniform",
    "Bernoulli": "uniform",
    "Multinomial": "classes",
}


def nth_seed(number: int) -> float:
    """Returns seeds far apart, since close ones give the generator close first numbers. Each is exact in float32."""
    return float((number + 1) * 7_368_787 % 2**24)


def draws(node: Node[Value]) -> bool:
    if node.op != "Dropout":
        return node.op in RANDOM
    is_training = padded(node.inputs, 3)[2]
    return is_training is not None and (is_training.const is None or bool(is_training.const.any()))


def seed_draws(graph: Graph[Value]) -> None:
    for number, node in enumerate(node for node in graph.nodes if node.op in DISTRIBUTIONS):
        node.attributes["seed"] = nth_seed(number)


def can_be_seeded(file: ModelFile) -> bool:
    """Whether seeds make the model draw the same numbers as its conversion.

    They do not inside a loop, which may be unrolled, nor for any type but float32, which takes other random bits.
    """
    if (reading := file.try_reading()) is None:
        return False
    graph = reading.imported.graph
    outermost = set(graph.nodes)
    return all(
        node in outermost
        and node.op in DISTRIBUTIONS
        and (node.op == "Multinomial" or all(y.dtype == FLOAT for y in present(node.outputs)))
        for node in graph.all_nodes()
        if draws(node)
    )
