"""Each form of a package's weights, in each target. Apple's code writes the source, and says what its weights are."""

import warnings
from functools import cache

import coremltools as ct
import numpy as np
import onnx
import onnxruntime
import pytest
from coremltools.converters.mil.mil import Builder as mb
from coremltools.converters.mil.mil import types
from support.mil_cases import package
from support.onnx_cases import W, X
from support.programs import _load_program
from support.running import run

from convert import convert_file

SHAPE = (48, 128)  # of a dense layer: outputs, inputs
RANDOM = np.random.default_rng(0)
MASK = (RANDOM.random(SHAPE) < 0.3).astype(types.np_uint1_dtype)


def codes(kind, shape=SHAPE):
    limits = types.type_mapping.builtin_to_range(builtin := types.string_to_builtin(kind))
    numbers = np.random.default_rng(shape).integers(limits.low, limits.high + 1, shape)
    return numbers.astype(types.nptype_from_builtin(builtin))


def halves(*shape):
    return W(*shape, low=0.01, high=0.1, dtype=np.float16)


def blockwise(kind, *counts, offset=None):
    zero = None if offset is None else codes(kind, counts)
    if offset == "float":  # in eighths, so that float16 subtracts them exactly
        zero = np.float16(zero / 8)
    return lambda: mb.constexpr_blockwise_shift_scale(data=codes(kind), scale=halves(*counts), offset=zero)


