"""The refusals of a whole model, gathered so that they are reported at once."""

from collections.abc import Sequence
from typing import Any

from registry import Invalid, Refusal, RefusedError, UnknownShape, Unsupported
from translators.ir.graph import REFUSED, Graph, Node, Value, present


class Refusals:
    """The outputs of a refused node are guessed, and a wrong guess can make later nodes fail on their shapes.

    Such a failure is an echo. Echoes are reported only if there is nothing else to report.
    """

    def __init__(self) -> None:
        # Dicts serve as sets that keep their order.
        self._certain: dict[Refusal, None] = {}
        self._echoes: dict[Refusal, None] = {}

    def add(self, node: Node[Any], inputs: Sequence[Value | None], problem: Unsupported) -> None:
        operator, name = node.origin
        op = node.op.removeprefix(REFUSED)
        reason = str(problem) if op == operator else f"it needs {op}: {problem}"
        is_echo = isinstance(problem, Invalid | UnknownShape) and any(value.guessed for value in present(inputs))
        refusals = self._echoes if is_echo else self._certain
        refusals[Refusal(operator, name, reason, problem.remedy)] = None

    def error(self) -> RefusedError | None:
        refusals = self._certain or self._echoes
        return RefusedError(refusals) if refusals else None


def raise_problems(graph: Graph[Value]) -> None:
    """Reports the problems that the nodes of a built graph carry, where no walker will visit them again."""
    refusals = Refusals()
    for node in graph.all_nodes():
        if node.problem:
            refusals.add(node, node.inputs, node.problem)
    if error := refusals.error():
        raise error
