"""How an earlier opset spells one node of the hub, if it can."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from onnx import TensorProto, defs, helper

from translators.analysis.schema import CURRENT_OPSET, ML, REDUCTIONS, attribute_defaults, attribute_types, find_schema
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, DType, Node, Value, is_integer, padded, present

# The opset from which these are inputs, and the position of the first. Before it they are attributes.
_ONCE_ATTRIBUTES = {
    **dict.fromkeys(REDUCTIONS, (18, 1, ["axes"])),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), (13, 1, ["axes"])),
    "Split": (13, 1, ["split"]),
    "Clip": (11, 1, ["min", "max"]),
    "Pad": (11, 1, ["pads", "value"]),
    "Slice": (10, 1, ["starts", "ends", "axes"]),
    "DFT": (20, 2, ["axis"]),
}
# The opset from which an attribute may have this value.
_NEW_VALUES = {
    ("mode", "wrap"): 19,
    ("coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    ("reduction", "max"): 18,
    ("reduction", "min"): 18,
    ("reduction", "mean"): 29,
}
# What an operator did before it had the attribute, where that is not the attribute's default.
_OLD_BEHAVIOUR = {
    ("HammingWindow", "alpha"): 25 / 46,
    ("HammingWindow", "beta"): 21 / 46,
    ("RoiAlign", "coordinate_transformation_mode"): "output_half_pixel",
}


@dataclass
class _Form:
    op: str
    inputs: list[Value | None]
    attributes: dict[str, Any]
    outputs: list[Value | None]

    @property
    def x(self) -> Value:
        return present(self.inputs)[0]


def respelled(g: OnnxBuilder, node: Node[Value], opset: int) -> tuple[list[Value | None], dict[str, Any]] | None:
    """The node's inputs and attributes at that opset, or None if the opset cannot express it."""
    if node.op.startswith(ML) or opset >= CURRENT_OPSET:
        return node.inputs, node.attributes
    schema = find_schema(node.op, opset)
    if schema is None or schema.deprecated:
        return None
    form = _Form(node.op, list(node.inputs), dict(node.attributes), node.outputs)
    since, suits_older = _NARROWER.get(node.op, (0, None))
    if suits_older and opset < since and not suits_older(form):
        return None
    _to_attributes(form, opset)
    _rename(g, form, opset)
    fits = _settle_attributes(form, opset) and len(form.inputs) <= schema.max_input and _takes_types(form, opset)
    return (form.inputs, form.attributes) if fits else None


def _to_attributes(form: _Form, opset: int) -> None:
    since, first, names = _ONCE_ATTRIBUTES.get(form.op, (0, 0, []))
    parameters = form.inputs[first:]
    if opset < since and len(parameters) <= len(names) and all(x.const is not None for x in present(parameters)):
        pairs = zip(names, parameters, strict=False)
        form.attributes |= {name: x.const.tolist() for name, x in pairs if x and x.const is not None}
        del form.inputs[first:]
        while form.inputs[-1] is None:
            form.inputs.pop()


def _rename(g: OnnxBuilder, form: _Form, opset: int) -> None:
    if form.op == "GridSample" and opset < 20:
        mode = form.attributes.get("mode", "linear")
        form.attributes["mode"] = mode if mode == "nearest" else f"bi{mode}"
    if form.op == "Resize" and opset < 13:
        form.inputs = [x or g.constant(np.zeros(0, FLOAT)) for x in form.inputs]
    if form.op in ("Hardmax", "LogSoftmax", "Softmax") and opset < 13:
        form.attributes.setdefault("axis", -1)
    if form.op == "Gemm" and opset < 11 and len(form.inputs) == 2:
        form.inputs.append(g.value([0.0], form.x.dtype))
    if opset < 11:
        _count_axes_from_the_front(form)


