"""How far rounding alone moves a source's results. It is measured on the source, so no fault can pass for it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from convert.hub.model import FEWEST_COMPRESSED
from convert.hub.outline import FEWEST_WEIGHTS
from convert.running.engines.base import Arrays
from convert.running.engines.read_back import ReadBack
from convert.running.model_file import ModelFile
from convert.verification.comparing import differing, distances, is_discrete
from convert.verification.jumps import READ_ONLY_SIZES, Jump, is_float, jump_of, jumping_inputs, varying_values
from convert.verification.links import OutputLink
from convert.verification.tolerance import Tolerance
from registry import Array
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Graph, Node, Value, present
from translators.ir.large_arrays import blocks
from translators.ir.lineage import reads
from translators.ir.match import RESHAPES

RUNS = 2, 6  # of the rounded source; the few explain most differences
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly between whole numbers
# In roundings: how far a value may be off at a jump, when it is the target's own and when it is not.
_OWN_NUDGE, _DEEP_NUDGE = 2, 16
_FEWEST_IN_A_LARGE_WEIGHT = 1 << 18
_TIE_BREAK = 2**-21
_LEAST_MASK, _LEAST_STEP = 1e4, 1e-30
# They only move or pick values, so they round nothing.
_EXACT = RESHAPES | {"Abs", "Concat", "Expand", "Gather", "GatherElements", "GatherND", "Max", "MaxPool", "Min", "Neg"}
_EXACT |= {"Pad", "ReduceMax", "ReduceMin", "Relu", "Slice", "Split", "Tile", "TopK", "Transpose", "Where"}
_ARITHMETIC = {"Add", "Div", "Mul", "Sub"}


@dataclass(frozen=True)
class _Setting:
    """The inputs that choose how one run rounds. With the defaults it does not."""

    phase: float = 1.0  # moves the grid of representable numbers
    splitter: float = 1.0
    tilt: float = 0.0  # the direction in which values are pushed at a jump

    def feeds(self) -> Arrays:
        return {f"probe {name}": np.array(value, FLOAT) for name, value in vars(self).items()}


class Probe(ReadBack):
    """The source, with every result rounded anew in each of several runs. `image_biases` are as a `Bench` has them."""

    def __init__(self, file: ModelFile, tolerance: Tolerance, image_biases: Mapping[str, float] | None = None) -> None:
        super().__init__(file, for_comparison=True)
        self._tolerance, self._image_biases = tolerance, image_biases or {}

    def unrounded(self, feeds: Mapping[str, Array], tensors: Sequence[str]) -> Arrays:
        return self.run({**feeds, **_Setting().feeds()}, tensors)

    def spreads(self, feeds: Mapping[str, Array], links: Sequence[OutputLink], runs: int) -> Arrays:
        """The farthest that each value moved, by the link's name. It is infinite where the shape did not stay."""
        tensors = list(dict.fromkeys(link.tensor for link in links))
        exact = self.unrounded(feeds, tensors)
        links = [link for link in links if link.tensor in exact]
        spreads = {link.name: np.zeros(link.expected(exact[link.tensor]).shape, FLOAT) for link in links}
        for number in range(1, runs + 1):
            setting = _Setting(1 + number * _GOLDEN % 1, 2 ** (24 - self._tolerance.bits) + 1, (-1) ** number)
            rough = self.run({**feeds, **setting.feeds()}, tensors)
            for link in links:
                moved = _moved(link.expected(exact[link.tensor]), link.expected(rough[link.tensor]))
                with np.errstate(over="ignore"):
                    np.maximum(spreads[link.name], moved, out=spreads[link.name])
        return spreads

    def _edit(self, g: OnnxBuilder, graph: Graph[Value], fed: Mapping[str, Value]) -> dict[str, Value]:
        from_weights = _computed_from_weights(self._file.graph()) if self._tolerance.weight_bits else set()
        folded = {g.tensors[name] for name in from_weights if name in g.tensors}
        biases = {g.tensors[name]: bias for name, bias in self._image_biases.items() if name in g.tensors}
        rounder = _Rounder(g, self._tolerance, set(fed.values()), folded, biases)
        rounder.round_all(graph)
        return {f"probe {name}": getattr(rounder, name) for name in vars(_Setting())}


