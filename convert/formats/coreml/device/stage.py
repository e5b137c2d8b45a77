"""One network, or one function of a program, as a graph in which each tensor knows the op that made it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from convert.hub.interface import Port
from translators.ir.dims import is_static
from translators.ir.graph import Graph, Node, Value

Shapes = Mapping[str, tuple[int, ...]]


@dataclass
class Stage:
    """`shapes_at` takes shapes for the inputs, and gives those of the tensors that it can tell, by name."""

    graph: Graph[Value]
    is_program: bool
    inputs: Sequence[Port] = ()
    shapes_at: Callable[[Shapes], Shapes] = lambda _: {}

    @cached_property
    def flexible_inputs(self) -> list[Port]:
        return [port for port in self.inputs if not is_static(port.sizes or ())]

    @cached_property
    def default_shapes(self) -> Shapes:
        """Empty where the inputs are fixed, since the graph then has the shapes itself."""
        given = {port.name: port.default_shape for port in self.flexible_inputs if port.default_shape}
        return self.shapes_at(given) if given else {}

    @cached_property
    def smallest_shapes(self) -> Shapes:
        return self.shapes_at({port.name: _smallest(port) for port in self.flexible_inputs})


def argument(node: Node[Value], name: str) -> Value | None:
    return dict(zip(node.input_names or (), node.inputs, strict=False)).get(name)


def setting(node: Node[Value], name: str, default: Any = None) -> Any:
    """A constant argument, as plain Python."""
    x = argument(node, name)
    return default if x is None or x.const is None else x.const.tolist()


def _smallest(port: Port) -> tuple[int, ...]:
    if port.listed:
        return min(port.listed, key=math.prod)
    sizes = enumerate(port.sizes or ())
    return tuple(size if isinstance(size, int) else max(port.bounds.get(axis, (1, None))[0], 1) for axis, size in sizes)
