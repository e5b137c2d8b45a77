"""A packed weight as `constexpr` ops, which expand it when the model is loaded or run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from convert.formats.coreml.mil.values import Packed
from convert.hub.compression import forms
from convert.hub.compression.forms import Grid
from registry import Array
from translators.builders.coreml.mil_types import BY_DTYPE, BY_NAME, MASK
from translators.ir.bit_fields import PackedBytes, is_signed
from translators.ir.blockwise import common_block
from translators.ir.graph import FLOAT, DType, Node, Value
from translators.ir.packed import PackedWeight

FIRST_IOS, BLOCKS_IOS = 16, 18
_PALETTE_BITS = {FIRST_IOS: (1, 2, 4, 6, 8), BLOCKS_IOS: (1, 2, 3, 4, 6, 8)}
_GIVE_SPARSE = ("constexpr_lut_to_sparse", "constexpr_sparse_blockwise_shift_scale")


class Spelling(NamedTuple):
    op: str
    arguments: dict[str, Packed]
    nonzero_count: int = 0  # where the op gives a sparse result

    @property
    def stored_bytes(self) -> int:
        return sum(len(value.stored) for value in self.arguments.values())

    def nodes(self, like: Value, origin: tuple[str, str]) -> list[Node[Value]]:
        """Returns the ops. The last one gives the weight, with the type and shape of `like`."""
        weight = Value(like.dtype, like.shape, name=like.name)
        first = Node[Value](self.op, [], [weight], dict(self.arguments), origin)
        if self.op not in _GIVE_SPARSE:
            weight.producer = first
            return [first]
        mask, nonzero = Value(MASK, like.shape), Value(like.dtype, (self.nonzero_count,))
        dense = Node[Value]("constexpr_sparse_to_dense", [mask, nonzero], [weight], {}, origin)
        dense.input_names = ["mask", "nonzero_data"]
        first.outputs = [mask, nonzero]
        mask.producer = nonzero.producer = first
        weight.producer = dense
        return [first, dense]


def first_ios(weight: PackedWeight) -> int:
    """Returns the first iOS version that has the most compact form of this weight."""
    if not forms.has_small_codes(weight):
        return FIRST_IOS
    if forms.table_count(weight) == 1:
        is_old = weight.vector_axis is None and weight.bits != 3
    else:
        is_old = weight.table is None and weight.bits > 4 and forms.is_by_channel(weight)
    return FIRST_IOS if is_old and weight.mask is None else BLOCKS_IOS


def spell(weight: PackedWeight, dtype: DType, ios: int) -> Spelling | None:
    """The smallest form that this version has, unless plain numbers of that type are as small."""
    if ios < FIRST_IOS:
        return None
    best = min(filter(None, _spellings(weight, dtype, ios)), key=lambda found: found.stored_bytes, default=None)
    return best if best and best.stored_bytes < weight.size * dtype.itemsize else None


def _spellings(weight: PackedWeight, dtype: DType, ios: int) -> Iterator[Spelling | None]:
    if weight.is_only_narrow and weight.codes.dtype == np.float16 and dtype == FLOAT:
        yield Spelling("constexpr_cast", {"source_val": _as(weight.codes, "fp16"), "output_dtype": _text("fp32")})
    if weight.mask is not None and not weight.mask.any():  # an op cannot be given an empty tensor
        return
    if weight.mask is not None and not weight.parameters:
        yield _sparse(weight, dtype, ios)
    dense = weight if ios >= BLOCKS_IOS else forms.without_mask(weight)
    if dense is None or not forms.has_small_codes(dense):
        return
    if dense.table is None:
        yield _grid(dense, dtype, ios)
    # Scales are folded into the tables, since scaling a palette's result is reported to abort on the Neural Engine.
    has_own_op = dense.table is None and (dense.bits == 8 or (dense.bits == 4 and ios >= BLOCKS_IOS))
    if not has_own_op and forms.table_count(dense) * 2**dense.bits < dense.size:
        yield _palette(forms.as_palette(dense), dtype, ios)


def _as(array: Any, kind: str) -> Packed:
    return Packed.of(np.asarray(array) if isinstance(array, int | tuple) else array, BY_NAME[kind])


def _text(string: str) -> Packed:
    return Packed.of(np.array(string, object), BY_NAME["string"])


def _floats(array: Array, dtype: DType) -> Packed:
    return Packed.of(array, BY_DTYPE[dtype])


def _holds(dtype: DType, numbers: Array) -> bool:
    """Whether the type rounds these factors no more than it would round their products."""
    if numbers.dtype == dtype or dtype == FLOAT:
        return True
    with np.errstate(over="ignore"):
        error = np.abs(numbers.astype(dtype).astype(FLOAT) - numbers).max()
    return bool(error <= 2 * np.finfo(dtype).eps * np.abs(numbers).max())


def _sparse(weight: PackedWeight, dtype: DType, ios: int) -> Spelling:
    nonzero, mask = forms.stored_entries(weight)
    assert mask is not None
    if ios >= BLOCKS_IOS:
        layout = {"mask": _as(mask, "uint1")}
    else:
        layout = {"mask": _as(PackedBytes(mask, 1), "uint8"), "shape": _as(weight.shape, "uint32")}
    return Spelling("constexpr_sparse_to_dense", {"nonzero_data": _floats(nonzero, dtype), **layout})


def _grid(weight: PackedWeight, dtype: DType, ios: int) -> Spelling | None:
    grid = Grid.of(weight)
    if not _holds(dtype, grid.scale.values):
        return None
    bits = 4 if weight.bits <= 4 and ios >= BLOCKS_IOS else 8
    if bits == 8 and weight.mask is None and grid.scale.is_by_channel():
        return _by_channel(weight, grid, dtype)
    return _by_block(weight, grid, bits, dtype) if ios >= BLOCKS_IOS else None


def _by_channel(weight: PackedWeight, grid: Grid, dtype: DType) -> Spelling:
    signed = is_signed(weight.codes.dtype)
    kind = "int8" if signed else "uint8"
    axes = grid.scale.varying_axes
    shape = (-1,) if axes else ()
    arguments = {
        "quantized_data": _as(weight.codes, kind),
        "zero_point": _as(grid.zero.reshape(shape), kind if grid.zero_fits(8, signed) else "fp32"),
        "scale": _floats(grid.scale.values.reshape(shape), dtype),
        "axis": _as(axes[0] if axes else 0, "int32"),
    }
    return Spelling("constexpr_affine_dequantize", arguments)


def _by_block(weight: PackedWeight, grid: Grid, bits: int, dtype: DType) -> Spelling | None:
    signed = is_signed(weight.codes.dtype)
    is_centred = not signed and bool((grid.zero == 2 ** (bits - 1)).all())  # as signed numbers they need no offset
    kind = BY_NAME[f"int{bits}" if signed or is_centred else f"uint{bits}"]
    codes, mask = forms.stored_entries(weight)
    data = Packed.of(codes, kind, flips_sign=is_centred)
    arguments = {"scale": _floats(grid.scale.values, dtype)}
    if grid.zero.any() and not is_centred:
        if grid.zero_fits(bits, signed):
            arguments["offset"] = Packed.of(grid.zero.astype(kind.dtype), kind)
        elif dtype == FLOAT or np.abs(grid.zero).max() <= np.finfo(dtype).max:
            arguments["offset"] = _floats(grid.zero, dtype)
        else:
            return None
    if mask is None:
        return Spelling("constexpr_blockwise_shift_scale", {"data": data, **arguments})
    arguments |= {"data_mask": _as(mask, "uint1"), "nonzero_data": data}
    return Spelling("constexpr_sparse_blockwise_shift_scale", arguments, codes.size)


def _palette(palette: PackedWeight, dtype: DType, ios: int) -> Spelling | None:
    widths = _PALETTE_BITS[BLOCKS_IOS if ios >= BLOCKS_IOS else FIRST_IOS]
    palette = forms.with_bits(palette, next(bits for bits in widths if bits >= palette.bits))
    assert palette.table is not None
    table = palette.table.refined(palette.shape, common_block(palette.shape, palette.table)).values
    codes, mask = forms.stored_entries(palette)
    if ios < BLOCKS_IOS:
        if table.size != 2**palette.bits:
            return None
        indices = _as(PackedBytes(codes, palette.bits), "uint8")
        lut = _floats(table.reshape(-1), dtype)
        return Spelling("constexpr_lut_to_dense", {"indices": indices, "lut": lut, "shape": _as(codes.shape, "uint32")})
    indices = _as(codes, f"uint{palette.bits}")
    arguments = {"lut": _floats(table, dtype)}
    if palette.vector_axis is not None:
        arguments["vector_axis"] = _as(palette.vector_axis, "int32")
    if mask is None:
        return Spelling("constexpr_lut_to_dense", {"indices": indices, **arguments})
    arguments |= {"indices_mask": _as(mask, "uint1"), "indices_nonzero_data": indices}
    return Spelling("constexpr_lut_to_sparse", arguments, codes.size * palette.vector_length)
