"""Recognition of operators that exporters spell out, and merging of neighbours that a target runs as one."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from convert.passes.dead_code import remove_dead_code
from convert.passes.rewrite import rewrite
from registry import Array
from translators.builders.onnx import OnnxBuilder
from translators.graph import FLOAT, Graph, Node, Value, padded, present
from translators.large_arrays import elementwise

_LARGEST_COPIED = 1 << 10  # a weight with more elements, and another reader, is not scaled into a second copy


def fuse(g: OnnxBuilder, graph: Graph[Value], attention: bool, is_apart: Callable[[Node[Value]], bool]) -> Graph[Value]:
    """`attention` also makes ScaledDotProductAttention nodes. A node that `is_apart` is never merged with another."""
    return remove_dead_code(rewrite(g, graph, _Fuser(g, graph, attention, is_apart).rewrite))


def _number(x: Value | None) -> float | None:
    return float(x.const.item()) if x is not None and x.const is not None and x.const.size == 1 else None


def _is_close(number: float | None, expected: float) -> bool:
    """As close as exporters' decimals and float16 constants come."""
    return number is not None and math.isclose(number, expected, rel_tol=2e-5)


def _fixed_sizes(x: Value) -> list[int | None]:
    return [dim if isinstance(dim, int) else None for dim in x.shape]


@dataclass
class _Product:
    coefficient: float
    factors: list[Value]


