"""A NeuralNetwork's arithmetic in the terms of an ML Program, so that one set of rules serves both."""

import numpy as np

from registry import Array, Invalid
from translators.builders.coreml.nn_weights import read_weights
from translators.ir.graph import FLOAT, Node, Value, present

_OPS = {
    **dict.fromkeys(("add", "addBroadcastable"), "add"),
    **dict.fromkeys(("multiply", "multiplyBroadcastable"), "mul"),
    **dict.fromkeys(("max", "maxBroadcastable"), "maximum"),
    **dict.fromkeys(("min", "minBroadcastable"), "minimum"),
    **dict.fromkeys(("reshapeStatic", "reshapeDynamic", "reshapeLike", "rankPreservingReshape"), "reshape"),
    **dict.fromkeys(("broadcastToStatic", "broadcastToDynamic", "broadcastToLike"), "tile"),
    **dict.fromkeys(("sliceStatic", "sliceDynamic"), "slice_by_index"),
    **{"activation.ReLU": "relu", "activation.sigmoid": "sigmoid", "activation.tanh": "tanh"},
    **{"activation.softplus": "softplus", "softmaxND": "softmax", "expandDims": "expand_dims", "permute": "transpose"},
    **{"reduceMax": "reduce_max", "reduceLogSumExp": "reduce_log_sum_exp", "subtractBroadcastable": "sub"},
}


def constant_of(node: Node[Value]) -> Array | None:
    """Returns the value of a layer that loads a constant, or the number that a fill layer repeats."""
    if node.op in ("fillStatic", "fillDynamic", "fillLike"):
        return np.array(node.attributes.get("value", 0.0), FLOAT)
    if node.op not in ("loadConstant", "loadConstantND"):
        return None
    try:
        return read_weights(node.attributes.get("data"), node.attributes.get("shape") or [1])
    except Invalid:  # the reader refuses the layer, which `inspect` shows with the targets
        return None


def as_program_op(node: Node[Value]) -> None:
    """Renames the node and its inputs. Its origin keeps the layer's own type."""
    given = node.attributes
    inputs = present(node.inputs)
    op = _OPS.get(node.op, node.op)
    names = ["x", "y"]
    if op in ("add", "mul") and len(inputs) == 1:
        inputs.append(_number(given.get("alpha", 0.0)))
    elif op == "activation.linear" and not given.get("beta"):
        op = "mul"
        inputs.append(_number(given.get("alpha", 0.0)))
    elif op == "unary" and given.get("scale", 1) == 1 and not given.get("shift"):
        op = {"ABS": "abs", "EXP": "exp", "THRESHOLD": "maximum"}.get(given.get("type", ""), op)
        if op == "maximum":
            inputs.append(_number(given.get("alpha", 0.0)))
    elif op == "clip":
        names = ["x", "alpha", "beta"]
        inputs += [_number(given.get(name, 0.0)) for name in ("minVal", "maxVal")]
    elif op == "whereBroadcastable":
        op, names = "select", ["cond", "a", "b"]
    if len(inputs) > len(names) and op in ("add", "maximum", "minimum", "mul"):
        return  # the old layers take any number of inputs
    node.op = op
    node.inputs = list(inputs)
    node.input_names = names[: len(inputs)]


def _number(number: float) -> Value:
    return Value(FLOAT, (), np.array(number, FLOAT))
