"""Arrays whose elements are computed only when something needs them.

A constant of the hub may be one of these. It stands in for a NumPy array, so a translator need not know: an operation
that it has no way to defer is done on its elements.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from registry import Array


class Deferred(NDArrayOperatorsMixin, ABC):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @abstractmethod
    def elements(self) -> Array:
        """Computes all the elements, as a plain array."""

    @property
    def key(self) -> Hashable:
        """Equal for two arrays that are computed in the same way from the same data, as long as both exist."""
        return id(self)

    def pieces(self) -> Iterator[Array]:
        """Plain arrays whose elements, one after another, are this one's in row-major order."""
        yield self.elements()

    def as_type(self, dtype: np.dtype[Any]) -> Array | None:
        """This array in another type, or None if the cast cannot be deferred too."""
        return self.array if dtype == self.dtype else None

    def _transposed(self, axes: tuple[int, ...]) -> Array:
        return self.elements().transpose(axes)

    def _reshaped(self, shape: tuple[int, ...]) -> Array:
        return self.elements().reshape(shape)

    @property
    def array(self) -> Array:
        """This same object, which the type checker then takes for a NumPy array."""
        return cast(Array, self)

    # NumPy's interface.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def T(self) -> Array:
        return self.transpose()

    def transpose(self, *axes: Any) -> Array:
        # NumPy takes the axes one by one, as one sequence, or not at all.
        given = axes[0] if len(axes) == 1 else axes
        if not axes or given is None:
            order = tuple(reversed(range(self.ndim)))
        else:
            order = normalize_axis_tuple(given, self.ndim)
        return self.array if order == tuple(range(self.ndim)) else self._transposed(order)

    def swapaxes(self, first: int, second: int) -> Array:
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.transpose(order)

    def reshape(self, *sizes: int | Sequence[int]) -> Array:
        placeholder: Any = np.broadcast_to(0, self.shape)  # takes no memory, and lets NumPy check the sizes
        shape = placeholder.reshape(*sizes).shape
        return self.array if shape == self.shape else self._reshaped(shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return self.elements()[index]

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.elements(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if any(isinstance(result, Deferred) for result in keywords.get("out", ())):
            raise TypeError("a constant cannot be changed in place")
        return getattr(ufunc, method)(*map(plain, operands), **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.elements(), name)


ARRAYS = cast(type[Array], np.ndarray | Deferred)  # for isinstance


def plain(array: Any) -> Any:
    """The elements of a deferred array. Anything else is returned as it is."""
    return array.elements() if isinstance(array, Deferred) else array


def as_array(operand: Any) -> Array:
    """As `np.asarray`, but a deferred array stays so."""
    return operand.array if isinstance(operand, Deferred) else np.asarray(operand)
