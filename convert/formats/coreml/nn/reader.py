"""A NeuralNetwork's layers as the walker's graph.

Core ML's control flow overwrites blobs and jumps. Here each branch and loop lists the blobs it changes as outputs,
and `loopBreak` and `loopContinue` set flags that guard the layers after them.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from google.protobuf import message_factory, unknown_fields

from convert.formats.coreml.nn.declarations import layer_problem
from convert.formats.coreml.schema import enum_name
from registry import Invalid, Unsupported, nn_to_onnx
from translators.builders.coreml.nn_weights import Message, read_weights
from translators.ir.graph import Graph, Node, present
from translators.nn_to_onnx.control import UNWRITTEN

_TRUE = "\0true"  # no blob of a real model has a NUL in its name


def read_network(layers: Iterable[Message], inputs: Sequence[str], outputs: Sequence[str]) -> Graph[str]:
    graph = Graph(inputs, _Reader().block(layers, None), outputs)
    _connect(graph.nodes, set(outputs))
    in_loops = {name for node in graph.all_nodes() if node.op == "loop" for name in _written(node.subgraphs)}
    graph.constants = {**dict.fromkeys(in_loops - set(inputs), UNWRITTEN), _TRUE: np.ones(1, np.float32)}
    return graph


def _plain(message: Message, field: Any) -> Any:
    value = getattr(message, field.name)
    if not isinstance(value, bool | int | float | str | bytes) and not hasattr(value, "DESCRIPTOR"):
        return list(value)
    if field.message_type or field.containing_oneof:
        return value if message.HasField(field.name) else None
    return enum_name(message, field.name) if field.enum_type else value


@cache
def _defaults(descriptor: Any) -> Mapping[str, Any]:
    empty = message_factory.GetMessageClass(descriptor)()
    return {field.name: _plain(empty, field) for field in descriptor.fields}


def _node(layer: Message) -> Node[str]:
    op = layer.WhichOneof("layer")
    name = layer.name or next(iter(layer.output), "")
    node = Node[str](op or "unknown layer", list(layer.input), list(layer.output), {}, (op or "unknown layer", name))
    if op is None:
        node.problem = Invalid("its type is missing, or is newer than the installed coremltools")
        return node
    parameters = getattr(layer, op)
    if op == "activation" and (kind := parameters.WhichOneof("NonlinearityType")):
        parameters = getattr(parameters, kind)
        node.op = f"activation.{kind}"
        node.origin = (node.op, name)
    if op == "custom" and nn_to_onnx.find(f"custom::{parameters.className}"):
        _read_custom(node, parameters)
    else:
        read_parameters(node, parameters)
        node.problem = node.problem or layer_problem(op, parameters, layer)
    return node


def read_parameters(node: Node[str], parameters: Message) -> None:
    """The fields of a message as the node's attributes."""
    if len(unknown_fields.UnknownFieldSet(parameters)):
        node.problem = Unsupported("it has a parameter that is newer than the installed coremltools")
    node.set_attributes({field.name: _plain(parameters, field) for field, _ in parameters.ListFields()})
    node.defaults = _defaults(parameters.DESCRIPTOR)


def _read_custom(node: Node[str], custom: Message) -> None:
    """Reads a custom layer for a user's translator, which takes the layer's own parameters as keywords."""
    node.op = f"custom::{custom.className}"
    node.origin = (node.op, node.origin[1])
    given = custom.parameters.items()
    node.set_attributes({name: getattr(value, kind) for name, value in given if (kind := value.WhichOneof("value"))})
    try:
        if custom.weights:
            node.attributes["weights"] = [read_weights(weights, None) for weights in custom.weights]
    except Unsupported as error:
        node.problem = error


def _unless(flag: str, nodes: list[Node[str]], origin: tuple[str, str]) -> Node[str]:
    return Node("branch", [flag], [], {"ifBranch": Graph([], [], []), "elseBranch": Graph([], nodes, [])}, origin)


def _written(graphs: Iterable[Graph[str]]) -> set[str]:
    return {name for graph in graphs for node in graph.all_nodes() for name in present(node.outputs)}


class _Reader:
    def __init__(self) -> None:
        self._loops = itertools.count()

    def block(self, layers: Iterable[Message], flags: tuple[str, str] | None) -> list[Node[str]]:
        """`flags` names two blobs of the enclosing loop: whether to skip the rest of the body, and whether to stop."""
        nodes = []
        remaining = iter(layers)  # a branch that may jump takes all the layers after it, which ends this loop
        for layer in remaining:
            node = _node(layer)
            if node.op == "loop":
                nodes += self._loop(node, layer.loop)
                continue
            nodes.append(node)
            if node.op in ("loopBreak", "loopContinue"):
                if flags is None:
                    node.problem = Invalid("it is not inside a loop")
                    continue
                node.outputs = list(flags if node.op == "loopBreak" else flags[:1])
                break
            if node.op == "branch":
                arms = {arm: getattr(layer.branch, arm).layers for arm in ("ifBranch", "elseBranch")}
                node.set_attributes({arm: Graph([], self.block(inner, flags), []) for arm, inner in arms.items()})
                if flags and flags[0] in _written(node.subgraphs):
                    nodes.append(_unless(flags[0], self.block(remaining, flags), node.origin))
        return nodes

    def _loop(self, node: Node[str], loop: Message) -> list[Node[str]]:
        """The condition network runs before the loop and at the end of its body."""
        number = next(self._loops)
        skip, stop = f"\0skip {number}", f"\0stop {number}"
        condition = loop.conditionVar or _TRUE
        steps = self.block(loop.bodyNetwork.layers, (skip, stop))
        steps.append(_unless(stop, self.block(loop.conditionNetwork.layers, None), node.origin))
        body = Graph([], steps, [stop, condition], dict.fromkeys((skip, stop), np.zeros(1, np.float32)))
        node.inputs = [next(iter(node.inputs), None), loop.conditionVar or None]
        node.set_attributes({"maxLoopIterations": loop.maxLoopIterations, "bodyNetwork": body})
        return [*self.block(loop.conditionNetwork.layers, None), node]


def _connect(nodes: Sequence[Node[str]], live: set[str]) -> set[str]:
    """Give branches and loops their outputs. `live` is what is read later; returns what is read from before."""
    live = set(live)
    for node in reversed(nodes):
        if node.op == "branch":
            changed = sorted(_written(node.subgraphs) & live)
            node.outputs = list(changed)
            for arm in node.subgraphs:
                arm.outputs = changed
            live = set().union(*(_connect(arm.nodes, live) for arm in node.subgraphs))
        elif node.op == "loop":
            (body,) = node.subgraphs
            ending = body.outputs[:2]
            live |= _connect(body.nodes, set(ending)) - set(body.constants)
            _connect(body.nodes, live | set(ending))
            carried = sorted(_written([body]) & live)
            body.inputs, body.outputs = carried, [*ending, *carried]
            node.inputs, node.outputs = [*node.inputs[:2], *carried], list(carried)
        else:
            live.difference_update(node.outputs)
        live.update(present(node.inputs))
    return live
