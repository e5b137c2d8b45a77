"""One network, or one function of a program, as a graph in which each tensor knows the op that made it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from convert.hub.interface import Port
from registry import ConversionError
from translators.ir.dims import is_static
from translators.ir.graph import Graph, Node, Value, present

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(eq=False, repr=False)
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
    def varying(self) -> set[Value]:
        """The tensors that may change from run to run. The others are constants, or are expanded from constants."""
        varying = set(self.graph.inputs)
        for node in self.graph.all_nodes():
            varying.update(x for body in node.subgraphs for x in body.inputs)
            if node.subgraphs or node.op.startswith("random") or not varying.isdisjoint(node.inputs):
                varying.update(present(node.outputs))
        return varying

    @cached_property
    def default_shapes(self) -> Shapes:
        """Empty where the inputs are fixed, since the graph then has the shapes itself."""
        given = {port.name: port.default_shape for port in self.flexible_inputs if port.default_shape}
        return self.shapes_at(given) if given else {}

    @cached_property
    def smallest_shapes(self) -> Shapes:
        return self.shapes_at({port.name: _smallest(port) for port in self.flexible_inputs})


@contextmanager
def trusting(node: Node[Value]) -> Iterator[None]:
    """Turns a rule's failure into an error that names the node. Rules expect valid arguments; a file may be damaged."""
    try:
        yield
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        operator, name = node.origin
        raise ConversionError(f"node {name!r} lacks an argument of {operator}, or has a malformed one") from error


def argument(node: Node[Value], name: str) -> Value | None:
    return dict(zip(node.input_names or (), node.inputs, strict=False)).get(name)


def setting(node: Node[Value], name: str, default: Any = None) -> Any:
    """A constant argument, as plain Python."""
    x = argument(node, name)
    return default if x is None or x.const is None else x.const.tolist()


def _smallest(port: Port) -> tuple[int, ...]:
    if port.listed:
        return min(port.listed, key=math.prod)
    smallest = []
    for axis, size in enumerate(port.sizes or ()):
        if isinstance(size, int):
            smallest.append(size)
        else:
            lower_bound, _ = port.bounds.get(axis, (1, None))
            smallest.append(max(lower_bound, 1))
    return tuple(smallest)
