"""python generate_model.py FOLDER NAME, where NAME is `large`, or a generator and its size, such as `chain-5000`."""

import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Model:
    def __init__(self, data: BinaryIO | None = None) -> None:
        """`data` takes the weights, if they are external."""
        self.graph, self.data, self.random = onnx.GraphProto(name="generated"), data, np.random.default_rng(0)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def constant(self, array: np.ndarray) -> str:
        name = f"weight_{len(self.graph.initializer)}"
        if self.data is None:
            self.graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        tensor = self.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=array.shape)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": Path(self.data.name).name, "offset": self.data.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(array.data)
        return name

    def weight(self, *shape: int) -> str:
        return self.constant((self.random.random(shape, np.float32) - 0.5) / shape[0] ** 0.5)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self.node("Add", self.node("MatMul", x, self.weight(inputs, outputs)), self.weight(outputs))

    def save(self, path: Path, x: onnx.ValueInfoProto, y: str, shape: list[int | str]) -> None:
        self.graph.input.append(x)
        self.graph.output.append(helper.make_tensor_value_info(y, TensorProto.FLOAT, shape))
        domains = {node.domain for node in self.graph.node}
        opsets = [helper.make_opsetid(domain, 3 if domain else 17) for domain in sorted({"", *domains})]
        onnx.save(helper.make_model(self.graph, opset_imports=opsets, ir_version=8), path)


def large(path: Path) -> None:
    """A 400 MB embedding, then 21 residual blocks of 128 MB."""
    width = 2048
    with path.with_suffix(".onnx.data").open("wb") as data:
        m = Model(data)
        x = m.node("Gather", m.weight(50_000, width), "ids")
        for _ in range(21):
            normal = m.node("LayerNormalization", x, m.weight(width), m.weight(width))
            x = m.node("Add", x, m.dense(m.node("Relu", m.dense(normal, width, 4 * width)), 4 * width, width))
    m.save(path, helper.make_tensor_value_info("ids", TensorProto.INT32, [1, 16]), x, [1, 16, width])


def chain(path: Path, count: int) -> None:
    """Residual blocks of ten nodes, each with small weights of its own."""
    m, x, shape = Model(), "x", [1, 4, 8, 8]
    for _ in range(count // 10):
        y = m.node("Relu", m.node("Conv", x, m.weight(4, 4, 3, 3), m.weight(4), pads=[1] * 4))
        y = m.node("Transpose", m.node("Reshape", y, m.constant(np.array([1, 4, 64]))), perm=[0, 2, 1])
        y = m.node("Softmax", m.dense(y, 4, 4), axis=-1)
        y = m.node("Reshape", m.node("Transpose", y, perm=[0, 2, 1]), m.constant(np.array(shape)))
        x = m.node("Add", x, y)
    m.save(path, helper.make_tensor_value_info("x", TensorProto.FLOAT, shape), x, shape)


def dense(path: Path, megabytes: int) -> None:
    """Layers of 4 MB."""
    m, x, width = Model(), "x", 1024
    for _ in range(megabytes // 4):
        x = m.node("Add", x, m.node("Relu", m.dense(x, width, width)))
    m.save(path, helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, width]), x, [1, width])


def transformer(path: Path, layers: int) -> None:
    """An encoder with small weights, which computes its shapes as PyTorch's exporter writes them."""
    m, x, width, heads = Model(), "x", 64, 4

    def sizes(x: str, *rest: int) -> str:
        shape = m.node("Shape", x)
        leading = [m.node("Gather", shape, m.constant(np.array(axis))) for axis in (0, 1)]
        listed = [m.node("Unsqueeze", size, m.constant(np.array([0]))) for size in leading]
        return m.node("Concat", *listed, m.constant(np.array(rest)), axis=0)

    def split(x: str, perm: list[int]) -> str:
        y = m.dense(x, width, width)
        return m.node("Transpose", m.node("Reshape", y, sizes(y, heads, width // heads)), perm=perm)

    for _ in range(layers):
        y = m.node("LayerNormalization", x, m.weight(width), m.weight(width))
        scores = m.node("MatMul", split(y, [0, 2, 1, 3]), split(y, [0, 2, 3, 1]))
        y = m.node("MatMul", m.node("Softmax", scores, axis=-1), split(y, [0, 2, 1, 3]))
        y = m.node("Transpose", y, perm=[0, 2, 1, 3])
        x = m.node("Add", x, m.dense(m.node("Reshape", y, sizes(y, width)), width, width))
        y = m.node("LayerNormalization", x, m.weight(width), m.weight(width))
        x = m.node("Add", x, m.dense(m.node("Relu", m.dense(y, width, 4 * width)), 4 * width, width))
    shape: list[int | str] = ["batch", "tokens", width]
    m.save(path, helper.make_tensor_value_info("x", TensorProto.FLOAT, shape), x, shape)


def forest(path: Path, count: int) -> None:
    """Full trees of 1,023 nodes, over 20 features."""
    m, size, features = Model(), 1023, 20
    trees, ids = np.divmod(np.arange(round(count / size) * size), size)
    is_leaf = ids >= size // 2
    nodes = {
        "nodes_treeids": trees,
        "nodes_nodeids": ids,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": m.random.integers(features, size=len(ids)),
        "nodes_values": m.random.normal(size=len(ids)),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * ids + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * ids + 2),
        "target_treeids": trees[is_leaf],
        "target_nodeids": ids[is_leaf],
        "target_ids": np.zeros(is_leaf.sum(), int),
        "target_weights": m.random.normal(size=is_leaf.sum()),
    }
    lists = {name: values.tolist() for name, values in nodes.items()}
    y = m.node("TreeEnsembleRegressor", "x", domain="ai.onnx.ml", n_targets=1, **lists)
    m.save(path, helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, features]), y, [1, 1])


def ports(path: Path, count: int) -> None:
    """That many inputs, each scaled into an output."""
    m, shape = Model(), [1, 4]
    pairs = [(f"x{number}", m.node("Mul", f"x{number}", m.weight(4))) for number in range(count)]
    for x, y in pairs[:-1]:
        m.graph.input.append(helper.make_tensor_value_info(x, TensorProto.FLOAT, shape))
        m.graph.output.append(helper.make_tensor_value_info(y, TensorProto.FLOAT, shape))
    x, y = pairs[-1]
    m.save(path, helper.make_tensor_value_info(x, TensorProto.FLOAT, shape), y, [*shape])


if __name__ == "__main__":
    folder, name = Path(sys.argv[1]), sys.argv[2]
    if name == "large":
        large(folder / "large.onnx")
    else:
        kind, size = name.split("-")
        generators = {generator.__name__: generator for generator in (chain, dense, transformer, forest, ports)}
        generators[kind](folder / f"{name}.onnx", int(size))
