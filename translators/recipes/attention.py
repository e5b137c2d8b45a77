"""Parts of attention. Heads are laid out as [batch, heads, sequence, size]."""

import math
from dataclasses import dataclass

import numpy as np

from registry import Invalid
from translators.analysis.operands import require_rank
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import DType, Value


def head_size(width: int, heads: int) -> int:
    if heads < 1 or width < heads or width % heads:
        raise Invalid(f"a width of {width} does not divide into {heads} heads")
    return width // heads


def split_heads(g: OnnxBuilder, x: Value, heads: int) -> Value:
    """[batch, sequence, heads * size] as [batch, heads, sequence, size]."""
    if x.rank != 3:
        raise Invalid(f"it needs [batch, sequence, width], and is given the shape {list(x.shape)}")
    return g.Transpose(g.Reshape(x, [0, 0, heads, head_size(x.size(2), heads)]), perm=[0, 2, 1, 3])


def join_heads(g: OnnxBuilder, x: Value) -> Value:
    return g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3]), [0, 0, g.dim(x, 1) * g.dim(x, 3)])


def repeat_heads(g: OnnxBuilder, x: Value, heads: int) -> Value:
    """Gives each group of query heads a copy of the head that it shares."""
    group = head_size(heads, x.size(1))
    if group == 1:
        return x
    copies = g.Tile(g.unsqueeze(x, [2]), [1, 1, group, 1, 1])
    return g.Reshape(copies, [0, heads, g.dim(x, 2), g.dim(x, 3)])


def additive_mask(g: OnnxBuilder, visible: Value, dtype: DType, fill: float = -math.inf) -> Value:
    """0 where a key is visible, and `fill` elsewhere. A finite fill stays finite in `dtype`."""
    fill = fill if math.isinf(fill) else max(fill, float(np.finfo(dtype).min))
    return g.Where(visible, np.array(0, dtype), np.array(fill, dtype))


def scaled_scores(g: OnnxBuilder, query: Value, key: Value, scale: float) -> Value:
    """A scale of 0 stands for the usual one. The query takes it, so that a float16 product stays small."""
    keys = g.Transpose(repeat_heads(g, key, query.size(1)), perm=[0, 1, 3, 2])
    factor = scale or query.size(3) ** -0.5
    return g.MatMul(query * factor, keys)


def weighted_values(g: OnnxBuilder, weights: Value, value: Value) -> Value:
    """The result is [batch, sequence, heads * size]."""
    return join_heads(g, g.MatMul(weights, repeat_heads(g, value, weights.size(1))))


@dataclass(frozen=True)
class Rotation:
    """Rotary position embedding. `cos` and `sin` are [batch or 1, 1, sequence, half of the entries that turn]."""

    cos: Value
    sin: Value
    interleaved: bool

    @staticmethod
    def at(g: OnnxBuilder, positions: Value, cos_table: Value, sin_table: Value, interleaved: int) -> "Rotation":
        """`positions` is [batch or 1, sequence]."""
        require_rank("cos_cache", cos_table, 2)
        require_rank("sin_cache", sin_table, 2)
        cos, sin = (g.unsqueeze(g.Gather(table, positions), [1]) for table in (cos_table, sin_table))
        return Rotation(cos, sin, bool(interleaved))

    def apply(self, g: OnnxBuilder, x: Value) -> Value:
        half, size = self.cos.size(3), x.size(3)
        if not 0 < 2 * half <= size:
            raise Invalid(f"its rotary tables turn {2 * half} entries, and a head has {size}")
        if self.interleaved:
            real, imaginary = g.slice(x, 3, 0, 2 * half, 2), g.slice(x, 3, 1, 2 * half, 2)
        else:
            real, imaginary = g.slice(x, 3, 0, half), g.slice(x, 3, half, 2 * half)
        turned = [real * self.cos - imaginary * self.sin, imaginary * self.cos + real * self.sin]
        if self.interleaved:
            turned = [g.Reshape(g.stack(turned, 4), [0, 0, 0, 2 * half])]
        return g.Concat(*turned, g.slice(x, 3, 2 * half, size), axis=3)
