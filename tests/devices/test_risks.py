"""`inspect` finds the reported forms in files that Apple's tools wrote, and converting them again mends them."""

import json
import warnings

import coremltools as ct
import numpy as np
import pytest
from click.testing import CliRunner
from coremltools.converters.mil.mil import Builder as mb
from coremltools.models.neural_network import NeuralNetworkBuilder
from support import mil_cases
from support.onnx_cases import W, X, parse
from support.running import FIXTURES, assert_same, run, to_onnx

from convert import ConversionWarning, convert_file, convert_onnx, inspect_model
from convert.commands.inspect import inspect

LOWEST = np.finfo(np.float32).min
ROWS = {"x": X(2, 5)}
FIVE_AXES = {"x": X(2, 3, 2, 2, 2)}
SIGNAL = {"x": X(1, 2, 5)}


def half(x):
    return mb.cast(x=x, dtype="fp16")


def full(x):
    return mb.cast(x=x, dtype="fp32")


def indices(*shape):
    return X(*shape, dtype=np.int32, low=0, high=2)


def saved(folder, build, fed, **options):
    mil_cases.package(build, fed, **options).save(str(path := folder / "in.mlpackage"))
    return path


def found_in(path):
    return [risk.id for risk in inspect_model(path).device_risks]


def pooled(x, **options):
    return mb.avg_pool(x=x, kernel_sizes=[2], strides=[2], pad_type="valid", ceil_mode=True, **options)


def masked(x, fill):
    return full(mb.softmax(x=half(mb.select(cond=mb.less(x=x, y=0.0), a=fill, b=x))))


def shifted(x):
    return mb.sub(x=x, y=mb.reduce_max(x=x, axes=[1], keep_dims=True))


def attention(x):
    return full(mb.scaled_dot_product_attention(query=half(x), key=half(x), value=half(x)))


def gru(x):
    return mb.gru(x=x, initial_h=W(2, 3), weight_ih=W(9, 5), weight_hh=W(9, 3))[0]


RISKY = {
    "avg-pool-overhang": (pooled, SIGNAL),
    "deconv-unequal-pads": (lambda x: mb.conv_transpose(x=x, weight=W(2, 1, 3), pad_type="custom", pad=[0, 1]), SIGNAL),
    "softplus": (lambda x: full(mb.softplus(x=half(x))), ROWS),
    "log-sum-exp": (lambda x: mb.reduce_log_sum_exp(x=x, axes=[1]), ROWS),
    "log-of-exp": (lambda x: full(mb.log(x=mb.reduce_sum(x=mb.exp(x=half(x)), axes=[1]))), ROWS),
    "log-of-softmax": (lambda x: full(mb.log(x=mb.transpose(x=mb.softmax(x=half(x)), perm=[1, 0]))), ROWS),
    "mask-overflow": (lambda x: masked(x, LOWEST), ROWS),
    "pow-base-2": (lambda x: mb.pow(x=np.full(5, 2, "f"), y=x), ROWS),
    "gather-nd-runtime": (lambda x, i: mb.gather_nd(x=x, indices=i), {**ROWS, "i": indices(3, 2)}),
    "batch-norm-rank5": (lambda x: mb.batch_norm(x=x, mean=W(3), variance=W(3) + 2), FIVE_AXES),
    "gather-rank5-scalar": (lambda x: mb.gather(x=x, indices=1, axis=1), FIVE_AXES),
    "fused-attention": (attention, {"x": X(1, 2, 264, low=-1, high=1)}),
    "gru": (gru, {"x": X(4, 2, 5)}),
    "int32-linear": (lambda x: mb.linear(x=x, weight=np.ones((2, 2), np.int32)), {"x": indices(3, 2)}),
    "negative-slice": (lambda x: mb.slice_by_size(x=x, begin=[-1, 0, 1], size=[1, 2, 2]), SIGNAL),
}
HARMLESS = {
    "an overhang that is not counted": (lambda x: pooled(x, exclude_padding_from_average=True), SIGNAL),
    "no overhang": (pooled, {"x": X(1, 2, 6)}),
    "softplus in float32": (lambda x: mb.softplus(x=x), ROWS),
    "softplus of small numbers": (lambda x: full(mb.softplus(x=mb.tanh(x=half(x)))), ROWS),
    "a shifted log-sum-exp": (lambda x: mb.reduce_log_sum_exp(x=shifted(x), axes=[1]), ROWS),
    "a shifted exp": (lambda x: full(mb.log(x=mb.reduce_sum(x=mb.exp(x=shifted(half(x)))))), ROWS),
    "a mask that float16 holds": (lambda x: masked(x, -1e4), ROWS),
    "a causal table": (lambda x: full(mb.softmax(x=half(mb.add(x=x, y=np.triu(np.full((2, 5), LOWEST), 1))))), ROWS),
    "another base": (lambda x: mb.pow(x=np.array([2, 2, 2, 2, 3], "f"), y=x), ROWS),
    "constant points": (lambda x: mb.gather_nd(x=x, indices=[[1, 2]]), ROWS),
    "a list of indices": (lambda x: mb.gather(x=x, indices=[1, 0], axis=1), FIVE_AXES),
}


