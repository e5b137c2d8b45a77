"""A built ML Program as a package."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from convert.formats import coreml_description as described
from convert.formats.coreml_schema import Model
from convert.formats.files import PathLike
from convert.formats.mlpackage import MODEL_PATH, WEIGHT_FILE, write_package
from convert.formats.names import Names
from convert.formats.weight_blob import next_offset
from convert.interface import Metadata, Port
from convert.passes.dead_code import sweep
from registry import Array, ConversionError, Unsupported
from translators.builders.mil import HALF, INT32, MilBuilder
from translators.builders.mil_limits import SPECIFICATION_VERSIONS
from translators.builders.nn_limits import LARGEST_SAFE_DIMENSION
from translators.dims import is_static
from translators.graph import FLOAT, Graph, Node, Value, present
from translators.mil_types import BY_DTYPE
from translators.nn_weights import Message

_RESERVED = {
    *("any", "bool", "program", "func", "tensor", "list", "dict", "tuple", "true", "false", "string", "state", "bf16"),
    *(f"{kind}{bits}" for kind in ("fp", "int", "uint") for bits in (8, 16, 32, 64)),
} - {"fp8"}
_FIELDS = {"f": "floats", "i": "ints", "b": "bools", "O": "strings"}
_FEWEST_IN_BLOB = 10


class ProgramModel:
    """A converted model. `spec` is its Model proto, whose weights are written beside it by `save`."""

    def __init__(self, spec: Message, weights: Sequence[tuple[Array, np.dtype]], min_ios: int) -> None:
        self.spec, self._weights, self.min_ios = spec, weights, min_ios

    def save(self, path: PathLike) -> None:
        """Write a `.mlpackage` folder. A failure leaves an existing package as it was."""
        write_package(Path(path), self.spec, self._weights)


def legal_name(name: str) -> str:
    cleaned = re.sub(r"[^A-Za-z0-9_]", "_", name)
    if cleaned in _RESERVED:
        return f"{cleaned}_"
    return cleaned if re.match(r"[A-Za-z_]", cleaned) else f"var_{cleaned}"


def write_model(
    g: MilBuilder,
    graph: Graph[Value],
    inputs: Sequence[Port],
    default_shapes: Sequence[tuple[int, ...]],
    output_names: Sequence[str],
    metadata: Metadata,
) -> ProgramModel:
    """`graph` has the function's inputs, and the ONNX graph's values as its outputs."""
    spec = Model(specificationVersion=SPECIFICATION_VERSIONS[g.ios])
    results, variables = graph.outputs, _output_variables(g, graph, output_names)
    given = [*(port.name for port in inputs), *output_names]
    names = Names(name for name in given if legal_name(name) == name)
    # Names that are legal as they are come first, so that a cleaned one cannot take theirs.
    pairs = sorted(
        zip([*graph.inputs, *variables], given, strict=True), key=lambda pair: legal_name(pair[1]) != pair[1]
    )
    for value, name in pairs:
        if (chosen := names.assign(value, legal_name(name))) != name:
            g.warn(
                f"{name!r} is renamed {chosen!r}: an ML Program needs distinct names of letters, digits and underscores"
            )
    described.add_metadata(spec, metadata)
    for value, port, default in zip(graph.inputs, inputs, default_shapes, strict=True):
        largest = max(LARGEST_SAFE_DIMENSION, *default, 0)
        described.add_input(g, spec, names.of(value), port, default, largest)
        if not is_static(port.sizes or ()):
            g.warn(
                f"the dynamic sizes of input {port.name!r} may be 1 to {largest}: an ML Program needs an upper bound"
            )
    for result, value, name in zip(results, variables, output_names, strict=True):
        described.add_output(
            g, spec, names.of(value), result, metadata.output_descriptions.get(name, ""), is_static(value.shape)
        )

    graph.outputs = variables
    sweep(graph)
    spec.mlProgram.version = 1
    function, writer = spec.mlProgram.functions["main"], _BlockWriter(names, g.ios)
    function.opset = f"CoreML{spec.specificationVersion - 1}"
    for value in graph.inputs:
        _declare(function.inputs.add(name=names.of(value)).type, value)
    writer.write_main(graph, function.block_specializations[function.opset])
    return ProgramModel(spec, writer.weights, g.ios)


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


def _declare(declared: Message, value: Value) -> None:
    tensor = declared.tensorType
    tensor.dataType, tensor.rank = BY_DTYPE[value.dtype].number, value.rank
    for dim in value.shape:
        tensor.dimensions.add(**({"constant": {"size": dim}} if isinstance(dim, int) else {"unknown": {}}))


def _text(text: str) -> dict[str, Any]:
    return {
        "type": {"tensorType": {"dataType": "STRING"}},
        "immediateValue": {"tensor": {"strings": {"values": [text]}}},
    }


class _BlockWriter:
    def __init__(self, names: Names, ios: int) -> None:
        self._names, self._ios = names, ios
        self.weights: list[tuple[Array, np.dtype]] = []
        self._offset = next_offset(0, 0)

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
                        self._write_constant(x, x.const, self._name(x, f"{inner.origin[1]}_{parameter}"), block)
            self._write(node, block)
        block.outputs.extend(map(self._names.of, graph.outputs))

    def _add(self, block: Message, kind: str, outputs: Sequence[Value], label: str) -> Message:
        op = block.operations.add(type=kind)
        for value in outputs:
            _declare(op.outputs.add(name=self._name(value, label)).type, value)
        op.attributes["name"].MergeFrom(type(op.attributes["name"])(**_text(op.outputs[0].name)))
        return op

    def _write(self, node: Node[Value], block: Message) -> None:
        op = self._add(block, node.op, present(node.outputs), f"{node.origin[1]}_{node.op}")
        for parameter, x in zip(node.input_names or (), present(node.inputs), strict=True):
            op.inputs[parameter].arguments.add(name=self._names.of(x))
        for graph in node.subgraphs:
            inner = op.blocks.add()
            for value in graph.inputs:
                _declare(inner.inputs.add(name=self._name(value, "carried")).type, value)
            for step in graph.nodes:
                self._write(step, inner)
            inner.outputs.extend(map(self._names.of, graph.outputs))

    def _write_constant(self, x: Value, array: Array, name: str, block: Message) -> None:
        value = self._add(block, "const", [x], name).attributes["val"]
        _declare(value.type, x)
        if array.size >= _FEWEST_IN_BLOB and (x.dtype.kind == "f" or (x.dtype == INT32 and self._ios >= 18)):
            value.blobFileValue.fileName, value.blobFileValue.offset = MODEL_PATH + WEIGHT_FILE, self._offset
            self.weights.append((array, x.dtype))
            self._offset = next_offset(self._offset, array.size * x.dtype.itemsize)
        elif x.dtype == HALF:
            value.immediateValue.tensor.bytes.values = array.astype("<f2").tobytes()
        else:
            getattr(value.immediateValue.tensor, _FIELDS[x.dtype.kind]).values.extend(
                array.astype(x.dtype).ravel().tolist()
            )