class _Fuser:
    def __init__(
        self, g: OnnxBuilder, graph: Graph[Value], attention: bool, is_apart: Callable[[Node[Value]], bool]
    ) -> None:
        self.g, self.is_apart = g, is_apart
        nodes = list(graph.all_nodes())
        self.uses = Counter(x for node in nodes for x in node.inputs)
        self.uses.update(x for inner in (graph, *(s for node in nodes for s in node.subgraphs)) for x in inner.outputs)
        self.rules: dict[str, Sequence[Callable[[Node[Value], Value], Value | None]]] = {
            "Add": [self._affine, self._linear],
            "BatchNormalization": [self._affine],
            "Conv": [self._padded_conv],
            "Div": [self._layer_norm, self._gated],
            "MatMul": [self._attention] * attention,
            "Mul": [self._gated, self._affine],
        }

    def rewrite(self, node: Node[Value]) -> list[Value] | None:
        if node.op not in self.rules:
            return None
        old = node.outputs[0]
        tensors = present([*node.inputs, old])
        if (
            old is None
            or old.dtype != FLOAT
            or self.is_apart(node)
            or any(x.known_shape is None or x.guessed for x in tensors)
        ):
            return None
        for rule in self.rules[node.op]:
            if (new := rule(node, old)) is not None and new.rank == old.rank:
                self.uses[new] += self.uses[old]
                return [new]
        return None

    def _made_by(self, x: Value | None, op: str, alone: bool = True) -> Node[Value] | None:
        """The node of that operator which makes `x`, if with `alone` nothing else reads `x`."""
        node = x.producer if x else None
        fits = node and node.op == op and not node.problem and node.outputs[0] is x and not self.is_apart(node)
        return node if fits and (not alone or self.uses[x] == 1) else None

    def _product(self, x: Value, alone: bool = False, depth: int = 4) -> _Product:
        """`x` as a number times tensors, however its multiplications are grouped."""
        if (number := _number(x)) is not None:
            return _Product(number, [])
        node = next(filter(None, (self._made_by(x, op, alone) for op in ("Mul", "Div", "Pow"))), None)
        if node is None or not depth:
            return _Product(1.0, [x])
        a, b = present(node.inputs)
        if node.op == "Pow":
            return _Product(1.0, [a] * int(power) if (power := _number(b)) in (2, 3) and power else [x])
        left, right = (self._product(side, alone, depth - 1) for side in (a, b))
        if node.op == "Mul":
            return _Product(left.coefficient * right.coefficient, left.factors + right.factors)
        return (
            _Product(left.coefficient / right.coefficient, left.factors)
            if right.coefficient and not right.factors
            else _Product(1.0, [x])
        )

    def _is_multiple(self, y: Value | None, x: Value, coefficient: float, power: int = 1) -> bool:
        if y is None:
            return False
        found, own = self._product(y, alone=True), self._product(x, alone=True)
        return _is_close(found.coefficient / own.coefficient**power, coefficient) and Counter(found.factors) == Counter(
            own.factors * power
        )

    def _other_term(self, total: Value, is_one_term: Callable[[Value], bool]) -> Value | None:
        terms = present(node.inputs) if (node := self._made_by(total, "Add")) else []
        return next((b for a, b in (terms, terms[::-1]) if is_one_term(a)), None) if terms else None

    def _gated(self, node: Node[Value], old: Value) -> Value | None:
        """SiLU and both GELUs: a tensor times a function of itself."""
        a, b = (self._product(x, alone=True) for x in present(node.inputs))
        if node.op == "Div" and (b.factors or not b.coefficient):
            return None
        coefficient, factors = a.coefficient * b.coefficient ** (-1 if node.op == "Div" else 1), a.factors + b.factors
        for x, gate in (factors, factors[::-1]) if len(factors) == 2 else ():
            if x.shape != old.shape:
                continue
            if (sigmoid := self._made_by(gate, "Sigmoid")) and sigmoid.inputs[0] is x and coefficient == 1:
                return self.g.Swish(x)
            curve = self._other_term(gate, lambda term: _number(term) == 1) if _is_close(coefficient, 0.5) else None
            if (erf := self._made_by(curve, "Erf")) and self._is_multiple(erf.inputs[0], x, 0.5**0.5):
                return self.g.Gelu(x)
            if (tanh := self._made_by(curve, "Tanh")) and self._is_gelu_cubic(present(tanh.inputs)[0], x):
                return self.g.Gelu(x, approximate="tanh")
        return None

    def _is_gelu_cubic(self, y: Value, x: Value) -> bool:
        outer = self._product(y, alone=True)
        if not _is_close(outer.coefficient, (2 / math.pi) ** 0.5) or len(outer.factors) != 1:
            return False
        return self._is_multiple(self._other_term(outer.factors[0], lambda term: term is x), x, 0.044715, 3)

    def _mean_axes(self, mean: Value | None, alone: bool) -> tuple[Value, list[int]] | None:
        node = self._made_by(mean, "ReduceMean", alone)
        x, axes = padded(node.inputs, 2) if node else (None, None)
        if node is None or x is None or axes is None or axes.const is None or not node.attributes.get("keepdims", 1):
            return None
        return x, sorted(x.axis(axis) for axis in axes.const.tolist())

    def _layer_norm(self, node: Node[Value], _: Value) -> Value | None:
        centred, deviation = present(node.inputs)
        centring, root = self._made_by(centred, "Sub", alone=False), self._made_by(deviation, "Sqrt")
        total = root and self._made_by(root.inputs[0], "Add")
        if not (centring and total):
            return None
        x, (variance, epsilon) = (
            present(centring.inputs)[0],
            sorted(present(total.inputs), key=lambda term: term.const is not None),
        )
        first, second = self._mean_axes(centring.inputs[1], alone=False), self._mean_axes(variance, alone=True)
        if not (first and second) or first != (x, second[1]) or (number := _number(epsilon)) is None:
            return None
        axes = first[1]
        if (
            axes != list(range(x.rank - len(axes), x.rank))
            or not axes
            or not self._is_multiple(second[0], centred, 1, 2)
        ):
            return None
        sizes = [dim for axis in axes if isinstance(dim := x.shape[axis], int)]
        return self.g.LayerNormalization(
            x, np.ones(sizes if len(sizes) == len(axes) else 1, FLOAT), axis=axes[0], epsilon=number
        )

    def _affine(self, node: Node[Value], old: Value) -> Value | None:
        """A constant scale or shift, into the convolution or layer normalization before it."""
        x, *others = sorted(present(node.inputs), key=lambda value: value.const is not None)
        arrays = [value.const for value in others if value.const is not None]
        if len(arrays) < len(others) or x.shape != old.shape or node.attributes.get("training_mode"):
            return None
        scale, shift = (arrays[0], 0.0) if node.op == "Mul" else (1.0, arrays[0])
        if node.op == "BatchNormalization":
            gamma, beta, mean, variance = (array.astype(float).reshape([-1] + [1] * (x.rank - 2)) for array in arrays)
            scale = gamma / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
            scale, shift = scale, beta - mean * scale
        if not (np.isfinite(scale).all() and np.isfinite(shift).all()):
            return None
        if norm := self._made_by(x, "LayerNormalization"):
            return self._into_layer_norm(norm, np.asarray(scale), np.asarray(shift))
        conv = self._made_by(x, "Conv") or self._made_by(x, "ConvTranspose")
        return self._into_conv(conv, np.asarray(scale), np.asarray(shift)) if conv else None

    def _into_layer_norm(self, norm: Node[Value], scale: Array, shift: Array) -> Value | None:
        x, gamma, beta = padded(norm.inputs, 3)
        count = x.rank - x.axis(norm.attributes.get("axis", -1))
        if (
            gamma.const is None
            or (beta and beta.const is None)
            or max(scale.ndim, shift.ndim) > count
            or any(norm.outputs[1:])
        ):
            return None
        gamma, beta = np.broadcast_arrays(gamma.const * scale, (beta.const if beta else 0) * scale + shift)
        return self.g.LayerNormalization(x, gamma.astype(FLOAT), beta.astype(FLOAT), **norm.attributes)

    def _into_conv(self, conv: Node[Value], scale: Array, shift: Array) -> Value | None:
        x, w, bias = padded(conv.inputs, 3)
        if w.const is None or (bias and bias.const is None):
            return None
        if any(p.size > 1 and (p.ndim < x.rank - 1 or p.shape[1 - x.rank] != p.size) for p in (scale, shift)):
            return None
        groups, weights = conv.attributes.get("group", 1), w.const
        channels = len(weights) if conv.op == "Conv" else weights.shape[1] * groups
        factors = np.broadcast_to(scale.ravel(), channels).astype(FLOAT)
        if (factors != 1).any():
            if self.uses[w] > 1 and weights.size > _LARGEST_COPIED:
                return None
            per_weight = (
                factors[:, None] if conv.op == "Conv" else factors.reshape(groups, -1).repeat(len(weights) // groups, 0)
            )
            weights = elementwise(
                np.multiply, FLOAT, weights, per_weight.reshape(per_weight.shape + (1,) * (x.rank - 2))
            )
        offsets = (bias.const if bias else 0) * factors + shift.ravel()
        return self.g.op(conv.op, x, weights, offsets.astype(FLOAT), **conv.attributes)

    def _linear(self, node: Node[Value], old: Value) -> Value | None:
        y, bias = sorted(present(node.inputs), key=lambda value: value.const is not None)
        x, w = present(product.inputs) if (product := self._made_by(y, "MatMul")) else (y, y)
        if not product or w.const is None or w.rank != 2 or bias.const is None or y.shape != old.shape:
            return None
        return self.g.Gemm(x, w, bias.const.ravel()) if bias.const.shape[-1:] == (bias.const.size,) else None

    def _padded_conv(self, node: Node[Value], _: Value) -> Value | None:
        pad = self._made_by(node.inputs[0], "Pad", alone=False)
        if pad is None or pad.attributes.get("mode", "constant") != "constant":
            return None
        x, amounts, fill, axes = padded(pad.inputs, 4)
        auto_pad = node.attributes.get("auto_pad", "NOTSET")
        if amounts.const is None or axes or (fill and _number(fill) != 0) or auto_pad.startswith("SAME"):
            return None
        sides = amounts.const.reshape(2, -1)
        if sides.min() < 0 or sides[:, :2].any():
            return None
        pads = sides[:, 2:].ravel() + (node.attributes.get("pads") or 0 if auto_pad == "NOTSET" else 0)
        return self.g.Conv(x, *node.inputs[1:], **{**node.attributes, "auto_pad": None, "pads": pads.tolist()})

    def _attention(self, node: Node[Value], old: Value) -> Value | None:
        weights, value = present(node.inputs)
        softmax = self._made_by(weights, "Softmax")
        if softmax is None or weights.axis(softmax.attributes.get("axis", -1)) != weights.rank - 1:
            return None
        (logits,) = present(softmax.inputs)
        terms = present(add.inputs) if (add := self._made_by(logits, "Add")) else [logits]
        for scores, *mask in (terms, terms[::-1]):
            scaled = self._product(scores, alone=True)
            product = self._made_by(scaled.factors[0], "MatMul") if len(scaled.factors) == 1 else None
            if (
                product
                and _fixed_sizes(scores) == _fixed_sizes(logits)
                and all(m.rank >= 2 and m.shape[-1] != 1 for m in mask)
            ):
                query, keys = present(product.inputs)
                return self._attend(query, keys, value, mask, scaled.coefficient, old)
        return None

    def _attend(
        self, query: Value, keys: Value, value: Value, mask: list[Value], scale: float, old: Value
    ) -> Value | None:
        g, operands = self.g, []
        for x in (query, keys):  # PyTorch puts the root of the scale on each
            found = self._product(x, alone=True)
            is_scaled = len(found.factors) == 1 and found.factors[0].shape == x.shape
            operands.append(found.factors[0] if is_scaled else x)
            scale *= found.coefficient if is_scaled else 1
        query, keys = operands
        width, batches = query.shape[-1], [[dim == 1 for dim in x.shape[:-2]] for x in (query, keys, value)]
        if query.rank < 3 or not isinstance(width, int) or any(batch != batches[0] for batch in batches):
            return None
        query = query if _is_close(scale, width**-0.5) else query * (scale * width**0.5)
        result = g.variable(old.dtype, old.shape)
        g.attach("ScaledDotProductAttention", [query, g.move_axis(keys, -1, -2), value, *mask], [result], {})
        return result
