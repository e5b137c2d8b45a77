"""The outline of an ONNX model."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from convert.outline.records import Feature, Outline, count_operators, filled, total_weights
from translators.onnx_schema import plain_attribute

_LABEL_ATTRIBUTES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
_KINDS = {"map_type": "dictionary", "sequence_type": "sequence", "optional_type": "optional"}


def outline(model: onnx.ModelProto) -> Outline:
    nodes = list(all_nodes([*model.graph.node, *(node for function in model.functions for node in function.node)]))
    opsets = ", ".join(f"{entry.domain or 'opset'} {entry.version}" for entry in model.opset_import)
    metadata = {
        "description": model.doc_string,
        "producer": f"{model.producer_name} {model.producer_version}".strip(),
        "version": str(model.model_version or ""),
        **{entry.key: entry.value for entry in model.metadata_props},
    }
    weights = total_weights(_stored(model.graph, nodes))
    inputs, outputs = interface(model)
    types = {feature.type for feature in (*inputs, *outputs)} | {entry.type for entry in weights}
    return Outline(
        f"ONNX ({opsets})",
        inputs,
        outputs,
        filled(metadata),
        weights,
        count_operators(_operator(node) for node in nodes if node.op_type != "Constant"),
        labels=_labels(nodes, metadata.get("class_labels")),
        computes_in_float16="float16" in types,
    )


def interface(model: onnx.ModelProto) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    graph = model.graph
    weights = {tensor.name for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))}
    return tuple(_feature(x) for x in graph.input if x.name not in weights), tuple(map(_feature, graph.output))


def external_files(model: onnx.ModelProto, folder: Path) -> set[Path]:
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    return {folder / entry.value for entry in entries if entry.key == "location"}


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def _operator(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}::{node.op_type}"


def _type_name(number: int) -> str:
    if number not in helper.get_all_tensor_dtypes():
        return "unknown"
    return "string" if number == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(number).name


def _feature(info: onnx.ValueInfoProto) -> Feature:
    if not info.type.HasField("tensor_type"):
        is_maps = info.type.sequence_type.elem_type.HasField("map_type")
        kind = "dictionaries" if is_maps else _KINDS.get(info.type.WhichOneof("value") or "", "unknown")
        return Feature(info.name, kind, None, description=info.doc_string)
    tensor = info.type.tensor_type
    sizes = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or "?"
        for dim in tensor.shape.dim
    )
    shape = sizes if tensor.HasField("shape") else None
    return Feature(info.name, _type_name(tensor.elem_type), shape, description=info.doc_string)


def _stored(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> Iterator[tuple[str, int, int]]:
    graphs = [graph, *(inner for node in nodes for inner in subgraphs(node))]
    attributes = [attribute for node in nodes for attribute in node.attribute]
    tensors = [tensor for inner in graphs for tensor in inner.initializer]
    tensors += [sparse.values for inner in graphs for sparse in inner.sparse_initializer]
    for tensor in (*tensors, *(attribute.t for attribute in attributes if attribute.HasField("t"))):
        name = _type_name(tensor.data_type)
        if width := re.search(r"\d+", name):
            yield name, int(width[0]), math.prod(tensor.dims)
    yield from (("float32", 32, len(attribute.floats)) for attribute in attributes)  # ONNX-ML keeps its weights there


def _labels(nodes: list[onnx.NodeProto], listed: str | None) -> tuple[str | int, ...]:
    for node in reversed(nodes):
        for attribute in node.attribute:
            if attribute.name in _LABEL_ATTRIBUTES and (labels := plain_attribute(attribute)):
                return tuple(labels)
    return listed_labels(listed)


def listed_labels(text: str | None) -> tuple[str | int, ...]:
    """Those that a conversion left in the metadata. Other tools may mean something else by the same key."""
    try:
        labels = json.loads(text or "[]")
    except (ValueError, RecursionError):
        return ()
    return tuple(labels) if isinstance(labels, list) and all(isinstance(x, str | int) for x in labels) else ()
