"""ONNX protos as the walker's graphs."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import helper

from convert.hub.interface import Metadata, Port, Sizes
from convert.hub.onnx_nodes import GraphReader, operator_name, read_opsets
from registry import ConversionError
from translators.ir.graph import Graph, dictionary_of


class OnnxFile(NamedTuple):
    graph: Graph[str]
    inputs: list[Port]
    metadata: Metadata
    functions: Mapping[str, onnx.FunctionProto]
    path: Path | None


def read_model(model: onnx.ModelProto, path: Path | None) -> OnnxFile:
    if not model.graph.output:
        raise ConversionError("the model has no graph, or its graph has no outputs")
    graph = GraphReader(read_opsets(model.opset_import), path).graph(model.graph)
    # An input that has an initializer is a weight: old exporters list them all.
    inputs = [_port(info) for info in model.graph.input if info.name not in graph.constants]
    if "" in (*graph.inputs, *graph.outputs) or len(set(graph.inputs)) < len(inputs):
        raise ConversionError("an input or output of the model has no name, or two inputs have the same one")
    functions = {operator_name(f.domain, f.name, f.overload): f for f in model.functions}
    return OnnxFile(graph, inputs, _metadata(model), functions, path)


def _port(info: onnx.ValueInfoProto) -> Port:
    tensor = info.type.tensor_type
    types = helper.get_all_tensor_dtypes()
    key = info.type.map_type.key_type
    item = info.type.map_type.value_type.tensor_type.elem_type
    if key in types and item in types:
        return Port(info.name, dictionary_of(*map(helper.tensor_dtype_to_np_dtype, (key, item))), (), info.doc_string)
    if tensor.elem_type not in types:
        kind = (info.type.WhichOneof("value") or "missing_type").removesuffix("_type")
        raise ConversionError(f"input {info.name!r} is not a tensor of a known type (it is declared as: {kind})")
    return Port(info.name, helper.tensor_dtype_to_np_dtype(tensor.elem_type), declared_sizes(info), info.doc_string)


def declared_sizes(info: onnx.ValueInfoProto) -> Sizes | None:
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return tuple(d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param for d in tensor.shape.dim)


def _metadata(model: onnx.ModelProto) -> Metadata:
    user = {entry.key: entry.value for entry in model.metadata_props}
    return Metadata(
        description=model.doc_string,
        author=user.pop("author", ""),
        license=user.pop("license", ""),
        version=user.pop("version", str(model.model_version or "")),
        user=user,
    )
