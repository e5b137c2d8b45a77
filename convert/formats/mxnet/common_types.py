"""MXNet computes in any type, and ONNX's runtimes lack kernels for some. Those nodes compute in a common one."""

from convert.hub.passes.rewrite import rewrite
from translators.analysis.schema import REDUCTIONS
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DOUBLE, FLOAT, INT32, DType, Graph, Node, Value, present

_LACK_DOUBLE = {
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "AveragePool", "Col2Im", "Conv", "ConvTranspose", "Cosh"),
    *("Det", "Elu", "Erf", "GRU", "GlobalAveragePool", "GlobalMaxPool", "GridSample", "HardSigmoid", "LRN", "LSTM"),
    *("InstanceNormalization", "LeakyRelu", "MaxRoiPool", "PRelu", "RNN", "Resize", "Selu", "Sinh", "Softplus"),
    *("Softsign", "Tan"),
}
_LACK_SMALL_INTEGERS = {
    *REDUCTIONS,
    *("Add", "ArgMax", "ArgMin", "Clip", "CumSum", "Div", "Max", "Min", "Mul", "Sub", "TopK", "Trilu", "Where"),
}


def _substitute(node: Node[Value]) -> tuple[DType, DType] | None:
    """The type that the node cannot compute in, and the one to use."""
    if node.problem:
        return None
    for x in present(node.inputs):
        if x.dtype == DOUBLE and node.op in _LACK_DOUBLE:
            return DOUBLE, FLOAT
        if x.dtype.kind in "iu" and x.dtype.itemsize < 4 and node.op in _LACK_SMALL_INTEGERS:
            return x.dtype, INT32
    return None


def use_common_types(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    def rule(node: Node[Value]) -> list[Value] | None:
        if (types := _substitute(node)) is None:
            return None
        rare, common = types
        if rare == DOUBLE:
            g.warn(f"{node.origin[0]} computes in float32, since ONNX's runtimes have no float64 {node.op}")
        inputs = [g.cast(x, common) if x and x.dtype == rare else x for x in node.inputs]
        results = g.multi(node.op, len(node.outputs), *inputs, **node.attributes)
        return [g.cast(new, old.dtype) for new, old in zip(results, present(node.outputs), strict=True)]

    return rewrite(g, graph, rule) if any(map(_substitute, graph.all_nodes())) else graph
