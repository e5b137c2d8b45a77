"""Models that MXNet itself quantizes for oneDNN, and then runs.

On a CPU without VNNI, MXNet saturates each pair of products at 16 bits, and halves the weights where the data is
signed. So that any CPU judges alike, every second weight is 0, and the data of a product is never negative.
"""

import numpy as np
import pytest
from support import real_mxnet
from support.running import run

from convert import convert_mxnet

QUANTIZE = """
from mxnet.contrib.quantization import quantize_model
S, rng = mx.sym, np.random.RandomState(0)
x = S.var("data")
def conv(x, **more): return S.Convolution(x, **{{"kernel": (3, 3), "pad": (1, 1), "num_filter": 8, **more}})
def norm(x): return S.BatchNorm(x, fix_gamma=False)
def relu(x): return S.Activation(x, "relu")
def pool(x, kind, **more): return S.Pooling(x, kernel=(2, 2), stride=(2, 2), pool_type=kind, **more)
def dense(x, **more): return S.FullyConnected(x, num_hidden=6, **more)
net = {expression}
shapes, _, states = net.infer_shape(data=data.shape)
args = {{n: mx.nd.array(rng.uniform(-1, 1, s)) for n, s in zip(net.list_arguments(), shapes) if n != "data"}}
for weight in (array for array in args.values() if array.ndim > 1):
    weight[:, 1::2] = 0
aux = {{n: mx.nd.array(rng.uniform(0.5, 1, s)) for n, s in zip(net.list_auxiliary_states(), states)}}
net, args, aux = quantize_model(
    net.get_backend_symbol("MKLDNN_QUANTIZE"), args, aux, label_names=(), logger=None,
    calib_data=mx.io.NDArrayIter(data, batch_size=len(data)), **{settings!r},
)
mx.model.save_checkpoint({prefix!r}, 0, net.get_backend_symbol("MKLDNN_QUANTIZE"), args, aux)
results = []
"""
NETWORKS = {
    "_sg_mkldnn_conv": "conv(relu(norm(conv(x, no_bias=True))), num_group=2)",
    "with_postsum_act": "(lambda y: relu(norm(conv(y)) + y))(relu(conv(x)))",
    "with_sum": "relu(conv(x) + conv(x))",
    "leaky": "S.LeakyReLU(conv(x), act_type='leaky', slope=0.1)",
    "clip": "S.clip(conv(x), 0, 6)",
    "_contrib_quantized_pooling": "pool(pool(relu(conv(x)), 'max'), 'avg', pad=(1, 1))",
    "_contrib_quantized_flatten": "dense(relu(dense(S.flatten(pool(x, 'avg')), no_bias=True)))",
    "_contrib_quantized_concat": "S.concat(relu(conv(x)), conv(x), dim=1)",
    "_contrib_quantized_elemwise_add": "pool(conv(x), 'max') + pool(relu(conv(x)), 'max')",
    "_contrib_quantized_elemwise_mul": "conv(x) * conv(x)",
    "_contrib_quantized_batch_norm": "norm(pool(relu(conv(x)), 'max'))",
    "_contrib_quantized_act": "relu(pool(conv(x), 'max'))",
}
SETTINGS = {"quantized_dtype": "auto", "calib_mode": "naive", "quantize_mode": "full"}


def _check(folder, expression, expected_op, **settings):
    calibration = np.random.default_rng(0).uniform(0, 2, (4, 4, 8, 8)).astype(np.float32)
    code = QUANTIZE.format(expression=expression, prefix=str(folder / "model"), settings=SETTINGS | settings)
    real_mxnet.run_code(code, data=calibration)
    symbol, feeds = folder / "model-symbol.json", {"data": calibration[::-1] * 1.05}
    assert expected_op in symbol.read_text()
    (expected,) = real_mxnet.run_files(symbol, feeds)
    (got,) = run(convert_mxnet(symbol, input_shapes={"data": ("N", 4, 8, 8)}), feeds)
    # A sum that lies halfway between two steps may round either way.
    assert np.mean(~np.isclose(got, expected, 1e-4, 1e-4 * abs(expected).max())) < 0.02


@pytest.mark.parametrize("op", NETWORKS)
def test_calibrated(op, tmp_path):
    _check(tmp_path, NETWORKS[op], op)


def test_an_embedding(tmp_path):
    _check(tmp_path, "S.Embedding(x, input_dim=3, output_dim=4)", "_contrib_quantized_embedding")


def test_a_scale_for_each_output(tmp_path):
    _check(tmp_path, "dense(relu(dense(x)))", "channel_wise_quantize", quantize_granularity="channel-wise")


@pytest.mark.parametrize("expression", ["S.Convolution(x, kernel=(1, 1), num_filter=4)", "relu(dense(x))"])
def test_ranges_found_at_run_time(expression, tmp_path):
    _check(tmp_path, expression, "_contrib_requantize", calib_mode="none", quantized_dtype="uint8")
