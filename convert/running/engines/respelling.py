"""An ONNX model in forms for which onnxruntime computes what the specification says, and the same in every run."""

from typing import Any

import onnx
from onnx import TensorProto, helper

from convert.running.engines.draws import DISTRIBUTIONS, nth_seed
from translators.analysis.schema import ML_DOMAIN, plain_attribute

# The positions of a product's weights and of their zero point, and that of its activations' zero point.
_INTEGER_PRODUCTS = {
    "DynamicQuantizeMatMul": (1, 3, None),
    "MatMulInteger": (1, 3, 2),
    "MatMulIntegerToFloat": (1, 5, 4),
    "QAttention": (1, 7, 6),
    "QGemm": (3, 5, 2),
    "QLinearConv": (3, 5, 2),
    "QLinearMatMul": (3, 5, 2),
}


def seed_draws(nodes: list[onnx.NodeProto]) -> None:
    for number, node in enumerate(node for node in nodes if node.op_type in DISTRIBUTIONS and not node.domain):
        _remove(node, "seed")
        node.attribute.append(helper.make_attribute("seed", nth_seed(number)))


def respell(model: onnx.ModelProto) -> list[str]:
    """Changes the model, and returns a note for each change that a user could observe."""
    notes = []
    nodes: list[onnx.NodeProto] = []
    has_changed = False
    signed = _signed_bytes(model.graph)
    for node in model.graph.node:
        parts = None
        if node.op_type == "TreeEnsembleClassifier" and (parts := _two_class_trees(node)):
            notes.append(
                f"{node.name or node.output[0]!r} is compared as ONNX specifies it, by the higher score; "
                f"for its form of two-class trees, onnxruntime alone may give the other class"
            )
        elif node.op_type in _INTEGER_PRODUCTS:
            parts = _with_unsigned_weights(node, signed)
        elif node.op_type == "Bernoulli":
            parts = _bernoulli(node)
        elif node.op_type == "MatMulNBits":  # a lower level only permits it to round the activations
            _remove(node, "accuracy_level")
        if parts:
            nodes += parts
            has_changed = True
        else:
            nodes.append(node)
    if has_changed:
        model.graph.CopyFrom(_with_nodes(model.graph, nodes))
        if not any(entry.domain in ("", "ai.onnx") for entry in model.opset_import):
            model.opset_import.append(helper.make_opsetid("", 13))
    return notes


def _with_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> onnx.GraphProto:
    changed = onnx.GraphProto()
    changed.CopyFrom(graph)
    changed.ClearField("node")
    changed.node.extend(nodes)
    return changed


def _remove(node: onnx.NodeProto, name: str) -> None:
    for attribute in [attribute for attribute in node.attribute if attribute.name == name]:
        node.attribute.remove(attribute)


def _signed_bytes(graph: onnx.GraphProto) -> set[str]:
    """The tensors that are known to be int8 without inferring types."""
    names = {tensor.name for tensor in graph.initializer if tensor.data_type == TensorProto.INT8}
    names |= {x.name for x in graph.input if x.type.tensor_type.elem_type == TensorProto.INT8}
    for node in graph.node:
        is_constant = node.op_type == "Constant" and any(x.t.data_type == TensorProto.INT8 for x in node.attribute)
        is_cast = any(x.name in ("to", "output_dtype") and x.i == TensorProto.INT8 for x in node.attribute)
        is_quantized = node.op_type == "QuantizeLinear" and not names.isdisjoint(node.input[2:])
        is_moved = node.op_type in ("Flatten", "Reshape", "Transpose") and node.input[0] in names
        if is_constant or is_cast or is_quantized or is_moved:
            names.add(node.output[0])
    return names


def _with_unsigned_weights(node: onnx.NodeProto, signed: set[str]) -> list[onnx.NodeProto] | None:
    """On x86 without VNNI, onnxruntime's products of uint8 and int8 saturate. Those of two uint8 are exact."""
    weights, zero, activation_zero = _INTEGER_PRODUCTS[node.op_type]
    inputs = dict(enumerate(node.input))
    has_signed_zero = activation_zero is not None and inputs.get(activation_zero) in signed
    if inputs.get(weights) not in signed or inputs[0] in signed or has_signed_zero:
        return None
    stem = node.output[0]
    parts = []

    def add(op: str, name: str, *operands: str, **attributes: Any) -> str:
        parts.append(helper.make_node(op, operands, [f"{stem}.{name}"], **attributes))
        return f"{stem}.{name}"

    shift = add("Constant", "shift", value=helper.make_tensor("", TensorProto.INT32, [], [128]))
    for position in (weights, zero):
        shifted = shift
        if inputs.get(position):
            wide = add("Cast", f"wide{position}", inputs[position], to=TensorProto.INT32)
            shifted = add("Add", f"shifted{position}", wide, shift)
        inputs[position] = add("Cast", f"unsigned{position}", shifted, to=TensorProto.UINT8)
    node.input[:] = [inputs.get(position, "") for position in range(max(inputs) + 1)]
    return [*parts, node]


def _bernoulli(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """ONNX's own function body has the comparison the wrong way round."""
    (x,), (y,) = node.input, node.output
    drawn, hits = f"{y}.drawn", f"{y}.hits"
    dtype = next((attribute.i for attribute in node.attribute if attribute.name == "dtype"), None)
    return [
        helper.make_node("RandomUniformLike", [x], [drawn]),
        helper.make_node("Less", [drawn, x], [hits]),
        helper.make_node("Cast", [hits], [y], to=dtype) if dtype else helper.make_node("CastLike", [hits, x], [y]),
    ]


def _two_class_trees(node: onnx.NodeProto) -> list[onnx.NodeProto] | None:
    """onnxruntime picks between two classes by the sign of one score, which suits only exporters' forms."""
    settings = {attribute.name: plain_attribute(attribute) for attribute in node.attribute}
    labels = list(settings.get("classlabels_strings") or settings.get("classlabels_int64s") or [])
    if len(labels) != 2 or len(node.output) != 2 or not all(node.output):
        return None
    label, scores = node.output
    bases = settings.get("base_values_as_tensor", settings.get("base_values", ()))
    weights = settings.get("class_weights_as_tensor", settings.get("class_weights", ()))
    scoring = onnx.NodeProto()
    scoring.CopyFrom(node)
    if len(bases) < 2 and not any(settings.get("class_ids", ())):  # one score stands for both classes
        if settings.get("post_transform") != "LOGISTIC" or min(weights, default=0) < 0:
            return None
        scoring.output[0] = f"{label}.unused"
    else:
        scoring.op_type, scoring.domain = "TreeEnsembleRegressor", ML_DOMAIN
        del scoring.output[0]
        _remove(scoring, "classlabels_strings")
        _remove(scoring, "classlabels_int64s")
        for attribute in scoring.attribute:
            attribute.name = attribute.name.replace("class_", "target_")
        scoring.attribute.append(helper.make_attribute("n_targets", 2))
    kind = TensorProto.STRING if isinstance(labels[0], str) else TensorProto.INT64
    return [
        scoring,
        helper.make_node("ArgMax", [scores], [f"{label}.best"], axis=1, keepdims=0),
        helper.make_node("Constant", [], [f"{label}.all"], value=helper.make_tensor("", kind, [2], labels)),
        helper.make_node("Gather", [f"{label}.all", f"{label}.best"], [label]),
    ]
