"""Tensors of six axes and more, inside models whose inputs and outputs have fewer. onnxruntime gives the numbers."""

import numpy as np
import pytest
from support.checkpoints import assert_runs_in_mxnet
from support.onnx_cases import W, assert_converts, parse

from convert import ConversionError, convert_onnx

WEIGHTS = {
    "shape": [0, 2, 3, 2, 3, -1],
    "odd": W(2, 1, 2, 1, 1),
    "checkered": W(2, 1, 3, 1, 2, 1, 3, 1),
    "channels": W(2, low=0.5),
    "matrices": W(2, 1, 2, 3, 4),
    "kernel": W(3, 2, 2, 1, 2, 2),
    "vector": W(3),
    "points": np.array([[0, 1, -1, 0, 2, -1], [0, -2, 1, 1, 0, 0]]),
    "pairs": np.array([[[0, 1]], [[0, -2]]]),
    "grid": np.array([[0, -1], [2, 1]]),
    "apart": [0, 2, 4],
    "axes": [2, 4],
    "zero": [0],
    "one": [1],
    "two": [2],
    "rest": [-1],
    "three": 3,
    "last": -1,
    "half": 0.5,
    "starts": [1, 0],
    "ends": [3, -1],
    "back": [-1, -2],
    "far": [-9, -9],
    "pads": [0, 1, 0, 0, 2, 0, 0, 0, 1, 0, 1, 1],
    "repeats": [2, 1, 1, 2, 1, 3],
    "stretched": [2, 1, 2, 1, 2, 1, 2, 1],
    "corner": [1, 1, 2, 2, 2, 1],
    "origin": [0] * 6,
    "scales": [1.0, 1.0, 1.0, 2.0, 2.0, 1.0],
    "levels": [0.0, 1.0],
    "step": 0.125,
}
ORDER = "t = ArgMax<axis=2>(a)"
SMALL_ORDER = f"{ORDER} i = Slice(t, origin, corner)"

# Each turns `a`, of the shape [N, 2, 3, 2, 3, W], into `b`.
BODIES = {
    "alternating broadcast": "t = ReduceMax(a, apart) u = ReduceMin(odd, zero) v = Sub(t, odd) b = Mul(v, u)",
    "eight-way broadcast": "t = ReduceMax(a, apart) b = Add(t, checkered)",
    "where": "t = ReduceMean(a, apart) m = Greater(a, t) b = Where(m, odd, t)",
    "clip": 'b = Clip(a, "", half)',
    "expand": "t = ReduceMax(a, apart) b = Expand(t, stretched)",
    "constant of shape": "s = Shape(a) t = ConstantOfShape<value=float[1] {2}>(s) b = Concat<axis=-1>(t, a)",
    "size": "s = Size(a) t = Cast<to=1>(s) b = Mul(a, t)",
    "squeeze": "t = Unsqueeze(a, apart) u = Neg(t) b = Squeeze(u, axes)",
    "matmul": "t = Transpose<perm=[0,1,2,3,5,4]>(a) b = MatMul(t, matrices)",
    "matmul of a vector": "b = MatMul(vector, a)",
    "einsum": 'b = Einsum<equation="abcdef,abgdef->agfcbd">(a, a)',
    "reduce apart": "b = ReduceL2<keepdims=0>(a, apart)",
    "reduce all": "t = ReduceMean(a) b = Sub(a, t)",
    "softmax": "t = Softmax<axis=2>(a) u = LogSoftmax<axis=0>(a) v = Hardmax(a) b = Sum(t, u, v)",
    "argmin": "t = ArgMin<axis=4, keepdims=0>(a) b = Cast<to=1>(t)",
    "topk": "t, i = TopK<axis=2>(a, two) u = Cast<to=1>(i) b = Add(t, u)",
    "cumsum": "b = CumSum<reverse=1, exclusive=1>(a, three)",
    "split": "t, u = Split<axis=4, num_outputs=2>(a) b = Mul(t, u)",
    "slice backwards": "b = Slice(a, back, far, axes, back)",
    "pad": "b = Pad(a, pads, half)",
    "pad at the edge": 'b = Pad<mode="edge">(a, pads)',
    "tile": "b = Tile(a, repeats)",
    "trilu": "b = Trilu<upper=0>(a)",
    "resize": 'b = Resize(a, "", scales)',
    "batch norm": "b = BatchNormalization(a, channels, channels, channels, channels)",
    "instance norm": "b = InstanceNormalization(a, channels, channels)",
    "layer norm": "t = Transpose<perm=[0,1,2,3,5,4]>(a) b = LayerNormalization(t, vector, vector)",
    "convolution over four axes": "b = Conv<pads=[0,1,0,1,1,0,0,0]>(a, kernel)",
    "quantize": "t = QuantizeLinear(a, step) b = DequantizeLinear(t, step)",
    "gather a slice": "b = Gather<axis=4>(a, last)",
    "gather a grid": "b = Gather<axis=2>(a, grid)",
    "gather by wide indices": f"{ORDER} b = Gather(vector, t)",
    "one hot": f"{ORDER} b = OneHot<axis=1>(t, three, levels)",
    "gather elements": f"{ORDER} b = GatherElements<axis=2>(a, t)",
    "gather fewer elements": f"{SMALL_ORDER} b = GatherElements<axis=2>(a, i)",
    "scatter elements": f'{ORDER} u = ReduceMin(a, two) b = ScatterElements<axis=2, reduction="add">(a, t, u)',
    "scatter fewer elements": f"{SMALL_ORDER} u = Cast<to=1>(i) b = ScatterElements<axis=2>(a, i, u)",
    "gather points": "t = GatherND(a, points) b = Unsqueeze(t, zero)",
    "gather blocks": "b = GatherND(a, pairs)",
    "gather in batches": f"{ORDER} i = ReduceMax(t, rest) j = Squeeze(i, two) "
    "u = Transpose<perm=[0,1,3,4,2,5]>(a) b = GatherND<batch_dims=4>(u, j)",
    "scatter points": "b = ScatterND(a, points, channels)",
    "scatter blocks": "t = GatherND(a, pairs) u = Neg(t) b = ScatterND(a, pairs, u)",
    "non-zero": "m = Greater(a, half) t = NonZero(m) b = Cast<to=1>(t)",
    "branch": """t = ReduceSum<keepdims=0>(x) c = Greater(t, half) b = If(c) <
        then_branch = g1 () => (p) { p = Concat<axis=2>(a, a) }, else_branch = g2 () => (q) { q = Neg(a) }>""",
    "loop": """b = Loop(three, "", a) <body = g1 (int64 i, bool going, float[?,?,?,?,?,?] p) => (more, q) {
        more = Identity(going) r = Softmax<axis=4>(p) q = Concat<axis=1>(r, a) }>""",
    "scan": """b = Scan(a) <num_scan_inputs=1, body = g1 (float[2,3,2,3,?] p) => (q) { q = Softmax<axis=1>(p) }>""",
}


