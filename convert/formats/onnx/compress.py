"""An ONNX model's weights, stored packed: those that arrive so, and those that the options compress."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from convert.formats.onnx.unpacking import Unpacker, dequantize_opset
from convert.formats.onnx.versions import respelled
from convert.hub.compression.growth import note_stored, packed_weights
from convert.hub.compression.plan import Plan
from convert.hub.compression.quantizers import Fit
from convert.text import counted
from registry import Array, ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, HALF, DType, Graph, Node, Value
from translators.ir.large_arrays import converted, stored_order, view_key
from translators.ir.packed import PackedWeight, packed_form


def quantize(
    g: OnnxBuilder, graph: Graph[Value], plan: Plan, keeps: Callable[[Node[Value]], bool], in_float16: bool
) -> None:
    """Makes packed constants of the layers' weights. One that is read in several layouts is quantized once."""
    if plan.scheme is None:
        return
    if plan.scheme.is_palette:
        raise ConversionError("an ONNX target takes --quantize int8 or int4; palettes are for Core ML")
    fits: dict[Hashable, tuple[Array, Fit | None]] = {}
    constants: dict[Value, Value] = {}
    for node in graph.all_nodes():
        for position, channel_axis in _weights(node):
            x = node.inputs[position]
            if x is None or x.const is None or x.rank < 2 or x.dtype not in (FLOAT, HALF) or keeps(node):
                continue
            order = stored_order(x.const)
            stored = x.const.transpose(order)
            if (key := view_key(stored)) not in fits:
                dtype = HALF if in_float16 else x.dtype
                stored_axis = order.index(x.axis(channel_axis))
                fits[key] = stored, _fit(plan, node, stored, dtype, stored_axis)
            if fit := fits[key][1]:
                if x not in constants:
                    constants[x] = g.constant(converted(fit.weight.transpose(np.argsort(order)), x.dtype))
                    constants[x].name = x.name
                node.inputs[position] = constants[x]


def _fit(plan: Plan, node: Node[Value], weights: Array, dtype: DType, channel_axis: int) -> Fit | None:
    fit = plan.fit(weights, node, dtype, channel_axis)
    plain_bytes = weights.size * dtype.itemsize
    if fit is None or fit.weight.stored_bytes() >= plain_bytes:
        return None
    plan.count(node, plain_bytes - fit.weight.stored_bytes(), fit.error, fit.magnitude)
    if (packed := packed_form(weights)) is not None:
        note_stored(packed, 0, "")
    return fit


def _weights(node: Node[Value]) -> Iterator[tuple[int, int]]:
    """The positions of the inputs that may be weights, each with the axis along which the node's outputs lie."""
    match node.op:
        case "Conv" | "DeformConv":
            yield 1, 0
        case "ConvTranspose":
            yield 1, 1
        case "Gemm":
            yield 0, node.attributes.get("transA", 0)
            yield 1, 1 - node.attributes.get("transB", 0)
        case "MatMul":
            yield from ((0, -2), (1, -1))
        case "Gather":
            yield 0, node.attributes.get("axis", 0)
        case "GRU" | "LSTM" | "RNN":
            yield from ((1, 1), (2, 1))
        case "Einsum":
            yield from ((position, -1) for position in range(len(node.inputs)))


def opset_for_weights(graph: Graph[Value]) -> int:
    """Returns the first opset whose DequantizeLinear takes every packed weight that it takes in any opset."""
    return max((dequantize_opset(weight) or 0 for weight in packed_weights(graph)), default=0)


@dataclass
class _Uses:
    """The uses of one packed weight, in all its transpositions."""

    stored: PackedWeight
    origin: tuple[str, str]
    constants: dict[Value, list[int]] = field(default_factory=dict)  # each with the transposition that gives it
    is_gathered: bool = False

    @property
    def layouts(self) -> set[tuple[int, ...]]:
        return set(map(tuple, self.constants.values()))


