"""Tensors of strings without the tensors: Core ML has only single strings, which it can look up in a table.

Each element of such a tensor depends on one input. So it is kept as a table from that input's strings to its own
values, through joins, imputers and encoders, and becomes a stage where a number is made of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from convert.hub.passes.rewrite import rewrite
from registry import Array
from translators.analysis.schema import ML
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.dims import is_static
from translators.ir.graph import BOOL, FLOAT, INT, STRING, Graph, Node, Value, present
from translators.ir.match import RESHAPES

_UNLISTED = object()  # stands for any string of the input that a table does not list
_MOST_ELEMENTS = 4096


@dataclass(frozen=True, eq=False)
class _Lookup:
    """One element, as a function of the single string `source`. A constant has no source."""

    source: Value | None
    listed: dict[str, Any]
    otherwise: Any

    def at(self, key: str) -> Any:
        return self.listed.get(key, key if self.otherwise is _UNLISTED else self.otherwise)


def without_string_tensors(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    if not any(x.dtype == STRING for x in graph.inputs):
        return graph
    return remove_dead_code(rewrite(g, graph, _Strings(g, graph.inputs)))


class _Strings:
    def __init__(self, g: OnnxBuilder, inputs: Sequence[Value]) -> None:
        self._g = g
        self._lookups: dict[Value, Array] = {}  # an array of _Lookup in the shape of each tensor that has them
        for x in inputs:
            if x.dtype == STRING and x.known_shape is not None and set(x.shape) <= {1}:
                self._lookups[x] = np.full(x.static_shape, _Lookup(x, {}, _UNLISTED), object)

    def __call__(self, node: Node[Value]) -> Sequence[Value] | None:
        y, inputs = node.outputs[0], present(node.inputs)
        if y is None or y.known_shape is None or not is_static(y.shape) or not inputs:
            return None
        if not node.op.startswith(ML) and not any(x in self._lookups for x in inputs):
            return None
        operands = [lookups for lookups in map(self._lookups_of, inputs) if lookups is not None]
        if len(operands) < len(inputs):
            return None
        if node.op == f"{ML}OneHotEncoder" and inputs[0].dtype == STRING:
            return [self._one_hot(node, operands[0], y)]
        found = _followed(node, operands, y)
        if found is None or any(element is None for element in found.flat):
            return None
        if node.op == f"{ML}CategoryMapper" and y.dtype == INT:
            y = self._joined([self._integer(element) for element in found.flat], y)
            self._lookups[y] = found
            return [y]
        self._lookups[y] = found
        return None

    def _lookups_of(self, x: Value) -> Array | None:
        if x.const is None or x.const.size > _MOST_ELEMENTS:
            return self._lookups.get(x)
        return np.array([_Lookup(None, {}, value) for value in x.const.ravel().tolist()]).reshape(x.const.shape)

    def _integer(self, element: _Lookup) -> Value:
        if element.source is None:
            return self._g.constant(np.array([element.otherwise], INT))
        listed = {key: value for key, value in element.listed.items() if value != element.otherwise} or element.listed
        settings = {"cats_strings": list(listed), "cats_int64s": list(listed.values())}
        return onnx_ml.transform(
            self._g, "CategoryMapper", element.source, INT, default_int64=element.otherwise, **settings
        )

    def _one_hot(self, node: Node[Value], elements: Array, y: Value) -> Value:
        categories = node.attributes["cats_strings"]
        parts = []
        for element in elements.flat:
            if element.source is not None and element.otherwise is _UNLISTED and not element.listed:
                x, settings = element.source, {"cats_strings": categories}
            else:
                positions = {category: position for position, category in enumerate(categories)}
                x = self._integer(_mapped(element, positions, len(categories)))
                settings = {"cats_int64s": list(range(len(categories)))}
            types = [(FLOAT, (*x.shape, len(categories)))]
            parts += onnx_ml.emit(self._g, "OneHotEncoder", x, types, zeros=node.attributes["zeros"], **settings)
        return self._joined(parts, y)

    def _joined(self, parts: Sequence[Value], like: Value) -> Value:
        g = self._g
        return g.Reshape(g.Concat(*(g.Reshape(part, [1, -1]) for part in parts), axis=1), like.static_shape)


def _followed(node: Node[Value], operands: Sequence[Array], y: Value) -> Array | None:
    """The lookups of a node's result. An element that depends on two inputs is None."""
    settings = {**node.defaults, **node.attributes}
    x = operands[0]
    if node.op in RESHAPES:
        return x.reshape(y.static_shape)
    if node.op == "Transpose":
        return x.transpose(settings.get("perm"))
    if node.op == "Concat":
        return np.concatenate(operands, settings["axis"])
    if node.op == "Gather" and (indices := present(node.inputs)[1].const) is not None:
        return np.asarray(x.take(indices, settings["axis"]))
    if node.op == f"{ML}CategoryMapper":
        strings, integers = settings["cats_strings"], settings["cats_int64s"]
        keys, values = (strings, integers) if y.dtype == INT else (integers, strings)
        table = dict(zip(keys, values, strict=True))
        default = settings["default_int64" if y.dtype == INT else "default_string"]
        return _each(lambda element: _mapped(element, table, default), x)
    if node.op == "Cast" and y.dtype == BOOL and present(node.inputs)[0].dtype == INT:
        return _each(lambda element: _combined(bool, element), x)
    if node.op == "Where":
        return _each(lambda *elements: _combined(_chosen, *elements), *operands)
    return None


def _chosen(condition: bool, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def _each(function: Callable[..., _Lookup | None], *operands: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)


def _mapped(element: _Lookup, table: dict[Any, Any], default: Any) -> _Lookup:
    """Returns the lookup that `element` and then `table` make together."""
    keys = list(element.listed)
    if element.otherwise is _UNLISTED:  # the input's own string reaches the table, so the table's keys matter too
        keys += table
    listed = {key: table.get(element.at(key), default) for key in keys}
    return _Lookup(element.source, listed, table.get(element.otherwise, default))


def _combined(function: Callable[..., Any], *elements: _Lookup) -> _Lookup | None:
    sources = {element.source for element in elements} - {None}
    if len(sources) > 1:
        return None
    keys = dict.fromkeys(key for element in elements for key in element.listed)
    listed = {key: function(*(element.at(key) for element in elements)) for key in keys}
    return _Lookup(next(iter(sources), None), listed, function(*(element.otherwise for element in elements)))
