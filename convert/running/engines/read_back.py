"""Any model through our own reader, and then on onnxruntime."""

import gc
import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from convert.formats.onnx.model import OnnxModel
from convert.formats.onnx.opset import at_opset
from convert.formats.onnx.target import default_opset
from convert.formats.onnx.writer import write_model
from convert.hub.adapt.cuts import load_part
from convert.hub.interface import Metadata, Port
from convert.hub.model import Imported, Request
from convert.hub.outline import size_on_disk
from convert.options.values import as_names
from convert.refusals import raise_problems
from convert.running.engines.base import Arrays, CannotRun, Rejected, RunFailed, as_array, port_of
from convert.running.engines.draws import draws, seed_draws
from convert.running.engines.onnxruntime import Session
from convert.running.engines.rounding import Rounding
from convert.running.inputs.fixed import with_fixed_inputs
from convert.running.model_file import ModelFile
from registry import Array, ConversionError, Invalid, RefusedError, Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.dims import is_static
from translators.ir.graph import FLOAT, Graph, Value, present
from translators.ir.lineage import nodes_behind

Measure = Callable[[OnnxBuilder, Value], Value]

_MOST_BYTES_UNCOLLECTED = 8 << 20


def _itself(_: OnnxBuilder, x: Value) -> Value:
    return x


def _peak(g: OnnxBuilder, x: Value) -> Value:
    size = g.Abs(g.cast(x, FLOAT))
    return g.ReduceMax(g.Where(g.Less(size, np.inf), size, 0), keepdims=0)


def _has_nan(g: OnnxBuilder, x: Value) -> Value:
    if x.dtype.kind != "f":
        return g.value(0.0)
    return g.ReduceMax(g.cast(g.IsNaN(x), FLOAT), keepdims=0)


def _tap(g: OnnxBuilder, whole: Imported, wanted: Sequence[str], measure: Measure) -> tuple[Graph[Value], list[str]]:
    """The graph with those of `wanted` as its outputs that it can compute, and their names."""
    results = dict(zip(whole.output_names, whole.graph.outputs, strict=True))
    live = {*whole.graph.inputs, *(y for node in whole.graph.nodes for y in node.outputs)}
    tensors = {name: y for name, y in g.tensors.items() if y in live or y.const is not None} | results
    values = {name: tensors[name] for name in wanted if name in tensors}
    _raise_failures(whole.graph, [y for name, y in values.items() if y.guessed and name in results])
    found = [name for name, y in values.items() if not y.guessed]
    taps = {}
    for name in found:
        g.origin = ("tap", name)
        taps[values[name]] = g.subgraph(lambda x: [measure(g, x)], [values[name]])
    # Each is measured as soon as it is made, so that the runtime need not hold it until the end.
    made = {y for node in whole.graph.nodes for y in node.outputs}
    nodes = [node for y, tap in taps.items() if y not in made for node in tap.nodes]
    for node in whole.graph.nodes:
        nodes.append(node)
        for y in present(node.outputs):
            if y in taps:
                nodes += taps[y].nodes
    outputs = [taps[values[name]].outputs[0] for name in found]
    return remove_dead_code(Graph(whole.graph.inputs, nodes, outputs)), found


def _raise_failures(graph: Graph[Value], outputs: Sequence[Value]) -> None:
    behind = Graph([], nodes_behind(graph, outputs), outputs)
    problems = [node.problem for node in behind.all_nodes() if node.problem]
    try:
        raise_problems(behind)
    except RefusedError as error:
        first = error.refusals[0]
        kind = RunFailed if isinstance(problems[0], Invalid) else CannotRun
        raise kind(f"node {first.node!r} ({first.operator}): {first.reason}") from error


def _with_fed_tensors(g: OnnxBuilder, graph: Graph[Value], names: Sequence[str]) -> dict[str, Value]:
    """New inputs, which the nodes read in place of those tensors. The graph's outputs stay as they are computed."""
    fed = {g.tensors[name]: name for name in names if name in g.tensors and g.tensors[name].const is None}
    new: dict[Value | None, Value] = {x: g.variable(x.dtype, x.known_shape, name) for x, name in fed.items()}
    for node in graph.all_nodes():
        node.inputs = [new.get(x, x) for x in node.inputs]
    return {name: new[x] for x, name in fed.items()}


class _WithExternalWeights(OnnxModel):
    """The runtime maps external data, and would copy any other."""

    is_large = True


