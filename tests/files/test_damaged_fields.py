import numpy as np
import pytest
from coremltools.converters.mil.mil import Builder as mb
from files.field_fuzzing import ACCEPTED, by_format, outcome
from files.fuzzing import symbol_of
from files.valid_models import drawn_models
from support import mil_cases, nn_cases
from support.onnx_cases import W, X, case, parse
from support.ort_cases import ort

from convert import ConversionError, convert_coreml, convert_file, convert_mxnet, convert_onnx


def ml(op, **attributes):
    return case(op, X(1, 2), domain="ai.onnx.ml", **attributes)


def test_damaged_fields_convert_or_are_refused(tmp_path):
    groups = by_format(drawn_models(tmp_path, 25))
    outcomes = {seed: outcome(groups, seed) for seed in range(600)}
    assert not {seed: result for seed, result in outcomes.items() if result not in ACCEPTED}
    assert set(outcomes.values()) == ACCEPTED


@pytest.mark.parametrize("to", ["mlpackage", "onnx"])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (case("Relu", X(2), opset=2**40), "opset 1099511627776 is newer"),
        (case("Relu", X(2), opset=-3), "no opset -3"),
        (case("Size", X(3, 2**62)), "out of range"),
        (case("EyeLike", X(2, 2), dtype=0), "data type 0"),
        (case("Relu", X(2), X(2)), "takes at most 1"),
        (case("Mean", X(2), None, X(2)), "input 1 .* has no name"),
        (case("Add", X(2)), "input 'B' is missing"),
        (case("Split", X(4), outputs=2, num_outputs=10**6), "and it has 2 outputs"),
        (case("ReduceSum", X(4), keepdims=2), "must be 0 or 1"),
        (case("Cast", X(4), to=0), "not a type"),
        (case("Pad", X(2, 3), [1, 1, 1, 1], None, [0, 0]), "name one twice"),
        (case("CumSum", X(), np.int64(0)), "must have rank 1 or more"),
        (case("GatherElements", X(2, 3), np.array([0])), "one rank"),
        (case("NonMaxSuppression", X(4), X(1, 1, 1), [1]), "must have rank 3"),
        (ml("LinearRegressor", coefficients=[1.0] * 5, targets=2), "5 coefficients do not make 2 rows"),
        (ml("SVMRegressor", coefficients=[1.0], rho=[0.0], n_supports=2, support_vectors=[1.0] * 3), "3 support_v"),
        (ort("Attention", X(1, 2, 4), W(4, 12), num_heads="2"), "'num_heads' has the wrong type"),
    ],
)
def test_onnx_nonsense_is_refused_with_its_cause(row, cause, to):
    with pytest.raises(ConversionError, match=cause):
        convert_onnx(row.values[0][0], to)


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        ("splitND", {"numSplits": 2**40}, "and it has 1 outputs"),
        ("upsample", {"scalingFactor": [2]}, "has 1 entries, and needs 2"),
        ("loadConstant", {"shape": [2**60, 1, 1]}, "out of range"),
        ("bias", {"shape": [1], "bias": {"float16Value": b"abc"}}, "an odd number"),
        ("lrn", {"localSize": 0}, "must be positive"),
        ("transpose", {"axes": [2**64 - 1, 0, 1]}, "out of range"),
        ("resizeBilinear", {"mode": {"samplingMethod": 99}}, "not in Core ML's schema"),
    ],
)
def test_a_layers_nonsense_is_refused_with_its_cause(kind, parameters, cause):
    spec = nn_cases.network({"x": (2, 3, 4)}, "y", nn_cases.layer(kind, "x", "y", **parameters))
    with pytest.raises(ConversionError, match=cause):
        convert_coreml(spec)


def test_two_inputs_of_one_name_are_refused():
    spec = nn_cases.network({"x": (2, 3)}, "y", nn_cases.layer("sign", "x", "y"))
    spec.description.input.append(spec.description.input[0])
    with pytest.raises(ConversionError, match="same name"):
        convert_coreml(spec)


def test_a_scalar_has_no_axis_to_quantize_along():
    model = case("QuantizeLinear", X(), np.float32([1, 2]), np.uint8([0, 0]), axis=0).values[0][0]
    with pytest.raises(ConversionError, match="rank 0 has no axis 0"):
        convert_onnx(model, "mlpackage")


