"""The stages of a Core ML file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from convert.formats.coreml import contents
from convert.formats.coreml.device.layers import as_program_op, constant_of
from convert.formats.coreml.device.stage import Shapes, Stage
from convert.formats.coreml.features import is_image, read_input
from convert.formats.coreml.mil.reader import FunctionReader, tensor_type
from convert.formats.coreml.nn.reader import read_network
from convert.formats.coreml.source import CoreMLSource
from convert.hub.interface import Port
from convert.hub.model import Request
from registry import ConversionError
from translators.builders.coreml.mil_types import BY_NUMBER
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static, unknown
from translators.ir.graph import FLOAT, HALF, DType, Graph, Node, Value, present


def stages_of(model: CoreMLSource, function: str | None) -> Iterator[Stage]:
    """Yields each network and each function, the default function first. A named `function` leaves out the others."""
    for spec in contents.models_in(model.spec):
        source = CoreMLSource(spec, model.path)
        if source.is_network:
            yield _network(source)
        names = [function] if function in source.functions else source.functions
        for name in names:
            yield _program(source, name)


def _read_tensors(source: CoreMLSource, input_shapes: Shapes, function: str | None) -> dict[str, Value]:
    g = OnnxBuilder()
    try:
        source.load(g, Request(input_shapes, function=function, keeps_roles=True))
    except ConversionError:  # the review goes on with the declared shapes; `inspect` shows this error with the targets
        return {}
    return {name: x for name, x in g.tensors.items() if not x.guessed and x.known_shape is not None}


def _shapes_at(source: CoreMLSource, function: str | None, input_shapes: Shapes) -> Shapes:
    tensors = _read_tensors(source, input_shapes, function)
    return {name: x.static_shape for name, x in tensors.items() if is_static(x.shape)}


def _ports(description: Message) -> list[Port]:
    tensors = (feature for feature in description.input if is_image(feature) or feature.type.HasField("multiArrayType"))
    return [read_input(feature).batched(1) if is_image(feature) else read_input(feature) for feature in tensors]


def _program(source: CoreMLSource, name: str) -> Stage:
    if name not in source.spec.mlProgram.functions:
        raise ConversionError(f"the program has no function {name!r}")
    function = source.spec.mlProgram.functions[name]
    graph = FunctionReader(function, source.path).graph
    ops = contents.block_ops(function.block_specializations[function.opset])
    typed = list(function.inputs)
    for op in ops:
        typed += op.outputs
        for block in op.blocks:
            typed += block.inputs
    declared = {item.name: _declared(item) for item in typed}
    ports = _ports(contents.description_of(source.spec, name))
    return Stage(_linked(graph, declared, {}, FLOAT), True, ports, partial(_shapes_at, source, name))


def _declared(item: Message) -> Value:
    tensor = tensor_type(item.type)
    shape = tuple(dim.constant.size if dim.HasField("constant") else unknown() for dim in tensor.dimensions)
    dtype = BY_NUMBER[tensor.dataType].dtype if tensor.dataType in BY_NUMBER else np.dtype(object)
    return Value(dtype, shape if tensor.rank >= 0 else None, name=item.name)


def _network(source: CoreMLSource) -> Stage:
    """Its blobs are float16, as on the GPU and the Neural Engine. It declares no shapes, so they are our reader's."""
    spec = source.spec
    layers = getattr(spec, spec.WhichOneof("Type")).layers
    blobs = [name for layer in layers for name in layer.output]
    graph = read_network(layers, [feature.name for feature in spec.description.input], blobs)
    tensors = _read_tensors(source, {}, None)
    declared = {name: Value(HALF, x.shape, name=name) for name, x in tensors.items()}
    linked = _linked(graph, declared, {}, HALF)
    for node in linked.all_nodes():
        if node.outputs and (y := node.outputs[0]):
            y.const = constant_of(node)
        as_program_op(node)
    return Stage(linked, False, _ports(spec.description), partial(_shapes_at, source, None))


def _linked(
    graph: Graph[str], declared: Mapping[str, Value], around: Mapping[str, Value], usual: DType
) -> Graph[Value]:
    """`declared` has the types of some tensors. The others have the type `usual`, and no known shape."""
    scope = dict(around)

    def define(name: str, producer: Node[Value] | None = None) -> Value:
        scope[name] = replace(declared.get(name) or Value(usual, None, name=name), producer=producer)
        return scope[name]

    def look_up(name: str) -> Value:
        return scope.get(name) or define(name)

    scope |= {name: Value(array.dtype, array.shape, array, name) for name, array in graph.constants.items()}
    inputs = list(map(define, graph.inputs))
    nodes = []
    for node in graph.nodes:
        attributes = {
            key: _linked(value, declared, scope, usual) if isinstance(value, Graph) else value
            for key, value in node.attributes.items()
        }
        operands: list[Value | None] = [look_up(name) for name in present(node.inputs)]
        linked = Node[Value](node.op, operands, [], attributes, node.origin, input_names=node.input_names)
        linked.outputs = [define(name, linked) for name in present(node.outputs)]
        nodes.append(linked)
    return Graph(inputs, nodes, list(map(look_up, graph.outputs)))
