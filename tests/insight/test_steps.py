"""A fault that the noise of many layers hides at the output shows in its own step."""

import numpy as np
import pytest
from support.onnx_cases import parse
from support.verifying import verdict

from convert.verification import steps

DEPTH, WIDTH = 12, 64
INT8 = {"quantize": "int8"}


def deep_network(change=None):
    random = np.random.default_rng(0)
    weights = {f"w{i}": np.linalg.qr(random.normal(size=(WIDTH, WIDTH)))[0].astype("f") for i in range(DEPTH)}
    if change:
        change(weights["w1"])
    layers = (f"[layer{i}] p{i} = MatMul(h{i}, w{i}) h{i + 1} = Tanh(p{i})" for i in range(DEPTH))
    return parse(f"g (float[16,{WIDTH}] h0) => (h{DEPTH}) {{ {' '.join(layers)} }}", **weights)


def one_number_wrong(weight):
    weight[3, 5] += 0.12


def one_channel_too_large(weight):
    weight[:, 7] *= 1.12


@pytest.mark.parametrize("to", ["onnx", "mlmodel", "mlpackage"])
def test_a_sound_deep_network_passes(to, tmp_path):
    assert verdict(deep_network(), deep_network(), tmp_path, to, **INT8).status == "passed"


@pytest.mark.parametrize("change", [one_number_wrong, one_channel_too_large])
@pytest.mark.parametrize("bytes_at_once", [1, 1 << 20])
def test_a_small_fault_is_found_in_its_layer(change, bytes_at_once, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "_MOST_BYTES_AT_ONCE", bytes_at_once)
    found = verdict(deep_network(), deep_network(change), tmp_path, "mlpackage", **INT8)
    assert all(output.passed for output in found.outputs)
    assert (found.status, found.divergence.node) == ("unverified", "layer1")
    assert len(found.notes) == 1


@pytest.mark.parametrize("rows", [1, 16])
@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
def test_a_lookup_that_depends_on_sizes_alone_is_no_fault(rows, to, tmp_path):
    """At the sizes of a sample it is a constant, but the target takes it from a compressed table."""
    text = """g (float[N,32] x) => (y) {
        sizes = Shape(x) count = Gather(sizes, zero) steps = Range(zero, count, one) places = Mod(steps, rows)
        found = Gather(table, places) masked = Add(found, mask) sum = Add(x, masked) y = Softmax(sum)
    }"""
    table = np.random.default_rng(0).normal(size=(16, 32)).astype("f")
    mask = np.where(np.arange(32) < 4, -1e4, 0).astype("f")
    model = parse(text, table=table, mask=mask, zero=np.int64(0), one=np.int64(1), rows=np.int64(rows))
    assert verdict(model, model, tmp_path, to, **INT8).status == "passed"


def test_the_floats_left_in_a_compressed_source_may_be_compressed_too(tmp_path):
    random = np.random.default_rng(0)
    text = """g (int64[8] ids) => (y) {
        rows = Gather(table, ids) w = DequantizeLinear(levels, step) y = MatMul(rows, w)
    }"""
    levels = random.integers(-127, 128, (64, 64)).astype(np.int8)
    model = parse(text, table=random.normal(size=(100, 64)).astype("f"), levels=levels, step=np.float32(0.01))
    found = verdict(model, model, tmp_path, "mlpackage", **INT8)
    assert (found.status, found.tolerance.split(":")[0]) == ("passed", "8-bit weights")
    assert verdict(model, model, tmp_path, "mlpackage").tolerance.startswith("float16")


@pytest.mark.parametrize(
    ("made", "status"), [({}, "passed"), ({"mean": 0.4}, "unverified"), ({"color": "bgr"}, "unverified")]
)
def test_a_wrong_image_shows_though_the_output_hardly_responds(made, status, tmp_path):
    random = np.random.default_rng(0)
    text = """g (float[1,3,16,16] x) => (y) {
        [first] a = Conv(x, k) r = Relu(a) faint = Mul(r, small) b = Add(faint, level) y = Conv(b, w)
    }"""
    k, level, w = (random.normal(size=shape).astype("f") for shape in ((16, 3, 3, 3), (16, 1, 1), (16, 16, 1, 1)))
    model = parse(text, k=k, level=level, w=w, small=np.float32(1e-4))
    asked = {"image": "x", "mean": 0.5, "std": 0.25, "color": "rgb"}
    found = verdict(model, model, tmp_path, "mlpackage", asked=asked, **INT8, **asked | made)
    named = (found.divergence.node, *found.divergence.merged) if found.divergence else ()
    assert (found.status, "first" in named) == (status, bool(made))