def _model(body):
    text = f"g (float[N,36,W] x) => (y) {{ a = Reshape(x, shape) {body} y = Flatten(b) }}"
    used = set(text.replace("(", " ").replace(")", " ").replace(",", " ").split())
    return parse(text, **{name: value for name, value in WEIGHTS.items() if name in used})


@pytest.mark.parametrize("name", BODIES)
def test_to_core_ml_with_dynamic_sizes(name):
    assert_converts(_model(BODIES[name]), {"x": W(1, 36, 2)}, {"x": W(2, 36, 3)}, {"x": W(3, 36, 1)})


@pytest.mark.parametrize("name", BODIES)
def test_to_mxnet(name):
    assert_runs_in_mxnet(_model(BODIES[name]), {"x": W(2, 36, 3)}, input_shapes={"x": (2, 36, 3)})


def test_sizes_that_may_broadcast_at_run_time():
    model = parse(
        """g (float[A,B,C] x, float[D,E,F] z) => (y) {
            a = Unsqueeze(x, apart) c = Unsqueeze(z, apart) d = Add(a, w) b = Mul(d, c) y = Flatten<axis=3>(b)
        }""",
        apart=[0, 2, 4],
        w=W(2, 1, 2, 1, 2, 1),
    )
    assert_converts(model, {"x": W(1, 3, 4), "z": W(2, 1, 4)}, {"x": W(2, 3, 1), "z": W(1, 3, 5)})


@pytest.mark.parametrize("target", [[0, 2, -1, 2, 1, 3], [4, 1, 0, 1, 3, 2], [-1, 2, 2, 1, 1, 1]])
def test_a_shape_that_is_an_input(target):
    model = parse("g (float[N,6,2] x, int64[6] s) => (y) { a = Reshape(x, s) b = Transpose(a) y = Flatten<axis=4>(b) }")
    assert_converts(model, {"x": W(4, 6, 2), "s": target})


def test_mxnet_keeps_wide_inputs_and_outputs():
    model = parse("g (float[2,3,2,1,2,3,2] x) => (y) { t = Transpose(x) y = Add(t, w) }", w=W(2, 1, 2, 2, 1, 3, 1))
    assert_runs_in_mxnet(model, {"x": W(2, 3, 2, 1, 2, 3, 2)})


@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
@pytest.mark.parametrize("sizes", ["2,36,3", "N,36,3", "N,36,W"])
def test_core_ml_refuses_a_wide_output(sizes, to):
    model = parse(f"g (float[{sizes}] x) => (y) {{ a = Reshape(x, shape) y = Relu(a) }}", shape=WEIGHTS["shape"])
    with pytest.raises(ConversionError, match="rank 6"):
        convert_onnx(model, to=to)
