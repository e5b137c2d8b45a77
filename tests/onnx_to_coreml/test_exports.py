"""The forms in which exporters write whole models."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.onnx_cases import W, assert_converts, parse
from support.running import assert_same, layer_kinds, run, to_onnx, to_spec

from convert import ConversionError

IMAGE = W(2, 3, 4, 5)


@pytest.mark.parametrize(
    ("node", "opset", "expected"),
    [
        ("ImageScaler<scale=2.0, bias=[1.0, 2.0, 3.0]>(x)", 7, 2 * IMAGE + np.reshape([1, 2, 3], (3, 1, 1))),
        ("Affine<alpha=2.0, beta=3.0>(x)", 7, 2 * IMAGE + 3),
        ("Scale<scale=2.0>(x)", 7, 2 * IMAGE),
        ("Crop<border=[1, 2, 1, 0]>(x)", 7, IMAGE[..., 2:, 1:-1]),
        ("Crop<border=[1, 2, 0, 0], scale=[1, 3]>(x)", 7, IMAGE[..., 2:3, 1:4]),
        ("Upsample<height_scale=2.0, width_scale=3.0>(x)", 6, IMAGE.repeat(2, 2).repeat(3, 3)),
        ("ScaledTanh<alpha=2.0, beta=0.5>(x)", 7, 2 * np.tanh(IMAGE / 2)),
        ("ParametricSoftplus<alpha=2.0, beta=0.5>(x)", 7, 2 * np.log1p(np.exp(IMAGE / 2))),
        ("ThresholdedRelu<alpha=0.5>(x)", 7, IMAGE * (IMAGE > 0.5)),
        ("MeanVarianceNormalization<normalize_variance=0>(x)", 7, IMAGE - IMAGE.mean((0, 2, 3), keepdims=True)),
        ("Mul<broadcast=1, axis=1>(x, c)", 6, IMAGE * W(3)[:, None, None]),
        ("PRelu(x, c)", 6, np.where(IMAGE < 0, IMAGE * W(3)[:, None, None], IMAGE)),
    ],
)
def test_retired_operators(node, opset, expected):
    model = parse(f"g (float[N,3,H,W] x) => (y) {{ y = {node} }}", opset, c=W(3))
    assert_same(run(to_onnx(to_spec(model)), {"x": IMAGE}), [expected])


def test_local_functions_with_attributes_and_omitted_inputs():
    model = parse(
        """g (float[N,3] x) => (y, z) { y = local.Outer<slope=0.5>(x) z = local.Outer(x, low) }
        <domain: "local", opset_import: ["": 18, "local": 1]> Outer <slope: float = 0.1> (v, floor) => (r) {
            t = local.Inner<a: float = @slope>(v) r = Clip(t, floor)
        }
        <domain: "local", opset_import: ["": 18]> Inner <a> (v) => (r) { r = LeakyRelu<alpha: float = @a>(v) }""",
        low=-0.02,
    )
    x = W(2, 3)
    expected = [np.maximum(x, x / 2), np.maximum(x, x / 10).clip(-0.02)]
    assert_same(run(to_onnx(to_spec(model)), {"x": x}), expected)


def test_initializers_listed_as_inputs_and_nodes_out_of_order():
    model = parse("g (float[3] w, float[3] x) => (y) { y = Relu(t) t = Mul(x, w) }", 8, w=W(3))
    assert [feature.name for feature in assert_converts(model, {"x": W(3) - 1}).description.input] == ["x"]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(indices):
    model = parse("g (float[2,3] x) => (y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.array([7, 8], "f"), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    )
    assert_same(run(to_onnx(to_spec(model)), {"x": np.ones((2, 3))}), [[[1, 8, 1], [1, 1, 9]]])


@pytest.fixture
def external(tmp_path):
    model = parse("g (float[N,3] x) => (y) { t = MatMul(x, a) y = Add(t, b) }", a=W(3, 4), b=W(4))
    (tmp_path / "model").mkdir()
    onnx.save(
        model, path := tmp_path / "model/in.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )
    return path


def test_external_data(external):
    assert_same(run(to_onnx(to_spec(external)), {"x": W(2, 3)}), [W(2, 3) @ W(3, 4) + W(4)])


def test_external_data_that_is_out_of_reach(external):
    unloaded, weights = onnx.load(external, load_external_data=False), external.with_name("weights")
    with pytest.raises(ConversionError, match="pass the model's path"):
        to_spec(unloaded)
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(ConversionError, match="'b' cannot be read: its data file 'weights' is cut short"):
        to_spec(external)
    weights.rename(external.parents[1] / "weights")
    with pytest.raises(ConversionError, match="must be beside the model"):
        to_spec(external)
    unloaded.graph.initializer[0].external_data[0].value = "../weights"
    external.write_bytes(unloaded.SerializeToString())
    with pytest.raises(ConversionError, match="outside the model's folder"):
        to_spec(external)


def test_sequences_of_known_length():
    model = parse(
        """g (float[N,5] x) => (y, z, n) {
            parts = SplitToSequence<axis=1>(x, two)
            last = SequenceAt(parts, minus_one)
            more = SequenceInsert(parts, last, zero)
            fewer = SequenceErase(more)
            y = ConcatFromSequence<axis=1>(fewer)
            columns = SplitToSequence<axis=1, keepdims=0>(x)
            z = ConcatFromSequence<axis=0, new_axis=1>(columns)
            n = SequenceLength(columns)
        }""",
        two=2,
        minus_one=-1,
        zero=0,
    )
    assert_converts(model, {"x": W(3, 5)})


def test_quantize_dequantize_pairs_round_a_native_convolution():
    model = parse(
        """g (float[1,3,4,5] x) => (y) {
            q = QuantizeLinear(x, scale, zero) d = DequantizeLinear(q, scale, zero)
            w = DequantizeLinear<axis=0>(codes, scales) y = Conv(d, w)
        }""",
        scale=0.02,
        zero=np.array(128, np.uint8),
        codes=W(2, 3, 3, 3, low=-99, high=99, dtype=np.int8),
        scales=[0.01, 0.02],
    )
    assert len(assert_converts(model, {"x": IMAGE[:1]}).neuralNetwork.layers[-1].convolution.weights.floatValue) == 54


def test_a_long_chain_needs_no_recursion():
    nodes = " ".join(f"x{i + 1} = Neg(x{i})" for i in range(3001))
    spec = assert_converts(parse(f"g (float[N] x0) => (x3001) {{ {nodes} }}"), {"x0": W(3)})
    assert len(layer_kinds(spec)) == 3001
