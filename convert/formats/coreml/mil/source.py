"""One function of an ML Program as a built ONNX graph, which computes in float32, int64 and bool."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from convert.formats.coreml.features import is_image, read_input, read_metadata, read_output, read_state
from convert.formats.coreml.mil.declarations import check_arguments
from convert.formats.coreml.mil.reader import FunctionReader, element_type, tensor_type
from convert.formats.coreml.prepared import Prepared, finish_output
from convert.hub.interface import InputShapes, Port, check_input_shapes
from convert.walker import Call, Walker, translators_of
from registry import Array, ConversionError, mil_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir import large_arrays
from translators.ir.dims import is_static
from translators.ir.graph import BOOL, FLOAT, INT, DType, Graph, Value, is_integer

# These read how narrow their integers are, or are given labels.
_TAKE_STORED_TYPES = ("classify", "constexpr_", "quantize")


def prepare_program(
    g: OnnxBuilder, spec: Message, path: Path | None, input_shapes: InputShapes | None, function_name: str | None
) -> Prepared:
    function, description = _choose_function(g, spec, function_name)
    reader = FunctionReader(function, path)
    metadata = read_metadata(spec.description)
    declared = {item.name: item.type for item in function.inputs}
    # Some tools declare a state among the inputs.
    states = [feature for feature in (*description.input, *description.state) if feature.type.HasField("stateType")]
    inputs = [feature for feature in description.input if not feature.type.HasField("stateType")]
    features = {feature.name: feature for feature in (*inputs, *states)}
    if set(features) != set(declared) or not description.output:
        raise ConversionError(f"the description's inputs {list(features)} or its outputs are not the function's")
    given = check_input_shapes(input_shapes, list(features))
    ports = [_port(feature, declared[name]).pinned(given.get(name)) for name, feature in features.items()]
    results = [*description.output, *states]
    graph = replace(reader.graph, inputs=list(features), outputs=[feature.name for feature in results])

    def emit(*inputs: Value) -> list[Value]:
        walker = Walker(g, [_Rule(g, reader.dtypes)], "ONNX has no counterpart to this op")
        pairs = zip(results, walker.walk(graph, *(_widened(g, x) for x in inputs)), strict=True)
        return [finish_output(g, feature, _widened(g, y)) for feature, y in pairs]

    labels = _labels(graph)
    outputs = [read_output(feature, description, labels) for feature in description.output]
    outputs += [replace(read_state(feature), name=f"{feature.name}_out", description="") for feature in states]
    return Prepared(description, ports, outputs, metadata, graph, labels, emit)


def _choose_function(g: OnnxBuilder, spec: Message, name: str | None) -> tuple[Message, Message]:
    described = {function.name: function for function in spec.description.functions} or {"main": spec.description}
    chosen = name or spec.description.defaultFunctionName or next(iter(described))
    if chosen not in described or chosen not in spec.mlProgram.functions:
        raise ConversionError(f"the program has no function {chosen!r}, only {', '.join(map(repr, described))}")
    if name is None and len(described) > 1:
        others = ", ".join(repr(other) for other in described if other != chosen)
        g.warn(f"only the default function {chosen!r} is converted; --function chooses one of the others: {others}")
    return spec.mlProgram.functions[chosen], described[chosen]


def _port(feature: Message, declared: Message) -> Port:
    """The function says which sizes are fixed. The description may fix more, or give the rank."""
    try:
        dtype, tensor = element_type(declared).dtype, tensor_type(declared)
    except ValueError as error:
        raise ConversionError(f"input {feature.name!r} is not a tensor: {error}") from error
    dims = list(tensor.dimensions)
    sizes = tuple(
        dim.constant.size if dim.HasField("constant") else f"{feature.name}_{i}" for i, dim in enumerate(dims)
    )
    if is_image(feature):
        return read_input(feature).batched(sizes[0] if sizes else 1)
    dtype = dtype if is_integer(dtype) or dtype == BOOL else FLOAT
    if feature.type.HasField("stateType"):
        return replace(read_state(feature), dtype=dtype, sizes=sizes)
    if tensor.rank < 0 or any(dim.unknown.variadic for dim in dims):
        return replace(read_input(feature), dtype=dtype)
    if not feature.type.HasField("multiArrayType"):
        return Port(feature.name, dtype, sizes, feature.shortDescription)
    port = replace(read_input(feature), dtype=dtype)
    if is_static(sizes) or len(port.sizes or ()) != len(sizes):
        return replace(port.without_limits(), sizes=sizes)
    pairs = enumerate(zip(sizes, port.sizes or (), strict=True))
    # A size that the function leaves open and the description fixes is a range with equal ends.
    fixed = {axis: (size, size) for axis, (own, size) in pairs if isinstance(size, int) and isinstance(own, str)}
    return replace(port, sizes=sizes, bounds={**fixed, **port.bounds} if port.bounds else {})


def _labels(graph: Graph[str]) -> Array | None:
    for node in graph.nodes:
        arguments = dict(zip(node.input_names or (), node.inputs, strict=False))
        if node.op == "classify" and (key := arguments.get("classes")) in graph.constants:
            return graph.constants[key or ""]
    return None


def _wide(dtype: DType) -> DType:
    if dtype == BOOL or dtype.kind == "O":
        return dtype
    return INT if is_integer(dtype) else FLOAT


def _widened(g: OnnxBuilder, x: Value) -> Value:
    wide = _wide(x.dtype)
    if x.dtype == wide:
        return x
    if x.const is None or x.dtype == np.float16:  # the builder's cast keeps a float16 weight packed
        return g.adopt(x.name, g.cast(x, wide))
    return g.adopt(x.name, g.constant(large_arrays.converted(x.const, wide)))


class _Rule:
    """Widens each op's inputs, and gives its outputs the wide form of their declared types."""

    def __init__(self, g: OnnxBuilder, dtypes: dict[str, DType]) -> None:
        self._g, self._dtypes = g, dtypes
        self._translate = translators_of(mil_to_onnx, g)
        self._wide: dict[Value | None, Value] = {}

    def __call__(self, call: Call) -> Sequence[Value] | None:
        g, node = self._g, call.node
        if (translator := mil_to_onnx.find(node.op)) and not translator.plugin_file:
            check_arguments(node.op, node.input_names or (), call.inputs)
        if not node.op.startswith(_TAKE_STORED_TYPES):
            self._wide |= {x: _widened(g, x) for x in call.inputs if x and x.const is not None and x not in self._wide}
            call.inputs = [self._wide.get(x, x) for x in call.inputs]
        results = self._translate(call)
        if results is None or node.op.startswith("constexpr_"):
            return results
        pairs = zip(node.outputs, results, strict=False)
        return [
            y if y.dtype.kind == "O" else g.cast(y, _wide(self._dtypes.get(name or "", y.dtype))) for name, y in pairs
        ]
