"""`--io-precision` for a package."""

import numpy as np
import pytest
from coremltools.proto.FeatureTypes_pb2 import ArrayFeatureType
from support.onnx_cases import W, parse
from support.programs import Package, with_float16_rounding
from support.running import assert_same, run

from convert import ConversionError, convert_file, inspect_model


def array_types(package):
    ports = (*package.spec.description.input, *package.spec.description.output)
    return [ArrayFeatureType.ArrayDataType.Name(port.type.multiArrayType.dataType) for port in ports]


@pytest.mark.parametrize("kind", ["float", "float16", "double"])
def test_floats_pass_without_a_cast(kind):
    model = parse(f"g ({kind}[N,3] x, int32[2] i) => (y, z) {{ y = Tanh(x) z = Neg(i) }}")
    package, x = Package(model, io_precision="float16"), W(2, 3)
    assert array_types(package) == ["FLOAT16", "INT32"] * 2
    assert "cast" not in package.kinds()
    assert_same(run(with_float16_rounding(package.path), {"x": x, "i": [1, 2]})[:1], [np.tanh(x)], 2e-3, 2e-3)


def test_a_float32_program_casts_at_its_ends():
    package = Package(parse("g (float[3] x) => (y) { y = Tanh(x) }"), io_precision="float16", precision="float32")
    assert package.kinds() == ["cast", "tanh", "cast"]


def test_a_package_gets_float32_ports_back(tmp_path):
    package = Package(parse("g (float[3] x) => (y) { y = Tanh(x) }"), io_precision="float16")
    convert_file(package.path, target := tmp_path / "t.mlpackage", io_precision="float32")
    assert [x.type for x in (*inspect_model(target).inputs, *inspect_model(target).outputs)] == ["float32"] * 2


def test_images_and_labels_keep_their_types():
    model = parse("g (float[1,3,2,2] x) => (y, z) { p = GlobalAveragePool(x) y = Flatten(p) z = Relu(x) }")
    description = Package(model, io_precision="float16", image="x", labels=[*"abc"], labels_for="y").spec.description
    assert description.input[0].type.WhichOneof("Type") == "imageType"
    kinds = {y.name: y.type for y in description.output}
    assert kinds["y"].WhichOneof("Type") == "dictionaryType"
    assert kinds["z"].multiArrayType.dataType == ArrayFeatureType.FLOAT16


def test_ios_15_has_no_float16_ports():
    with pytest.raises(ConversionError, match="--io-precision float16 needs iOS 16"):
        Package(parse("g (float[3] x) => (y) { y = Tanh(x) }"), io_precision="float16", min_ios=15)
