"""The size of an ONNX model once its functions are inlined. A small file can call for more nodes than fit in memory."""

from collections.abc import Iterable, Mapping
from functools import cache

import onnx

from convert.hub.onnx_nodes import operator_name
from registry import ConversionError

MOST_INLINED_NODES = 2_000_000
_DEEPEST_CALL = 64


def check_calls(graph: onnx.GraphProto, functions: Mapping[str, onnx.FunctionProto]) -> None:
    @cache
    def size_of(op: str, depth: int) -> int:
        if depth > _DEEPEST_CALL:
            raise ConversionError(f"functions are nested more than {_DEEPEST_CALL} deep")
        return count(functions[op].node, depth)

    def count(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
        total = 0
        for node in nodes:
            op = operator_name(node.domain, node.op_type, node.overload)
            total += 1 + (size_of(op, depth + 1) if op in functions else 0)
            total += sum(count(attribute.g.node, depth) for attribute in node.attribute if attribute.HasField("g"))
        return total

    if functions and count(graph.node, 0) > MOST_INLINED_NODES:
        raise ConversionError(f"with its functions inlined, the model has more than {MOST_INLINED_NODES:,} nodes")
