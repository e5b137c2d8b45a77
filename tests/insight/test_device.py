"""The operator tables on Core ML itself. Only macOS runs these."""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from support import mil_cases
from support.onnx_cases import SIZES
from support.running import run

from convert import convert_file, verify_model

ON_A_MAC = sys.platform == "darwin"


def rows_of(folder):
    """The rows of every table in a folder of tests."""
    paths = sorted((Path(__file__).parents[1] / folder).glob("test_*.py"))
    for path in (path for path in paths if "= table(" in path.read_text(encoding="utf-8")):
        spec = importlib.util.spec_from_file_location(f"{folder}_{path.stem}", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        for test in vars(module).values():
            if getattr(test, "__qualname__", "") == "table.<locals>.test":
                yield from next(mark.args[1] for mark in test.pytestmark if mark.args[0] == "row")


def device(folder):
    """Elsewhere one skipped test stands for all the rows."""

    def decorate(test):
        skip = pytest.mark.skipif(not ON_A_MAC, reason="Core ML runs only on macOS")
        return pytest.mark.device(
            skip(pytest.mark.parametrize("row", list(rows_of(folder)) if ON_A_MAC else [None])(test))
        )

    return decorate


def samples(inputs):
    rng = np.random.default_rng(0)
    return [{name: x.sample(sizes, rng) for name, x in inputs.items()} for sizes in SIZES]


def written_as_core_ml(row, to, folder):
    model, inputs, _, judge, *_ = row
    onnx.save(model, source := folder / "in.onnx")
    convert_file(source, target := folder / f"out.{to}", precision="float32")
    for feed in samples(inputs):
        expected = run(model, feed) if judge == "onnxruntime" else ReferenceEvaluator(model).run(None, feed)
        names = [y.name for y in model.graph.output]
        yield verify_model(source, target, data=feed, expect=dict(zip(names, expected, strict=True)))


def read_from_core_ml(source, inputs):
    convert_file(source, target := source.with_name("out.onnx"))
    return verify_model(source, target, data=samples(inputs))


def agrees(verification):
    return bool(verification.outputs) and all(y.passed for y in verification.outputs)


@device("from_onnx")
@pytest.mark.parametrize("to", ["mlmodel", "mlpackage"])
def test_an_onnx_operator(row, to, tmp_path):
    for found in written_as_core_ml(row, to, tmp_path):
        assert (found.target_engine, agrees(found)) == ("Core ML", True), found


@device("nn_to_onnx")
def test_a_layer(row, tmp_path):
    spec, inputs, _ = row
    (source := tmp_path / "in.mlmodel").write_bytes(spec.SerializeToString())
    found = read_from_core_ml(source, inputs)
    assert (found.source_engine, agrees(found)) == ("Core ML", True), found


@device("mil_to_onnx")
def test_a_program_op(row, tmp_path):
    build, inputs, _, ios = row
    mil_cases.package(build, inputs, ios).save(str(source := tmp_path / "in.mlpackage"))
    found = read_from_core_ml(source, inputs)
    assert (found.source_engine, agrees(found)) == ("Core ML", True), found


def test_the_device_tests_find_the_tables(tmp_path):
    rows = list(rows_of("from_onnx"))
    assert len(rows) > 100
    assert all(map(agrees, written_as_core_ml(rows[0].values[0], "mlmodel", tmp_path)))
