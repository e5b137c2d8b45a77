"""Which weights are compressed and how, and what that saved and cost."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convert.hub.compression.quantizers import Fit, fit_grid, fit_palette
from convert.hub.model import FEWEST_COMPRESSED, Compression, Imported
from convert.options.declared import Options
from registry import Array
from translators.ir.blockwise import Sizes
from translators.ir.deferred import plain
from translators.ir.graph import DType, Node
from translators.ir.large_arrays import blocks, stored_order
from translators.ir.packed import PackedWeight, packed_form

_INT4_BLOCK = 32

# Other operators become products with matrices that are exact parts of their definitions, such as a DFT's.
_LEARNED = {
    *("Conv", "ConvTranspose", "DeformConv", "Einsum", "Gather", "Gemm", "GRU", "LSTM", "MatMul", "RNN"),
    *("ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"),
    *("Add", "BatchNormalization", "Mul"),  # a fused layer may have one of these as its origin
}


class Scheme(NamedTuple):
    is_palette: bool
    bits: int

    @staticmethod
    def of(option: str | None) -> "Scheme | None":
        return None if option is None else Scheme(option.startswith("palette"), int(option[-1]))

    def is_met_by(self, weight: PackedWeight) -> bool:
        """Whether compressing it again would only add to its error."""
        is_same_kind = self.is_palette == (weight.table is not None)
        return weight.bits < self.bits or (weight.bits == self.bits and is_same_kind)

    def block(self, shape: Sizes, channel_axis: int | None, has_blocks: bool) -> Sizes:
        """The weights that share a scale: a channel, or where the target `has_blocks`, part of a matrix's row."""
        block = [1 if axis == channel_axis else size for axis, size in enumerate(shape)]
        if has_blocks and self.bits == 4 and len(shape) == 2 and max(block) % _INT4_BLOCK == 0:
            block[block.index(max(block))] = _INT4_BLOCK
        return tuple(block)


class Plan:
    """`models` has one for each of the target's functions. Make the plan before they are lowered."""

    def __init__(self, models: Sequence[Imported], options: Options) -> None:
        self.scheme = Scheme.of(options.quantize)
        self.widens_float16 = options.precision == "float32"
        nodes = (node for model in models for node in model.graph.all_nodes())
        self._learned = {node.origin for node in nodes if node.op in _LEARNED} if self.scheme else set()
        self._saved, self._count = 0, 0
        self._worst: tuple[float, float, str] = (0.0, 0.0, "")  # the error, its share of the magnitude, the node

    def fit(
        self,
        weights: Array,
        node: Node[Any],
        dtype: DType,
        channel_axis: int | None,
        has_blocks: bool = True,
        is_held: bool = True,
    ) -> Fit | None:
        """A layer's weights as the scheme stores them, or None if they are to stay as they are.

        `is_held` tells whether the target can store weights that arrive packed in their own form.
        """
        scheme, packed = self.scheme, packed_form(weights)
        if scheme is None or node.origin not in self._learned or weights.size < FEWEST_COMPRESSED or weights.ndim < 2:
            return None
        if packed is not None and is_held and scheme.is_met_by(packed):
            return None
        order = tuple(stored_order(weights))
        stored = weights.transpose(order)
        if isinstance(stored, PackedWeight):
            stored = plain(stored.codes) if stored.is_only_narrow else stored.decoded()
        if (packed is None or packed.is_only_narrow) and _are_integers(stored):
            return None
        if scheme.is_palette:
            fit = fit_palette(stored, scheme.bits, dtype)
        else:
            block = scheme.block(weights.shape, channel_axis, has_blocks)
            fit = fit_grid(stored, tuple(block[axis] for axis in order), scheme.bits, dtype)
        if fit is None:
            return None
        return fit._replace(weight=fit.weight.with_axes(tuple(np.argsort(order).tolist())))

    def count(self, node: Node[Any], saved_bytes: int, error: float = 0.0, magnitude: float = 0.0) -> None:
        self._worst = max(self._worst, (error, error / (magnitude or 1), node.origin[1]))
        self._saved += saved_bytes
        self._count += 1

    def result(self, stored_bytes: int) -> Compression | None:
        """`stored_bytes` is the size of the target."""
        if not self._count and self.scheme is None:
            return None
        return Compression(self._count, stored_bytes + self._saved, stored_bytes, *self._worst)


def _are_integers(weights: Array) -> bool:
    """Such a table holds positions or ids more likely than weights, and then no error is small."""
    return all(np.array_equal(block, np.rint(block)) for block in blocks(weights))
