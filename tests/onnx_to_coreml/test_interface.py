"""What the written spec declares."""

import warnings

import numpy as np
import onnx
import pytest
from support.onnx_cases import W, assert_converts, parse
from support.running import run, to_spec

from convert import ConversionError, ConversionWarning


def warnings_of(model):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConversionWarning)
        return to_spec(model), [str(warning.message) for warning in caught]


def test_names_and_order_are_kept_without_a_warning():
    model = parse(
        'g (float[2] "b:0", int32[2] "a/1", float[2] unread) => ("z.1", "é") { "é" = Neg("a/1") "z.1" = Relu("b:0") }'
    )
    spec, messages = warnings_of(model)
    assert [feature.name for feature in (*spec.description.input, *spec.description.output)] == [
        "b:0",
        "a/1",
        "unread",
        "z.1",
        "é",
    ]
    assert any("unread" in layer.input for layer in spec.neuralNetwork.layers)
    assert messages == []


def test_outputs_that_are_inputs_constants_or_each_other():
    model = parse(
        "g (float[2] x) => (float[2] x, a, b, x_1, c) { a = Relu(x) b = Identity(a) x_1 = Neg(x) c = Identity(w) }",
        w=W(2),
    )
    spec, messages = warnings_of(model)
    assert [feature.name for feature in spec.description.output] == ["x_2", "a", "b", "x_1", "c"]
    assert [message.split(":")[0] for message in messages] == ["output 'x' is renamed 'x_2'"]
    assert_converts(model, {"x": W(2)})


def test_narrowed_types_and_scalars_are_announced():
    spec, messages = warnings_of(parse("g (int64[2] i, double s) => (y) { t = Cast<to=11>(i) y = Less(t, s) }"))
    arrays = [feature.type.multiArrayType for feature in (*spec.description.input, *spec.description.output)]
    assert [(a.dataType, a.shape) for a in arrays] == [
        (arrays[0].INT32, [2]),
        (arrays[0].FLOAT32, [1]),
        (arrays[0].INT32, [2]),
    ]
    assert messages == [
        "input 'i' changes from int64 to int32, exact up to 16777216",
        "input 's' changes from float64 to float32",
        "input 's' changes from a scalar to the shape [1]",
        "output 'y' changes from bool to int32",
    ]


def test_a_dimension_that_devices_have_failed_on():
    assert "above 16384" in warnings_of(parse("g (float[20000] x) => (y) { y = Relu(x) }"))[1][0]


@pytest.mark.parametrize(
    ("inputs", "body", "weights"),
    [
        ("float[N,3,H,W] x", "y = Conv(x, w)", {"w": W(1, 3, 70, 70)}),
        ("float[N,C,H,W] x", "y = Conv(x, w)", {"w": W(1, 5, 3, 3)}),
        (
            "float[N,1,H,W] x",
            "p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) f = Flatten(p) y = Gemm(f, w)",
            {"w": W(19 * 19, 2)},
        ),
        ("float[N] x", "y = Reshape(x, shape)", {"shape": [-1, 7]}),
        (
            "float[N,S] x",
            "s = Shape<start=1>(x) n = Squeeze(s) r = Range(zero, n, one) y = Gather(w, r)",
            {"zero": 0, "one": 1, "w": W(10, 2)},
        ),
        ("float[N,2] x", "y = Slice(x, ones, end)", {"ones": [1], "end": [999]}),
        ("float[N,2] x", "y = Gather(x, index)", {"index": 100}),
        (
            "float[1,N] x, bool c",
            "y = If<then_branch = t () => (a) { a = Relu(x) }, else_branch = e () => (b) { b = MatMul(x, w) }>(c)",
            {"w": W(3, 2)},
        ),
        ("float[A,3] x, float[B,C] z", "y = MatMul(x, z)", {}),
    ],
)
def test_the_default_shape_is_one_at_which_the_model_runs(inputs, body, weights):
    model = parse(f"g ({inputs}) => (y) {{ {body} }}", **weights)
    features = to_spec(model).description.input
    assert run(model, {feature.name: np.zeros(feature.type.multiArrayType.shape) for feature in features})[0].size
    for array in (feature.type.multiArrayType for feature in features):
        for size, ends in zip(array.shape, array.shapeRange.sizeRanges, strict=False):
            assert ends.lowerBound <= size and (size <= ends.upperBound or ends.upperBound == -1)


def test_a_default_follows_the_pinned_dimension_of_the_same_name():
    spec = to_spec(parse("g (float[N,S] a, float[N,S] b) => (y) { y = Add(a, b) }"), input_shapes={"a": (2, 77)})
    assert spec.description.input[1].type.multiArrayType.shape == [2, 77]


def test_no_default_shape_is_made_up():
    with pytest.raises(ConversionError, match=r"no input size was found.*--input-shape x="):
        to_spec(parse("g (float[N,2] x) => (y) { y = Reshape(x, shape) }", shape=[5003]))


@pytest.mark.parametrize(
    ("node", "version"),
    [
        ("Relu(x)", 4),
        ("DepthToSpace<blocksize=2>(x)", 4),
        ('DepthToSpace<blocksize=2, mode="CRD">(x)', 5),
        ('Resize<mode="linear", coordinate_transformation_mode="asymmetric">(x, "", scales)', 4),
        ('Resize<mode="linear">(x, "", scales)', 5),
        ("If<then_branch = t () => (a) { a = CumSum(x, axis) }, else_branch = e () => (b) { b = Neg(x) }>(c)", 5),
    ],
)
def test_the_lowest_version_and_the_rank_of_every_blob(node, version):
    spec = to_spec(parse(f"g (float[1,4,2,2] x, bool c) => (y) {{ y = {node} }}", scales=[1, 1, 2.0, 2], axis=0))
    assert spec.specificationVersion == version
    for layer in spec.neuralNetwork.layers:
        assert [tensor.rank for tensor in layer.inputTensor] == [1 if name == "c" else 4 for name in layer.input]
        assert len(layer.outputTensor) == len(layer.output)


def test_metadata_carries_over():
    model = parse("g (float[2] x) => (y) { y = Relu(x) }")
    model.doc_string, model.model_version, model.graph.input[0].doc_string = "about", 3, "in"
    onnx.helper.set_model_props(model, {"author": "Ünï", "license": "MIT", "key": "value"})
    description = to_spec(model).description
    found = description.metadata
    assert (found.shortDescription, found.versionString, found.author, found.license) == ("about", "3", "Ünï", "MIT")
    assert (dict(found.userDefined), description.input[0].shortDescription) == ({"key": "value"}, "in")