@pytest.mark.parametrize("form", RISKY)
def test_a_form_is_found_and_mended(form, tmp_path):
    build, fed = RISKY[form]
    source = saved(tmp_path, build, fed)
    assert found_in(source) == [form]
    convert_file(source, target := tmp_path / "out.mlpackage", min_ios=18)
    assert found_in(target) == []
    feed = {name: x.sample({}, np.random.default_rng(0)) for name, x in fed.items()}
    assert_same(run(to_onnx(target), feed), run(to_onnx(source), feed), atol=0.01)


@pytest.mark.parametrize("form", HARMLESS)
def test_a_near_miss_is_no_risk(form, tmp_path):
    assert found_in(saved(tmp_path, *HARMLESS[form])) == []


@pytest.mark.parametrize(
    ("lowest", "forms"), [(0, ["zero-lower-bound", "topk-lower-bound"]), (2, ["topk-lower-bound"]), (3, [])]
)
def test_lower_bounds(lowest, forms, tmp_path):
    def build(x):
        return mb.topk(x=mb.concat(values=[x, x], axis=1), k=5)

    declared = ct.TensorType("x", shape=(1, ct.RangeDim(lowest, 20, default=8)))
    source = saved(tmp_path, build, {"x": X(1, "S")}, inputs=[declared])
    assert found_in(source) == forms
    convert_file(source, target := tmp_path / "out.mlpackage")
    assert found_in(target) == []


def test_an_unread_input(tmp_path):
    source = saved(tmp_path, lambda x, _: mb.relu(x=x), {**ROWS, "spare": X(3)})
    assert found_in(source) == []  # Apple's converter reads it with an identity, which is now taken out
    spec = ct.utils.load_spec(str(file := next(source.rglob("*.mlmodel"))))
    (block,) = spec.mlProgram.functions["main"].block_specializations.values()
    block.operations.remove(next(op for op in block.operations if op.type == "identity"))
    file.write_bytes(spec.SerializeToString())
    assert [(risk.id, risk.node) for risk in inspect_model(source).device_risks] == [("unused-input", "spare")]
    convert_file(source, target := tmp_path / "out.mlpackage")
    assert found_in(target) == []


def test_a_form_inside_a_branch(tmp_path):
    def build(x):
        pred = mb.greater(x=mb.reduce_sum(x=x), y=0.0)
        return mb.cond(pred=pred, _true_fn=lambda: mb.pow(x=2.0, y=x), _false_fn=lambda: mb.relu(x=x))

    assert found_in(saved(tmp_path, build, ROWS)) == ["pow-base-2"]