def palette(bits, groups=(1, 1), length=1, axis=None):
    shape = tuple(size // length if position == axis else size for position, size in enumerate(SHAPE))
    table = halves(*groups, 2**bits, length)
    return lambda: mb.constexpr_lut_to_dense(indices=codes(f"uint{bits}", shape), lut=table, vector_axis=axis)


def sparse(make):
    def weight():
        mask, nonzero = make(int(MASK.sum()))
        return mb.constexpr_sparse_to_dense(nonzero_data=nonzero, mask=mask)

    return weight


def old_palette():
    indices = codes("uint8", (48 * 128 * 6 // 8,))
    return mb.constexpr_lut_to_dense(indices=indices, lut=halves(64), shape=np.uint32(SHAPE))


def old_sparse():
    mask = np.packbits(MASK, bitorder="little")
    return mb.constexpr_sparse_to_dense(nonzero_data=halves(int(MASK.sum())), mask=mask, shape=np.uint32(SHAPE))


def affine():
    return mb.constexpr_affine_dequantize(
        quantized_data=codes("uint8"), zero_point=codes("uint8", (48,)), scale=halves(48), axis=0
    )


# Each with its iOS, and whether a NeuralNetwork has as small a form.
FORMS = {
    "float16": (16, True, lambda: mb.const(val=halves(*SHAPE))),
    "uint8 by channel": (16, True, affine),
    "6-bit palette": (16, True, old_palette),
    "sparse, iOS 16": (16, False, old_sparse),
    "int8 by tensor": (18, True, blockwise("int8", 1, 1)),
    "int8 by block": (18, False, blockwise("int8", 48, 4, offset="own")),
    "int4 by channel": (18, True, blockwise("int4", 48, 1)),
    "int4 by block": (18, False, blockwise("int4", 48, 4)),
    "uint4 with offsets": (18, False, blockwise("uint4", 48, 2, offset="own")),
    "int4 with float offsets": (18, False, blockwise("int4", 48, 2, offset="float")),
    "int4 in square blocks": (18, False, blockwise("int4", 3, 8, offset="own")),
    **{f"{bits}-bit palette, iOS 18": (18, True, palette(bits)) for bits in (1, 2, 3, 4, 8)},
    "palettes by group": (18, False, palette(4, groups=(3, 1))),
    "vectors down": (18, False, palette(4, length=4, axis=0)),
    "vectors across, by group": (18, False, palette(6, groups=(2, 1), length=2, axis=1)),
    "sparse": (18, False, sparse(lambda count: (MASK, halves(count)))),
    "sparse, then int4": (
        18,
        False,
        sparse(
            lambda count: mb.constexpr_sparse_blockwise_shift_scale(
                data_mask=MASK, nonzero_data=codes("int4", (count,)), scale=halves(48, 2), offset=codes("int4", (48, 2))
            )
        ),
    ),
    "sparse, then a palette": (
        18,
        False,
        sparse(
            lambda count: mb.constexpr_lut_to_sparse(
                indices_mask=MASK, indices_nonzero_data=codes("uint3", (count,)), lut=halves(1, 1, 8, 1)
            )
        ),
    ),
}


def expanded(weight):
    """By Apple's definitions of the ops."""
    return weight.val if weight.val is not None else weight.op.materialized_val_inference()


@cache
def source(form):
    ios, _, make = FORMS[form]
    made = []

    def build(x):
        made.append(weight := make())
        return mb.linear(x=mb.cast(x=x, dtype="fp16"), weight=weight)

    return package(build, {"x": X(128, 128)}, ios), expanded(made[0])


def converted(form, target, **options):
    """The bytes of the source's weights, and the warnings."""
    path = target.with_name("source.mlpackage")
    source(form)[0].save(str(path))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        convert_file(path, target, **options)
    return weight_bytes(path), "\n".join(str(warning.message) for warning in caught)


def weight_bytes(path):
    if path.suffix == ".onnx":
        return sum(tensor.ByteSize() for tensor in onnx.load(path).graph.initializer)
    return next(path.rglob("weight.bin")).stat().st_size if path.is_dir() else path.stat().st_size


def onnx_weights(path):
    onnx.checker.check_model(path, full_check=True)
    return run(onnx.load(path), {"x": np.eye(128)})[0].T


def package_weights(path):
    model = ct.models.MLModel(str(path), skip_model_load=True)
    (layer,) = _load_program(model.get_spec(), model.weights_dir).find_ops(op_type="linear")
    return expanded(layer.weight), model.get_spec().specificationVersion


@pytest.mark.parametrize("opset", [None, 11, 18])
@pytest.mark.parametrize("form", FORMS)
def test_to_onnx(form, opset, tmp_path):
    before, warned = converted(form, target := tmp_path / "m.onnx", opset=opset)
    np.testing.assert_array_equal(onnx_weights(target), source(form)[1])
    assert weight_bytes(target) < before + 2048 + 512 + 400  # two tables that unpack bytes, and the shapes
    written = onnx.load(target).opset_import[0].version
    assert written == opset or (opset is None and (written == 18 or f"opset {written}" in warned))


@pytest.mark.parametrize("form", FORMS)
def test_onnxruntime_optimizes_it(form, tmp_path):
    """It may then quantize the activations, which leaves those of an identity matrix nearly as they are."""
    converted(form, target := tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(target, providers=["CPUExecutionProvider"])
    (y,) = session.run(None, {"x": np.eye(128, dtype=np.float32)})
    np.testing.assert_allclose(y.T, source(form)[1], rtol=2**-10)


@pytest.mark.parametrize("form", FORMS)
def test_to_a_package(form, tmp_path):
    before, warned = converted(form, target := tmp_path / "m.mlpackage")
    np.testing.assert_array_equal(package_weights(target)[0], source(form)[1])
    assert weight_bytes(target) <= before + 512  # a bias of zeros, and alignment
    assert not warned


@pytest.mark.parametrize("form", FORMS)
def test_through_onnx_to_a_package(form, tmp_path):
    converted(form, between := tmp_path / "m.onnx")
    convert_file(between, target := tmp_path / "m.mlpackage")
    np.testing.assert_array_equal(package_weights(target)[0], source(form)[1])


@pytest.mark.parametrize("ios", [15, 16])
@pytest.mark.parametrize("form", FORMS)
def test_an_earlier_ios_is_kept(form, ios, tmp_path):
    before, warned = converted(form, target := tmp_path / "m.mlpackage", min_ios=ios)
    weights, version = package_weights(target)
    np.testing.assert_array_equal(weights, source(form)[1])
    assert version == ios - 9
    if weight_bytes(target) > before + 1536:
        assert warned.count("grow") == 1
        assert f"iOS {ios} lacks their form" in warned


@pytest.mark.parametrize("form", FORMS)
def test_to_a_neural_network(form, tmp_path):
    before, warned = converted(form, target := tmp_path / "m.mlmodel")
    convert_file(target, back := tmp_path / "back.onnx")
    # It has no step that rounds a scaled weight to float16.
    np.testing.assert_allclose(onnx_weights(back), source(form)[1], rtol=2**-10, atol=1e-6)
    if FORMS[form][1]:
        assert weight_bytes(target) < before + 1024
        assert "grow" not in warned
    elif weight_bytes(target) > before + 2048:
        assert warned.count("grow") == 1


def test_to_mxnet(tmp_path):
    _, warned = converted("int4 by block", target := tmp_path / "m-symbol.json")
    convert_file(target, back := tmp_path / "back.onnx")
    np.testing.assert_array_equal(onnx_weights(back), source("int4 by block")[1])
    assert "grow from 3,456 to 24,576 bytes (7.1 times)" in warned


def test_float32_is_given_when_asked_for(tmp_path):
    _, warned = converted("float16", target := tmp_path / "m.onnx", precision="float32")
    assert {tensor.data_type for tensor in onnx.load(target).graph.initializer} == {onnx.TensorProto.FLOAT}
    assert not warned


@pytest.mark.parametrize(("form", "scheme"), [("int4 by block", "int8"), ("uint8 by channel", "int8")])
def test_quantizing_again_changes_nothing(form, scheme, tmp_path):
    converted(form, target := tmp_path / "m.mlpackage", quantize=scheme)
    np.testing.assert_array_equal(package_weights(target)[0], source(form)[1])


def test_fewer_bits_are_given_when_asked_for(tmp_path):
    before, warned = converted("uint8 by channel", target := tmp_path / "m.mlpackage", quantize="int4")
    assert weight_bytes(target) < 0.7 * before
    assert "grow" not in warned