class ReadBack:
    """`rounding` makes it lose what a narrower type would. A run `for_comparison` draws the same numbers each time."""

    name = "read-back"

    def __init__(self, file: ModelFile, rounding: Rounding | None = None, for_comparison: bool = False) -> None:
        self._file, self._rounding, self._for_comparison = file, rounding, for_comparison
        self._last: tuple[Hashable, list[str], Session | None] | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def interface(self) -> tuple[list[Port], list[str]]:
        outline = self._file.outline
        if reading := self._file.try_reading():
            inputs = [replace(x, default=0) if x.role == "state" else x for x in reading.imported.inputs]
            return inputs, reading.imported.output_names
        dtypes = self._file.options.input_dtypes or {}
        ports = (replace(x, dtype=np.dtype(dtypes.get(x.name, x.dtype))) for x in map(port_of, outline.inputs))
        return list(ports), [feature.name for feature in outline.outputs]

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        return self._run(feeds, wanted, _itself)

    def peaks(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> dict[str, float]:
        """The largest finite magnitude in each tensor, without holding the tensors."""
        return {name: float(peak) for name, peak in self._run(feeds, wanted, _peak).items()}

    def with_nans(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> set[str]:
        """Those of the tensors that hold a NaN."""
        return {name for name, found in self._run(feeds, wanted, _has_nan).items() if found > 0}

    def close(self) -> None:
        self._last = None
        if self._folder:
            self._folder.cleanup()
            self._folder = None

    def _edit(self, _g: OnnxBuilder, _graph: Graph[Value], _fed: Mapping[str, Value]) -> dict[str, Value]:
        """For a subclass that changes the graph before it runs. Returns the inputs that it adds."""
        return {}

    def _run(self, feeds: Mapping[str, Array], wanted: Sequence[str], measure: Measure) -> Arrays:
        feeds = with_fixed_inputs(self._file, feeds)
        key = (tuple((name, array.shape) for name, array in feeds.items()), tuple(wanted), measure)
        if self._last is None or self._last[0] != key:
            self.close()
            self._last = key, *self._open(feeds, wanted, measure)
        _, names, session = self._last
        results = session.run(feeds) if session else []
        return {name: as_array(y, self._file.outline.labels) for name, y in zip(names, results, strict=True)}

    def _open(
        self, feeds: Mapping[str, Array], wanted: Sequence[str], measure: Measure
    ) -> tuple[list[str], Session | None]:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        path = Path(self._folder.name, "read-back.onnx")
        try:
            found, has_draws = self._write(path, feeds, wanted, measure)
        except (RefusedError, Unsupported) as error:  # of the form in which it would run, not of the model
            raise CannotRun(str(error)) from error
        if not found:
            return [], None
        if size_on_disk(path.parent) > _MOST_BYTES_UNCOLLECTED:
            gc.collect()  # the graph holds the weights, and its nodes and values refer to each other
        try:
            return found, Session(path, restarts=has_draws and self._for_comparison)
        except Rejected as error:  # of what our reader made, which says nothing about the file
            raise CannotRun(str(error)) from error

    def _write(
        self, path: Path, feeds: Mapping[str, Array], wanted: Sequence[str], measure: Measure
    ) -> tuple[list[str], bool]:
        """Returns the names of its outputs, and whether it draws random numbers."""
        g = OnnxBuilder()
        whole = self._load(g, feeds)
        if self._for_comparison:
            seed_draws(Graph([], nodes_behind(whole.graph, whole.graph.outputs), []))
        graph, found = _tap(g, whole, wanted, measure)
        if not found:
            return [], False
        own = {port.name for port in whole.inputs}
        added = _with_fed_tensors(g, graph, [name for name in feeds if name not in own])
        if added:
            graph = remove_dead_code(graph)
        added |= self._edit(g, graph, added)
        graph.inputs = [*graph.inputs, *added.values()]
        graph, opset = at_opset(g, graph, default_opset(self._file.source), may_rise=True)
        inputs = [*whole.inputs, *(Port.of(name, x) for name, x in added.items())]
        taps = [Port.of(f"tap {name}", y) for name, y in zip(found, graph.outputs, strict=True)]
        model = write_model(graph, opset, inputs, taps, Metadata())
        _WithExternalWeights(model.outline, model.weights).save(path)
        return found, any(map(draws, graph.nodes))

    def _load(self, g: OnnxBuilder, feeds: Mapping[str, Array]) -> Imported:
        """Loads the model at the sizes of the feeds, so that no layer lacks a size that it needs."""
        options = self._file.options
        ports, _ = self.interface()
        pinned = {port.name for port in ports if port.sizes is None or port.declared or not is_static(port.sizes)}
        pinned.update(options.input_shapes or ())
        shapes = {name: x.shape for name, x in feeds.items() if name in pinned and x.size and x.ndim}
        dtypes = {name: np.dtype(kind) for name, kind in (options.input_dtypes or {}).items()}
        cuts = as_names(options.inputs, "inputs"), as_names(options.outputs, "outputs")
        source = self._rounding(self._file) if self._rounding else self._file.source
        try:
            return load_part(g, source, Request(shapes, dtypes, options.function), *cuts)
        except ConversionError as error:
            raise CannotRun(str(error)) from error
