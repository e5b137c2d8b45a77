"""What is known of a graph's tensors in terms of the inputs' sizes, and one node's view of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convert.hub.sizes import formula as f
from convert.hub.sizes.conditions import Conditions
from convert.hub.sizes.formula import UNKNOWN, Term
from registry import Array
from translators.ir.dims import Dim
from translators.ir.graph import Node, Value, is_integer

MOST_ENTRIES = 64

Span = tuple[Term, Term]  # the least and the greatest of a tensor's values


@dataclass
class Facts:
    conditions: Conditions
    sizes: dict[Dim, Term]  # of the graph's symbols
    contents: dict[Value, Array] = field(default_factory=dict)  # of small tensors, as arrays of terms
    spans: dict[Value, Span] = field(default_factory=dict)  # of tensors of positions

    def size(self, dim: Dim) -> Term:
        return dim if isinstance(dim, int) else self.conditions.resolve(self.sizes.get(dim, UNKNOWN))

    def shape(self, x: Value) -> list[Term]:
        return [self.size(dim) for dim in x.shape]

    def learn(self, y: Value, shape: Sequence[Term]) -> list[Term]:
        """Returns the sizes that are new. A shape of another rank is not that of `y`."""
        pairs = zip(y.shape, shape, strict=True) if len(shape) == y.rank else ()
        new = {dim: size for dim, size in pairs if not isinstance(dim, int) and dim not in self.sizes}
        self.sizes |= {dim: size for dim, size in new.items() if size is not UNKNOWN}
        return list(new.values())

    def take_elements(self, node: Node[Value]) -> bool:
        """Whether the builder has already traced each entry of the node's result to a size that is known here."""
        y = node.outputs[0]
        if len(node.outputs) > 1 or y is None or y.elements is None:
            return False
        terms = [dim if isinstance(dim, int) else self.sizes.get(dim) for dim in y.elements.flat]
        if None in terms:
            return False
        self.contents[y] = np.array(terms, object).reshape(y.elements.shape)
        return True

    def entries(self, x: Value) -> Array | None:
        if x not in self.contents and x.const is not None and x.const.size <= MOST_ENTRIES and x.dtype.kind in "biuf":
            terms = [f.number(item) if np.isfinite(item) else UNKNOWN for item in x.const.ravel().tolist()]
            self.contents[x] = np.array(terms, object).reshape(x.const.shape)
        return self.contents.get(x)

    def span(self, x: Value) -> Span | None:
        entries = self.entries(x)
        if entries is not None and entries.size == 1:
            low = high = entries.item()
        elif x.const is not None and x.const.size and is_integer(x.dtype):
            low, high = int(x.const.min()), int(x.const.max())
        elif x in self.spans:
            low, high = self.spans[x]
        else:
            return None
        return self.conditions.resolve(low), self.conditions.resolve(high)


class Step:
    """A node. Inputs are asked for by position."""

    def __init__(self, facts: Facts, node: Node[Value]) -> None:
        self.facts, self.conditions, self.node = facts, facts.conditions, node

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, self.node.defaults.get(name, default))

    def has(self, position: int) -> bool:
        return position < len(self.node.inputs) and self.node.inputs[position] is not None

    def input(self, position: int) -> Value:
        x = self.node.inputs[position]
        assert x is not None
        return x

    def shape(self, position: int) -> list[Term]:
        return self.facts.shape(self.input(position))

    def shapes(self) -> list[list[Term]]:
        return [self.facts.shape(x) for x in self.node.inputs if x is not None]

    def numbers(self, position: int) -> list[Term] | None:
        """The input's entries. None if it is omitted, or if even their count is not known."""
        if not self.has(position):
            return None
        x = self.input(position)
        if (entries := self.facts.entries(x)) is not None:
            return [self.conditions.resolve(entry) for entry in entries.flat]
        count = f.product(self.shape(position))
        return [UNKNOWN] * count if isinstance(count, int) and count <= MOST_ENTRIES else None

    def number(self, position: int) -> Term:
        entries = self.numbers(position)
        return entries[0] if entries else UNKNOWN

    def axes(self, position: int, count: int) -> list[int] | None:
        """A constant input of axes. Where it is omitted, the first `count` axes."""
        if not self.has(position):
            return list(range(count))
        known = self.input(position).const
        return None if known is None else known.ravel().tolist()