def _count_axes_from_the_front(form: _Form) -> None:
    for name in {"axis", "axes"} & form.attributes.keys():
        rank = present(form.outputs if form.op in ("OneHot", "Unsqueeze") else form.inputs)[0].rank
        axes = np.array(form.attributes[name])
        form.attributes[name] = np.where(axes < 0, axes + rank, axes).tolist()


def _settle_attributes(form: _Form, opset: int) -> bool:
    """Drops the attributes that the opset lacks. Returns whether the node still means the same."""
    known, defaults = attribute_types(form.op, opset), attribute_defaults(form.op, CURRENT_OPSET)
    for name, value in {**defaults, **form.attributes}.items():
        if name not in known:
            if not _is_same(value, _OLD_BEHAVIOUR.get((form.op, name), defaults.get(name))):
                return False
            form.attributes.pop(name, None)
        elif isinstance(value, str) and opset < _NEW_VALUES.get((name, value), 0):
            return False
    return True


def _is_same(value: Any, other: Any) -> bool:
    if isinstance(value, float) and isinstance(other, float):
        return bool(np.float32(value) == np.float32(other))
    return bool(np.array_equal(value, other))


@cache
def _allowed_types(op: str, opset: int) -> Mapping[str, frozenset[str]]:
    return {
        entry.type_param_str: frozenset(entry.allowed_type_strs)
        for entry in defs.get_schema(op, opset).type_constraints
    }


@cache
def _type_name(dtype: DType) -> str:
    return f"tensor({TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(dtype)).lower()})"


@cache
def _formal_types(op: str, opset: int) -> tuple[list[str], list[str]]:
    schema = defs.get_schema(op, opset)
    return [formal.type_str for formal in schema.inputs], [formal.type_str for formal in schema.outputs]


def _takes_types(form: _Form, opset: int) -> bool:
    allowed = _allowed_types(form.op, opset)
    for kinds, values in zip(_formal_types(form.op, opset), (form.inputs, form.outputs), strict=True):
        for position, x in enumerate(values):
            kind = kinds[min(position, len(kinds) - 1)]
            if x and not x.dtype.names and _type_name(x.dtype) not in allowed.get(kind, (kind,)):
                return False
    return True


def _is_over_one_axis(form: _Form) -> bool:
    axis = form.x.axis(form.attributes.get("axis", -1))
    return all(dim == 1 for dim in form.x.shape[axis + 1 :])


def _has_equal_shapes(form: _Form) -> bool:
    return len({x.known_shape for x in present(form.inputs)}) == 1


def _has_one_type(form: _Form) -> bool:
    return len({x.dtype for x in present(form.inputs)}) == 1


def _is_plain_pooling(form: _Form) -> bool:
    """Until opset 22 the size of the output under `ceil_mode` was defined in another way than runtimes compute it."""
    return not form.attributes.get("ceil_mode")


def _scales_in_its_own_type(form: _Form) -> bool:
    return form.x.dtype == padded(form.inputs, 2)[1].dtype


# The opset before which an operator took fewer forms than its schema shows, and the test of a form.
_NARROWER: dict[str, tuple[int, Callable[[_Form], bool]]] = {
    **dict.fromkeys(("Hardmax", "LogSoftmax", "Softmax"), (13, _is_over_one_axis)),
    **dict.fromkeys(("Max", "Mean", "Min", "Sum"), (8, _has_equal_shapes)),
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), (22, _is_plain_pooling)),
    "BatchNormalization": (15, _has_one_type),
    "Gemm": (29, lambda form: not form.x.known_shape or form.x.rank == 2),
    "GridSample": (20, lambda form: not form.x.known_shape or form.x.rank == 4),
    "Mod": (28, lambda form: is_integer(form.x.dtype) or bool(form.attributes.get("fmod"))),
    "OneHot": (11, lambda _: False),  # negative indices
    "Pow": (12, _has_one_type),
    "QuantizeLinear": (23, _scales_in_its_own_type),
    "Resize": (11, lambda _: False),
}
