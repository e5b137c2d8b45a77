"""Rewriting of tensors above a target's rank limit, as pixel shuffles and window partitions make them.

Each such tensor is tracked as one of lower rank with the same elements in the same order, and operators on it work
with neighbouring axes merged. Where that fails the original nodes stay, and the target refuses them by name.
"""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from convert.hub.passes.rewrite import rewrite
from translators.analysis.schema import ELEMENTWISE, REDUCTIONS
from translators.analysis.simplify import permutation
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import INT, Graph, Node, Size, Value, padded, present


@dataclass
class Flat:
    """A tensor of shape `sizes`, held in `data` under any shape."""

    data: Value
    sizes: list[Size]


def reduce_rank(g: OnnxBuilder, graph: Graph[Value], max_rank: int) -> Graph[Value]:
    return rewrite(g, graph, _Reducer(g, max_rank).rewrite)


def _runs(labels: Sequence[Hashable]) -> list[list[int]]:
    """Positions, grouped where neighbours have equal labels."""
    return [list(run) for _, run in itertools.groupby(range(len(labels)), labels.__getitem__)]


class _Reducer:
    def __init__(self, g: OnnxBuilder, max_rank: int) -> None:
        self.g, self.max_rank = g, max_rank
        self.flats: dict[Value, Flat] = {}
        self.rules: dict[str, Callable[[Node[Value], list[Value], Value], Flat | None]] = {
            **dict.fromkeys(ELEMENTWISE, self._elementwise),
            **dict.fromkeys(REDUCTIONS, self._reduction),
            **dict.fromkeys(("Squeeze", "Unsqueeze"), self._unit_axes),
            "Concat": self._concat,
            "Expand": self._expand,
            "Flatten": self._flatten,
            "Reshape": self._reshape,
            "Shape": self._shape,
            "Slice": self._slice,
            "Transpose": self._transpose,
        }

    def rewrite(self, node: Node[Value]) -> list[Value] | None:
        inputs, outputs = present(node.inputs), present(node.outputs)
        tensors = inputs + outputs
        if max([len(x.known_shape or ()) for x in tensors], default=0) <= self.max_rank:
            return None
        if node.op not in self.rules or not outputs or any(x.known_shape is None or x.guessed for x in tensors):
            return None
        if any(self._too_wide(x) and x.const is None and x not in self.flats for x in inputs):
            return None
        if (flat := self.rules[node.op](node, inputs, outputs[0])) is None:
            return None
        flat.sizes = [
            dim if isinstance(dim, int) else size for dim, size in zip(outputs[0].shape, flat.sizes, strict=True)
        ]
        if self._too_wide(outputs[0]):
            self.flats[outputs[0]] = flat
            return None
        return [self._view(flat.data, flat.sizes)]

    def _too_wide(self, x: Value) -> bool:
        return x.rank > self.max_rank

    def _flat(self, x: Value) -> Flat:
        return self.flats.get(x) or Flat(x, self.g.dims(x))

    def _view(self, data: Value, sizes: Sequence[Size]) -> Value:
        return self.g.Reshape(data, list(sizes), allowzero=1)

    def _merged(self, flat: Flat, runs: Sequence[Sequence[int]]) -> Value:
        return self._view(flat.data, [self.g.count([flat.sizes[axis] for axis in run]) for run in runs])

    def _around(self, flat: Flat, axis: int) -> Value:
        """As [before, axis, after]."""
        return self._merged(flat, [range(axis), [axis], range(axis + 1, len(flat.sizes))])

    def _shape(self, node: Node[Value], inputs: list[Value], _: Value) -> Flat:
        sizes = self._flat(inputs[0]).sizes[node.attributes.get("start") : node.attributes.get("end")]
        return Flat(self.g.value(sizes, INT), [len(sizes)])

    def _unit_axes(self, _: Node[Value], inputs: list[Value], output: Value) -> Flat | None:
        flat = self._flat(inputs[0])
        kept = [size for size in flat.sizes if size != 1]
        if len(kept) != sum(dim != 1 for dim in output.shape):
            return None
        return Flat(flat.data, [1 if dim == 1 else kept.pop(0) for dim in output.shape])

    def _flatten(self, node: Node[Value], inputs: list[Value], _: Value) -> Flat:
        flat, axis = self._flat(inputs[0]), node.attributes.get("axis", 1)
        return Flat(flat.data, [self.g.count(flat.sizes[:axis]), self.g.count(flat.sizes[axis:])])

    def _reshape(self, node: Node[Value], inputs: list[Value], output: Value) -> Flat:
        g, flat = self.g, self._flat(inputs[0])
        sizes: list[Size] = []
        for axis, dim in enumerate(output.shape):
            size = dim if isinstance(dim, int) else g.Gather(inputs[1], axis)
            if isinstance(size, Value) and axis < len(flat.sizes) and not node.attributes.get("allowzero"):
                size = g.Where(g.Equal(size, 0), flat.sizes[axis], size)
            sizes.append(size)
        if is_static(sizes):
            return Flat(flat.data, sizes)
        rest = g.count(flat.sizes) // g.Abs(g.count(sizes))
        return Flat(flat.data, [s if isinstance(s, int) else g.Where(g.Equal(s, -1), rest, s) for s in sizes])

    def _transpose(self, node: Node[Value], inputs: list[Value], _: Value) -> Flat:
        g, flat = self.g, self._flat(inputs[0])
        perm = permutation(inputs[0], node.attributes.get("perm"))
        # Unit axes need no moving, and axes that stay neighbours move as one block.
        axes = [axis for axis in range(len(perm)) if flat.sizes[axis] != 1]
        moved = [axis for axis in perm if axis in axes]
        wanted = [[moved[i] for i in run] for run in _runs([axes.index(axis) - i for i, axis in enumerate(moved)])]
        blocks, data, placed = sorted(wanted), flat.data, 0
        while placed < len(wanted):
            head = [list(itertools.chain(*blocks[:placed]))] * bool(placed)
            if len(head) + len(blocks) - placed <= self.max_rank:
                order = [blocks.index(block) - placed + len(head) for block in wanted[placed:]]
                data = g.Transpose(
                    self._merged(Flat(data, flat.sizes), head + blocks[placed:]), perm=[0] * len(head) + order
                )
                break
            if (at := blocks.index(wanted[placed])) != placed:
                parts = (blocks[:placed], blocks[placed:at], blocks[at : at + 1], blocks[at + 1 :])
                view = self._merged(Flat(data, flat.sizes), [list(itertools.chain(*part)) for part in parts])
                data = g.Transpose(view, perm=[0, 2, 1, 3])
                blocks.insert(placed, blocks.pop(at))
            placed += 1
        return Flat(data, [flat.sizes[axis] for axis in perm])

    def _broadcast(self, flats: Sequence[Flat], output: Value) -> tuple[list[Flat], list[Size], list[list[int]]]:
        """The operands at the output's rank, the output's sizes, and the runs of axes that broadcast alike."""
        flats = [Flat(flat.data, [1] * (output.rank - len(flat.sizes)) + flat.sizes) for flat in flats]
        sizes: list[Size] = []
        labels: list[Hashable] = []
        for axis, dim in enumerate(output.shape):
            column = [flat.sizes[axis] for flat in flats]
            filled = list(dict.fromkeys(size for size in column if size != 1))
            sizes.append(dim if isinstance(dim, int) else self.g.Max(*filled))
            # Where sizes may differ, one could be 1 at run time, so the axis cannot be merged with another.
            label = axis if len(filled) > 1 else tuple(size == 1 for size in column)
            labels.append(labels[-1] if labels and not filled else label)
        return flats, sizes, _runs(labels)

    def _elementwise(self, node: Node[Value], inputs: list[Value], output: Value) -> Flat | None:
        flats, sizes, runs = self._broadcast([self._flat(x) for x in inputs], output)
        if len(runs) > self.max_rank:
            return None
        views = {x: self._merged(flat, runs) if x.rank else x for x, flat in zip(inputs, flats, strict=True)}
        return Flat(self.g.op(node.op, *(x and views[x] for x in node.inputs), **node.attributes), sizes)

    def _expand(self, _: Node[Value], inputs: list[Value], output: Value) -> Flat | None:
        g, target = self.g, inputs[1]
        entries = [g.Gather(target, i) for i in range(target.size(0))]
        wanted = Flat(target, [size if size.const is None else int(size.const) for size in entries])
        flats, sizes, runs = self._broadcast([self._flat(inputs[0]), wanted], output)
        if len(runs) > self.max_rank:
            return None
        return Flat(g.Expand(self._merged(flats[0], runs), [g.count([sizes[a] for a in run]) for run in runs]), sizes)

    def _reduction(self, node: Node[Value], inputs: list[Value], _: Value) -> Flat | None:
        x, flat = inputs[0], self._flat(inputs[0])
        if len(inputs) < 2 or inputs[1].const is None or not inputs[1].const.size:
            return None
        axes = {x.axis(axis) for axis in inputs[1].const.tolist()}
        runs = _runs([axis in axes for axis in range(x.rank)])
        if len(runs) > self.max_rank:
            return None
        data = self.g.op(node.op, self._merged(flat, runs), [i for i, run in enumerate(runs) if run[0] in axes])
        keep = node.attributes.get("keepdims", 1)
        return Flat(data, [1 if a in axes else size for a, size in enumerate(flat.sizes) if keep or a not in axes])

    def _concat(self, node: Node[Value], inputs: list[Value], output: Value) -> Flat:
        axis, flats = output.axis(node.attributes["axis"]), [self._flat(x) for x in inputs]
        data = self.g.Concat(*(self._around(flat, axis) for flat in flats), axis=1)
        return Flat(data, [*flats[0].sizes[:axis], self.g.dim(data, 1), *flats[0].sizes[axis + 1 :]])

    def _slice(self, node: Node[Value], inputs: list[Value], _: Value) -> Flat | None:
        g, flat = self.g, self._flat(inputs[0])
        x, starts, ends, axes, steps = padded(node.inputs, 5)
        if axes is not None and axes.const is None:
            return None
        for i, axis in enumerate(range(starts.size(0)) if axes is None else axes.const.tolist()):
            axis = x.axis(axis)
            start, end, step = (bound and g.cast(g.Gather(bound, [i]), INT) for bound in (starts, ends, steps))
            data = g.Slice(self._around(flat, axis), start, end, [1], step)
            flat = Flat(data, [*flat.sizes[:axis], g.dim(data, 1), *flat.sizes[axis + 1 :]])
        return flat
