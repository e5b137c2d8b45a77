"""The public surface of the importable package, as plain data that two releases can be compared by."""

import dataclasses
import inspect
import json
import typing

from click.testing import CliRunner

import convert
import registry
from convert.cli import main

COMMANDS = ("", "inspect", "ops", "run", "verify")
# Run in a copy of fixtures/, in this order.
JSON_EXAMPLES = {
    "conversion": "shapes.onnx out.mlpackage --quantize int8 --verify",
    "refused conversion": "tree.onnx out-symbol.json",
    "verify": "verify shapes.onnx out.mlpackage --atol 0",
    "inspect": "inspect tree.onnx --graph",
    "inspect weights": "inspect shapes.mlmodel",
    "run": "run shapes.onnx --labels labels.txt --all-tensors",
    "ops": "ops Softmax",
}


def parameters(function):
    """For each parameter, its kind and its default. The keywords behind `**` are listed too."""
    found = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = typing.get_args(parameter.annotation)
            found |= {name: {"kind": "KEYWORD_ONLY"} for name in sorted(keywords.__optional_keys__)}
        else:
            default = {} if parameter.default is parameter.empty else {"default": repr(parameter.default)}
            found[parameter.name] = {"kind": parameter.kind.name, **default}
    return found


def functions():
    members = {name: getattr(convert, name) for name in convert.__all__}
    return {name: parameters(member) for name, member in members.items() if inspect.isfunction(member)}


def classes():
    """The fields of each public class, in the order that its constructor takes them."""
    members = {name: getattr(convert, name) for name in convert.__all__}
    return {
        name: [field.name for field in dataclasses.fields(member)] if dataclasses.is_dataclass(member) else []
        for name, member in members.items()
        if inspect.isclass(member)
    }


def flags(name):
    command = main.make_context("convert", [name] if name else [], resilient_parsing=True).command
    return {
        spelling: {"is_flag": getattr(parameter, "is_flag", False), "multiple": parameter.multiple}
        for parameter in command.params
        for spelling in parameter.opts
    }


def field_paths(value, prefix=""):
    """The paths of all fields, with [] for a list's items. Fields whose keys are a model's own names end a path."""
    if isinstance(value, list):
        return {path for item in value for path in field_paths(item, f"{prefix}[]")}
    if not isinstance(value, dict) or prefix.endswith((".metadata", ".operators", ".input_shapes[]")):
        return set()
    return {path for key, item in value.items() for path in {f"{prefix}.{key}", *field_paths(item, f"{prefix}.{key}")}}


def json_fields():
    results = {name: CliRunner().invoke(main, [*line.split(), "--json"]) for name, line in JSON_EXAMPLES.items()}
    return {
        name: {"status": result.exit_code, "fields": sorted(field_paths(json.loads(result.stdout)))}
        for name, result in results.items()
    }


def registry_names():
    own = (registry.Direction, type)
    members = {name: member for name, member in vars(registry).items() if not name.startswith("_")}
    names = [name for name, x in members.items() if isinstance(x, own) and x.__module__ == "registry"]
    return sorted([*names, "Array"])