def softplus_network():
    array = ct.models.datatypes.Array(4)
    builder = NeuralNetworkBuilder([("x", array)], [("y", array)], disable_rank5_shape_mapping=True)
    builder.add_activation("smooth\x1b[2J", "SOFTPLUS", "x", "y")
    return builder.spec


def test_a_network_is_mended_in_either_kind(tmp_path):
    (source := tmp_path / "in.mlmodel").write_bytes(softplus_network().SerializeToString())
    assert found_in(source) == ["softplus"]
    for name in ("out.mlmodel", "out.mlpackage"):
        convert_file(source, tmp_path / name)
        assert found_in(tmp_path / name) == []


def test_the_command_gives_the_op_the_observation_and_the_way_out(tmp_path):
    (path := tmp_path / "in.mlmodel").write_bytes(softplus_network().SerializeToString())
    text = CliRunner().invoke(inspect, [str(path)]).stdout
    assert "\ndevice risks\n  activation.softplus 'smooth\\x1b[2J' (softplus)\n    observed: in float16" in text
    assert "way out:  convert the model again to a .mlpackage" in text
    (risk,) = json.loads(CliRunner().invoke(inspect, [str(path), "--json"]).stdout)["device_risks"]
    assert (risk["id"], risk["operator"], risk["node"]) == ("softplus", "activation.softplus", "smooth\x1b[2J")
    assert "10.4" in risk["observed"]


def test_a_clean_file_has_no_risks_and_another_format_has_no_list():
    assert inspect_model(FIXTURES / "shapes.mlmodel").device_risks == ()
    assert inspect_model(FIXTURES / "shapes.onnx").device_risks is None


def test_an_op_without_an_argument_is_named(tmp_path):
    source = saved(tmp_path, lambda x: pooled(x, name="mean"), SIGNAL)
    spec = ct.utils.load_spec(str(file := next(source.rglob("*.mlmodel"))))
    (block,) = spec.mlProgram.functions["main"].block_specializations.values()
    del block.operations[-1].inputs["kernel_sizes"]
    file.write_bytes(spec.SerializeToString())
    with pytest.warns(ConversionWarning, match="not known: node 'mean' lacks an argument of avg_pool"):
        assert inspect_model(source).device_risks is None


def test_a_package_without_its_weights_is_still_inspected(tmp_path):
    source = saved(tmp_path, lambda x: mb.add(x=x, y=W(2, 5)), ROWS)
    next(source.rglob("weight.bin")).unlink()
    with pytest.warns(ConversionWarning, match="the device risks are not known: .*weight.bin.* is missing"):
        assert inspect_model(source).device_risks is None


@pytest.mark.parametrize(
    ("to", "text", "warning"),
    [
        ("mlpackage", "(float[2,3] x, int64[2] r) => (y) { y = Tile(x, r) }", "tiling by counts"),
        (
            "mlpackage",
            "(float[1,2,5,5] x, float[2,2,2,2] w) => (y) { a = Conv(x, w) y = Conv(a, w) }",
            "computed weights",
        ),
        ("mlmodel", "(float[1,2,5,5] x, float[2,2,2,2] w) => (y) { y = Conv(x, w) }", "computed weights"),
        ("mlpackage", "(float[1,1,6,6] x) => (y) { y = Conv<strides=[2,2], pads=[1,1,1,1]>(x, k) }", "wrong corner"),
        ("mlpackage", "(bool[2] c, int32[2] x) => (y) { y = Where(c, x, large) }", "low bits"),
    ],
)
def test_a_form_without_a_twin_gets_one_warning_that_names_the_node(to, text, warning):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        convert_onnx(parse(f"g {text}", k=W(1, 1, 3, 2), large=np.full(2, 2**24 + 1, np.int32)), to)
    (message,) = [str(found.message) for found in caught if "a device may get" in str(found.message)]
    assert warning in message
    assert "'y'" in message
