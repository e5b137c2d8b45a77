"""Faults in one node of an ONNX model: in its weights, its attributes or its wiring."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

Random = np.random.Generator


class Site:
    """A node in a copy of a model. `shapes` are those of the float tensors that depend on the inputs."""

    def __init__(self, model: onnx.ModelProto, position: int, shapes: dict[str, tuple[int, ...]]) -> None:
        self.graph, self.position, self.shapes = model.graph, position, shapes
        self.node = model.graph.node[position]

    def attribute(self, name: str, default: object = None) -> object:
        return next((helper.get_attribute_value(x) for x in self.node.attribute if x.name == name), default)

    def set(self, name: str, value: object) -> bool:
        kept = [attribute for attribute in self.node.attribute if attribute.name != name]
        del self.node.attribute[:]
        self.node.attribute.extend([*kept, helper.make_attribute(name, value)])
        return True

    def become(self, op: str, inputs: int) -> bool:
        self.node.op_type = op
        del self.node.attribute[:]
        del self.node.input[inputs:]
        return True

    def change_weight(self, random: Random, change: Callable[[np.ndarray, Random], np.ndarray | None]) -> bool:
        """The node gets a copy of its own, as other nodes may read the same weight."""
        stored = {tensor.name: tensor for tensor in self.graph.initializer}
        stored |= {x.output[0]: x.attribute[0].t for x in self.graph.node if x.op_type == "Constant"}
        floats = [i for i, name in enumerate(self.node.input) if name in stored and stored[name].data_type == 1]
        if not floats:
            return False
        position = int(random.choice(floats))
        weight = numpy_helper.to_array(stored[self.node.input[position]]).copy()
        if not weight.size or (changed := change(weight, random)) is None:
            return False
        self.node.input[position] = "planted"
        self.graph.initializer.append(numpy_helper.from_array(np.array(changed, np.float32, order="C"), "planted"))
        return True


Fault = Callable[[Site, Random], bool]  # it returns whether it suits the node


def _one_channel_lost(weight: np.ndarray, random: Random) -> np.ndarray | None:
    if not weight.ndim:
        return None
    weight[random.integers(len(weight))] = 0
    return weight


def _one_number_wrong(weight: np.ndarray, random: Random) -> np.ndarray:
    weight.flat[random.integers(weight.size)] += np.abs(weight).max()
    return weight


def _transposed(weight: np.ndarray, _: Random) -> np.ndarray | None:
    return weight.swapaxes(-1, -2).reshape(weight.shape) if weight.ndim > 1 else None


_WEIGHTS: dict[str, Callable[[np.ndarray, Random], np.ndarray | None]] = {
    "1% too large": lambda weight, _: weight * 1.01,
    "10% too large": lambda weight, _: weight * 1.1,
    "negated": lambda weight, _: -weight,
    "flipped": lambda weight, _: weight[..., ::-1] if weight.ndim else None,
    "channels rotated": lambda weight, _: np.roll(weight, 1, 0) if weight.ndim else None,
    "transposed": _transposed,
    "one channel lost": _one_channel_lost,
    "one number wrong": _one_number_wrong,
}
_NUMBERS = {
    "BatchNormalization": ("epsilon", 0.01),
    "InstanceNormalization": ("epsilon", 0.01),
    "LayerNormalization": ("epsilon", 0.01),
    "Gemm": ("alpha", 0.9),
    "HardSigmoid": ("alpha", 0.25),
    "LeakyRelu": ("alpha", 0.3),
    "Softmax": ("axis", -2),
    "LSTM": ("clip", 0.5),
    "GRU": ("linear_before_reset", 0),
    "Gelu": ("approximate", "tanh"),
    "Resize": ("coordinate_transformation_mode", "align_corners"),
    "AveragePool": ("count_include_pad", 1),
}
_NEIGHBOURS = {"Relu": "LeakyRelu", "Sigmoid": "HardSigmoid", "Tanh": "Softsign", "Erf": "Tanh", "Clip": "Relu"}
_PAIRS = {"Add": "Sub", "Sub": "Add", "GlobalAveragePool": "GlobalMaxPool", "ReduceMean": "ReduceMax", "Sin": "Cos"}


def _another_setting(site: Site, _: Random) -> bool:
    return site.node.op_type in _NUMBERS and site.set(*_NUMBERS[site.node.op_type])


def _padded_on_one_side(site: Site, _: Random) -> bool:
    pads = site.attribute("pads")
    if not isinstance(pads, list) or not any(pads):
        return False
    half = len(pads) // 2
    return site.set("pads", [0] * half + [a + b for a, b in zip(pads[:half], pads[half:], strict=True)])


def _another_permutation(site: Site, random: Random) -> bool:
    perm = site.attribute("perm")
    return isinstance(perm, list) and site.set("perm", random.permutation(perm).tolist())


def _a_similar_operator(site: Site, _: Random) -> bool:
    if site.node.op_type in _PAIRS:
        site.node.op_type = _PAIRS[site.node.op_type]
        return True
    return site.node.op_type in _NEIGHBOURS and site.become(_NEIGHBOURS[site.node.op_type], 1)


def _operands_swapped(site: Site, _: Random) -> bool:
    if site.node.op_type not in ("Concat", "Div", "MatMul", "Sub"):
        return False
    site.node.input.reverse()
    return True


def _skipped(site: Site, _: Random) -> bool:
    node = site.node
    keeps_shape = len(node.output) == 1 and site.shapes.get(node.input[0]) == site.shapes[node.output[0]]
    return keeps_shape and site.become("Identity", 1)


def _reads_an_earlier_tensor(site: Site, random: Random) -> bool:
    position = int(random.integers(len(site.node.input)))
    name = site.node.input[position]
    earlier = [y for node in site.graph.node[: site.position] for y in node.output if y != name]
    alike = [y for y in earlier if name in site.shapes and site.shapes.get(y) == site.shapes[name]]
    if alike:
        site.node.input[position] = alike[-1]
    return bool(alike)


def _bias_lost(site: Site, _: Random) -> bool:
    if site.node.op_type not in ("Conv", "ConvTranspose", "Gemm", "LayerNormalization") or len(site.node.input) < 3:
        return False
    del site.node.input[2]
    return True


def _of_weights(change: Callable[[np.ndarray, Random], np.ndarray | None]) -> Fault:
    return lambda site, random: site.change_weight(random, change)


FAULTS: dict[tuple[str, str], Fault] = {
    **{("weights", name): _of_weights(change) for name, change in _WEIGHTS.items()},
    ("attributes", "another setting"): _another_setting,
    ("attributes", "padded on one side"): _padded_on_one_side,
    ("attributes", "another permutation"): _another_permutation,
    ("attributes", "a similar operator"): _a_similar_operator,
    ("wiring", "operands swapped"): _operands_swapped,
    ("wiring", "skipped"): _skipped,
    ("wiring", "reads an earlier tensor"): _reads_an_earlier_tensor,
    ("wiring", "bias lost"): _bias_lost,
}
