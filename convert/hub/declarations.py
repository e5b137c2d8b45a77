"""What an ONNX node declares, held against its operator once, as it is read."""

import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import onnx
from onnx.defs import OpSchema

from registry import Invalid, Translator, Unsupported
from translators.analysis.schema import (
    CURRENT_OPSET,
    ML_DOMAIN,
    NEWEST_ML_OPSET,
    attribute_defaults,
    attribute_types,
    find_schema,
)

Attributes = Sequence[onnx.AttributeProto]

_NEWEST_DEFINED_OPSET = onnx.defs.onnx_opset_version()
_OPTIONAL = OpSchema.FormalParameterOption.Optional
# Runtimes, and ONNX's own inference, disagree on what other numbers mean for these.
_FLAGS = {"ceil_mode", "interleaved", "keepdims", "noop_with_empty_axes", "periodic", "sorted"}


def _opset_problem(op: str, domain: str, opset: int) -> Unsupported | None:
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


class Operator:
    """An operator at the opset that a model gives its domain. That is None for a domain that ONNX does not define."""

    def __init__(self, name: str, domain: str, opset: int | None) -> None:
        self.name, self.version = name, 1
        self.defaults: Mapping[str, Any] = {}
        self._opset_problem = None if opset is None else _opset_problem(name, domain, opset)
        self._is_defined = False
        if opset is not None and not self._opset_problem and (schema := find_schema(name, opset)):
            self._is_defined = True
            self.version, self.defaults = schema.since_version, attribute_defaults(name, opset)
            self._required = _required_inputs(name, opset)
            self._fewest_inputs, self._most_inputs = schema.min_input, schema.max_input
            self._attribute_types = {key: int(kind) for key, kind in attribute_types(name, opset).items()}

    def problem_of(self, inputs: Sequence[str | None], output_count: int, attributes: Attributes) -> Unsupported | None:
        if not self._is_defined:
            return self._opset_problem
        reason = self._input_problem(inputs)
        if attributes and not reason:
            reason = _count_problem(self.name, len(inputs), output_count, attributes)
            reason = reason or self._attribute_problem(attributes)
        return Invalid(reason) if reason else None

    def _input_problem(self, given: Sequence[str | None]) -> str | None:
        names, most = self._required, self._most_inputs
        if self._fewest_inputs <= len(given) <= most and None not in given:
            return None
        if any(given[most:]):
            return f"it has {len(given)} inputs, and {self.name} takes at most {most}"
        for position, name in enumerate(given[:most]):
            if not name and (required := names[min(position, len(names) - 1)]):
                return f"input {position} ({required!r}) has no name"
        if missing := [name for name in names[len(given) : self._fewest_inputs] if name]:
            return f"input {missing[0]!r} is missing"
        return None

    def _attribute_problem(self, attributes: Attributes) -> str | None:
        seen = set()
        for attribute in attributes:
            name, kind = attribute.name, attribute.type
            if kind != self._attribute_types.get(name, kind):
                return f"attribute {name!r} has the wrong type"
            if name in _FLAGS and attribute.i not in (0, 1):
                return f"attribute {name}={attribute.i} must be 0 or 1"
            if name in seen:
                return f"attribute {name!r} is given twice"
            seen.add(name)
        return None


@cache
def _required_inputs(op: str, opset: int) -> Sequence[str | None]:
    """Each input's name, or None where it is optional.

    An input that ONNX has since made optional counts as optional, since exporters leave those out.
    """
    schema, current = find_schema(op, opset), find_schema(op, CURRENT_OPSET)
    assert schema is not None
    relaxed = {formal.name for formal in (current or schema).inputs if formal.option == _OPTIONAL}
    return [None if formal.option == _OPTIONAL or formal.name in relaxed else formal.name for formal in schema.inputs]


def _count_problem(op: str, input_count: int, output_count: int, attributes: Attributes) -> str | None:
    if op == "Scan":
        return _scan_problem(input_count, output_count, attributes)
    if op == "Split":
        for attribute in attributes:
            if attribute.name == "num_outputs" and not attribute.ref_attr_name and attribute.i != output_count:
                return f"num_outputs={attribute.i}, and it has {output_count} outputs"
    return None


def _scan_problem(input_count: int, output_count: int, attributes: Attributes) -> str | None:
    given = {attribute.name: attribute for attribute in attributes if not attribute.ref_attr_name}
    if "num_scan_inputs" not in given:
        return None
    scanned = given["num_scan_inputs"].i
    if not 0 < scanned <= input_count:
        return f"num_scan_inputs={scanned}, and it has {input_count} inputs"
    stacked = output_count - (input_count - scanned)
    for name, attribute in given.items():
        needed = scanned if "input" in name else stacked
        if name.startswith("scan_") and len(attribute.ints) not in (0, needed):
            return f"attribute {name!r} needs one entry for each of those tensors"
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
