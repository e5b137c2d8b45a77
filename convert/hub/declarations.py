"""What an ONNX node declares, held against its operator once, as it is read."""

import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import onnx
from onnx.defs import OpSchema

from registry import Invalid, Translator, Unsupported
from translators.analysis.schema import CURRENT_OPSET, ML_DOMAIN, NEWEST_ML_OPSET, attribute_types, find_schema

_NEWEST_DEFINED_OPSET = onnx.defs.onnx_opset_version()
_OPTIONAL = OpSchema.FormalParameterOption.Optional
# Runtimes, and ONNX's own inference, disagree on what other numbers mean for these.
_FLAGS = {"ceil_mode", "interleaved", "keepdims", "noop_with_empty_axes", "periodic", "sorted"}


def opset_problem(op: str, domain: str, opset: int) -> Unsupported | None:
    if not opset:
        return Invalid("the model does not say which opset it uses")
    if opset < 0:
        return Invalid(f"there is no opset {opset}")
    if domain == ML_DOMAIN and opset > NEWEST_ML_OPSET:
        reason = f"{ML_DOMAIN} opset {opset} is newer than the newest supported one, {NEWEST_ML_OPSET}"
        return Unsupported(reason, "export the model at an earlier opset")
    is_unknown = opset > _NEWEST_DEFINED_OPSET
    if is_unknown or ((schema := find_schema(op, opset)) and schema.since_version > CURRENT_OPSET):
        reason = f"opset {opset} is newer than the newest supported one, {CURRENT_OPSET}"
        return Unsupported(reason, f"export the model at opset {CURRENT_OPSET} or lower")
    return None


@cache
def _inputs(op: str, opset: int) -> tuple[Sequence[str | None], int]:
    """Each input's name, or None where it is optional, and the most that there may be.

    An input that ONNX has since made optional counts as optional, since exporters leave those out.
    """
    schema, current = find_schema(op, opset), find_schema(op, CURRENT_OPSET)
    assert schema is not None
    relaxed = {formal.name for formal in (current or schema).inputs if formal.option == _OPTIONAL}
    names = [None if formal.option == _OPTIONAL or formal.name in relaxed else formal.name for formal in schema.inputs]
    return names, schema.max_input


def declaration_problem(node: onnx.NodeProto, op: str, opset: int, schema: OpSchema) -> Invalid | None:
    reason = _input_problem(node, op, opset, schema) or _count_problem(node, op)
    reason = reason or _attribute_problem(node, op, opset)
    return Invalid(reason) if reason else None


def _input_problem(node: onnx.NodeProto, op: str, opset: int, schema: OpSchema) -> str | None:
    names, most = _inputs(op, opset)
    given = list(node.input)
    if any(given[most:]):
        return f"it has {len(given)} inputs, and {op} takes at most {most}"
    for position, name in enumerate(given[:most]):
        if not name and (required := names[min(position, len(names) - 1)]):
            return f"input {position} ({required!r}) has no name"
    if len(given) < len(names) and (missing := [name for name in names[len(given) : schema.min_input] if name]):
        return f"input {missing[0]!r} is missing"
    return None


def _count_problem(node: onnx.NodeProto, op: str) -> str | None:
    count = len(node.output)
    if op == "Scan" and (reason := _scan_problem(node)):
        return reason
    if op == "Split":
        for attribute in node.attribute:
            if attribute.name == "num_outputs" and not attribute.ref_attr_name and attribute.i != count:
                return f"num_outputs={attribute.i}, and it has {count} outputs"
    return None


def _scan_problem(node: onnx.NodeProto) -> str | None:
    given = {attribute.name: attribute for attribute in node.attribute if not attribute.ref_attr_name}
    if "num_scan_inputs" not in given:
        return None
    scanned = given["num_scan_inputs"].i
    if not 0 < scanned <= len(node.input):
        return f"num_scan_inputs={scanned}, and it has {len(node.input)} inputs"
    stacked = len(node.output) - (len(node.input) - scanned)
    for name, attribute in given.items():
        needed = scanned if "input" in name else stacked
        if name.startswith("scan_") and len(attribute.ints) not in (0, needed):
            return f"attribute {name!r} needs one entry for each of those tensors"
    return None


def _attribute_problem(node: onnx.NodeProto, op: str, opset: int) -> str | None:
    kinds = attribute_types(op, opset)
    seen = set()
    for attribute in node.attribute:
        if attribute.type != int(kinds.get(attribute.name, attribute.type)):
            return f"attribute {attribute.name!r} has the wrong type"
        if attribute.name in _FLAGS and attribute.i not in (0, 1):
            return f"attribute {attribute.name}={attribute.i} must be 0 or 1"
        if attribute.name in seen:
            return f"attribute {attribute.name!r} is given twice"
        seen.add(attribute.name)
    return None


def check_attribute_types(translator: Translator, attributes: Mapping[str, Any]) -> None:
    """For an operator that ONNX does not define: our translator's annotations stand in for its schema."""
    annotations = translator.function.__annotations__
    for name, value in attributes.items():
        if name in annotations and not _fits(value, annotations[name]):
            raise Invalid(f"attribute {name!r} has the wrong type")


def _fits(value: Any, annotation: Any) -> bool:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, type(parts[0]))
    if origin is list:
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    if annotation is float:
        return isinstance(value, int | float)
    return isinstance(value, annotation) if annotation in (int, str, type(None)) else True
