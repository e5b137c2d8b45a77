"""Which weights are compressed and how, and what that saved and cost."""

import re
from dataclasses import dataclass

import numpy as np

from convert.compression.codes import Grid, Palette, find_grid, fit_grid, fit_palette
from convert.hub import Compression, Imported
from registry import Array, ConversionError
from translators.graph import DType, Node, Value
from translators.large_arrays import release

FEWEST_WEIGHTS = 64  # a smaller tensor would save a few bytes, for the same loss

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
    def of(option: object) -> "Scheme | None":
        if option is None:
            return None
        if not isinstance(option, str) or not re.fullmatch(r"int[48]|palette:[1-8]", option):
            raise ConversionError(f"quantize (--quantize) is int8, int4 or palette:1 to palette:8, not {option!r}")
        return Scheme(option.startswith("palette"), int(option[-1]))


class Plan:
    """Make it before `model` is lowered."""

    def __init__(self, model: Imported, scheme: Scheme | None) -> None:
        self.scheme = scheme
        self._learned = {node.origin for node in model.graph.all_nodes() if node.op in _LEARNED} if scheme else set()
        source = model.source_graph
        self.arrives_quantized = any(
            array.dtype.kind in "iuV" and array.dtype.itemsize == 1 and array.size >= FEWEST_WEIGHTS
            for array in source.constants.values()
        ) or any("DequantizeLinear" in node.op for node in source.nodes)
        self._saved, self._count = 0, 0
        self._worst: tuple[float, float, str] = (0.0, 0.0, "")

    @property
    def is_idle(self) -> bool:
        return self.scheme is None and not self.arrives_quantized

    def encode(self, rows: Array, node: Node[Value], dtype: DType, block: int = 0) -> Grid | Palette | None:
        """`rows` has one for each channel. Where `block` divides them, an int4 grid has one for each block."""
        if rows.size < FEWEST_WEIGHTS or not np.isfinite(floats := rows.astype(np.float32, order="C")).all():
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


def describe(done: Compression) -> str:
    if not done.tensors:
        return f"no weights were compressed: no layer has {FEWEST_WEIGHTS} or more that can be"
    worst = f"{done.worst_error:.3g}, at {done.worst_node!r} ({done.worst_share:.2%} of its largest weight)"
    return (
        f"{done.tensors} weight tensor{'s' * (done.tensors != 1)} compressed: the model goes from "
        f"{done.bytes_before:,} to {done.bytes_after:,} bytes; "
        f"the worst weight error is {worst if done.worst_error else 0}"
    )
