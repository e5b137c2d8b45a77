"""Dynamic quantization of activations, and its removal."""

from convert.hub.passes.rewrite import rewrite
from convert.text import counted
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import FLOAT, Graph, Node, Value, padded, present
from translators.ir.match import made_by

_INTEGER_LAYERS = ("ConvInteger", "MatMulInteger")
_DEEPEST_PRODUCT = 4


def _dynamic_quantizers(graph: Graph[Value]) -> int:
    return sum(node.op == "DynamicQuantizeLinear" for node in graph.all_nodes())


def mention_dynamic_quantization(g: OnnxBuilder, graph: Graph[Value]) -> None:
    """Warns that dynamic quantization gains nothing on a Core ML target."""
    if _dynamic_quantizers(graph):
        g.warn(
            "the model quantizes its activations as it runs, which in Core ML only costs time and needs float32; "
            "--float-activations drops that, and keeps the 8-bit weights"
        )


def with_float_activations(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    """Each layer reads the floats that were quantized for it, and its weights with their scales."""
    if not _dynamic_quantizers(graph):
        g.warn("--float-activations has no effect: the model does not quantize its activations dynamically")
        return graph

    def rule(node: Node[Value]) -> list[Value] | None:
        if node.op == "DequantizeLinear":
            return _before_quantizing(node)
        result = _float_layer(g, node) if node.op == "Mul" else None
        return None if result is None else [result]

    graph = remove_dead_code(rewrite(g, graph, rule))
    if left := _dynamic_quantizers(graph):
        g.warn(f"--float-activations leaves {counted(left, 'DynamicQuantizeLinear node')}, whose integers are read")
    return graph


def _before_quantizing(dequantizer: Node[Value]) -> list[Value] | None:
    """Returns the floats that a dynamic quantizer read, if this node only undoes it."""
    if len(dequantizer.inputs) != 3:
        return None
    codes, scale, zero = dequantizer.inputs
    quantizer = _quantizer(codes, zero)
    if quantizer is None or scale is not quantizer.outputs[1]:
        return None
    return present(quantizer.inputs)


def _quantizer(codes: Value | None, zero: Value | None) -> Node[Value] | None:
    node = made_by(codes, "DynamicQuantizeLinear")
    return node if node and zero is not None and zero is node.outputs[2] else None


def _factors(node: Node[Value], depth: int = _DEEPEST_PRODUCT) -> list[Value]:
    factors = []
    for x in present(node.inputs):
        inner = made_by(x, "Mul") if depth else None
        factors += _factors(inner, depth - 1) if inner else [x]
    return factors


def _integer_layer(x: Value) -> Node[Value] | None:
    """The layer whose result, as floats, `x` is."""
    cast = made_by(x, "Cast") if x.dtype == FLOAT else None
    return made_by(cast.inputs[0], _INTEGER_LAYERS) if cast else None


def _taken_floats(codes: Value, zero: Value | None, factors: list[Value]) -> Value | None:
    """The floats that were quantized to `codes`, if their scale is one of `factors`. It is removed from them."""
    quantizer = _quantizer(codes, zero)
    if quantizer is None or (scale := quantizer.outputs[1]) is None or scale not in factors:
        return None
    factors.remove(scale)
    return quantizer.inputs[0]


def _float_layer(g: OnnxBuilder, product: Node[Value]) -> Value | None:
    """Computes a product in floats, if its factors include an integer layer's result and its activations' scale."""
    factors = _factors(product)
    result = next(filter(_integer_layer, factors), None)
    if result is None or (layer := _integer_layer(result)) is None:
        return None
    factors.remove(result)
    a, b, a_zero, b_zero = padded(layer.inputs, 4)
    if (activations := _taken_floats(a, a_zero, factors)) is None:
        return None
    weights = _taken_floats(b, b_zero, factors)  # both operands may be activations
    if weights is None:
        weights = g.cast(b, FLOAT) - (_by_output(g, layer, g.cast(b_zero, FLOAT), b) if b_zero else 0)
    # Sums over unscaled integers would overflow float16, so the weights are scaled first.
    for scale in [x for x in factors if _is_weight_scale(x, layer, result)]:
        factors.remove(scale)
        weights = weights * _by_output(g, layer, g.Reshape(scale, [-1]), b)
    y = g.op(layer.op.removesuffix("Integer"), activations, weights, **layer.attributes)
    for other in factors:
        y = y * other
    return y


def _by_output(g: OnnxBuilder, layer: Node[Value], parameter: Value, weights: Value) -> Value:
    """One number, or one for each of the layer's outputs, shaped to broadcast against its weights."""
    return g.along(parameter, 0, weights.rank) if layer.op == "ConvInteger" and parameter.rank == 1 else parameter


def _is_weight_scale(x: Value, layer: Node[Value], result: Value) -> bool:
    """Whether it is a constant with one number, or one for each of the layer's outputs."""
    if x.const is None or result.known_shape is None or x.rank > result.rank:
        return False
    if x.const.size == 1:
        return True
    axis = 1 - result.rank if layer.op == "ConvInteger" else -1
    has_outputs = present(layer.inputs)[1].rank > 1
    return has_outputs and x.rank >= -axis and x.shape[axis] == x.const.size == result.shape[axis]
