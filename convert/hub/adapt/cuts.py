"""A model cut at named tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from convert.hub.adapt import text
from convert.hub.interface import Port, Sizes, check_names, shape_flag
from convert.hub.model import Imported, Loadable, Request
from registry import ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.builders.onnx.sequences import TensorSequence
from translators.ir.dead_code import sweep
from translators.ir.dims import Dim
from translators.ir.graph import Value
from translators.ir.lineage import nodes_behind, reads
from translators.ir.opaque import Opaque


def load_part(
    g: OnnxBuilder, source: Loadable, request: Request, inputs: Sequence[str], outputs: Sequence[str]
) -> Imported:
    """Loads the part from `inputs` to `outputs`. Either may be empty. The model's own inputs stay while needed."""
    if not inputs and not outputs:
        return _with_tensor_outputs(source.load(g, request))
    inner = _inner_tensors(source, request, inputs)
    starts = _Starts(g, request)
    g.replacements = {name: partial(starts.replace, name) for name in inner}
    try:
        model = source.load(g, _without(request, inner))
    finally:
        g.replacements = {}
    tensors = {**g.tensors, **dict(zip(model.output_names, model.graph.outputs, strict=True))}
    check_names(inner, g.tensors, "tensor")
    check_names(outputs, tensors, "tensor")
    ends = list(outputs) or model.output_names
    if request.keeps_roles:  # a state goes on being updated for as long as it is read
        states = {port.name for port in model.outputs if port.role == "state"}
        ends = [name for name in ends if name not in states]
        ends += _needed_states(model, [tensors[name] for name in ends])
    _end_at(model, {name: tensors[name] for name in ends})
    candidates = {port.name: (port, x) for port, x in zip(model.inputs, model.graph.inputs, strict=True)} | starts.found
    used = sweep(model.graph)
    for name in inputs:
        if candidates[name][1] not in used:
            raise ConversionError(f"no output depends on {name!r}, so it cannot be an input")
    kept = [candidates[name] for name in dict.fromkeys([*inputs, *candidates]) if candidates[name][1] in used]
    model.inputs = [port for port, _ in kept]
    model.graph.inputs = [x for _, x in kept]
    return _with_tensor_outputs(model)


def _with_tensor_outputs(model: Imported) -> Imported:
    for name, y in zip(model.output_names, model.graph.outputs, strict=True):
        if isinstance(y, TensorSequence):
            raise ConversionError(
                f"output {name!r} is a sequence of tensors, and an output must be one tensor; "
                "join them with ConcatFromSequence, or name the tensors themselves with --outputs"
            )
    return model


def _inner_tensors(source: Loadable, request: Request, names: Sequence[str]) -> list[str]:
    """Returns those of `names` that are not the model's own inputs."""
    if not names:
        return []
    try:
        model = source.load(OnnxBuilder(), _without(request, names))
    except ConversionError:  # one of `names` may be an input that needs its shape
        model = source.load(OnnxBuilder(), request)
    own = {port.name for port in model.inputs}
    return [name for name in names if name not in own]


def _without(request: Request, names: Sequence[str]) -> Request:
    """Returns the request without the shapes and types of these tensors."""
    shapes = {name: sizes for name, sizes in request.input_shapes.items() if name not in names}
    dtypes = {name: dtype for name, dtype in request.input_dtypes.items() if name not in names}
    return replace(request, input_shapes=shapes, input_dtypes=dtypes)


def _end_at(model: Imported, outputs: Mapping[str, Value]) -> None:
    own = dict(zip(model.output_names, model.outputs, strict=True))
    model.outputs = [own.get(name) or Port.of(name, y) for name, y in outputs.items()]
    model.graph.outputs = list(outputs.values())
    if not model.classifier:
        model.outputs = [port.as_tensor() if port.role == "probabilities" else port for port in model.outputs]


def _needed_states(model: Imported, outputs: Sequence[Value]) -> list[str]:
    """The names of the updates of those states that the outputs depend on, directly or through another update."""
    states = [x for port, x in zip(model.inputs, model.graph.inputs, strict=True) if port.role == "state"]
    updates = [(port, y) for port, y in zip(model.outputs, model.graph.outputs, strict=True) if port.role == "state"]
    needed: dict[str, Value] = {}
    while True:
        ends = [*outputs, *needed.values()]
        read = {*ends, *(x for node in nodes_behind(model.graph, ends) for x in reads(node))}
        found = {port.name: y for x, (port, y) in zip(states, updates, strict=True) if x in read}
        if len(found) == len(needed):
            return list(found)
        needed = found


class _Starts:
    """New inputs, each like the tensor that it replaces."""

    def __init__(self, g: OnnxBuilder, request: Request) -> None:
        self._g, self._request = g, request
        self._symbols: dict[Dim, str] = {}
        self.found: dict[str, tuple[Port, Value]] = {}

    def replace(self, name: str, old: Value) -> Value:
        if name in self.found:
            raise ConversionError(f"{name!r} is written more than once, so the model cannot start there")
        given = self._request.input_shapes.get(name)
        port = Port(name, self._request.input_dtypes.get(name, old.dtype), self._sizes(old))
        if port.sizes is None and given is None:
            raise ConversionError(f"the shape of {name!r} is not known; give it with {shape_flag(name)}")
        if given is not None:
            # What came before the cut no longer fixes its sizes.
            port = replace(port, sizes=port.sizes and ("",) * len(port.sizes)).pinned(tuple(given))
        if port.dtype != old.dtype and not old.guessed:
            raise ConversionError(f"{name!r} has the type {old.dtype}, not {port.dtype}")
        self.found[name] = port, self._g.variable(port.dtype, port.symbolic_shape(), name)
        return self.found[name][1]

    def _sizes(self, x: Value) -> Sizes | None:
        if x.known_shape is None or (x.guessed and not _is_declared(x)):
            return None
        names = self._symbols
        return tuple(dim if isinstance(dim, int) else names.setdefault(dim, f"size_{len(names)}") for dim in x.shape)


def _is_declared(x: Value) -> bool:
    """Whether the node that makes it states its shape, whatever it reads."""
    return x.producer is not None and (isinstance(x.producer.problem, Opaque) or x.producer.op == text.COUNTER)