def _moved(exact: Array, rough: Array) -> Array:
    if exact.shape != rough.shape:
        return np.array(np.inf)
    return differing(exact, rough) if is_discrete(exact) else distances(exact, rough)


def _is_plain_weight(array: Array) -> bool:
    """Neither a mask nor a table of whole numbers, so that it can be rounded with less work."""
    return all(np.abs(block).max() < _LEAST_MASK and (block.flat[:64] % 1).any() for block in blocks(array))


def _may_be_compressed(array: Array | None) -> bool:
    return array is not None and array.dtype.kind == "f" and array.ndim > 1 and array.size >= FEWEST_COMPRESSED


def _computed_from_weights(graph: Graph[str]) -> set[str]:
    """The tensors that hold values of a weight that may be compressed, or what is computed from those."""
    weights = {name for name, array in graph.constants.items() if _may_be_compressed(array)}
    found = set[str]()
    for node in graph.nodes:
        if node.op not in READ_ONLY_SIZES and any(name in weights or name in found for name in reads(node)):
            found.update(present(node.outputs))
    return found


def _channel_axis(node: Node[Value], weight: Value) -> int | None:
    """The axis of a weight along which the node's results differ."""
    if node.op == "Gemm":
        return 0 if node.attributes.get("transB") else 1
    return {"Conv": 0, "Gather": 0, "ConvTranspose": 1, "MatMul": weight.rank - 1}.get(node.op)


