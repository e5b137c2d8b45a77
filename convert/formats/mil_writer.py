"""A built ML Program as a package."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from convert.formats import coreml_description as described
from convert.formats.coreml_schema import Model
from convert.formats.files import PathLike
from convert.formats.mil_values import Packed, immediate, literal_list, tensor_type, text
from convert.formats.mlpackage import MODEL_PATH, WEIGHT_FILE, write_package
from convert.formats.names import Names
from convert.formats.weight_blob import next_offset
from convert.hub import Imported
from convert.passes.dead_code import sweep
from registry import Array, ConversionError, Unsupported
from translators.builders.mil import INT32, MilBuilder
from translators.builders.mil_limits import SPECIFICATION_VERSIONS
from translators.builders.nn_limits import LARGEST_SAFE_DIMENSION
from translators.dims import is_static
from translators.graph import FLOAT, Graph, Node, Value, present
from translators.large_arrays import view_key
from translators.mil_types import BY_DTYPE, BY_NAME
from translators.nn_weights import Message

_RESERVED = {
    *("any", "bool", "program", "func", "tensor", "list", "dict", "tuple", "true", "false", "string", "state", "bf16"),
    *(f"{kind}{bits}" for kind in ("fp", "int", "uint") for bits in (8, 16, 32, 64)),
} - {"fp8"}
_FEWEST_IN_BLOB = 10


class ProgramModel:
    """A converted model. `spec` is its Model proto, whose weights are written beside it by `save`."""

    def __init__(self, spec: Message, weights: Sequence[Packed], min_ios: int) -> None:
        self.spec, self._weights, self.min_ios = spec, weights, min_ios

    def byte_size(self) -> int:
        """Of the spec and the weights."""
        return self.spec.ByteSize() + sum(next_offset(0, len(weight.stored)) for weight in self._weights)

    def save(self, path: PathLike) -> None:
        """Write a `.mlpackage` folder. A failure leaves an existing package as it was."""
        write_package(Path(path), self.spec, self._weights)


def legal_name(name: str) -> str:
    cleaned = re.sub(r"[^A-Za-z0-9_]", "_", name)
    if cleaned in _RESERVED:
        return f"{cleaned}_"
    return cleaned if re.match(r"[A-Za-z_]", cleaned) else f"var_{cleaned}"


def write_model(
    g: MilBuilder, graph: Graph[Value], model: Imported, default_shapes: Sequence[tuple[int, ...]]
) -> ProgramModel:
    """`graph` has the function's inputs, and the ONNX graph's values as its outputs."""
    spec = Model(specificationVersion=SPECIFICATION_VERSIONS[g.ios])
    model = replace(model, graph=replace(model.graph, outputs=list(graph.outputs)))
    graph.outputs = variables = _output_variables(g, graph, model.output_names)
    sweep(graph)
    # For each output, the variables that the function returns, with their names.
    returned = [{y: name} for y, name in zip(variables, model.output_names, strict=True)]
    if classifier := model.classifier:
        position = model.output_names.index(str(classifier.probabilities))
        returned[position] = {g.variable(FLOAT, ()): name for name in (classifier.label, model.output_names[position])}
    inputs = {x: port.name for x, port in zip(graph.inputs, model.inputs, strict=True)}
    names = _interface_names(g, inputs | {y: name for group in returned for y, name in group.items()})

    described.add_metadata(spec, model.metadata)
    for value, port, default in zip(graph.inputs, model.inputs, default_shapes, strict=True):
        largest = max(LARGEST_SAFE_DIMENSION, *default, 0)
        described.add_input(g, spec, names.of(value), port, default, largest)
        if described.is_unbounded(port):
            g.warn(
                f"the dynamic sizes of input {port.name!r} may be 1 to {largest}: an ML Program needs an upper bound; "
                "a range in --input-shape sets your own"
            )
    for position, (value, group) in enumerate(zip(variables, returned, strict=True)):
        described.add_model_output(g, spec, model, position, list(map(names.of, group)), is_static(value.shape))

    spec.mlProgram.version = 1
    function, writer = spec.mlProgram.functions["main"], _BlockWriter(names, g.ios)
    function.opset = f"CoreML{spec.specificationVersion - 1}"
    for value in graph.inputs:
        function.inputs.add(name=names.of(value), type=_type(value))
    writer.write_main(graph, block := function.block_specializations[function.opset])
    for value, group in zip(variables, returned, strict=True):
        if classifier and value not in group:
            writer.write_classify(value, classifier.labels, list(map(names.of, group)), block)
        block.outputs.extend(map(names.of, group))
    return ProgramModel(spec, writer.weights, g.ios)


def _interface_names(g: MilBuilder, wanted: Mapping[Value, str]) -> Names:
    names = Names(name for name in wanted.values() if legal_name(name) == name)
    # Names that are legal as they are come first, so that a cleaned one cannot take theirs.
    for value, name in sorted(wanted.items(), key=lambda pair: legal_name(pair[1]) != pair[1]):
        if (chosen := names.assign(value, legal_name(name))) != name:
            g.warn(
                f"{name!r} is renamed {chosen!r}: an ML Program needs distinct names of letters, digits and underscores"
            )
    return names


def _output_variables(g: MilBuilder, graph: Graph[Value], names: Sequence[str]) -> list[Value]:
    """Each output is a float32 or int32 tensor that an op makes for it alone."""
    taken = set(graph.inputs)

    def own_variable(result: Value, name: str) -> Value:
        g.origin, g.node = ("output", name), None
        try:
            if result.known_shape is None:
                raise Unsupported("its rank is not known before run time; pin the input sizes with --input-shape")
            y = g.cast(result, INT32 if described.array_type(result.dtype, f"output {name!r}") == "INT32" else FLOAT)
            if not y.rank:
                (y,) = g.write("expand_dims", {"x": y, "axes": g.cast([0], INT32)}, [g.variable(y.dtype, [1])])
            elif y in taken or y.const is not None:
                (y,) = g.write("identity", {"x": y}, [g.variable(y.dtype, y.shape)])
        except Unsupported as error:
            raise ConversionError(f"output {name!r} cannot be converted: {error}") from error
        taken.add(y)
        return y

    extra = g.subgraph(lambda: [own_variable(*pair) for pair in zip(graph.outputs, names, strict=True)])
    graph.nodes += extra.nodes
    return list(extra.outputs)


def _type(value: Value) -> dict[str, Any]:
    return tensor_type(BY_DTYPE[value.dtype], value.shape)


class _BlockWriter:
    def __init__(self, names: Names, ios: int) -> None:
        self._names, self._ios = names, ios
        self.weights: list[Packed] = []
        self._offset = next_offset(0, 0)
        self._offsets: dict[Hashable, int] = {}

    def _name(self, value: Value, fallback: str) -> str:
        return (
            self._names.of(value)
            if value in self._names
            else self._names.assign(value, legal_name(value.name or fallback))
        )

    def write_main(self, graph: Graph[Value], block: Message) -> None:
        for node in graph.nodes:
            # Constants are defined in the main block, where every inner one can see them.
            for inner in Graph([], [node], []).all_nodes():
                for parameter, x in zip(inner.input_names or (), present(inner.inputs), strict=True):
                    if x.const is not None and x not in self._names:
                        value = self._value(Packed.of(x.const, BY_DTYPE[x.dtype]))
                        self._add(block, "const", [x], f"{inner.origin[1]}_{parameter}", val=value)
            self._write(node, block)

    def write_classify(self, scores: Value, labels: Array, names: Sequence[str], block: Message) -> None:
        kind = BY_DTYPE[labels.dtype]
        probabilities = {"dictionaryType": {"keyType": tensor_type(kind), "valueType": tensor_type(BY_NAME["fp64"])}}
        op = block.operations.add(type="classify", attributes={"name": text(self._names.fresh("classify"))})
        op.inputs["probabilities"].arguments.add(name=self._names.of(scores))
        op.inputs["classes"].arguments.add(value=literal_list(labels, kind))
        op.outputs.add(name=names[0], type=tensor_type(kind))
        op.outputs.add(name=names[1], type=probabilities)

    def _add(self, block: Message, kind: str, outputs: Sequence[Value], label: str, **attributes: Any) -> Message:
        declared = [{"name": self._name(value, label), "type": _type(value)} for value in outputs]
        name = text(self._names.of(outputs[0]))
        return block.operations.add(type=kind, outputs=declared, attributes={"name": name, **attributes})

    def _write(self, node: Node[Value], block: Message) -> None:
        literals = {name: self._value(x) for name, x in node.attributes.items() if isinstance(x, Packed)}
        # Compression ops from before iOS 18 have their arguments as attributes.
        is_old = "quantized_data" in literals or "shape" in literals
        label = f"{node.origin[1]}_{node.op}"
        op = self._add(block, node.op, present(node.outputs), label, **(literals if is_old else {}))
        for parameter, value in () if is_old else literals.items():
            op.inputs[parameter].arguments.add(value=value)
        for parameter, x in zip(node.input_names or (), present(node.inputs), strict=True):
            op.inputs[parameter].arguments.add(name=self._names.of(x))
        for graph in node.subgraphs:
            inner = op.blocks.add()
            for carried in graph.inputs:
                inner.inputs.add(name=self._name(carried, "carried"), type=_type(carried))
            for step in graph.nodes:
                self._write(step, inner)
            inner.outputs.extend(map(self._names.of, graph.outputs))

    def _value(self, value: Packed) -> dict[str, Any]:
        kind, array = value.kind, value.stored.array
        fits_blob = kind.blob_code and (kind.dtype.kind == "f" or kind.dtype.itemsize == 1 or self._ios >= 18)
        if not fits_blob or math.prod(value.shape) < _FEWEST_IN_BLOB:
            return immediate(value)
        key = (view_key(array), kind)  # views of one weight are stored once
        if key not in self._offsets:
            self._offsets[key] = self._offset
            self.weights.append(value)
            self._offset = next_offset(self._offset, len(value.stored))
        place = {"fileName": MODEL_PATH + WEIGHT_FILE, "offset": self._offsets[key]}
        return {"type": tensor_type(kind, value.shape), "blobFileValue": place}
