"""What every builder does: record nodes in nested scopes, and collect warnings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from registry import Array, Unsupported
from translators.ir.graph import Graph, Node, Value


class Builder(ABC):
    largest_integer = 2**63 - 1  # that the target holds exactly

    def __init__(self) -> None:
        self.origin = ("", "")  # the user's node that is being translated; the walker sets it
        self.node: Node[Any] | None = None  # the node that is being translated, which may be part of the origin
        self.warnings: dict[str, None] = {}
        self._scopes: list[list[Node[Value]]] = []

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def warn_of_float_integers(self) -> None:
        self.warn(f"the integers of a {self.origin[0]} pass through float32, which is exact only up to {2**24}")

    def record(self, node: Node[Value]) -> None:
        self._scopes[-1].append(node)

    def subgraph(self, emit: Callable[..., Sequence[Value]], inputs: Sequence[Value] = ()) -> Graph[Value]:
        """The nodes that `emit(*inputs)` emits, as a graph of their own whose outputs are what it returns."""
        nodes: list[Node[Value]] = []
        self._scopes.append(nodes)
        try:
            return Graph(inputs, nodes, list(emit(*inputs)))
        finally:
            self._scopes.pop()

    def constant(self, array: Array) -> Value:
        return Value(array.dtype, array.shape, array)

    def check_results(self, inputs: Sequence[Value | None], results: Sequence[Value]) -> None:  # noqa: B027
        """Raises if what a translator returned for a node with these inputs cannot be trusted."""

    @abstractmethod
    def adopt(self, key: Hashable, value: Value) -> Value:
        """Take `value` as the translation of the source's tensor `key`. Returns what its readers will be given."""

    @abstractmethod
    def stand_in(self, node: Node[Any], inputs: Sequence[Value | None], problem: Unsupported) -> Sequence[Value | None]:
        """Outputs for a node that was refused, so that the nodes after it can be examined too."""
