"""To an MXNet symbol and its weights."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from convert.formats.mxnet import writer
from convert.formats.mxnet.outline import written_interface
from convert.formats.mxnet.paths import target_files
from convert.formats.mxnet.prevent_fusion import prevent_wrong_fusion
from convert.hub.compression.growth import growth_warnings, note_stored, packed_weights
from convert.hub.interface import Port
from convert.hub.lowering import Lowering
from convert.hub.model import Exported, Imported, Load
from convert.hub.passes.fusion.rules import fuse
from convert.options.declared import Options
from convert.text import first_few
from registry import ConversionError, Unsupported, onnx_to_mxnet
from translators.builders.mxnet.builder import Entry, MxnetBuilder
from translators.builders.mxnet.limits import MAX_RANK, STORED_TYPES, UNPLANNED, check_shape, working_type
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import sweep
from translators.ir.dims import is_static
from translators.ir.graph import DType, Graph, Value
from translators.ir.match import Constant, Op, match
from translators.ir.names import Names

__all__ = ["export", "target_files"]
_SIZED_BY_DATA = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}
_OUTPUT_SUFFIX = "_output"  # MXNet calls an output by its node's name and this


def export(load: Load, options: Options) -> Exported:
    del options
    g, target = OnnxBuilder(), MxnetBuilder()
    imported = load(g)
    _number_labels(target, imported)
    # A batch normalization stays a layer, so that the model can be trained further.
    fused = fuse(g, imported.graph, attention=False, is_apart=lambda node: node.op == "BatchNormalization")
    lowering = Lowering(g, target, onnx_to_mxnet, "MXNet", MAX_RANK)

    def emit(*variables: Value) -> list[Value]:
        heads: dict[Value, None] = {}
        for result, name in zip(lowering.run(fused, variables), imported.output_names, strict=True):
            heads[_head(target, result, name, heads)] = None
        return list(heads)

    pairs = zip(imported.graph.inputs, imported.inputs, strict=True)
    graph = target.subgraph(emit, [_variable(target, x, port) for x, port in pairs])
    names = _name_interface(target, graph, imported, used=sweep(graph))
    prevent_wrong_fusion(target, graph)
    _warn_of_metadata(target, imported)
    _warn_of_shapes(target, graph, imported)
    model = writer.write_model(graph, names)
    for weight in packed_weights(graph):
        note_stored(weight, weight.nbytes, "MXNet's layers take plain weights")
    warnings = [*g.warnings, *target.warnings, *growth_warnings(g.stocks, float_bytes=4)]
    return Exported(model, written_interface(graph, imported), imported, graph, warnings)


@contextmanager
def _converting(port: str) -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise ConversionError(f"{port} cannot be converted: {error}") from error


def _interface_type(g: MxnetBuilder, x: Value, port: str) -> DType:
    dtype = x.dtype if x.dtype in STORED_TYPES else working_type(x.dtype)
    if dtype != x.dtype:
        g.warn(f"{port} has the type {dtype}, since MXNet has no {x.dtype}")
    if x.known_shape == ():
        g.warn(f"{port} has the shape [1], since MXNet has no scalars")
    return dtype


def _variable(g: MxnetBuilder, x: Value, port: Port) -> Value:
    with _converting(label := f"input {port.name!r}"):
        check_shape(x.shape)
        return Entry(_interface_type(g, x, label), x.shape or (1,))


def _head(g: MxnetBuilder, result: Value, name: str, taken: Container[Value]) -> Value:
    """Each output needs a node that has no other, to carry its name."""
    g.origin = ("output", name)
    with _converting(label := f"output {name!r}"):
        y = g.cast(result, _interface_type(g, result, label))
    return y if y.producer and len(y.producer.outputs) == 1 and y not in taken else g.copy(y)


def _number_labels(g: MxnetBuilder, imported: Imported) -> None:
    """An output that is picked from a list of texts becomes its position in that list."""
    outputs = list(imported.graph.outputs)
    for position, (y, name) in enumerate(zip(outputs, imported.output_names, strict=True)):
        found = match(Op("Gather", Constant("labels"), "index"), y) if y.dtype.kind in "OSU" else None
        if found and found["labels"].rank == 1:
            g.warn(f"output {name!r} gives the label's position in the list of labels, since MXNet has no text")
            outputs[position] = found["index"]
    imported.graph.outputs = outputs


def _name_interface(g: MxnetBuilder, graph: Graph[Value], imported: Imported, used: set[Value]) -> Names:
    names = Names([port.name for port in imported.inputs])
    inputs = list(zip(graph.inputs, imported.inputs, strict=True))
    inputs.sort(key=lambda pair: not pair[1].name.isprintable())  # those that can keep their names go first
    for x, port in inputs:
        if (chosen := names.assign(x, writer.legal_name(port.name))) != port.name:
            g.warn(f"input {port.name!r} is renamed {chosen!r}: MXNet cannot read control characters")
        if x not in used:
            g.warn(f"no output depends on the values of input {port.name!r}, so MXNet does not take it")
    changes = []
    for y, name in zip(graph.outputs, imported.output_names, strict=True):
        node_name = names.assign(y, writer.legal_name(name.removesuffix(_OUTPUT_SUFFIX) or name))
        if node_name + _OUTPUT_SUFFIX != name:
            changes.append(f"{name!r} is {node_name + _OUTPUT_SUFFIX!r}")
    if changes:
        g.warn(f"MXNet ends the name of each output in {_OUTPUT_SUFFIX}: {first_few(changes)}")
    return names


def _warn_of_metadata(g: MxnetBuilder, imported: Imported) -> None:
    fields = asdict(imported.metadata)
    user = fields.pop("user")
    lost = [name.replace("_", " ") for name, value in fields.items() if value] + [repr(key) for key in user]
    if any(port.description for port in (*imported.inputs, *imported.outputs)):
        lost.append("the descriptions of inputs and outputs")
    if imported.classifier:
        lost.append("the class labels")
    if lost:
        g.warn(f"MXNet's files have no place for metadata, so this is left out: {first_few(lost, most=12)}")


def _warn_of_shapes(g: MxnetBuilder, graph: Graph[Value], imported: Imported) -> None:
    ops = {node.op for node in graph.all_nodes()}
    if ops & UNPLANNED:
        depends_on_data = any(node.op in _SIZED_BY_DATA for node in imported.graph.all_nodes())
        may_pin = not depends_on_data and not all(is_static(x.shape) for x in graph.inputs)
        g.warn(
            "MXNet finds some of the model's shapes only as it runs: load it with Symbol.bind or Gluon's SymbolBlock, "
            "since Module and infer_shape need them beforehand"
            + (". Pinning the input sizes with --input-shape may avoid this" if may_pin else "")
        )
    if ops & {"_contrib_boolean_mask", "_npx_nonzero"}:
        g.warn("a size in the model is computed as it runs; where that size is 0, MXNet may stop with an error")
