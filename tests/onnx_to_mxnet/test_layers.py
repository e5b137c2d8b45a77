"""MXNet's own layers are used, at any size, and survive what MKL-DNN builds do to them."""

import numpy as np
import pytest
from support import real_mxnet
from support.checkpoints import Checkpoint, assert_runs_in_mxnet
from support.onnx_cases import W, parse
from support.running import assert_same, run

from convert import ConversionError, ConversionWarning

WEIGHTS = {
    **{"k": W(8, 8, 3, 3) / 8, "dense": W(8, 8), "b": W(8), "v": W(8, low=1, high=2), "slopes": W(8, 1, 1)},
    **{"zero": 0.0, "cap": 0.5, "twice": [1.0, 1.0, 2.0, 2.0], "first": [0], "rows": [0, 8, -1], "back": [-40]},
    **{"end": [2**63 - 1], "last": [-1], "i0": 0, "i1": 1, "i2": 2},
}


def image_model(body, outputs="y", shape="N,8,H,W"):
    return parse(f"g (float[{shape}] x) => ({outputs}) {{ {body} }}", opset=20, **WEIGHTS)


@pytest.mark.parametrize(
    ("body", "layer"),
    [
        ("y = Conv<pads=[1,0,1,2]>(x, k, b)", "Convolution"),
        ('y = Conv<auto_pad="SAME_UPPER", strides=[2,3]>(x, k)', "Convolution"),
        ("y = ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]>(x, k, b)", "Deconvolution"),
        ("y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)", "Pooling"),
        ('y = AveragePool<kernel_shape=[3,4], strides=[2,2], auto_pad="SAME_LOWER">(x)', "Pooling"),
        ("t = Conv(x, k) y = BatchNormalization(t, v, b, b, v)", "BatchNorm"),
        ("y = InstanceNormalization(x, v, b)", "InstanceNorm"),
        ("y = PRelu(x, slopes)", "LeakyReLU"),
        ('y = Resize(x, "", twice)', "UpSampling"),
        ('y = Resize<mode="linear">(x, "", twice)', "_contrib_BilinearResize2D"),
        ("t = Transpose<perm=[0,2,3,1]>(x) y = LayerNormalization(t, v, b)", "LayerNorm"),
        ("t = GlobalAveragePool(x) u = Flatten(t) w = MatMul(u, dense) y = Add(w, b)", "FullyConnected"),
        ("t = ArgMax<axis=1>(x) y = Gather(dense, t)", "Embedding"),
        ("t = Reshape(x, rows) u = Softmax(t) s = Shape(x) y = Reshape(u, s)", "reshape_like"),
        ("s = Shape(x) h = Gather(s, i2) y = Range(i1, h, i2)", "_contrib_arange_like"),
        ("y = Slice(x, back, end, last)", "slice"),
    ],
)
def test_a_native_layer_keeps_every_size_dynamic(body, layer):
    ops = assert_runs_in_mxnet(image_model(body), {"x": W(1, 8, 6, 7)}, {"x": W(3, 8, 9, 12)}).ops()
    assert layer in ops
    assert "_while_loop" not in ops


@pytest.mark.parametrize(
    ("op", "gates", "more"), [("RNN", 1, ""), ("GRU", 3, ", linear_before_reset=1"), ("LSTM", 4, "")]
)
def test_recurrent_layers_are_fused_and_share_their_weights(op, gates, more):
    layer = f'{op}<hidden_size=3, direction="bidirectional"{more}>'
    weights = {"w": W(2, 3 * gates, 4), "r": W(2, 3 * gates, 3), "b": W(2, 6 * gates)}
    model = parse(
        f"g (float[S,N,4] x) => (y, z) {{ y = {layer}(x, w, r, b) t = Neg(x) z = {layer}(t, w, r, b) }}", **weights
    )
    written = assert_runs_in_mxnet(model, {"x": W(5, 2, 4)}, {"x": W(1, 3, 4)})
    assert written.ops().count("RNN") == 2
    assert len(written.params) == 1


@pytest.mark.parametrize("width", ["3", "W"])
def test_a_slice_to_another_axis_size_is_clamped(width):
    body = "rows = Shape<end=1>(x) y = Slice(x, one, rows, one)"
    model = parse(f"g (float[N,{width}] x) => (y) {{ {body} }}", one=[1])
    assert_runs_in_mxnet(model, {"x": W(2, 3)}, {"x": W(5, 3)})


def test_scattering_more_rows_than_there_are():
    model = parse("g (float[N,2] x) => (y) { y = ScatterND(x, at, u) }", at=[[-1]] * 3, u=[[7.0, 8.0]] * 3)
    assert_runs_in_mxnet(model, {"x": W(1, 2)}, {"x": W(4, 2)})


def test_a_size_that_no_tensor_has_is_counted_at_run_time():
    model = parse('g (float[1,1,H,W] x) => (y) { y = Resize(x, "", s) }', s=[1.0, 1.0, 0.5, 1.5])
    with pytest.warns(ConversionWarning, match="Module and infer_shape.*--input-shape"):
        assert_runs_in_mxnet(model, {"x": W(1, 1, 5, 7)}, {"x": W(1, 1, 8, 2)})


def test_an_operator_that_needs_fixed_sizes_shows_the_flag():
    model = parse("g (float[N,N] x) => (y) { [volume] y = Det(x) }")
    with pytest.raises(ConversionError, match=r"(?s)'volume'.*--input-shape"):
        Checkpoint(model)
    assert_runs_in_mxnet(model, {"x": W(3, 3)}, input_shapes={"x": (3, 3)})


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        ("t = Conv(x, k) y = Relu(t)", "y, t"),
        ("t = Conv(x, k) u = BatchNormalization(t, v, b, b, v) y = Clip(u, zero, cap)", "u, y, t"),
        ("t = MatMul(x, dense) y = Elu(t)", "t, y"),
        ("t = MatMul(x, dense) u = Clip(t, zero, cap) w = Conv(t, k) y = Concat<axis=0>(u, t)", "w, y"),
        ("t = MatMul(x, dense) u = Abs(t) y = Sub(u, t)", "y"),
        ("t = Conv(x, k) y = Softmax(t) u = Gelu(t) z = LogSoftmax(u)", "t, y, z"),
        ("t, u = Split<axis=1, num_outputs=2>(x) y = Identity(u)", "y, u"),
    ],
)
def test_graphs_that_mkldnn_would_rewrite_wrongly(body, outputs):
    assert_runs_in_mxnet(image_model(body, outputs, "2,8,8,8"), {"x": W(2, 8, 8, 8)})


def test_weights_that_are_inputs_may_change_between_runs():
    model = parse("g (float[1,2,4,4] x, float[3,2,2,2] w, float[3] b) => (y) { y = Conv(x, w, b) }")
    written, feed = Checkpoint(model), {"x": W(1, 2, 4, 4), "w": W(3, 2, 2, 2), "b": W(3)}
    code = f"""
executor = mx.sym.load({str(written.path)!r}).simple_bind(mx.cpu(), grad_req="null")
results = [executor.forward(x=x, w=w * sign, b=b * sign)[0].asnumpy() for sign in (1, -1)]
"""
    (expected,) = run(model, feed)
    assert_same(real_mxnet.run_code(code, **feed), [expected, np.negative(expected)])
