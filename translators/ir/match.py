"""Patterns over a built graph, matched backwards from a value.

    found = match(Op("Mul", "x", Op("Sigmoid", "x", alone=True)), y)

A string captures a value, and the same string twice must be the same value. `found["x"]` gives it.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from registry import Array
from translators.ir.graph import Graph, Node, Value, values_read

RESHAPES = frozenset({"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
_COMMUTATIVE = frozenset({"Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Xor"})
_NUMBER_TOLERANCE = 2e-5  # as close as exporters' decimals come
_LONGEST_RUN = 8  # keeps a long chain of reshapes from costing quadratic time
Captures = Mapping[str, Value]


class Op:
    """The first output of a node of one of these operators. Inputs after those listed may be anything.

    `alone` asks that nothing else reads that output, and needs a `Matcher` that was given the graph.
    """

    def __init__(self, ops: str | Collection[str], *inputs: "Pattern", name: str = "", alone: bool = False) -> None:
        self.ops = {ops} if isinstance(ops, str) else ops
        self.inputs = inputs
        self.name = name
        self.alone = alone


class Constant(NamedTuple):
    name: str = ""


class Number(NamedTuple):
    """A constant of one element, which is close to `value` if that is given."""

    value: float | None = None
    name: str = ""


class Through(NamedTuple):
    """`pattern`, behind any run of these operators, each followed by its first input. The longest run comes first."""

    pattern: "Pattern"
    ops: Collection[str] = RESHAPES
    alone: bool = False


class Either:
    def __init__(self, *patterns: "Pattern") -> None:
        self.patterns = patterns


Pattern = str | Op | Constant | Number | Through | Either


class Match:
    def __init__(self, captures: Captures) -> None:
        self.captures = captures

    def __getitem__(self, name: str) -> Value:
        return self.captures[name]

    def get(self, name: str) -> Value | None:
        return self.captures.get(name)

    def node(self, name: str) -> Node[Value]:
        """The node that the `Op` of that name matched."""
        node = self[name].producer
        assert node is not None
        return node

    def array(self, name: str) -> Array:
        array = self[name].const
        assert array is not None
        return array

    def number(self, name: str) -> float:
        number = number_of(self[name])
        assert number is not None
        return number


def number_of(x: Value | None) -> float | None:
    """The value of a numeric constant of one element."""
    if x is None or x.const is None or x.const.size != 1 or x.dtype.kind in "OSUc":
        return None
    return float(x.const.item())


def is_close(number: float | None, expected: float) -> bool:
    return number is not None and math.isclose(number, expected, rel_tol=_NUMBER_TOLERANCE)


class Matcher:
    """`uses` counts the readers of each value of `graph`, and an output of a graph counts as a reader.

    A node for which `is_apart` returns true matches no `Op`, so rewrites leave it as it is.
    """

    def __init__(
        self, graph: Graph[Value] | None = None, is_apart: Callable[[Node[Value]], bool] | None = None
    ) -> None:
        self._is_apart = is_apart
        reads: list[Value] = []
        if graph is not None:
            reads += graph.outputs
            for node in graph.all_nodes():
                reads += values_read(node)
        self.uses = Counter(reads)

    def match(self, pattern: Pattern, x: Value | None) -> Match | None:
        return next(self.matches(pattern, x), None)

    def matches(self, pattern: Pattern, x: Value | None) -> Iterator[Match]:
        """Every way in which it matches, for a rule with conditions that a pattern cannot state."""
        return map(Match, self._search(pattern, x, {}))

    def made_by(
        self, x: Value | None, ops: str | Collection[str], alone: bool = False, output: int = 0
    ) -> Node[Value] | None:
        """The node of one of these operators that has `x` as that output."""
        if x is None or (node := x.producer) is None or x.guessed or node.problem:
            return None
        is_wanted = node.op == ops if isinstance(ops, str) else node.op in ops
        if not is_wanted or output >= len(node.outputs) or node.outputs[output] is not x:
            return None
        if (alone and self.uses[x] != 1) or (self._is_apart and self._is_apart(node)):
            return None
        return node

    def behind(self, x: Value, ops: Collection[str] = RESHAPES, alone: bool = False) -> list[Value]:
        """`x`, and the values before it along a run of these operators."""
        run = [x]
        while len(run) < _LONGEST_RUN:
            node = self.made_by(run[-1], ops, alone)
            if node is None or node.inputs[0] is None:
                break
            run.append(node.inputs[0])
        return run

    def replaced(self, old: Value, new: Value) -> None:
        """Keeps the counts true when a rewrite gives the readers of `old` another value."""
        self.uses[new] += self.uses[old]

    def _search(self, pattern: Pattern, x: Value | None, found: Captures) -> Iterator[Captures]:
        if x is None:
            return
        match pattern:
            case str():
                yield from _captured(pattern, x, found)
            case Constant() if x.const is not None:
                yield from _captured(pattern.name, x, found)
            case Number() if (number := number_of(x)) is not None:
                if pattern.value is None or is_close(number, pattern.value):
                    yield from _captured(pattern.name, x, found)
            case Either():
                for choice in pattern.patterns:
                    yield from self._search(choice, x, found)
            case Through():
                for earlier in reversed(self.behind(x, pattern.ops, pattern.alone)):
                    yield from self._search(pattern.pattern, earlier, found)
            case Op() if node := self.made_by(x, pattern.ops, pattern.alone):
                for named in _captured(pattern.name, x, found):
                    for inputs in _orders(node):
                        yield from self._search_all(pattern.inputs, inputs, named)

    def _search_all(
        self, patterns: tuple[Pattern, ...], inputs: list[Value | None], found: Captures
    ) -> Iterator[Captures]:
        if not patterns:
            yield found
        elif inputs:
            for first in self._search(patterns[0], inputs[0], found):
                yield from self._search_all(patterns[1:], inputs[1:], first)


def _captured(name: str, x: Value, found: Captures) -> Iterator[Captures]:
    """Yields the captures with `x` under that name, or nothing if the name already stands for another value."""
    if not name:
        yield found
    elif found.get(name, x) is x:
        yield {**found, name: x}


def _orders(node: Node[Value]) -> list[list[Value | None]]:
    commutes = node.op in _COMMUTATIVE and len(node.inputs) == 2
    return [node.inputs, node.inputs[::-1]] if commutes else [node.inputs]


# For patterns that do not ask how often a value is read.
_ANY_GRAPH = Matcher()
match = _ANY_GRAPH.match
made_by = _ANY_GRAPH.made_by
behind = _ANY_GRAPH.behind