def _counting_loop(x):
    return mb.while_loop(
        _cond=lambda y: mb.less(x=mb.reduce_sum(x=y), y=9.0), _body=lambda y: mb.exp(x=y), loop_vars=(x,)
    )


def _leaky(x):
    return mb.prelu(x=mb.reshape(x=x, shape=[1, 2, 1, 1]), alpha=np.float32([0.1, 0.2]))


def _shaped_like_itself(x):
    return mb.reshape_like(x=x, ref_tensors=(x,), begins=(0,), ends=(1,), end_masks=(False,))


@pytest.mark.parametrize(
    ("build", "damage", "cause"),
    [
        (_counting_loop, lambda op: op.blocks[0].outputs.pop(), "its condition gives 0 results"),
        (_leaky, lambda op: op.inputs["alpha"].CopyFrom(op.inputs["x"]), "'alpha' has rank 4"),
        (_shaped_like_itself, lambda op: op.inputs["ends"].arguments.extend(op.inputs["begins"].arguments), "equally"),
    ],
)
def test_an_ops_nonsense_is_refused_with_its_cause(build, damage, cause):
    spec = mil_cases.package(build, {"x": X(2)}).get_spec()
    (block,) = spec.mlProgram.functions["main"].block_specializations.values()
    damage(next(op for op in block.operations if op.type in ("while_loop", "prelu", "reshape_like")))
    with pytest.raises(ConversionError, match=cause):
        convert_coreml(spec)


def test_a_state_without_a_shape_is_refused(tmp_path):
    spec = mil_cases.package(lambda x: mb.relu(x=x), {"x": X("N")}).get_spec()
    spec.description.input[0].type.stateType.SetInParent()
    (tmp_path / "in.mlmodel").write_bytes(spec.SerializeToString())
    with pytest.raises(ConversionError, match="state 'x' has no fixed shape"):
        convert_file(tmp_path / "in.mlmodel", tmp_path / "out.mlpackage")


def test_a_regressor_with_an_empty_rho_is_refused():
    model = ml("SVMRegressor", coefficients=[1.0], rho=[0.0], n_supports=1, support_vectors=[1.0, 2.0]).values[0][0]
    next(attribute for attribute in model.graph.node[0].attribute if attribute.name == "rho").ClearField("floats")
    with pytest.raises(ConversionError, match="'rho' is empty"):
        convert_onnx(model, "onnx")


def test_a_shape_of_a_million_axes_is_refused():
    model = parse("g (float[2] x, int64[1000000] shape) => (y) { y = Reshape(x, shape) }")
    with pytest.raises(ConversionError, match="1000000 axes"):
        convert_onnx(model, "onnx")


def test_the_position_of_the_largest_of_nothing_is_refused():
    model = parse("g (int64[2] x) => (y) { i = ArgMax <axis = 1, keepdims = 0> (none) y = Add(x, i) }", none=W(2, 0))
    with pytest.raises(ConversionError, match="along an empty axis"):
        convert_onnx(model, "onnx")


def test_a_number_too_large_for_a_layers_field_is_refused():
    model = case("Conv", X(1, 1, 2, 2, 2), W(1, 1, 1, 1, 1), strides=[2**40, 1, 1]).values[0][0]
    with pytest.raises(ConversionError, match=f"cannot hold strideDepth={2**40}"):
        convert_onnx(model, "mlmodel")


def test_bilinear_upsampling_without_its_weight_is_refused():
    symbol = symbol_of("UpSampling", 1, {"scale": "2", "sample_type": "bilinear"})
    with pytest.raises(ConversionError, match="its data and a weight"):
        convert_mxnet(symbol, {}, input_shapes={"x0": (1, 1, 2, 2)})


def test_a_constant_condition_of_two_entries_is_refused():
    text = """g (float[2] x) => (y) {
        y = If <then_branch = t () => (p) { p = Abs(x) }, else_branch = e () => (q) { q = Neg(x) }> (c)
    }"""
    with pytest.raises(ConversionError, match="needs a single number"):
        convert_onnx(parse(text, c=np.array([True, False])), "onnx")
