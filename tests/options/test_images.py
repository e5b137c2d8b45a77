import numpy as np
import pytest
from coremltools.proto.FeatureTypes_pb2 import ImageFeatureType
from support.onnx_cases import W, parse
from support.running import assert_same, run
from support.targets import CORE_ML, Converted

from convert import ConversionError, convert_coreml, convert_onnx

pytestmark = pytest.mark.parametrize("to", CORE_ML)
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def pixels(*shape):
    return np.random.default_rng(0).integers(0, 256, shape).astype(np.float32)


def convolution(shape="N,3,8,6", channels=3):
    return parse(
        f"g (float[{shape}] x) => (float[?,?,?,?] y) {{ y = Conv <pads=[1,1,1,1]> (x, w) }}", w=W(3, channels, 3, 3)
    )


def per_channel(numbers):
    return np.reshape(numbers, (-1, 1, 1))


@pytest.mark.parametrize(
    ("options", "preprocess"),
    [
        ({}, lambda p: p),
        ({"mean": MEAN, "std": STD}, lambda p: (p / 255 - per_channel(MEAN)) / per_channel(STD)),
        ({"mean": "0.1,0.2,0.3", "std": 0.5, "color": "BGR"}, lambda p: (p / 255 - per_channel([0.1, 0.2, 0.3])) / 0.5),
        ({"mean": 0}, lambda p: p / 255),
        ({"scale": "1/127.5", "bias": -1}, lambda p: p / 127.5 - 1),
        ({"scale": "2/255", "bias": {"x": -1}}, lambda p: p * 2 / 255 - 1),
        ({"scale": [1, 2, 3]}, lambda p: p * per_channel([1, 2, 3])),
        ({"scale": 0, "bias": 1}, np.ones_like),
    ],
)
def test_preprocessing(to, options, preprocess):
    model, picture = convolution(), pixels(1, 3, 8, 6)
    result = Converted(model, to, image="x", **options)
    image = result.inputs[0].type.imageType
    assert (image.height, image.width) == (8, 6)
    assert image.colorSpace == (ImageFeatureType.BGR if "color" in options else ImageFeatureType.RGB)
    assert "the batch of 'x' is pinned to 1" in result.warnings
    assert_same(run(result.back, {"x": picture}), run(model, {"x": preprocess(picture)}), atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "arrange"),
    [
        ("1,8,6,3", lambda p: p.transpose(0, 2, 3, 1)),
        ("8,6,3", lambda p: p[0].transpose(1, 2, 0)),
        ("3,8,6", lambda p: p[0]),
        ("N,8,6,1", lambda p: p[:, :1].transpose(0, 2, 3, 1)),
        ("1,1,8,6", lambda p: p[:, :1]),
    ],
)
def test_layouts(to, shape, arrange):
    picture = pixels(1, 3, 8, 6)
    tensor = arrange(picture)
    model = parse(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Mul(x, w) }}", w=W(*tensor.shape))
    result, is_grey = Converted(model, to, image=["x"], mean=0.5, std=0.25), tensor.size == 48
    assert (result.inputs[0].type.imageType.colorSpace == ImageFeatureType.GRAYSCALE) == is_grey
    got = run(result.back, {"x": picture[:, :1] if is_grey else picture})
    assert_same(got, run(model, {"x": (tensor / 255 - 0.5) / 0.25}))


def test_an_input_of_bytes(to):
    model = parse("g (uint8[1,4,5,3] x) => (float[1,4,5,3] y) { y = DequantizeLinear(x, s) }", s=0.5)
    picture = pixels(1, 3, 4, 5)
    assert_same(run(Converted(model, to, image="x").back, {"x": picture}), [picture.transpose(0, 2, 3, 1) / 2])
    with pytest.raises(ConversionError, match="uint8, which cannot hold these pixels"):
        convert_onnx(model, to, image="x", mean=0.5)


def test_flexible_sizes(to):
    model = parse("g (float[N,H,W,3] x) => (float[N,H,W,3] y) { y = Tanh(x) }")
    result = Converted(model, to, image="x", mean=0, input_shapes={"x": ("N", "8:32", "100:200", 3)})
    image = result.inputs[0].type.imageType
    assert (image.height, image.width) == (32, 100)
    assert (image.imageSizeRange.heightRange.lowerBound, image.imageSizeRange.widthRange.upperBound) == (8, 200)
    for picture in pixels(1, 3, 8, 100), pixels(1, 3, 31, 200):
        assert_same(run(result.back, {"x": picture}), [np.tanh(picture.transpose(0, 2, 3, 1) / 255)])
    listed = Converted(model, to, image="x", input_shapes={"x": [(1, 4, 6, 3), (1, 8, 12, 3)]}).inputs[0]
    assert [(size.height, size.width) for size in listed.type.imageType.enumeratedSizes.sizes] == [(4, 6), (8, 12)]


@pytest.mark.parametrize("size", ["8,6", "H,W"])
def test_an_image_output(to, size):
    model = parse(f"g (float[N,{size},3] x) => (float[N,{size},3] y) {{ y = Sin(x) }}")
    options = {"image": "x", "image_output": "y", "color": {"y": "bgr"}, "output_scale": 200, "output_bias": 100}
    result, picture = Converted(model, to, **options), pixels(1, 3, 8, 6)
    assert result.outputs[0].type.imageType.colorSpace == ImageFeatureType.BGR
    assert_same(run(result.back, {"x": picture}), [np.clip(np.sin(picture) * 200 + 100, 0, 255)], atol=1e-2)


def test_an_onnx_target_keeps_its_batch(to):
    source = Converted(convolution(), to)
    model = convert_coreml(source.package.path if to == "mlpackage" else source.spec, image="x", mean=MEAN, std=STD)
    pictures = pixels(2, 3, 8, 6)
    expected = run(convolution(), {"x": (pictures / 255 - per_channel(MEAN)) / per_channel(STD)})
    assert_same(run(model, {"x": pictures}), expected)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ("1,3,8,6", {"image": "xx"}, "no input 'xx'.*did you mean 'x'"),
        ("1,3,8,6", {"mean": 0.5}, "name one with --image"),
        ("1,3,8,6", {"image": "x", "mean": [1, 2]}, "2 values, and 'x' has 3 channels"),
        ("1,3,8,6", {"image": "x", "mean": 127.5}, "scale of 0 to 1"),
        ("1,3,8,6", {"image": "x", "std": 0}, "above 0"),
        ("1,3,8,6", {"image": "x", "mean": 0.5, "scale": 2}, "either --mean and --std, or --scale"),
        ("1,3,8,6", {"image": "x", "bias": float("nan")}, "finite numbers"),
        ("1,3,8,6", {"image": "x", "color": "gray"}, "needs 1 channels"),
        ("1,3,8,6", {"image": "x", "mean": {"z": 0}}, "no image 'z'"),
        ("2,3,8,6", {"image": "x"}, "batch of 2"),
        ("1,3,8,3", {"image": "x"}, "say which with --layout"),
    ],
)
def test_bad_options(to, shape, options, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(convolution(shape), to, **options)


def test_dynamic_sizes_without_names(to):
    model, picture = convolution('?,3,"h + 1",?'), pixels(1, 3, 8, 6)
    assert_same(run(Converted(model, to, image="x").back, {"x": picture}), run(model, {"x": picture}), atol=1e-3)
