"""How each size in a decoder follows from the number of tokens, found by inferring its shapes at several lengths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convert.hub.adapt.decoder.roles import Roles
from convert.hub.interface import Sizes
from registry import Array, Unsupported
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import Shape, is_static
from translators.ir.graph import INT, DType, Graph, Node, Size, Value, present

SHORTEST_MEASURED = 8  # leaves room for lengths that differ in every way
_MOST_INDICES, _MOST_NUMBERS = 2**20, 64  # of a larger constant only the shape matters here


class Obstacle(Exception):
    """A node that keeps a decoder from having a cache of a fixed length."""

    def __init__(self, node: Node[Value], reason: object) -> None:
        super().__init__(f"node {node.origin[1]!r} ({node.origin[0]}): {reason}")


class Lengths(NamedTuple):
    past: int
    new: int
    other: int  # of every other dynamic axis, such as an encoder's


SHORT_PROMPT = Lengths(2, 3, 5)


@dataclass(frozen=True)
class Extent:
    """A multiple of the past tokens, plus a multiple of the new ones, plus a fixed number."""

    past: int
    new: int
    fixed: int

    def at(self, past: Size, new: Size) -> Size:
        terms = [factor * count for factor, count in ((self.past, past), (self.new, new)) if factor]
        return sum(terms, self.fixed)

    def largest(self, capacity: int) -> int:
        corners = ((capacity - 1, 1), (0, capacity), (0, 1))
        return max(self.past * past + self.new * new for past, new in corners) + self.fixed


class Trial:
    """The graph at one set of lengths: every tensor's shape, and its values where they follow from the lengths."""

    def __init__(self, graph: Graph[Value], roles: Roles, others: Mapping[Value, Sizes], lengths: Lengths) -> None:
        self.lengths = lengths
        self.branches: dict[Node[Value], Graph[Value]] = {}
        self._g = OnnxBuilder()
        # Tensors of one type and shape are one variable, so that the builder infers only the first of equal layers.
        self._variables: dict[tuple[DType, Shape | None], Value] = {}
        self._found = self._inputs(roles, others)
        self._g.subgraph(lambda: self._walk(graph))

    def __getitem__(self, x: Value) -> Value:
        if x not in self._found:
            is_kept = x.const is not None and x.const.size <= (_MOST_INDICES if x.dtype == INT else _MOST_NUMBERS)
            self._found[x] = x if is_kept else self._variable(x.dtype, x.known_shape)
        return self._found[x]

    def _variable(self, dtype: DType, shape: Shape | None) -> Value:
        return self._variables.setdefault((dtype, shape), self._g.variable(dtype, shape))

    def _inputs(self, roles: Roles, others: Mapping[Value, Sizes]) -> dict[Value, Value]:
        past, new, other = self.lengths
        found = {roles.tokens: self._variable(roles.tokens.dtype, (1, new))}
        for x in roles.masks:
            found[x] = self._g.constant(np.ones((1, past + new), x.dtype))
        for x in roles.positions:
            positions = np.arange(past, past + new, dtype=x.dtype)
            found[x] = self._g.constant(np.broadcast_to(positions, [*leading_sizes(x), new]))
        for x, sizes in others.items():
            found[x] = self._variable(x.dtype, tuple(size if isinstance(size, int) else other for size in sizes))
        for cache in roles.caches:
            x, entries = cache.past, present(cache.append.inputs)[1]
            pairs = zip(x.shape, entries.known_shape or x.shape, strict=True)
            shape = [dim if isinstance(dim, int) else beside for dim, beside in pairs]
            shape[cache.axis] = past
            if x.rank > 3 and not isinstance(shape[0], int):  # at rank 3, the batch may be merged with the heads
                shape[0] = 1
            found[x] = self._variable(x.dtype, tuple(shape))
        return found

    def _walk(self, graph: Graph[Value]) -> list[Value]:
        for node in graph.nodes:
            self._g.origin = node.origin
            for y, result in zip(node.outputs, self._visit(node), strict=False):
                if y is not None:
                    is_known = result.const is not None or result.elements is not None
                    self._found[y] = result if is_known else self._variable(result.dtype, result.known_shape)
        return [self[y] for y in graph.outputs]

    def _visit(self, node: Node[Value]) -> Sequence[Value]:
        inputs = [x and self[x] for x in node.inputs]
        if node.op == "If" and (condition := present(inputs)[0].const) is not None:
            self.branches[node] = node.attributes["then_branch" if condition.item() else "else_branch"]
            return self._walk(self.branches[node])
        if node.subgraphs:
            raise Obstacle(node, "it is a loop, or a branch that depends on the data")
        if is_on_weights(node):
            return []
        try:
            if node.op == "GatherElements":  # the builder checks only a Gather's indices
                self._g.Gather(*present(inputs), **node.attributes)
            return self._g.multi(node.op, len(node.outputs), *inputs, **node.attributes)
        except Unsupported as error:
            past, new, _ = self.lengths
            raise Obstacle(node, f"with {past} past tokens and {new} new, {error}") from error


