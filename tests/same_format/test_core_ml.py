"""From one Core ML file to another. Apple's builders make the sources, and NumPy gives the expected values."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol, types
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder, flexible_shape_utils
from support.onnx_cases import W
from support.programs import APPLE_OPENS_PACKAGES, _load_program
from support.running import FIXTURES, assert_same, run, to_onnx, validate

from convert import ConversionError, ConversionWarning, convert_file, inspect_model

pytestmark = pytest.mark.skipif(not APPLE_OPENS_PACKAGES, reason="coremltools cannot open packages here")
SAMPLES = np.load(FIXTURES / "shapes.npz")
KINDS = ["mlmodel", "mlpackage"]


def spec_of(path):
    """Once Apple's code has accepted it."""
    file = next(path.rglob("*.mlmodel")) if path.is_dir() else path
    validate(file)
    spec = ct.utils.load_spec(str(file))
    if spec.HasField("mlProgram"):
        _load_program(spec, str(file.with_name("weights")))
    return spec


def converted(source, name, **options):
    convert_file(source, target := source.with_name(name), **options)
    return target, spec_of(target)


def package(program, path, ios=ct.target.iOS18, **options):
    ct.convert(program, minimum_deployment_target=ios, skip_model_load=True, **options).save(str(path))
    return path


def ops(spec, function="main"):
    function = spec.mlProgram.functions[function]
    return list(function.block_specializations[function.opset].operations)


@pytest.fixture
def image_classifier(tmp_path):
    builder = NeuralNetworkBuilder([("image", datatypes.Array(3, 8, 8))], [("chances", None)], mode="classifier")
    builder.add_pooling("pool", 0, 0, 1, 1, "AVERAGE", "VALID", "image", "means", is_global=True)
    builder.add_softmax("softmax", "means", "chances")
    builder.set_pre_processing_parameters(["image"], is_bgr=True, red_bias=-1, green_bias=-2, image_scale=0.01)
    builder.set_class_labels(["blue", "green", "red"], predicted_feature_name="best")
    sizes = flexible_shape_utils.NeuralNetworkImageSizeRange((4, 32), (6, 64))
    flexible_shape_utils.update_image_size_range(builder.spec, "image", sizes)
    described = builder.spec.description
    described.metadata.author, described.metadata.userDefined["key"] = "An author", "value"
    described.input[0].shortDescription, described.output[1].shortDescription = "A picture", "Its colour"
    ct.utils.save_spec(builder.spec, str(path := tmp_path / "in.mlmodel"))
    return path


def test_an_image_classifier_goes_to_a_package_and_back(image_classifier):
    before = spec_of(image_classifier).description
    there, program = converted(image_classifier, "there.mlpackage", precision="float32")
    back, network = converted(there, "back.mlmodel")
    assert program.description == network.description == before
    scaler = network.neuralNetworkClassifier.preprocessing[0].scaler
    assert (scaler.channelScale, scaler.redBias, scaler.greenBias) == (np.float32(0.01), -1, -2)
    pixels = W(1, 3, 5, 7, low=0, high=255)
    odds = np.exp(pixels.mean((2, 3)) * 0.01 + [0, -2, -1])
    for path in (there, back):
        chances, label = run(to_onnx(path), {"image": pixels})
        assert_same([chances], [odds / odds.sum()])
        assert label.tolist() == ["blue"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_array_of_the_old_mapping_keeps_its_shape(kind, tmp_path):
    done = convert_file(
        FIXTURES / "shapes.mlmodel", target := tmp_path / f"out.{kind}", precision="float32", verify=True
    )
    assert [x.shape for x in done.inputs] == [(1, 12, 12)]
    assert [(y.name, y.role) for y in done.outputs] == [("probabilities", "probabilities"), ("label", "label")]
    assert all(y.passed for y in done.verification.outputs)
    assert_same(run(to_onnx(target), {"image": SAMPLES["images"][0]})[:1], [SAMPLES["probabilities"][:1]])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "shape",
    [ct.Shape((ct.RangeDim(2, 9, default=5), 4)), ct.EnumeratedShapes([(2, 4), (3, 4), (7, 4)], default=(3, 4))],
)
def test_flexible_shapes_are_kept(kind, shape, tmp_path):
    @mb.program([mb.TensorSpec((get_new_symbol(), 4))])
    def program(x):
        return mb.relu(x=x, name="y")

    source = package(program, tmp_path / "in.mlpackage", ct.target.iOS15, inputs=[ct.TensorType("x", shape)])
    assert converted(source, f"out.{kind}")[1].description.input == spec_of(source).description.input


def test_an_optional_input_stays_optional(tmp_path):
    builder = NeuralNetworkBuilder([("x", datatypes.Array(3)), ("b", datatypes.Array(3))], [("y", datatypes.Array(3))])
    builder.add_elementwise("add", ["x", "b"], "y", "ADD")
    builder.spec.description.input[1].type.isOptional = True
    ct.utils.save_spec(builder.spec, str(source := tmp_path / "in.mlmodel"))
    for kind in KINDS:
        described = converted(source, f"out.{kind}")[1].description
        assert [x.type.isOptional for x in described.input] == [False, True]
        assert [list(x.type.multiArrayType.shape) for x in (*described.input, *described.output)] == [[3]] * 3