def store_weights(g: OnnxBuilder, graph: Graph[Value], opset: int, plan: Plan) -> None:
    """Replaces each packed constant by initializers, and nodes of that opset that expand them."""
    unpacker = Unpacker(g, opset)
    replaced: dict[Value | None, Value] = {}
    first_nodes: list[Node[Value]] = []
    too_early = []  # the weights that a later opset's DequantizeLinear would take
    for uses in _find_uses(graph):
        g.origin = uses.origin
        weight = uses.stored
        before = unpacker.stored_bytes
        if weight.is_only_narrow and plan.widens_float16:
            note_stored(weight, 0, "")
            continue
        needed = dequantize_opset(weight)
        # DequantizeLinear runs each time, so it would expand a whole table for a few of its rows.
        by_dequantize = False
        if needed is not None and not uses.is_gathered and len(uses.layouts) == 1:
            by_dequantize = opset >= needed
            if not by_dequantize:
                too_early.append(weight)
        part = g.subgraph(partial(_unpack, unpacker, uses, by_dequantize))
        if _respell(g, part, opset):
            first_nodes += part.nodes
            replaced |= dict(zip(uses.constants, part.outputs, strict=True))
            note_stored(weight, min(unpacker.stored_bytes - before, weight.stored_bytes()), "")
        else:
            note_stored(weight, weight.nbytes, f"opset {opset} cannot unpack them; leave the opset out")
    for node in graph.all_nodes():
        node.inputs = [replaced.get(x, x) for x in node.inputs]
    graph.nodes[:0] = first_nodes
    if too_early:
        packed = sum(weight.stored_bytes() for weight in too_early)
        expanded = sum(weight.nbytes for weight in too_early)
        g.warn(
            f"DequantizeLinear at opset {opset} lacks the form of {counted(len(too_early), 'weight')}: the file keeps "
            f"them packed, but as a runtime loads it they are expanded, and grow from {packed:,} to {expanded:,} "
            f"bytes; opset {max(dequantize_opset(w) or 0 for w in too_early)} has it"
        )


def _find_uses(graph: Graph[Value]) -> list[_Uses]:
    found: dict[Hashable, _Uses] = {}
    for node in graph.all_nodes():
        for x in node.inputs:
            if x is not None and isinstance(x.const, PackedWeight):
                order = stored_order(x.const)
                stored = x.const.with_axes(tuple(order))
                uses = found.setdefault(stored.key, _Uses(stored, node.origin))
                uses.constants[x] = np.argsort(order).tolist()
                uses.is_gathered |= node.op == "Gather"
    return list(found.values())


def _unpack(unpacker: Unpacker, uses: _Uses, by_dequantize: bool) -> list[Value]:
    """A value for each of the constants. A weight with one layout is stored in it."""
    layouts, weight = uses.layouts, uses.stored
    if len(layouts) == 1:
        (layout,) = layouts
        unpack = unpacker.by_dequantize if by_dequantize else unpacker.by_arithmetic
        values = {layout: unpack(weight.with_axes(layout))}
    else:
        stored = unpacker.by_arithmetic(weight)
        unmoved = tuple(range(weight.ndim))
        values = {unmoved: stored}
        for layout in sorted(layouts - {unmoved}):
            values[layout] = unpacker.node("Transpose", stored, perm=list(layout))
    for x, layout_of_x in uses.constants.items():
        y = values[tuple(layout_of_x)]
        y.known_shape = x.shape
        y.name = y.name or x.name
    return [values[tuple(layout_of_x)] for layout_of_x in uses.constants.values()]


def _respell(g: OnnxBuilder, part: Graph[Value], opset: int) -> bool:
    """Returns whether the opset has all the nodes."""
    for node in part.nodes:
        if (form := respelled(g, node, opset)) is None:
            return False
        node.inputs, attributes = form
        node.set_attributes(attributes)
    return True
