"""The estimate of what stays on the Neural Engine. The expected shares are multiply-adds, counted by hand."""

import json
import warnings

import coremltools as ct
import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from coremltools.converters.mil.mil import Builder as mb
from support import mil_cases
from support.onnx_cases import W, X, parse
from support.running import FIXTURES

from convert import ConversionWarning, convert_file, inspect_model
from convert.commands.inspect import inspect

TWO_CONVOLUTIONS = "g (float[{}] x) => (y) {{ [first] a = Conv(x, w1) [second] y = Conv(a, w2) }}"


def convolutions(folder, shape="1,2,8,8"):
    onnx.save(parse(TWO_CONVOLUTIONS.format(shape), w1=W(4, 2, 3, 3), w2=W(6, 4, 1, 1)), path := folder / "in.onnx")
    return path


def estimate_of(source, suffix=".mlpackage", **options):
    convert_file(source, target := source.with_suffix(suffix), **options)
    return inspect_model(target).neural_engine


def of_program(folder, build, fed):
    model = mil_cases.package(lambda *xs: build(*(mb.cast(x=x, dtype="fp16") for x in xs)), fed)
    model.save(str(path := folder / "in.mlpackage"))
    return inspect_model(path).neural_engine


def causes(estimate):
    return [(found.reason, found.operator) for found in estimate.leaving]


def test_float16_convolutions_stay(tmp_path):
    for suffix in (".mlpackage", ".mlmodel"):
        found = estimate_of(convolutions(tmp_path), suffix)
        assert (found.share, found.ops, found.leaving) == (1, 2, ())


def test_float32_work_leaves_by_its_multiply_adds(tmp_path):
    first, cast, second = 4 * 36 * 18, 4 * 36, 6 * 36 * 4
    found = estimate_of(convolutions(tmp_path), keep_float32=["second"])
    assert found.share == pytest.approx(first / (first + cast + second))
    assert causes(found) == [("float32", "conv"), ("float32", "cast")]
    assert found.share + sum(x.share for x in found.leaving) == pytest.approx(1)


def test_another_format_is_estimated_as_the_package_that_it_becomes(tmp_path):
    source = convolutions(tmp_path)
    found = inspect_model(source, keep_float32=["second"]).neural_engine
    assert found.share == estimate_of(source, keep_float32=["second"]).share
    assert {name for x in found.leaving for name in x.nodes} == {"second"}


@pytest.mark.parametrize("suffix", [".mlpackage", ".mlmodel"])
def test_ranges_leave_and_lists_stay(suffix, tmp_path):
    source = convolutions(tmp_path, "1,2,H,W")
    ranged = estimate_of(source, suffix)
    assert (ranged.share, {x.reason for x in ranged.leaving}) == (0, {"dynamic shape"})
    assert estimate_of(source, suffix, input_shapes={"x": [(1, 2, 8, 8), (1, 2, 16, 16)]}).share == 1


@pytest.mark.parametrize(
    ("shape", "leaves"), [((1, 16384), False), ((1, 16385), True), ((1, 20000, 1, 1), False), ((1, 65537, 1, 1), True)]
)
def test_size_limits(shape, leaves, tmp_path):
    assert causes(of_program(tmp_path, lambda x: mb.relu(x=x), {"x": X(*shape)})) == [("size", "relu")] * leaves


def test_compressed_weights_are_constants(tmp_path):
    onnx.save(parse("g (float[1,8,8,8] x) => (y) { y = Conv(x, w) }", w=W(16, 8, 3, 3)), source := tmp_path / "in.onnx")
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConversionWarning)
        written = estimate_of(source, quantize="int8")
    for found in (written, inspect_model(source, quantize="int8").neural_engine):
        assert (found.share, found.ops) == (1, 1)


def test_rank(tmp_path):
    def build(x):
        return mb.batch_norm(x=x, mean=np.zeros(2, np.float16), variance=np.ones(2, np.float16))

    assert causes(of_program(tmp_path, build, {"x": X(1, 2, 2, 2, 2)})) == [("rank", "batch_norm")]


def test_top_k_and_the_ops_on_its_indices_leave(tmp_path):
    def build(x):
        scores = mb.linear(x=x, weight=W(8, 5).astype(np.float16))
        return mb.gather(x=scores, indices=mb.topk(x=scores, k=2)[1], axis=1)

    found = of_program(tmp_path, build, {"x": X(1, 5)})
    assert (set(causes(found)), found.share) == ({("op", "topk"), ("op", "gather")}, 40 / (40 + 8 + 8))


def test_classical_stages_are_not_counted(tmp_path):
    convert_file(FIXTURES / "tree.onnx", target := tmp_path / "tree.mlmodel")
    assert "other stages run on the CPU" in inspect_model(target).neural_engine.notes[-1]
    tree = ct.utils.load_spec(str(target)).pipelineClassifier.pipeline.models[-2]
    target.write_bytes(tree.SerializeToString())
    assert inspect_model(target).neural_engine is None


def test_the_command_says_that_it_is_an_estimate(tmp_path):
    convert_file(convolutions(tmp_path), target := tmp_path / "out.mlpackage", precision="float32")
    text = CliRunner().invoke(inspect, [str(target)]).stdout
    assert "Neural Engine (an estimate)\n  0% of the work (0 of 2 ops) can stay on it" in text
    assert "100% leaves (float32): it computes in float32" in text
    assert "ops:   2 conv\n" in text
    assert "estimate from published reports" in text
    assert json.loads(CliRunner().invoke(inspect, [str(target), "--json"]).stdout)["neural_engine"]["share"] == 0
