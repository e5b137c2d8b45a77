"""A weight in the form in which it is stored: narrow numbers, and what turns them into floats."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from registry import Array
from translators.ir.bit_fields import BitFields
from translators.ir.blockwise import Blockwise, Sizes, common_block, joined
from translators.ir.deferred import Deferred, plain
from translators.ir.float16 import cast
from translators.ir.graph import FLOAT, DType
from translators.ir.large_arrays import assemble, release, reshaped, row_ranges, stored_order, view_key
from translators.ir.parallel import in_parallel

FEWEST_PACKED = 64  # a smaller tensor would save a few bytes
_SMALLEST_BLOCK = 8  # elements; with smaller blocks the scales would outweigh what the codes save
_PARAMETERS = ("table", "zero", "scale")


@dataclass(eq=False, repr=False)
class Stock:
    """A packed weight of the source, and what became of it. All weights that are made from it share this."""

    size: int
    stored_bytes: int
    is_stored: bool = False  # the target took it, or a weight made from it, while that was still packed
    growth: int = 0  # in bytes, where the target took it in a wider form
    cause: str = ""  # of that growth
    expansions: dict[Hashable, tuple["PackedWeight", Array]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class PackedWeight(Deferred):
    """Its elements are `(table[codes] - zero) * scale`, or 0 where `mask` is 0, rounded to `precision`.

    Each of those steps is optional. `codes` are integers of `bits` bits, or floats, and `mask` has their shape.
    A table is [entries, length]. With a length above 1, each entry is a vector along `vector_axis`, and its code is
    repeated for each element.
    """

    codes: Array
    bits: int
    dtype: DType
    precision: DType
    table: Blockwise | None = None
    zero: Blockwise | None = None
    scale: Blockwise | None = None
    mask: Array | None = None
    vector_axis: int | None = None
    stocks: tuple[Stock, ...] = ()

    def as_read(self) -> Array:
        """What a reader gives the hub: a weight whose growth is tracked, or the elements of a small one."""
        if self.size < FEWEST_PACKED:
            return self.decoded()
        if self.is_only_narrow and self.ndim < 2:  # a bias that is widened is not worth a warning
            return self.array
        return replace(self, stocks=(Stock(self.size, self.stored_bytes()),)).array

    @property
    def shape(self) -> Sizes:  # type: ignore[override]
        return self.codes.shape

    @property
    def strides(self) -> Sizes:
        return self.codes.strides

    @property
    def parameters(self) -> dict[str, Blockwise]:
        return {name: found for name in _PARAMETERS if (found := getattr(self, name)) is not None}

    @property
    def key(self) -> Hashable:
        parameters = tuple((name, parameter.key) for name, parameter in self.parameters.items())
        mask = None if self.mask is None else view_key(self.mask)
        return view_key(self.codes), self.dtype, self.precision, parameters, mask, self.vector_axis

    @property
    def is_only_narrow(self) -> bool:
        """Whether it is just floats of a narrower type."""
        return self.codes.dtype.kind == "f" and self.mask is None and not self.parameters

    @property
    def vector_length(self) -> int:
        return 1 if self.table is None else self.table.values.shape[-1]

    def stored_bytes(self) -> int:
        if self.mask is None:
            bits = self.size // self.vector_length * self.bits
        else:
            code_count = int(np.count_nonzero(self.mask)) // self.vector_length
            bits = code_count * self.bits + self.size  # the mask takes a bit for each element
        return bits // 8 + sum(parameter.values.nbytes for parameter in self.parameters.values())

    # Its elements.

    def elements(self) -> Array:
        """Its elements, which its stocks remember: they are computed once, and count as growth of the model."""
        order = tuple(stored_order(self.array))
        stored = self.with_axes(order)
        known = self.stocks[0].expansions if self.stocks else {}
        expansion = known.get(stored.key) or (stored, stored.decoded())
        for stock in self.stocks:
            # The weight is kept too. Its key holds addresses, which another array could take once it was freed.
            stock.expansions[stored.key] = expansion
        _, elements = expansion
        return elements.transpose(np.argsort(order))

    def decoded(self) -> Array:
        """Its elements, for a use that does not put them in the target."""
        return assemble(self.shape, self.dtype, self.pieces())

    def pieces(self) -> Iterator[Array]:
        if not self.shape:
            yield self._decode(plain(self.codes), plain(self.mask), slice(None))
            return
        codes, mask = _row_reader(self.codes), _row_reader(self.mask)
        yield from in_parallel(lambda rows: self._decode(codes(rows), mask(rows), rows), row_ranges(self.shape))

    def _decode(self, codes: Array, mask: Array | None, rows: slice) -> Array:
        values = cast(codes if self.table is None else self._look_up(self.table, codes, rows), FLOAT)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.zero is not None:
                values = values - self.zero.spread(self.shape, rows).astype(FLOAT)
            if self.scale is not None:
                values = values * self.scale.spread(self.shape, rows).astype(FLOAT)
            if mask is not None:
                values = np.where(mask, values, FLOAT.type(0))
            if not self.is_only_narrow or self.precision != self.codes.dtype:
                values = cast(np.asarray(values), self.precision)
            values = cast(values, self.dtype)
        release(codes)
        return values

    def _look_up(self, table: Blockwise, codes: Array, rows: slice) -> Array:
        entries, length = table.values.shape[-2:]
        first_entries = np.arange(math.prod(table.counts)).reshape(table.counts) * entries
        places = (Blockwise(first_entries, table.block).spread(self.shape, rows) + codes) * length
        if self.vector_axis is not None:
            positions = np.arange(self.shape[self.vector_axis]).reshape(-1, *[1] * (self.ndim - 1 - self.vector_axis))
            places += (positions[rows] if self.vector_axis == 0 else positions) % length
        return table.values.reshape(-1)[places]

    # Changes that keep it packed. Where one cannot, it gives None, or else works on the elements.

    def as_type(self, dtype: np.dtype[Any]) -> Array | None:
        if "float" not in dtype.name or dtype.itemsize not in (2, 4):
            return None
        if dtype not in (FLOAT, self.precision) and self.precision != FLOAT:  # it would be rounded twice
            return None
        if self.is_only_narrow and dtype == self.codes.dtype:
            return self.codes
        return replace(self, dtype=dtype, precision=self.precision if dtype == FLOAT else dtype).array

    def times(self, factors: Array) -> Array | None:
        """The weight multiplied by `factors`, which broadcast to its shape."""
        is_rounded_first = self.precision != self.dtype and bool(self.parameters)
        if self.codes.dtype.kind == "f" or is_rounded_first or not np.isfinite(factors).all():
            return None
        scale = Blockwise.broadcast(factors.astype(FLOAT), self.shape)
        if self.scale is not None:
            block = common_block(self.shape, self.scale, scale)
            own, given = (parameter.refined(self.shape, block).values for parameter in (self.scale, scale))
            scale = Blockwise(own.astype(FLOAT) * given, block)
        if self.table is not None and self.scale is None and scale.values.size == 1:
            table = Blockwise(self.table.values.astype(FLOAT) * scale.values.item(), self.table.block)
            return replace(self, table=table, precision=self.dtype).array
        return self._if_compact(replace(self, scale=scale, precision=self.dtype))

    def minus(self, offsets: Array) -> Array | None:
        """The weight less `offsets`, which broadcast to its shape."""
        if self.codes.dtype.kind == "f" or self.parameters or self.mask is not None:
            return None
        return self._if_compact(replace(self, zero=Blockwise.broadcast(offsets.astype(FLOAT), self.shape)))

    def taken(self, axis: int, positions: Array) -> Array | None:
        """The entries at those positions on an axis, which count from the front."""
        if self.vector_axis == axis or not positions.size:
            return None
        steps = np.unique(np.diff(positions))
        is_a_run = steps.size == 0 or steps.tolist() == [1]
        along_axis = slice(positions[0], positions[-1] + 1) if is_a_run else positions  # a slice gives a view
        index = (slice(None),) * axis + (along_axis,)
        weight = self._changed(lambda array: array[index], lambda parameter: parameter.taken(axis, positions))
        return weight.decoded() if weight.size < FEWEST_PACKED else self._if_compact(weight)

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(part, slice | int) for part in parts):
            return self.elements()[index]
        result: Any = self
        for axis, part in enumerate(parts):
            positions = np.atleast_1d(np.arange(self.shape[axis])[part])
            if not np.array_equal(positions, np.arange(self.shape[axis])):
                kept = result.taken(axis, positions) if isinstance(result, PackedWeight) else None
                result = np.take(plain(result), positions, axis) if kept is None else kept
        shape = np.broadcast_to(0, self.shape)[index].shape
        return result.reshape(shape) if shape else plain(result).reshape(shape)[()]

    def _transposed(self, axes: Sizes) -> Array:
        return self.with_axes(axes).array

    def with_axes(self, axes: Sizes) -> "PackedWeight":
        weight = self._changed(lambda array: array.transpose(axes), lambda parameter: parameter.transposed(axes))
        return weight if self.vector_axis is None else replace(weight, vector_axis=axes.index(self.vector_axis))

    def _reshaped(self, shape: Sizes) -> Array:
        most = self._most_entries()
        parameters: dict[str, Any] = {name: p.reshaped(self.shape, shape, most) for name, p in self.parameters.items()}
        if self.vector_axis is not None or None in parameters.values():
            return reshaped(self.elements(), shape)
        mask = None if self.mask is None else reshaped(self.mask, shape)
        return replace(self, codes=reshaped(self.codes, shape), mask=mask, **parameters).array

    def _changed(
        self, change: Callable[[Array], Array], change_parameter: Callable[[Blockwise], Blockwise]
    ) -> "PackedWeight":
        parameters: dict[str, Any] = {name: change_parameter(found) for name, found in self.parameters.items()}
        mask = None if self.mask is None else change(self.mask)
        return replace(self, codes=change(self.codes), mask=mask, **parameters)

    def _most_entries(self) -> int:
        """How many entries a parameter may have after a change, if the weight is still to be worth packing."""
        return max(self.size // _SMALLEST_BLOCK, *self.shape, *(math.prod(p.counts) for p in self.parameters.values()))

    def _if_compact(self, weight: "PackedWeight") -> Array | None:
        most = max(self._most_entries(), weight.size // _SMALLEST_BLOCK)
        return weight.array if all(math.prod(p.counts) <= most for p in weight.parameters.values()) else None

    def __array_function__(self, function: Any, _types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.concatenate and keywords.keys() <= {"axis"}:
            kept = concatenated(*arguments, **keywords)
            if kept is not None:
                return kept
        # NumPy's own implementation, which takes the elements of each deferred argument.
        return np.empty(0).__array_function__(function, (np.ndarray,), arguments, keywords)


def concatenated(arrays: Sequence[Any], axis: int | None = 0) -> Array | None:
    """The arrays joined into one packed weight. None unless all are packed in the same way."""
    if axis is None or not all(isinstance(array, PackedWeight) for array in arrays):
        return None
    first: PackedWeight = arrays[0]
    axis %= first.ndim
    if len(set(map(_kind, arrays))) > 1 or first.vector_axis is not None:
        return None
    shapes = [part.shape for part in arrays]
    parameters: dict[str, Any] = {
        name: joined([part.parameters[name] for part in arrays], shapes, axis) for name in first.parameters
    }
    mask = None if first.mask is None else np.concatenate([part.mask for part in arrays], axis)
    stocks = tuple(dict.fromkeys(stock for part in arrays for stock in part.stocks))
    codes = np.concatenate([part.codes for part in arrays], axis)
    return replace(first, codes=codes, mask=mask, stocks=stocks, **parameters).array


def _kind(weight: PackedWeight) -> Hashable:
    entries = tuple((name, p.values.shape[weight.ndim :]) for name, p in weight.parameters.items())
    return weight.bits, weight.codes.dtype, weight.dtype, weight.precision, entries, weight.mask is None


def _row_reader(array: Any) -> Callable[[slice], Any]:
    """A function that gives a range of the array's rows, and unpacks no more of it than it must."""
    if array is None:
        return lambda _: None
    if isinstance(array, BitFields) and array.is_in_stored_order:
        return array.rows
    return plain(array).__getitem__


def packed_form(array: Any) -> PackedWeight | None:
    return array if isinstance(array, PackedWeight) else None
