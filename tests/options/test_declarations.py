"""Each option is declared once, and every command and function follows the declaration."""

import pytest
from support.running import FIXTURES
from support.verifying import as_json

import convert
from convert.options.declared import ALL, Options, declared_in
from translators.analysis.schema import CURRENT_OPSET
from translators.builders.coreml.mil_limits import SPECIFICATION_VERSIONS

MODEL = FIXTURES / "shapes.onnx"


@pytest.mark.parametrize("option", [{"quantize": "nonsense"}, {"min_ios": 12}, {"opset": 99}, {"precision": "int8"}])
def test_every_function_refuses_a_bad_value(option, tmp_path):
    for call in (
        lambda: convert.verify_model(MODEL, FIXTURES / "shapes.mlmodel", **option),
        lambda: convert.inspect_model(MODEL, **option),
        lambda: convert.convert_file(MODEL, tmp_path / "out.mlpackage", **option),
    ):
        with pytest.raises(convert.ConversionError, match=f"{next(iter(option))} must be"):
            call()


def test_inspect_gives_each_target_its_own_options():
    labels = FIXTURES / "labels.txt"
    status, found = as_json("inspect", MODEL, "--min-ios", 18, "--quantize", "int4", "--labels", labels, "--softmax")
    assert status == 0
    assert [(target["target"], target["supported"]) for target in found["targets"]] == [
        ("mlmodel", True),
        ("mlpackage", True),
        ("mxnet", True),
    ]
    (_, package, _) = convert.inspect_model(MODEL, min_ios=16, quantize="int4").targets
    assert "needs iOS 18" in package.error


def test_inspect_tries_the_other_kind_of_core_ml_file():
    targets = convert.inspect_model(FIXTURES / "shapes.mlmodel").targets
    assert [(x.target, x.supported) for x in targets] == [("onnx", True), ("mxnet", True), ("mlpackage", True)]


def test_inspect_and_verify_take_every_option_of_a_conversion():
    assert all({"inspect", "verify"} <= set(option.commands) for option in declared_in(Options).values())


def test_the_declared_versions_are_those_that_can_be_written():
    assert list(filter(ALL["min_ios"].values.accepts, range(99))) == list(SPECIFICATION_VERSIONS)
    assert max(filter(ALL["opset"].values.accepts, range(99))) == CURRENT_OPSET
