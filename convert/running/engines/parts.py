"""A part of an ONNX model, between named tensors. ONNX's own extractor needs every type to be known."""

from collections.abc import Container, Mapping, Sequence

import onnx
from onnx import helper

from convert.formats.onnx.outline import all_nodes, subgraphs
from registry import Array


def nodes_between(
    graph: onnx.GraphProto, starts: Container[str], ends: Sequence[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that compute `ends` from `starts`, in order, and the tensors that those involve."""
    writers = {name: position for position, node in enumerate(graph.node) for name in node.output}
    kept: set[int] = set()
    needed = set(ends)
    waiting = [writers[name] for name in ends if name in writers]
    while waiting:
        position = waiting.pop()
        if position in kept:
            continue
        kept.add(position)
        for node in all_nodes([graph.node[position]]):
            names = [*node.input, *(y.name for inner in subgraphs(node) for y in inner.output)]
            needed.update(names)
            waiting += [writers[name] for name in names if name and name in writers and name not in starts]
    return [graph.node[position] for position in sorted(kept)], needed


def part_between(model: onnx.ModelProto, feeds: Mapping[str, Array], outputs: Sequence[str]) -> onnx.ModelProto:
    """A tensor inside that is both fed and asked for is read as it is fed, and returned as the model computes it."""
    whole = model.graph
    nodes, needed = nodes_between(whole, feeds, outputs)
    written = {name for node in whole.node for name in node.output}
    replaced = {name: f"{name}.replaced" for name in feeds if name in written}
    declared = {info.name: info for info in (*whole.output, *whole.input)}
    part = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)
    part.graph.name = whole.name
    part.graph.node.extend(nodes)
    part.graph.initializer.extend(tensor for tensor in whole.initializer if tensor.name in needed)
    part.graph.sparse_initializer.extend(whole.sparse_initializer)
    part.graph.input.extend(info for info in whole.input if info.name in needed)
    for name in replaced:
        if name in needed:
            element = helper.np_dtype_to_tensor_dtype(feeds[name].dtype)
            part.graph.input.append(helper.make_tensor_value_info(name, element, None))
    for node in part.graph.node:
        node.output[:] = [replaced.get(name, name) for name in node.output]
    names = (replaced.get(name, name) for name in outputs)
    part.graph.output.extend(declared.get(name) or onnx.ValueInfoProto(name=name) for name in names)
    return part
