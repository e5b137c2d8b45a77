"""An ML Program's weights as `constexpr` ops, which expand them when the model is loaded or run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from convert.formats.coreml.compression import Plan, Scheme
from convert.formats.coreml.mil.values import Packed
from convert.formats.coreml.quantizers import Grid, Palette
from convert.hub.model import FEWEST_COMPRESSED
from registry import Array, ConversionError
from translators.builders.coreml.mil import HALF, INT32, MilBuilder
from translators.builders.coreml.mil_types import BY_NAME, pack_bits
from translators.ir.graph import FLOAT, Graph, Node, Value, present

_FIRST_IOS, _BLOCKS_IOS, _BLOCK = 16, 18, 32
_WEIGHTS = {
    **dict.fromkeys(("conv", "conv_transpose", "linear"), ("weight",)),
    **dict.fromkeys(("gru", "lstm", "rnn"), ("weight_ih", "weight_hh", "weight_ih_back", "weight_hh_back")),
    "matmul": ("x", "y"),
    "gather": ("x",),
}


def first_ios(scheme: Scheme) -> int:
    if scheme.is_palette and scheme.bits in (5, 7):
        raise ConversionError("a .mlpackage takes palettes of 1, 2, 3, 4, 6 or 8 bits")
    return _BLOCKS_IOS if (scheme.is_palette, scheme.bits) in ((True, 3), (False, 4)) else _FIRST_IOS


def compress(g: MilBuilder, graph: Graph[Value], plan: Plan, keeps: Callable[[Node[Value]], bool]) -> None:
    """`keeps` says which nodes' weights stay as they are."""
    if plan.is_idle or g.ios < _FIRST_IOS:
        return
    found: dict[Value, Node[Value] | None] = {}
    graphs = [graph, *(inner for node in graph.all_nodes() for inner in node.subgraphs)]
    for part in graphs:
        part.nodes = [step for node in part.nodes for step in _with_float_table(g, node)]
    for node in graph.all_nodes():
        for position, (name, x) in enumerate(zip(node.input_names or (), present(node.inputs), strict=True)):
            is_weight = name in _WEIGHTS.get(node.op, ()) and x.dtype.kind == "f" and x.rank > 1
            if is_weight and x.const is not None and not keeps(node):
                if x not in found:
                    found[x] = _constexpr(g, x, x.const, node, plan)
                if op := found[x]:
                    node.inputs[position] = op.outputs[0]
    graph.nodes[:0] = filter(None, found.values())


def _with_float_table(g: MilBuilder, node: Node[Value]) -> list[Node[Value]]:
    """A table of 8-bit integers would be stored as int32. As floats it can be compressed."""
    table = node.inputs[list(node.input_names or ()).index("x")] if node.op == "gather" else None
    if table is None or table.const is None or table.dtype != INT32 or table.rank < 2:
        return [node]
    if table.const.dtype.itemsize > 1 or table.const.size < FEWEST_COMPRESSED:
        return [node]
    (result,) = present(node.outputs)
    node.inputs[node.inputs.index(table)] = g.cast(table, g.precision)
    node.outputs = [rows := g.variable(g.precision, result.shape)]
    cast = Node("cast", [rows, Value(np.dtype(object), (), np.array("int32", object))], [result], {}, node.origin)
    cast.input_names = ["x", "dtype"]
    return [node, cast]


def _constexpr(g: MilBuilder, x: Value, weights: Array, node: Node[Value], plan: Plan) -> Node[Value] | None:
    axis = _channel_axis(node, x)
    moved = np.moveaxis(weights, axis, 0)
    rows = moved.reshape(len(moved), -1)
    found = plan.encode(rows, node, x.dtype, _BLOCK if weights.ndim == 2 else 0)
    if found is None and node.op == "gather" and plan.arrives_quantized and rows.size >= FEWEST_COMPRESSED:
        axis, moved = weights.ndim - 1, np.moveaxis(weights, -1, 0)
        found = plan.exact(rows := moved.reshape(len(moved), -1).astype(FLOAT), x.dtype)
    if found is None:
        return None
    codes = np.moveaxis(found.codes.reshape(moved.shape), 0, axis)
    op, arguments = _table(g, found, codes, x) if isinstance(found, Palette) else _grid(found, codes, axis, x)
    saved = weights.size * x.dtype.itemsize - sum(len(value.stored) for value in arguments.values())
    if saved <= 0:
        return None
    plan.count(rows, found.values(), node, saved)
    return Node(op, [], [Value(x.dtype, x.shape, name=x.name)], arguments, node.origin)


def _channel_axis(node: Node[Value], x: Value) -> int:
    """The axis along which the op's outputs lie, so that each has a scale of its own."""
    arguments = dict(zip(node.input_names or (), present(node.inputs), strict=True))
    if node.op == "matmul":
        name = "y" if arguments["y"] is x else "x"
        return x.rank - 1 - ((name == "x") != bool(arguments[f"transpose_{name}"].const))
    return int(node.op == "conv_transpose")


def _packed(array: Any, kind: str) -> Packed:
    return Packed.of(np.asarray(array), BY_NAME[kind])


def _float_name(x: Value) -> str:
    return "fp16" if x.dtype == HALF else "fp32"


def _grid(grid: Grid, codes: Array, axis: int, x: Value) -> tuple[str, dict[str, Packed]]:
    if grid.bits == 8:
        return "constexpr_affine_dequantize", {
            "quantized_data": _packed(codes.astype(np.int16) - 128, "int8"),
            "zero_point": _packed(grid.zero[:, 0] - 128, "int8"),
            "scale": _packed(grid.scale[:, 0], _float_name(x)),
            "axis": _packed(axis, "int32"),
        }
    shape = [codes.shape[axis], -1, *[1] * (codes.ndim - 2)]
    return "constexpr_blockwise_shift_scale", {
        "data": _packed(codes.astype(np.int8) - 8, "int4"),
        "offset": _packed(np.moveaxis(grid.zero.reshape(shape), 0, axis) - 8, "int4"),
        "scale": _packed(np.moveaxis(grid.scale.reshape(shape), 0, axis), _float_name(x)),
    }


def _table(g: MilBuilder, palette: Palette, codes: Array, x: Value) -> tuple[str, dict[str, Packed]]:
    if g.ios >= _BLOCKS_IOS:
        table = palette.table.reshape(*[1] * codes.ndim, -1, 1)
        arguments = {"indices": _packed(codes, f"uint{palette.bits}"), "lut": _packed(table, _float_name(x))}
    else:
        arguments = {
            "indices": _packed(pack_bits(codes, palette.bits, "little"), "uint8"),
            "lut": _packed(palette.table, _float_name(x)),
            "shape": _packed(codes.shape, "uint32"),
        }
    return "constexpr_lut_to_dense", arguments
