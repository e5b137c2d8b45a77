"""Inputs, outputs and metadata of specs that come straight from Apple's builder."""

import json

import numpy as np
import pytest
from coremltools.models import MLModel, datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder, flexible_shape_utils
from support.nn_cases import layer, network
from support.onnx_cases import W
from support.running import assert_same, run, to_onnx

from convert import ConversionError, ConversionWarning

OLD = "RANK5_ARRAY_MAPPING"


def identity(*shape, **options):
    builder = NeuralNetworkBuilder([("x", datatypes.Array(*shape))], [("y", None)], **options)
    builder.add_activation("copy", "LINEAR", "x", "y", [1, 0])
    return builder


def shape_of(info):
    return [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize(
    ("declared", "given", "expected"),
    [
        ((3,), None, ["N", 3]),
        ((3, 4, 5), None, ["N", 3, 4, 5]),
        ((2, 3), None, [2, 3]),
        ((2, 3, 4, 5), None, [2, 3, 4, 5]),
        ((3,), (7, 3), [7, 3]),
        ((3, 4, 5), (3, 4, 5), [1, 3, 4, 5]),
        ((3,), ("S", 2, 3, 1, 1), ["S", 2, 3, 1, 1]),
    ],
)
def test_the_old_mapping(declared, given, expected):
    model = to_onnx(identity(*declared).spec, input_shapes=given and {"x": given})
    assert shape_of(model.graph.input[0]) == shape_of(model.graph.output[0]) == expected


def test_the_old_mapping_takes_a_batch_through_plain_onnx_layers():
    spec = network(
        {"x": [2, 3, 3]},
        "y",
        layer("loadConstant", "", "offset", shape=[2, 1, 1], data=W(2, 1, 1)),
        layer("add", "x offset", "sum"),
        layer("pooling", "sum", "pooled", globalPooling=True),
        layer("innerProduct", "pooled", "y", inputChannels=2, outputChannels=4, weights=W(4, 2)),
        mapping=OLD,
    )
    model, x = to_onnx(spec), W(5, 2, 3, 3)
    assert_same(run(model, {"x": x}), [(x + W(2, 1, 1)).max((2, 3)) @ W(4, 2).T])
    assert [node.op_type for node in model.graph.node] == ["Add", "GlobalMaxPool", "Flatten", "Gemm"]


def test_a_matrix_under_the_old_mapping_is_a_batch_of_vectors():
    x = W(2, 3)
    model = to_onnx(network({"x": [2, 3]}, "y", layer("softmax", "x", "y"), mapping=OLD))
    assert_same(run(model, {"x": x}), [np.exp(x) / np.exp(x).sum(1, keepdims=True)])


def test_a_shape_that_contradicts_the_model_is_refused():
    with pytest.raises(ConversionError, match=r"\['N', 3\], which \[2, 4\] does not fit"):
        to_onnx(identity(3).spec, input_shapes={"x": (2, 4)})


def test_flexible_arrays_stay_flexible():
    listed, ranged = (identity(2, 3, disable_rank5_shape_mapping=True).spec for _ in range(2))
    flexible_shape_utils.add_multiarray_ndshape_enumeration(listed, "x", [(2, 5), (2, 9)])
    flexible_shape_utils.set_multiarray_ndshape_range(ranged, "x", [1, 3], [-1, 3])
    assert [shape_of(to_onnx(spec).graph.input[0]) for spec in (listed, ranged)] == [[2, "x_1"], ["x_0", 3]]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("channels", "is_bgr", "biases"), [(3, False, [1, 2, 3]), (3, True, [3, 2, 1]), (1, False, [4])]
)
def test_an_image_is_scaled_inside_the_graph(channels, is_bgr, biases, exact):
    builder = identity(channels, 2, 4, disable_rank5_shape_mapping=exact)
    builder.set_pre_processing_parameters(
        ["x"], is_bgr, red_bias=1, green_bias=2, blue_bias=3, gray_bias=4, image_scale=0.5
    )
    pixels = W(1, channels, 2, 4, low=0, high=255)
    assert_same(run(to_onnx(builder.spec), {"x": pixels}), [pixels / 2 + np.reshape(biases, (-1, 1, 1))])


