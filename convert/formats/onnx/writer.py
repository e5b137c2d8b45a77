"""A built graph as an ONNX model."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convert.files.wire import Stored
from convert.formats.onnx.model import OnnxModel
from convert.hub.interface import Metadata, Port
from registry import Array, ConversionError
from translators.analysis.schema import ML, ML_DOMAIN, ML_OPSET, attribute_proto, type_proto
from translators.ir.bit_fields import PackedBytes
from translators.ir.dims import Symbol
from translators.ir.graph import UINT8, DType, Graph, Value, present
from translators.ir.names import Names

_SMALLEST_STREAMED = 4096  # bytes
_PLAIN_TYPES = {"bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8"}  # as in NumPy


def write_model(
    graph: Graph[Value], opset: int, inputs: Sequence[Port], outputs: Sequence[Port], metadata: Metadata
) -> OnnxModel:
    opsets = [helper.make_opsetid("", opset)]
    if any(node.op.startswith(ML) for node in graph.all_nodes()):
        opsets.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    model = onnx.ModelProto(
        ir_version=max(4, helper.find_min_ir_version_for(opsets)),  # before 4, weights had to be inputs too
        opset_import=opsets,
        producer_name="model-convert",
        doc_string=metadata.description or None,
    )
    standard = {"author": metadata.author, "license": metadata.license, "version": metadata.version}
    helper.set_model_props(model, metadata.user | {key: text for key, text in standard.items() if text})
    writer = _Writer(model.graph, opset)
    for value, port in zip(graph.inputs, inputs, strict=True):
        name = writer.names.assign(value, port.name)
        if port.default is not None:  # an input with an initializer may be left out
            default = np.full(value.static_shape, port.default, value.dtype)
            model.graph.initializer.append(numpy_helper.from_array(default, name))
        sizes = zip(value.shape, port.sizes or (), strict=True)
        writer.symbols |= {dim: str(size) for dim, size in sizes if isinstance(dim, Symbol)}
    for value, port in zip(graph.outputs, outputs, strict=True):
        if len(value.known_shape or ()) == len(port.sizes or ()):  # the names that the source gave to its sizes
            for dim, size in zip(value.known_shape or (), port.sizes or (), strict=True):
                if isinstance(dim, Symbol) and isinstance(size, str) and size:
                    writer.symbols.setdefault(dim, size)
    writer.write(graph, model.graph, "main", [port.name for port in outputs])
    for info, port in zip([*model.graph.input, *model.graph.output], [*inputs, *outputs], strict=True):
        if port.description:
            info.doc_string = port.description
    return OnnxModel(model, writer.weights)


def check_model(model: OnnxModel, verdict: str) -> None:
    """The large weights are checked as inputs, since their values do not matter."""
    checked = onnx.ModelProto()
    checked.CopyFrom(model.outline)
    del checked.graph.initializer[:]
    for tensor in model.outline.graph.initializer:
        if tensor.name in model.weights:
            checked.graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        else:
            checked.graph.initializer.append(tensor)
    try:
        onnx.checker.check_model(checked, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise ConversionError(f"{verdict} ({' '.join(str(error).split())})") from error


def _streamed(array: Array, dtype: DType) -> Stored | None:
    if dtype.name in ("int4", "uint4"):
        return Stored(PackedBytes(array, 4).array, UINT8)
    return Stored(array, dtype) if dtype.name in _PLAIN_TYPES else None


class _Writer:
    def __init__(self, main: onnx.GraphProto, opset: int) -> None:
        self.main, self.opset = main, opset
        self.names, self.node_names = Names(), Names()
        self.symbols: dict[Symbol, str] = {}
        self.weights: dict[str, Stored] = {}

    def write(self, graph: Graph[Value], proto: onnx.GraphProto, name: str, output_names: Sequence[str] = ()) -> None:
        proto.name = name
        for value in graph.inputs:
            proto.input.add(name=self.names.of(value, "carried"), type=type_proto(value, self.symbols.get))
        # An output must be written by a node of this very graph, and by one node for each output.
        local = {value for node in graph.nodes for value in present(node.outputs)}
        copies = []
        for position, value in enumerate(graph.outputs):
            wanted = output_names[position] if output_names else f"{name}_output"
            if value in local and value not in self.names:
                output = self.names.assign(value, wanted)
            else:
                output = self.names.fresh(wanted)
                copies.append((value, output))
            proto.output.add(name=output, type=type_proto(value, self.symbols.get))
        for node in graph.nodes:
            op = node.op.removeprefix(ML)
            label = node.origin[1] or op
            written = proto.node.add(
                op_type=op,
                name=self.node_names.fresh(label),
                input=["" if value is None else self._read(value, label) for value in node.inputs],
                output=[self.names.of(v, f"{label}_{op}") if v else self.names.fresh("unused") for v in node.outputs],
            )
            if node.op.startswith(ML):
                written.domain = ML_DOMAIN
                for value in present(node.outputs):  # ONNX cannot infer the types of most
                    if value not in graph.outputs:
                        proto.value_info.add(name=self.names.of(value), type=type_proto(value, self.symbols.get))
            for key, value in node.attributes.items():
                if isinstance(value, Graph):
                    attribute = written.attribute.add(name=key, type=onnx.AttributeProto.GRAPH)
                    self.write(value, attribute.g, f"{label}_{key}")
                else:
                    written.attribute.append(attribute_proto(node.op, self.opset, key, value))
        for value, output in copies:
            proto.node.add(op_type="Identity", input=[self._read(value, output)], output=[output])

    def _read(self, value: Value, reader: str) -> str:
        """A constant is stored once, in the main graph, when it is first read."""
        if value.const is not None and value not in self.names:
            array = value.const
            name = self.names.of(value, f"{reader}_constant")
            if array.nbytes >= _SMALLEST_STREAMED and (stored := _streamed(array, value.dtype)) is not None:
                self.main.initializer.add(
                    name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(value.dtype)
                )
                self.weights[name] = stored
            else:
                self.main.initializer.append(numpy_helper.from_array(np.asarray(array, value.dtype), name))
        return self.names.of(value)
