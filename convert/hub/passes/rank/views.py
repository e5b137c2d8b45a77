"""Wide tensors as views of narrower ones that have the same elements in the same order."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Node, Size, Value
from translators.ir.match import made_by


class _View(NamedTuple):
    data: Value
    sizes: tuple[Size, ...]


class Views:
    """A rule makes a wide tensor only with `reshape`, and reads one only with `reshape` and `sizes`.

    Both look behind the Reshape that made it, which is therefore dead code once all its readers are rewritten.
    """

    def __init__(self, g: OnnxBuilder, max_rank: int) -> None:
        self.g, self.max_rank = g, max_rank
        self._views: dict[Value, _View] = {}

    def is_wide(self, x: Value) -> bool:
        return len(x.known_shape or ()) > self.max_rank

    def sizes(self, x: Value) -> list[Size]:
        return list(self._views[x].sizes) if x in self._views else self.g.dims(x)

    def data(self, x: Value) -> Value:
        """The elements of `x`, in any shape within the limit."""
        if x in self._views:
            return self._views[x].data
        return self.g.Reshape(x, [-1]) if self.is_wide(x) else x

    def reshape(self, x: Value, sizes: Sequence[Size]) -> Value:
        data = self.data(x)
        y = self.g.Reshape(data, list(sizes), allowzero=1)
        if self.is_wide(y) and made_by(y, "Reshape"):
            self.note(y, data, sizes)
        return y

    def note(self, y: Value, data: Value, sizes: Sequence[Size]) -> None:
        """Records that the wide `y` is `data` with these sizes."""
        self._views.setdefault(y, _View(data, tuple(sizes)))

    def count(self, sizes: Iterable[Size]) -> Size:
        """The product. Fixed sizes go first, so that they cost one multiplication together."""
        return self.g.count(sorted(sizes, key=lambda size: isinstance(size, Value)))

    def merged(self, x: Value, groups: Iterable[Iterable[int]]) -> Value:
        """`x` with one axis for each group of neighbouring axes."""
        sizes = self.sizes(x)
        return self.reshape(x, [self.count(sizes[axis] for axis in group) for group in groups])

    def around(self, x: Value, axis: int) -> tuple[Value, int]:
        """`x` with the axes before `axis` merged, and those after it. Also returns where `axis` now is."""
        groups = [range(axis), [axis], range(axis + 1, x.rank)]
        return self.merged(x, [group for group in groups if group]), min(axis, 1)

    def restored(self, y: Value, like: Value, axis: int) -> Value:
        """Undoes `around(like, axis)` on a result `y`, whose size along that axis may differ."""
        sizes = self.sizes(like)
        sizes[axis] = self.g.dim(y, min(axis, 1))
        return self.reshape(y, sizes)

    def entries(self, vector: Value) -> list[Size]:
        """The entries of a vector of sizes or bounds."""
        items = [self.g.cast(self.g.Gather(vector, index), INT) for index in range(vector.size(0))]
        return [item if item.const is None else int(item.const) for item in items]


# Emits a node's outputs without computing a wide tensor. It returns None for a form that it does not take.
Rule = Callable[[Views, Node[Value]], Sequence[Value] | None]


def identity(size: Size) -> Hashable:
    """Equal for two sizes only if they are equal in every run."""
    if isinstance(size, Value) and size.elements is not None and size.elements.item() is not None:
        return size.elements.item()
    return size


def runs(labels: Sequence[Hashable]) -> list[list[int]]:
    """Positions, grouped where neighbours have equal labels. One that is labelled None joins a neighbour's group."""
    current = next((label for label in labels if label is not None), None)
    filled = []
    for label in labels:
        current = current if label is None else label
        filled.append(current)
    return [list(run) for _, run in itertools.groupby(range(len(filled)), filled.__getitem__)]
