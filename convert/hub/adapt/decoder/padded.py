"""A decoder's graph, emitted again with every axis that grows with the past padded to a fixed size.

A padded tensor starts with the source's entries, and has finite filler after them. Sizes that the graph uses as
numbers keep their true values, which are computed from the position. `padded_rules.py` keeps the filler out of results.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from convert.hub.adapt.decoder.extents import Extent, Extents, Obstacle, is_on_weights
from registry import Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Size, Value, present

# Returns the node's outputs, or None to have it copied.
Rule = Callable[["Padded", Node[Value]], Sequence[Value] | None]


class Padded:
    """`padded[x]` is the new tensor for one of the source. `past` and `new` count the tokens."""

    def __init__(self, g: OnnxBuilder, extents: Extents, computed: set[Value], past: Value, new: Size) -> None:
        self.g, self.extents, self.computed, self.past, self.new = g, extents, computed, past, new
        self.values: dict[Value, Value] = {}
        self.zero_filled: set[Value] = set()  # of the source's tensors
        self._node = Node[Value]("", [], [], {}, g.origin)

    def __getitem__(self, x: Value) -> Value:
        if x not in self.values:
            assert x.const is not None
            self.values[x] = replace(x, emitter=self.g) if x.const.size > 16 else self.g.constant(x.const)
        return self.values[x]

    def walk(self, graph: Graph[Value], rule: Rule) -> None:
        for node in graph.nodes:
            self._node, self.g.origin = node, node.origin
            if branch := self.extents.branches.get(node):
                self.walk(branch, rule)
                results: Sequence[Value] = [self[y] for y in branch.outputs]
            else:
                try:
                    results = rule(self, node) or self.copy(node)
                except Unsupported as error:
                    raise Obstacle(node, error) from error
            for y, result in zip(node.outputs, results, strict=False):
                if y is not None:
                    self._check(y, result)
                    self.values[y] = self.g.adopt(y.name, result) if y.name else result

    def copy(self, node: Node[Value], replaced: Mapping[int, object] | None = None) -> list[Value]:
        """`replaced` has other inputs, by their position."""
        inputs = [x and self[x] for x in node.inputs]
        if is_on_weights(node):
            outputs = [replace(y, emitter=self.g) for y in present(node.outputs)]
            self.g.attach(node.op, inputs, outputs, dict(node.attributes)).defaults = node.defaults
            return outputs
        operands = [(replaced or {}).get(position, x) for position, x in enumerate(inputs)]
        return self.g.multi(node.op, len(node.outputs), *operands, **node.attributes)

    def _check(self, y: Value, result: Value) -> None:
        for axis, extent in self.padded_axes(y).items():
            if result.known_shape is None or result.shape[axis] != self.held(extent):
                raise Obstacle(self._node, "its result has an axis that grows with the cache, and cannot be fixed")

    def shape(self, x: Value) -> list[Extent | None]:
        return self.extents.of(x, self._node)

    def padded_axes(self, x: Value) -> dict[int, Extent]:
        if x.const is not None:
            return {}
        return {axis: extent for axis, extent in enumerate(self.shape(x)) if extent and extent.past}

    def true(self, extent: Extent) -> Size:
        return extent.at(self.past, self.new)

    def held(self, extent: Extent) -> Size:
        """The size of an axis in the new graph."""
        return extent.largest(self.extents.capacity) if extent.past else self.true(extent)

    def is_filled(self, extent: Extent, axis: int, rank: int) -> Value:
        """True for the source's entries along a padded axis."""
        return self.g.along(self.g.Less(self.g.arange(self.held(extent)), self.true(extent)), axis, rank)

    def with_filler(self, x: Value, axes: Sequence[int], filler: float) -> Value:
        result = self[x]
        for axis, extent in self.padded_axes(x).items():
            if axis in axes:
                result = self.g.Where(self.is_filled(extent, axis, result.rank), result, filler)
        return result
