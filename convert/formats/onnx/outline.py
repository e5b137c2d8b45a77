"""The outline of an ONNX model."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from convert.files.reading import inside
from convert.hub.outline import Feature, Outline, count_operators, filled, total_weights
from registry import ConversionError
from translators.analysis.schema import plain_attribute

_LABEL_ATTRIBUTES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
_PACKED_INPUTS = {"GatherBlockQuantized": 0, "MatMulBnb4": 1, "MatMulNBits": 1}
_KINDS = {"map_type": "dictionary", "sequence_type": "sequence", "optional_type": "optional"}


def outline(model: onnx.ModelProto) -> Outline:
    nodes = _every_node(model)
    opsets = ", ".join(f"{entry.domain or 'opset'} {entry.version}" for entry in model.opset_import)
    metadata = {
        "description": model.doc_string,
        "producer": f"{model.producer_name} {model.producer_version}".strip(),
        "version": str(model.model_version or ""),
        **{entry.key: entry.value for entry in model.metadata_props},
    }
    weights = total_weights(_stored(model, nodes))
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
        computes_in_float16="float16" in types or any(map(_casts_to_float16, nodes)),
    )


def interface(model: onnx.ModelProto) -> tuple[tuple[Feature, ...], tuple[Feature, ...]]:
    graph = model.graph
    weights = {tensor.name for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))}
    return tuple(_feature(x) for x in graph.input if x.name not in weights), tuple(map(_feature, graph.output))


def external_files(model: onnx.ModelProto, path: Path) -> set[Path]:
    """Returns the data files of the model at `path`. Raises if one is missing, or is outside the model's folder."""
    entries = (entry for tensor in _tensors(model) for entry in tensor.external_data)
    try:
        files = {inside(path, entry.value) for entry in entries if entry.key == "location"}
    except ValueError as error:
        raise ConversionError(f"the data of {str(path)!r} cannot be read: {error}") from error
    if missing := sorted(file.name for file in files if not file.is_file()):
        raise ConversionError(f"the data file {missing[0]!r} of {str(path)!r} is missing: it must be beside the model")
    return files


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def _casts_to_float16(node: onnx.NodeProto) -> bool:
    return node.op_type == "Cast" and any(x.name == "to" and x.i == TensorProto.FLOAT16 for x in node.attribute)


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


def _every_node(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return list(all_nodes([*model.graph.node, *(node for function in model.functions for node in function.node)]))


def _tensors(model: onnx.ModelProto) -> Iterator[TensorProto]:
    nodes = _every_node(model)
    graphs = [model.graph, *(inner for node in nodes for inner in subgraphs(node))]
    attributes = [x for node in nodes for x in node.attribute]
    attributes += [x for function in model.functions for x in function.attribute_proto]
    sparse = [x for graph in graphs for x in graph.sparse_initializer]
    sparse += [x.sparse_tensor for x in attributes if x.HasField("sparse_tensor")]
    yield from (tensor for graph in graphs for tensor in graph.initializer)
    yield from (x.t for x in attributes if x.HasField("t"))
    yield from (tensor for x in attributes for tensor in x.tensors)
    yield from (part for x in sparse for part in (x.values, x.indices))


def _stored(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> Iterator[tuple[str, int, int]]:
    tensors = list(_tensors(model))
    packed = _packed_bytes(nodes, tensors)
    for tensor in tensors:
        name = _type_name(tensor.data_type)
        if name == "uint8" and (bits := packed.get(tensor.name)) in (2, 4):
            yield f"uint{bits}", bits, math.prod(tensor.dims) * 8 // bits
        elif width := re.search(r"\d+", name):
            yield name, int(width[0]), math.prod(tensor.dims)
    yield from (("float32", 32, len(attribute.floats)) for node in nodes for attribute in node.attribute)  # ONNX-ML's


def _packed_bytes(nodes: list[onnx.NodeProto], tensors: list[TensorProto]) -> dict[str, int]:
    """The tensors whose bytes may each hold several weights, with the bits of one."""
    found, cast_from = {}, {}
    halving_tables = {x.name for x in tensors if x.data_type == TensorProto.UINT8 and list(x.dims) == [256, 2]}
    for node in nodes:
        position = _PACKED_INPUTS.get(node.op_type)
        if position is not None and position < len(node.input):
            found[node.input[position]] = next((x.i for x in node.attribute if x.name == "bits"), 4)
        elif node.op_type == "Cast" and node.input and node.output:
            cast_from[node.output[0]] = node.input[0]
        elif node.op_type == "Gather" and len(node.input) == 2 and node.input[0] in halving_tables:
            found[cast_from.get(node.input[1], node.input[1])] = 4
    return found


def _labels(nodes: list[onnx.NodeProto], listed: str | None) -> tuple[str | int, ...]:
    for node in reversed(nodes):
        for attribute in node.attribute:
            if attribute.name in _LABEL_ATTRIBUTES and (labels := plain_attribute(attribute)):
                return tuple(labels)
    return listed_labels(listed)


def listed_labels(text: str | None) -> tuple[str | int, ...]:
    """Returns the labels that a conversion left in the metadata. Other tools may use the key for something else."""
    try:
        labels = json.loads(text or "[]")
    except (ValueError, RecursionError):
        return ()
    return tuple(labels) if isinstance(labels, list) and all(isinstance(x, str | int) for x in labels) else ()
