"""Tables of symbols that MXNet builds, saves and runs, and that must give the same results as ONNX."""

from dataclasses import dataclass

import numpy as np
import onnx
import pytest

from convert import convert_mxnet
from support import real_mxnet
from support.running import run

SIZES = ({"N": 2, "T": 4, "H": 7, "W": 6}, {"N": 3, "T": 5, "H": 10, "W": 9})


@dataclass
class Data:
    """An input such as "N,3,H,W", uniform from `low` up to `high`. With a `step`, its values are multiples of that."""

    sizes: str
    low: float = -2
    high: float = 2
    dtype: str = "float32"
    step: float | None = None

    @property
    def shape(self):
        return tuple(int(size) if size.isdigit() else size for size in self.sizes.split(","))

    def draw(self, rng, named):
        values = rng.uniform(self.low, self.high, [named.get(size, size) for size in self.shape])
        return (np.floor(values / self.step) * self.step if self.step else values).astype(self.dtype)


def whole(sizes, low, high, dtype="float32"):
    return Data(sizes, low, high, dtype, step=1)


def positive(sizes):
    return Data(sizes, 0.2, 3)


class Row:
    """Each keyword is a variable: a string or `Data` is an input, an array a fixed input, and a tuple a weight's shape.

    An expression that uses `N.` or `X.` is built under NumPy's shape rules.
    """

    def __init__(self, expression, *, pinned_only=False, tolerance=1e-5, **variables):
        self.expression, self.pinned_only, self.tolerance = expression, pinned_only, tolerance
        self.inputs = {
            n: Data(v) if isinstance(v, str) else v for n, v in variables.items() if not isinstance(v, tuple)
        }
        self.weights = {name: shape for name, shape in variables.items() if isinstance(shape, tuple)}

    def save(self, folder):
        rng = np.random.default_rng(0)
        weights = {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in self.weights.items()}
        weights |= {name: abs(value) for name, value in weights.items() if name.startswith("var")}
        is_numpy = "N." in self.expression or "X." in self.expression
        return real_mxnet.save_symbol(self.expression, folder / "model", self.inputs, weights, is_numpy)

    def feeds(self, named):
        rng = np.random.default_rng(1)
        return {name: x.draw(rng, named) if isinstance(x, Data) else x for name, x in self.inputs.items()}

    def check(self, folder):
        symbol, samples = self.save(folder), [self.feeds(named) for named in SIZES]
        shapes = {name: x.shape for name, x in self.inputs.items()}
        pins = {name: x.shape for name, x in samples[0].items()}
        options = {"input_dtypes": {name: x.dtype for name, x in self.inputs.items()}}
        expected = real_mxnet.run_files(symbol, samples[0])
        pinned = convert_mxnet(symbol, input_shapes=pins, **options)
        assert_agrees(pinned, samples[0], expected, self.tolerance)
        np.testing.assert_array_equal([output.name for output in pinned.graph.output], real_mxnet.output_names(symbol))
        if shapes != pins and not self.pinned_only:
            dynamic = convert_mxnet(symbol, input_shapes=shapes, **options)
            assert_agrees(dynamic, samples[0], expected, self.tolerance)
            assert_agrees(dynamic, samples[1], real_mxnet.run_files(symbol, samples[1]), self.tolerance)


def assert_agrees(model, feeds, expected, tolerance=1e-5):
    onnx.checker.check_model(model, full_check=True)
    got = run(model, feeds)
    np.testing.assert_array_equal(*([f"{y.dtype}{y.shape}" for y in ys] for ys in (got, expected)))
    for y, want in zip(got, expected, strict=True):
        np.testing.assert_allclose(y.astype(float), want.astype(float), 10 * tolerance, tolerance)


def table(*rows):
    """A test of every row."""

    @pytest.mark.parametrize("row", rows, ids=lambda row: row.expression)
    def test(row, tmp_path):
        row.check(tmp_path)

    return test


def symbol_of(*nodes, heads=None, version=10901, numpy_shapes=False):
    """A symbol's JSON, written without MXNet. A node is a variable's name, or (op, name, inputs' names, attributes)."""
    nodes = [("null", node, [], {}) if isinstance(node, str) else node for node in nodes]
    numbers = {name: number for number, (_, name, *_) in enumerate(nodes)}
    return {
        "nodes": [
            {
                "op": op,
                "name": name,
                "attrs": {k: str(v) for k, v in given.items()},
                "inputs": [[numbers[i], 0, 0] for i in read],
            }
            for op, name, read, given in nodes
        ],
        "arg_nodes": [number for number, node in enumerate(nodes) if node[0] == "null"],
        "heads": [[len(nodes) - 1, position, 0] for position in range(heads or 1)],
        "attrs": {"mxnet_version": ["int", version], "is_np_shape": ["int", int(numpy_shapes)]},
    }