class _Rounder:
    """`fed` are tensors whose values are the target's own, and so are rounded already.

    A constant among those `from_weights` may be folded here, where the target looks it up in a compressed table.
    """

    def __init__(
        self,
        g: OnnxBuilder,
        tolerance: Tolerance,
        fed: set[Value],
        from_weights: set[Value],
        image_biases: Mapping[Value, float],
    ) -> None:
        self._g, self._tolerance, self._fed, self._from_weights = g, tolerance, fed, from_weights
        self._image_biases = image_biases
        self.phase, self.splitter, self.tilt = (g.variable(FLOAT, ()) for _ in range(3))
        self._rounded: dict[Value, Value] = {}
        self._settled = set(fed)  # nothing between the fed tensors and these has rounded
        self._varying: set[Value] = set()
        self._given: set[Value] = set()  # the inputs, and their rearrangements, where both models have the same numbers

    def round_all(self, graph: Graph[Value]) -> None:
        # What is looked up in a compressed table is rounded, even if it depends on no input.
        looked_up = [y for node in graph.nodes if self._has_compressed_layer(node) for y in present(node.outputs)]
        self._varying = varying_values(Graph([*graph.inputs, *self._fed, *looked_up], graph.nodes, []))
        if self._tolerance.is_float32:
            self._given = set(graph.inputs)
        rounded = self._g.subgraph(lambda: self._emit(graph, is_main=True))
        graph.nodes, graph.outputs = rounded.nodes, rounded.outputs

    def _has_compressed_layer(self, node: Node[Value]) -> bool:
        weights = (x for x in present(node.inputs) if _may_be_compressed(x.const))
        return bool(self._tolerance.weight_bits) and any(_channel_axis(node, x) is not None for x in weights)

    def _emit(self, graph: Graph[Value], is_main: bool) -> list[Value]:
        g = self._g
        for x in graph.inputs:
            if x in self._varying and x not in self._given and is_float(x):
                g.origin = ("input", x.name)
                # A pixel that its bias cancels is near zero, and has the rounding of the larger numbers.
                shift = 2 * self._image_biases.get(x, 0.0)
                self._rounded[x] = self._round(x + shift) - shift
        for node in graph.nodes:
            g.origin = ("rounding", node.origin[1])  # each its own, as the builder limits what one origin may emit
            self._visit(node, is_main)
        return [self._rounded.get(y, y) for y in graph.outputs]

    def _visit(self, node: Node[Value], is_main: bool) -> None:
        g, inputs = self._g, present(node.inputs)
        varies = not is_main or not self._varying.isdisjoint(node.outputs)
        read = {x: self._read(node, x) for x in inputs} if varies else {}
        if kind := jump_of(node):
            jumping = [x for x in jumping_inputs(node, self._varying) if x not in self._given]
            if kind is not Jump.CHOICE:  # two sides of a comparison would move together
                del jumping[1:]
            for x in jumping:
                read[x] = self._nudge(read[x], kind, x in self._settled)
        if node.op in _EXACT and all(x in self._settled or x not in self._varying for x in inputs):
            self._settled.update(present(node.outputs))
        if node.op in _EXACT and all(x in self._given or x not in self._varying for x in inputs):
            self._given.update(present(node.outputs))
        node.inputs = [read.get(x, x) if x else None for x in node.inputs]
        for inner in node.subgraphs:
            rounded = g.subgraph(lambda inner=inner: self._emit(inner, is_main=False))
            inner.nodes, inner.outputs = rounded.nodes, rounded.outputs
        g.record(node)
        if varies and node.op not in _EXACT:
            self._varying.update(present(node.outputs))
            self._rounded |= {y: self._round(y) for y in present(node.outputs) if is_float(y)}

    def _read(self, node: Node[Value], x: Value) -> Value:
        if x in self._given and x in self._varying and is_float(x) and node.op not in _EXACT and not jump_of(node):
            return self._round(x)  # this stands for the rounding of the sums inside the node
        if x.const is None or not is_float(x) or self._tolerance.is_float32:
            return self._rounded.get(x, x)
        if self._tolerance.weight_bits and (_may_be_compressed(x.const) or x in self._from_weights):
            return self._coarse(node, x, self._tolerance.weight_bits)
        is_setting = x.const.size < FEWEST_WEIGHTS and node.op not in _ARITHMETIC
        if is_setting or node.op in ("Resize", "Equal"):
            return x
        return self._round(
            x, has_whole_numbers=x.const.size < _FEWEST_IN_A_LARGE_WEIGHT or not _is_plain_weight(x.const)
        )

    def _round(self, x: Value, has_whole_numbers: bool = True) -> Value:
        """Veltkamp's splitting keeps the leading bits. Whole numbers stay: they count, index or mask."""
        g, value = self._g, self._g.cast(x, FLOAT)
        moved = value * self.phase
        split = moved * self.splitter
        rounded = (split - (split - moved)) / self.phase
        return g.cast(self._unless_whole(value, rounded) if has_whole_numbers else rounded, x.dtype)

    def _unless_whole(self, value: Value, changed: Value) -> Value:
        g = self._g
        return g.Where(g.Equal(g.Floor(self._at_run_time(value)), value), value, changed)

    def _coarse(self, node: Node[Value], x: Value, bits: int) -> Value:
        """Evenly spaced levels for each channel, or for the whole tensor where it has one palette."""
        g = self._g
        value = self._at_run_time(g.cast(x, FLOAT))
        channel = None if self._tolerance.is_palette else _channel_axis(node, x)
        weights = g.Where(g.Less(g.Abs(value), _LEAST_MASK), value, 0.0)
        peaks = g.ReduceMax(g.Abs(weights), [axis for axis in range(x.rank) if axis != channel], keepdims=1)
        steps = peaks / max(2 ** (bits - 1) - 1, 1) + _LEAST_STEP
        levels = weights / steps + self.phase
        return g.cast(value + (g.Round(levels) - levels) * (steps * g.Abs(self.tilt)), x.dtype)

    def _at_run_time(self, value: Value) -> Value:
        """The builder would fold what is computed from a weight, and hold a copy of it."""
        return value if value.const is None else value * (self.phase / self.phase)

    def _nudge(self, x: Value, kind: Jump, is_settled: bool) -> Value:
        """Rounding seldom happens to cross an edge, so the value is pushed as far as rounding could take it."""
        if kind is Jump.EQUALITY:
            return x
        g, value, rounding = self._g, self._g.cast(x, FLOAT), 2.0**-self._tolerance.bits
        if is_settled or kind is Jump.QUANTIZER:
            reach = g.Abs(value) * (_TIE_BREAK if kind is Jump.CHOICE else _OWN_NUDGE * rounding)
        else:
            sizes = g.Where(g.Equal(g.Floor(value), value), 0.0, g.Abs(value))
            reach = (sizes + g.ReduceMean(sizes, keepdims=0)) * (_DEEP_NUDGE * rounding)
        if kind is Jump.CHOICE:  # each in a direction of its own
            places = g.cast(g.Range(np.array(1, INT), g.Size(value) + 1, 1), FLOAT)
            reach *= g.Reshape(g.Sin(places * places * self.phase), g.Shape(value))
        return g.cast(self._unless_whole(value, value + reach * self.tilt), x.dtype)
