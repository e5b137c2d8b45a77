"""Which weights are compressed and how, and what that saved and cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from convert.formats.coreml.quantizers import Grid, Palette, find_grid, fit_grid, fit_palette
from convert.hub.model import FEWEST_COMPRESSED, Compression, Imported
from registry import Array
from translators.ir.graph import DType, Graph, Node, Value
from translators.ir.large_arrays import release

# Other operators become products with matrices that are exact parts of their definitions, such as a DFT's.
_LEARNED = {
    *("Conv", "ConvTranspose", "DeformConv", "Einsum", "Gather", "Gemm", "GRU", "LSTM", "MatMul", "RNN"),
    *("ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"),
    *("Add", "BatchNormalization", "Mul"),  # a fused layer may have one of these as its origin
}


@dataclass(frozen=True)
class Scheme:
    is_palette: bool
    bits: int

    @staticmethod
    def of(option: str | None) -> "Scheme | None":
        return None if option is None else Scheme(option.startswith("palette"), int(option[-1]))


class Plan:
    """Make it before the models, which are a target's functions, are lowered."""

    def __init__(self, models: Sequence[Imported], scheme: Scheme | None) -> None:
        self.scheme = scheme
        nodes = (node for model in models for node in model.graph.all_nodes())
        self._learned = {node.origin for node in nodes if node.op in _LEARNED} if scheme else set()
        self.arrives_quantized = any(_is_quantized(model.source_graph) for model in models)
        self._saved, self._count = 0, 0
        self._worst: tuple[float, float, str] = (0.0, 0.0, "")

    @property
    def is_idle(self) -> bool:
        return self.scheme is None and not self.arrives_quantized

    def encode(self, rows: Array, node: Node[Value], dtype: DType, block: int = 0) -> Grid | Palette | None:
        """`rows` has one for each channel. Where `block` divides them, an int4 grid has one for each block."""
        if rows.size < FEWEST_COMPRESSED or not np.isfinite(floats := rows.astype(np.float32, order="C")).all():
            return None
        release(rows)
        scheme = self.scheme if node.origin in self._learned else None
        if self.arrives_quantized and (scheme is None or scheme.bits == 8) and (grid := self.exact(floats, dtype)):
            return grid
        if scheme is None or _are_integers(floats):
            return None
        if scheme.is_palette:
            return fit_palette(floats, scheme.bits, dtype)
        in_blocks = scheme.bits == 4 and block and floats.shape[1] % block == 0
        return fit_grid(floats.reshape(-1, block) if in_blocks else floats, scheme.bits, dtype)

    def exact(self, rows: Array, dtype: DType) -> Grid | None:
        """The grid that quantized weights came from, unless `dtype` would round its scale more than the weights."""
        if (grid := find_grid(rows)) is None:
            return None
        held = Grid(8, grid.codes, grid.scale.astype(dtype).astype(np.float32), grid.zero)
        return held if np.abs(held.values() - rows).max() <= 2 * np.finfo(dtype).eps * np.abs(rows).max() else None

    def count(self, original: Array, stored: Array, node: Node[Value], saved_bytes: int) -> None:
        error, largest = float(np.abs(stored.reshape(original.shape) - original).max()), float(np.abs(original).max())
        self._worst = max(self._worst, (error, error / (largest or 1), node.origin[1]))
        self._saved += saved_bytes
        self._count += 1

    def result(self, stored_bytes: int) -> Compression | None:
        """`stored_bytes` is the size of the target."""
        if not self._count and self.scheme is None:
            return None
        return Compression(self._count, stored_bytes + self._saved, stored_bytes, *self._worst)


def _are_integers(floats: Array) -> bool:
    """Such a table holds positions or ids more likely than weights, and then no error is small."""
    return all(np.array_equal(part, np.rint(part)) for part in (floats[0], floats))


def _is_quantized(source: Graph[str]) -> bool:
    narrow = (array for array in source.constants.values() if array.dtype.kind in "iuV" and array.dtype.itemsize == 1)
    return any(array.size >= FEWEST_COMPRESSED for array in narrow) or any(
        "DequantizeLinear" in node.op for node in source.nodes
    )
