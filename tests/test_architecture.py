"""The rules that the layout of the code rests on."""

import ast
import pkgutil
import re
import subprocess
import sys
import typing
from pathlib import Path

import onnx
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry
from coremltools.proto import NeuralNetwork_pb2

import convert
import registry
from convert.formats.table import FORMATS
from translators.analysis.schema import CURRENT_OPSET

ROOT = Path(__file__).parents[1]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_modules(path):
    """What `from package import name` takes may be a module, so the name is part of the answer."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


SOURCES = [ROOT / "registry.py", *ROOT.glob("translators/*/**/*.py"), *ROOT.glob("convert/**/*.py")]
SOURCES = [path for path in SOURCES if path.parent.name != "convert" or not path.name.startswith("__")]
IMPORTS = [(module_name(path), imported) for path in SOURCES for imported in imported_modules(path)]
DIRECTIONS = [x._package for x in vars(registry).values() if isinstance(x, registry.Direction)]
# Each layer imports only itself and those above it in this list.
LAYERS = [
    ["registry"],
    ["translators.ir"],
    ["translators.analysis"],
    ["translators.builders"],
    ["translators.recipes"],
    DIRECTIONS,
    [f"convert.{name}" for name in ("text", "process", "progress", "plugins", "refusals", "walker", "files")],
    ["convert.options"],
    ["convert.hub"],
    ["convert.formats"],
    ["convert.pipeline"],
    ["convert.running"],
    ["convert.calibration", "convert.inspection", "convert.verification"],
    ["convert.api", "convert.initial_types"],
    ["convert.commands"],
    ["convert.cli"],
]
FORMAT_DIRECTIONS = {
    "convert.formats.onnx": [],
    "convert.formats.coreml": [
        name for name in DIRECTIONS if re.search("nn_|_nn$|mil|classic", name.replace("onnx", ""))
    ],
    "convert.formats.mxnet": [name for name in DIRECTIONS if "mxnet" in name],
}


def package_of(module, packages):
    return next((package for package in packages if f"{module}.".startswith(f"{package}.")), None)


def layer_of(module):
    return next((number for number, packages in enumerate(LAYERS) if package_of(module, packages)), None)


def test_every_module_is_in_a_layer():
    assert [path for path in SOURCES if layer_of(module_name(path)) is None] == []
    assert [path.name for path in ROOT.glob("translators/*.py")] == ["__init__.py"]


def test_imports_run_one_way():
    assert [pair for pair in IMPORTS if (layer_of(pair[1]) or 0) > layer_of(pair[0])] == []


def test_runtimes_and_coremltools_are_not_imported_by_name():
    assert [pair for pair in IMPORTS if package_of(pair[1], ["coremltools", "onnxruntime"])] == []


def test_a_direction_is_imported_only_by_itself_and_its_format():
    for module, imported in IMPORTS:
        if (direction := package_of(imported, DIRECTIONS)) and not package_of(module, [direction]):
            assert direction in FORMAT_DIRECTIONS.get(package_of(module, FORMAT_DIRECTIONS), []), (module, imported)


def test_recipes_register_nothing():
    decorators = {f"registry.{name.removeprefix('translators.')}" for name in DIRECTIONS}
    assert [pair for pair in IMPORTS if pair[0].startswith("translators.recipes") and pair[1] in decorators] == []


def test_a_format_is_imported_only_by_itself():
    """The engines may use ONNX's, as they run models on onnxruntime."""
    for module, imported in IMPORTS:
        if (found := package_of(imported, FORMAT_DIRECTIONS)) and not package_of(module, [found]):
            assert (found, package_of(module, ["convert.running.engines"])) == (
                "convert.formats.onnx",
                "convert.running.engines",
            ), (module, imported)


def test_only_formats_and_engines_ask_which_format_it_is():
    names, records = {"coreml", *(found.name for found in FORMATS)}, {found.name.upper() for found in FORMATS}
    for path in SOURCES:
        if not package_of(module_name(path), ["convert.formats", "convert.running.engines"]):
            tests = (node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Compare))
            parts = [part for test in tests for part in ast.walk(test)]
            assert not {part.value for part in parts if isinstance(part, ast.Constant)} & names, path
            assert not {part.id for part in parts if isinstance(part, ast.Name)} & records, path


def test_a_nodes_attributes_are_replaced_only_by_its_method():
    """It keeps the node's list of subgraphs true."""
    for path in SOURCES:
        for target in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(target, ast.Attribute) and isinstance(target.ctx, ast.Store) and target.attr == "attributes":
                assert ast.unparse(target.value) in ("self", "form"), (path, target.lineno)


def modules_after(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_the_command_imports_nothing_heavy_before_it_converts():
    assert not modules_after("import convert.cli") & {"jinja2", "numpy", "onnx", "rich"}


def test_converting_does_not_import_coremltools_or_the_other_direction():
    modules = modules_after(f"import convert; convert.convert_onnx({str(ROOT / 'fixtures/shapes.onnx')!r})")
    assert not modules & {"PIL", "coremltools", "jinja2", "onnxruntime", "rich"}
    assert [name for name in modules if re.match(r"translators\.\w+_to_onnx", name)] == []


def test_a_conversion_imports_only_the_translators_of_its_operators():
    modules = modules_after(f"import convert; convert.convert_onnx({str(ROOT / 'fixtures/shapes.onnx')!r})")
    assert "translators.onnx_to_nn.conv" in modules
    assert not modules & {"translators.onnx_to_nn.recurrent", "translators.upgrade.ort_attention"}


def test_the_annotations_of_a_result_can_be_resolved():
    assert typing.get_type_hints(convert.Conversion)["verification"] == convert.Verification | None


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
