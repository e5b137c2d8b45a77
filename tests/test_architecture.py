"""The rules that the layout of the code rests on."""

import ast
import pkgutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry
from coremltools.proto import NeuralNetwork_pb2

import convert
import registry
from translators.onnx_schema import CURRENT_OPSET

ROOT = Path(__file__).parents[1]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


@pytest.mark.parametrize(
    ("pattern", "forbidden"),
    [("registry.py", {"convert", "translators"}), ("translators/**/*.py", {"convert"}), ("convert/**/*.py", set())],
)
def test_imports_run_one_way(pattern, forbidden):
    paths = list(ROOT.glob(pattern))
    assert paths
    for path in paths:
        assert not set(imported_packages(path)) & {*forbidden, "coremltools", "onnxruntime"}, path


def modules_after(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_the_command_imports_nothing_heavy_before_it_converts():
    assert not modules_after("import convert.cli") & {"jinja2", "numpy", "onnx", "rich"}


def test_converting_does_not_import_coremltools_or_the_other_direction():
    modules = modules_after(f"import convert; convert.convert_onnx({str(ROOT / 'fixtures/shapes.onnx')!r})")
    assert not modules & {"PIL", "coremltools", "jinja2", "onnxruntime", "rich", "translators.nn_to_onnx.conv"}


def test_the_public_surface():
    assert dir(convert) == [
        "Conversion",
        "ConversionError",
        "ConversionWarning",
        "Inspection",
        "OperatorSupport",
        "Run",
        "Verification",
        "convert_coreml",
        "convert_file",
        "convert_mxnet",
        "convert_onnx",
        "inspect_model",
        "list_operators",
        "run_model",
        "verify_model",
    ]
    assert not set(dir(convert)) & {module.name for module in pkgutil.iter_modules(convert.__path__)}
    assert all(getattr(convert, name).__doc__ for name in dir(convert))


def test_every_layer_has_a_translator_that_declares_all_its_parameters():
    layers = {field.name: field for field in NeuralNetwork_pb2.NeuralNetworkLayer.DESCRIPTOR.oneofs[0].fields}
    layers |= {f"activation.{field.name}": field for field in layers.pop("activation").message_type.fields}
    assert set(layers) == set(registry.nn_to_onnx.translators)
    for name, field in layers.items():
        translator = registry.nn_to_onnx.translators[name]
        declared = {*translator.function.__annotations__, *translator.ignored}
        unread = {parameter.name for parameter in field.message_type.fields} - declared
        assert unread == ({"conditionVar", "conditionNetwork"} if name == "loop" else set()), (
            name
        )  # the reader inlines these


def test_every_program_op_has_a_translator_that_declares_all_its_arguments():
    # The reader takes constants itself, an update is written as `write_state`, and the last never leaves coremltools.
    never_written = {"const", "coreml_update_state", "_const_symbolic"}
    for name in set(SSAOpRegistry.core_ops) - never_written:
        translator = registry.mil_to_onnx.translators[name]
        arguments = {key for op in SSAOpRegistry.core_ops[name].values() for key in op.input_spec.input_types}
        unread = arguments - {*translator.function.__annotations__, *translator.ignored}
        assert all(key.startswith("_") for key in unread), (name, unread)


def signature(schema):
    defaults = {name: str(attribute.default_value) for name, attribute in schema.attributes.items()}
    return {name: default for name, default in defaults.items() if name != "output_sequence"}


def test_every_old_operator_that_differs_from_the_current_one_has_an_upgrade():
    upgrades = registry.upgrade.translators
    for name in {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} - {"Constant"}:
        for opset in range(6, CURRENT_OPSET):
            if onnx.defs.has(name, opset):
                old, new = onnx.defs.get_schema(name, opset), onnx.defs.get_schema(name, CURRENT_OPSET)
                is_kept = signature(old).items() <= signature(new).items() and not new.deprecated
                assert is_kept or {name, f"{name}-{old.since_version}"} & set(upgrades), f"{name}-{old.since_version}"
