"""The package as Apple's code reads it, and the options that shape it."""

import json
import os
import re

import coremltools as ct
import numpy as np
import pytest
from click.testing import CliRunner
from coremltools.converters.mil.mil import types
from support.onnx_cases import W, parse
from support.programs import Package, assert_program_converts
from support.running import FIXTURES, assert_same, run, to_onnx

from convert import ConversionError, ConversionWarning, convert_file, convert_onnx
from convert.cli import main

SOURCE = FIXTURES / "shapes.onnx"


def contents(package):
    return {path.relative_to(package): path.read_bytes() for path in package.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("precision", "method"), [("float32", "read_float_data"), ("float16", "read_fp16_data")])
def test_apples_reader_finds_the_weights(precision, method):
    weights = {"a": W(3, 11), "b": W(11)}
    package = Package(parse("g (float[3,11] x) => (y) { t = Mul(x, a) y = Sub(t, b) }", **weights), precision=precision)
    reader = ct.libmilstoragepython._BlobStorageReader(os.path.join(package.model.weights_dir, "weight.bin"))
    constants = package.spec.mlProgram.functions["main"].block_specializations["CoreML6"].operations
    offsets = {op.outputs[0].name: op.attributes["val"].blobFileValue.offset for op in constants}
    for name, array in weights.items():
        stored = np.asarray(getattr(reader, method)(offsets[name])).view(precision)
        np.testing.assert_array_equal(stored, array.astype(precision).ravel())


@pytest.mark.parametrize(("min_ios", "target"), [(None, 16), (15, 15), (17, 17), (18, 18), (26, 26)])
def test_versions(min_ios, target):
    samples, package = np.load(FIXTURES / "shapes.npz"), Package(SOURCE, min_ios=min_ios, precision="float32")
    assert package.spec.specificationVersion == ct.target[f"iOS{target}"]
    assert_same(run(to_onnx(package.path), {"image": samples["images"]})[:1], [samples["probabilities"]])


@pytest.mark.parametrize("min_ios", [17, 18])
@pytest.mark.parametrize("indices", ["given", "fixed"])
def test_no_negative_index_reaches_a_gather_from_ios_17(min_ios, indices):
    model = parse(f"g (float[N] x, int64[2] given) => (y) {{ y = Gather(x, {indices}) }}", fixed=[-1, 0])
    package = assert_program_converts(model, {"x": W(5), "given": [-2, 1]}, min_ios=min_ios)
    assert package.ops("gather")[-1].indices.op.op_type == "select"


def test_dynamic_sizes_are_ranges_and_stay_unknown_inside():
    model = parse("g (float[N,3,W] x) => (y) { s = Shape(x) t = Relu(x) u = Flatten(t) y = Reshape(u, s) }")
    with pytest.warns(ConversionWarning, match="may be 1 to 16384"):
        package = assert_program_converts(model, {"x": W(2, 3, 5)}, {"x": W(1, 3, 70)})
    ranges = package.spec.description.input[0].type.multiArrayType.shapeRange.sizeRanges
    assert [(size.lowerBound, size.upperBound) for size in ranges] == [(1, 16384), (3, 3), (1, 16384)]


def test_names_become_legal_and_stay_distinct():
    model = parse('g (float[2] "a.b", float[2] a_b) => ("0", state) { "0" = Sub("a.b", a_b) state = Identity("0") }')
    with pytest.warns(ConversionWarning) as caught:
        package = Package(model, precision="float32")
    described = package.spec.description
    first, second, *outputs = (feature.name for feature in (*described.input, *described.output))
    assert (second, outputs, len(caught)) == ("a_b", ["var_0", "state_"], 1)
    assert all(repr(name) in str(caught[0].message) for name in (first, *outputs))
    assert_same(run(to_onnx(package.path), {first: [5, 6], second: [1, 3]}), [[4, 3], [4, 3]])


def test_outputs_that_are_inputs_constants_scalars_or_bools():
    model = parse(
        "g (float[2] x, bool b) => (same, fixed, total, flipped) { same = Identity(x) fixed = Identity(w)"
        " total = ReduceSum<keepdims=0>(x) flipped = Not(b) }",
        w=W(3),
    )
    outputs = assert_program_converts(model, {"x": W(2), "b": True}).spec.description.output
    assert [feature.type.multiArrayType.shape for feature in outputs] == [[2], [3], [1], [1]]


def test_the_command(tmp_path):
    target = tmp_path / "out.mlpackage"
    result = CliRunner().invoke(main, [str(SOURCE), str(target)])
    assert result.exit_code == 0
    assert re.match(rf"wrote {re.escape(str(target))}, [\d.]+ kB, for iOS 16 and later\n", result.stdout)
    flags = ["--min-ios", "18", "--precision", "float16", "--keep-float32", "Conv", "--json"]
    assert json.loads(CliRunner().invoke(main, [str(SOURCE), str(target), *flags]).stdout)["min_ios"] == 18
    package = Package(SOURCE, min_ios=18, keep_float32=["Conv"])
    assert contents(target / "Data") == contents(package.path / "Data")
    assert package.ops("conv")[0].x.dtype == types.fp32


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_ios": 14}, "one of 15, 16, 17, 18, 26"),
        ({"precision": "int8"}, "'float16' or 'float32'"),
        ({"keep_float32": ["Conf"]}, "no operator type or node 'Conf'.*did you mean 'Conv'"),
        ({"to": "mlmodel", "min_ios": 16}, "is for .mlpackage targets"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(SOURCE, **{"to": "mlpackage", **options})


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_write_leaves_the_old_package(step, tmp_path, monkeypatch):
    convert_file(SOURCE, target := tmp_path / "out.mlpackage", precision="float32")
    before, original, calls = contents(target), getattr(os, step), []

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise OSError(28, "No space left")
        original(*arguments)

    monkeypatch.setattr(os, step, fail_once)
    with pytest.raises(ConversionError, match="No space left"):
        convert_file(SOURCE, target)
    assert (contents(target), os.listdir(tmp_path)) == (before, [target.name])


def test_a_folder_that_is_no_package_is_not_replaced(tmp_path):
    (target := tmp_path / "out.mlpackage").mkdir()
    (target / "notes.txt").write_text("mine")
    with pytest.raises(ConversionError, match="is not a package"):
        convert_file(SOURCE, target)
    assert os.listdir(target) == ["notes.txt"]


def test_one_number_from_concatenated_floats():
    model = parse("g (float[4] x) => (y) { t = Concat<axis=0>(x, x) y = Gather(t, index) }", index=-3)
    assert_program_converts(model, {"x": W(4)})
