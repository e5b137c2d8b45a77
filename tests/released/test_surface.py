"""A program that was written against a release keeps working. fixtures/make_released.py recorded each release."""

import json
import shutil

import pytest
from support import surface
from support.running import FIXTURES

import convert
import registry


@pytest.fixture(params=sorted(FIXTURES.glob("released/*/surface.json")), ids=lambda path: path.parent.name)
def released(request):
    return json.loads(request.param.read_text())


def positional(parameters):
    return [name for name, parameter in parameters.items() if parameter["kind"] != "KEYWORD_ONLY"]


def test_functions_take_the_same_arguments(released):
    for name, before in released["functions"].items():
        now = surface.functions()[name]
        assert {key: now.get(key) for key in before} == before, name
        assert positional(now)[: len(positional(before))] == positional(before), name


def test_classes_keep_their_fields_in_order(released):
    for name, fields in released["classes"].items():
        assert surface.classes()[name][: len(fields)] == fields, name


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_commands_keep_their_flags(released, command):
    before, now = released["flags"][command], surface.flags(command)
    assert {flag: now.get(flag) for flag in before} == before


def test_json_keeps_its_fields_and_exit_statuses(released, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "fixtures"))
    now = surface.json_fields()
    for example, before in released["json"].items():
        assert now[example]["status"] == before["status"], example
        assert not set(before["fields"]) - set(now[example]["fields"]), example


def test_the_registry_keeps_its_names(released):
    assert not set(released["registry"]) - set(surface.registry_names())
    assert convert.ConversionError is registry.ConversionError
    assert issubclass(registry.Unsupported, convert.ConversionError)
    assert issubclass(convert.ConversionWarning, UserWarning)


@pytest.mark.parametrize(
    ("to", "name", "attributes"),
    [
        ("mlmodel", "out.mlmodel", ["spec", "min_ios"]),
        ("mlpackage", "out.mlpackage", ["spec", "min_ios"]),
        ("mxnet", "out-symbol.json", ["symbol", "params"]),
    ],
)
def test_a_model_in_memory_keeps_its_attributes(to, name, attributes, tmp_path):
    model = convert.convert_onnx(FIXTURES / "shapes.onnx", to)
    assert all(getattr(model, attribute) for attribute in attributes)
    model.save(str(tmp_path / name))
    assert (tmp_path / name).exists()


def test_inspect_takes_options_that_suit_only_some_targets():
    found = convert.inspect_model(FIXTURES / "shapes.onnx", quantize="int8")
    assert {target.target: target.supported for target in found.targets}["mlpackage"]


def test_verify_takes_the_options_of_the_conversion(tmp_path):
    options = {"precision": "float32", "min_ios": 17, "author": "me", "keep_float32": ["Conv"]}
    convert.convert_file(FIXTURES / "shapes.onnx", tmp_path / "out.mlpackage", **options)
    assert convert.verify_model(FIXTURES / "shapes.onnx", tmp_path / "out.mlpackage", **options)