def leading_sizes(x: Value) -> list[int]:
    """Those before the last, for a batch of one."""
    return [dim if isinstance(dim, int) else 1 for dim in x.shape[:-1]]


def is_on_weights(node: Node[Value]) -> bool:
    """Whether it was left unfolded, as the expansion of packed weights is."""
    outputs = present(node.outputs)
    are_fixed = all(y.known_shape is not None and is_static(y.shape) for y in outputs)
    return are_fixed and not node.subgraphs and all(x.const is not None for x in present(node.inputs))


class Extents:
    """`capacity` is the most tokens in all. Unless it `takes_prompts`, the decoder gets one new token at a time."""

    def __init__(
        self, graph: Graph[Value], roles: Roles, others: Mapping[Value, Sizes], capacity: int, takes_prompts: bool
    ) -> None:
        self.capacity, self.takes_prompts = capacity, takes_prompts
        self.new = Extent(0, 1, 0) if takes_prompts else Extent(0, 0, 1)
        self.total = Extent(1, self.new.new, self.new.fixed)
        most = max(capacity, SHORTEST_MEASURED)
        lengths = [Lengths(most - 1, 1, 7), Lengths(1, 1, 7), Lengths(most // 2, 1, 7)]
        if takes_prompts:
            lengths += [SHORT_PROMPT, Lengths(most - 3, 3, 5), Lengths(1, most - 1, 11)]
        else:
            lengths += [Lengths(2, 1, 5)]
        self.trials = [Trial(graph, roles, others, each) for each in lengths]
        self.short = self.trials[3]  # at so few tokens, masks are folded to their values
        self.branches = self.trials[0].branches
        for node, branch in self.branches.items():
            if any(trial.branches.get(node) is not branch for trial in self.trials):
                raise Obstacle(node, "it takes another branch as the tokens grow in number")
        self._fits: dict[tuple[object, ...], Extent | None] = {}
        self._shapes: dict[Value, list[Extent | None]] = {}
        self._fit_all(graph)

    def _fit_all(self, graph: Graph[Value]) -> None:
        """A slice of a table that is too short shows here."""
        for node in graph.nodes:
            if node in self.branches:
                self._fit_all(self.branches[node])
            for y in present(node.outputs):
                self.of(y, node)

    def of(self, x: Value, node: Node[Value]) -> list[Extent | None]:
        """For each axis of a tensor that `node` reads or makes. None stands for a size that the past has no part in."""
        if x not in self._shapes:
            shapes = [trial[x].known_shape for trial in self.trials]
            if len({None if shape is None else len(shape) for shape in shapes}) > 1 or shapes[0] is None:
                raise Obstacle(node, "the rank of one of its tensors varies")
            self._shapes[x] = [self.fit(sizes, node) for sizes in zip(*filter(None, shapes), strict=True)]
        return self._shapes[x]

    def values(self, x: Value) -> list[Array | None]:
        return [trial[x].const for trial in self.trials]

    def fit(self, numbers: Sequence[object], node: Node[Value]) -> Extent | None:
        """`numbers` has one for each trial."""
        known = tuple(number for number in numbers if isinstance(number, int))
        if len(known) < len(self.trials):
            return None
        if known not in self._fits:
            self._fits[known] = self._line_through(known, node)
        return self._fits[known]

    def _line_through(self, numbers: Sequence[int], node: Node[Value]) -> Extent | None:
        lengths = [trial.lengths for trial in self.trials]
        past = (numbers[0] - numbers[1]) // (lengths[0].past - lengths[1].past)
        rest = [number - past * each.past for number, each in zip(numbers, lengths, strict=True)]
        new = (rest[3] - rest[1]) // (lengths[3].new - 1) if self.takes_prompts else 0
        extent = Extent(past, new, rest[1] - new)
        if all(extent.at(each.past, each.new) == number for number, each in zip(numbers, lengths, strict=True)):
            return extent
        by_the_rest = {(each.new, each.other, number) for number, each in zip(numbers, lengths, strict=True)}
        if len(by_the_rest) > len({(each.new, each.other) for each in lengths}):
            raise Obstacle(node, "one of its sizes does not keep step with the number of past tokens")
        return None