def test_a_mean_image_and_an_image_output():
    builder = identity(3, 2, 4)
    builder.set_pre_processing_parameters(["x"])
    mean, pixels = W(3, 2, 4, low=-99, high=99), W(2, 3, 2, 4, low=0, high=255)
    builder.spec.neuralNetwork.preprocessing[0].meanImage.meanImage.extend(mean.flat)
    builder.spec.description.output[0].type.imageType.colorSpace = "RGB"
    assert_same(run(to_onnx(builder.spec), {"x": pixels}), [(pixels - mean).clip(0, 255)])


def test_a_flexible_image():
    builder = identity(3, 8, 8)
    builder.set_pre_processing_parameters(["x"])
    sizes = flexible_shape_utils.NeuralNetworkImageSizeRange(height_range=(8, 8), width_range=(4, -1))
    flexible_shape_utils.update_image_size_range(builder.spec, "x", sizes)
    assert shape_of(to_onnx(builder.spec).graph.input[0]) == ["N", 3, 8, "x_width"]


@pytest.mark.parametrize("labels", [["cat", "狗", 'a"b'], [7, 2**40, -1]])
def test_a_classifier_gives_its_label_and_a_plain_tensor(labels):
    builder = identity(3, mode="classifier")
    builder.set_class_labels(labels, predicted_feature_name="label")
    model, scores = to_onnx(builder.spec), np.array([[0.1, 0.7, 0.2], [0.5, 0.2, 0.3]])
    outputs = dict(zip([output.name for output in model.graph.output], run(model, {"x": scores}), strict=True))
    assert list(outputs) == ["y", "label"]
    assert outputs["label"].tolist() == [labels[1], labels[0]]
    assert_same([outputs["y"]], [scores])
    assert json.loads({entry.key: entry.value for entry in model.metadata_props}["class_labels"]) == labels


def test_a_classifier_with_the_wrong_number_of_labels():
    builder = identity(3, mode="classifier")
    builder.set_class_labels(["a", "b"])
    with pytest.raises(ConversionError, match=r"2 labels, and scores of the shape \[\?, 3, 1, 1\]"):
        to_onnx(builder.spec)


def test_a_regressor_in_an_mlmodel():
    model = to_onnx(MLModel(identity(3, mode="regressor").spec, skip_model_load=True))
    assert_same(run(model, {"x": W(2, 3)}), [W(2, 3)])


def test_int32_arrays_stay_int32():
    spec = identity(3, disable_rank5_shape_mapping=True).spec
    for feature in (*spec.description.input, *spec.description.output):
        feature.type.multiArrayType.dataType = "INT32"
    (y,) = run(to_onnx(spec), {"x": [1, -2, 3]})
    assert (y.dtype, y.tolist()) == (np.int32, [1, -2, 3])


def test_an_optional_input_warns_that_it_is_required():
    spec = identity(3).spec
    spec.description.input[0].type.isOptional = True
    spec.description.input[0].type.multiArrayType.floatDefaultValue = 2.5
    with pytest.warns(ConversionWarning, match="'x' is required in ONNX; fill it with 2.5"):
        to_onnx(spec)


def test_metadata_carries_over():
    spec = identity(3).spec
    found = spec.description.metadata
    found.author, found.license, found.shortDescription, found.versionString = "Ünï", "MIT", "<b>", "1.2"
    found.userDefined["key"] = "value"
    spec.description.input[0].shortDescription, spec.description.output[0].shortDescription = "in", "out"
    model = to_onnx(spec)
    assert {e.key: e.value for e in model.metadata_props} == {
        "author": "Ünï",
        "license": "MIT",
        "version": "1.2",
        "key": "value",
    }
    assert [model.doc_string, model.graph.input[0].doc_string, model.graph.output[0].doc_string] == ["<b>", "in", "out"]