def dense(path, **options):
    @mb.program([mb.TensorSpec((1, 64))], opset_version=ct.target.iOS17)
    def program(x):
        return mb.relu(x=mb.linear(x=x, weight=W(64, 64), name="hidden"), name="y")

    return package(program, path, ct.target.iOS17, **options)


def test_a_package_keeps_its_precision_and_its_ios_unless_asked(tmp_path):
    source = dense(tmp_path / "in.mlpackage", compute_precision=ct.precision.FLOAT32)
    found = inspect_model(converted(source, "same.mlpackage", author="Another")[0])
    assert (found.min_ios, found.weights[0].type, found.metadata["author"]) == (17, "float32", "Another")
    small, spec = converted(source, "small.mlpackage", quantize="int4", min_ios=18, outputs="hidden")
    assert "constexpr_blockwise_shift_scale" in [op.type for op in ops(spec)]
    assert_same(run(to_onnx(small), {"x": W(1, 64)}), [W(1, 64) @ W(64, 64).T], atol=0.7)


def test_float16_ports_are_kept(tmp_path):
    @mb.program([mb.TensorSpec((1, 64), types.fp16)], opset_version=ct.target.iOS18)
    def program(x):
        return mb.relu(x=x, name="y")

    source = package(program, tmp_path / "in.mlpackage")
    spec = converted(source, "out.mlpackage")[1]
    assert (spec.description.input, spec.description.output) == (
        spec_of(source).description.input,
        spec_of(source).description.output,
    )
    assert "cast" not in [op.type for op in ops(spec)]
    with pytest.warns(ConversionWarning, match="changes from float16 to float32"):
        converted(source, "out.mlmodel")


@pytest.fixture
def counter(tmp_path):
    specs = [mb.TensorSpec((2, 3), types.fp16), *(mb.StateTensorSpec((2, 3), types.fp16) for _ in range(2))]

    @mb.program(specs, opset_version=ct.target.iOS18)
    def program(x, total, peak):
        new = mb.coreml_update_state(state=total, value=mb.add(x=mb.read_state(input=total), y=x))
        largest = mb.coreml_update_state(state=peak, value=mb.maximum(x=mb.read_state(input=peak), y=x))
        return mb.identity(x=new, name="sum"), mb.mul(x=largest, y=np.float16(2), name="twice")

    return package(program, tmp_path / "in.mlpackage")


def test_states_stay_states(counter):
    target, spec = converted(counter, "out.mlpackage")
    assert spec.description.state == spec_of(counter).description.state
    assert [y.name for y in spec.description.output] == ["sum", "twice"]
    written = [op.inputs["data"].arguments[0].name for op in ops(spec) if op.type == "write_state"]
    assert len(written) == 2
    assert not {"sum", "twice"} & set(written)
    x, total, peak = W(2, 3), W(3, 2).T, W(6).reshape(2, 3)
    got = run(to_onnx(target), {"x": x, "total": total, "peak": peak})
    assert_same(got, [total + x, 2 * np.maximum(peak, x), total + x, np.maximum(peak, x)])


def test_a_cut_keeps_the_states_that_it_needs(counter):
    described = converted(counter, "out.mlpackage", outputs="twice")[1].description
    assert [[x.name for x in side] for side in (described.input, described.state, described.output)] == [
        ["x"],
        ["peak"],
        ["twice"],
    ]


def test_states_need_a_recent_package(counter):
    with pytest.raises(ConversionError, match="a state needs iOS 18"):
        converted(counter, "out.mlpackage", min_ios=17)
    with pytest.warns(ConversionWarning, match="the state 'total' becomes an input and an output"):
        converted(counter, "out.mlmodel")


@pytest.fixture
def two_functions(tmp_path):
    described = ct.utils.MultiFunctionDescriptor()
    for name, rows in (("prefill", 5), ("decode", 1)):

        @mb.program([mb.TensorSpec((rows, 64))], opset_version=ct.target.iOS18)
        def program(x):
            return mb.linear(x=x, weight=W(64, 64), name="y")

        described.add_function(str(package(program, tmp_path / f"{name}.mlpackage")), "main", name)
    described.default_function_name = "decode"
    ct.utils.save_multifunction(described, str(path := tmp_path / "in.mlpackage"))
    return path


@pytest.mark.parametrize(("quantize", "most_bytes"), [(None, 9000), ("int8", 5000)])
def test_functions_are_kept_and_share_their_weights(two_functions, quantize, most_bytes):
    target, spec = converted(two_functions, "out.mlpackage", quantize=quantize)
    assert (spec.description.defaultFunctionName, set(spec.mlProgram.functions)) == ("decode", {"decode", "prefill"})
    assert next(target.rglob("*.bin")).stat().st_size < most_bytes
    for name, x in (("prefill", W(5, 64)), ("decode", W(1, 64))):
        assert_same(run(to_onnx(target, function=name), {"x": x}), [x @ W(64, 64).T], atol=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_an_option_picks_one_function(two_functions, kind):
    described = converted(two_functions, f"out.{kind}", function="prefill")[1].description
    assert (list(described.functions), list(described.input[0].type.multiArrayType.shape)) == ([], [5, 64])


def test_a_classical_model_is_carried_over_as_it_is(tmp_path):
    convert_file(FIXTURES / "tree.onnx", source := tmp_path / "in.mlmodel")
    there, spec = converted(source, "there.mlpackage", license="MIT")
    expected = spec_of(source)
    expected.description.metadata.license = "MIT"
    assert spec == converted(there, "back.mlmodel")[1] == expected
