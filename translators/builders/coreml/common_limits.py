"""The limits that a NeuralNetwork and an ML Program have in common, with their refusals and warnings."""

from typing import Literal

import numpy as np

from registry import Unsupported
from translators.analysis.values import is_whole
from translators.builders.base import Builder
from translators.ir.graph import DType, Value, is_integer
from translators.ir.match import made_by

ENDLESS_TRIP_COUNT = 2**31 - 1  # exporters write a while loop with this trip count, or a larger one

ScatterReduction = Literal["none", "add", "mul", "max", "min"]


def is_narrow_integer(dtype: DType) -> bool:
    """Core ML computes 8-bit and 16-bit integers in a wider type, so their overflow must be written out."""
    return dtype.kind in "iu" and dtype.itemsize <= 2


def check_scatter_reduction(x: Value, reduction: ScatterReduction) -> None:
    if reduction == "mul" and is_narrow_integer(x.dtype):
        raise Unsupported(f"a product of {x.dtype} must wrap round after each factor")


def check_cast(x: Value, dtype: DType) -> None:
    """Refuses a cast to a type of number that Core ML cannot stand in for, or to text."""
    if issubclass(dtype.type, np.integer | np.floating) or dtype.name == "bfloat16":
        return
    # Quantizing clips whole numbers to an integer type narrower than a byte. The cast after that changes nothing.
    if is_integer(dtype) and made_by(x, "Clip") is not None and is_whole(x):
        return
    raise Unsupported(f"attribute to={'string' if dtype.kind == 'O' else dtype} is not supported")


def warn_of_random_numbers(g: Builder) -> None:
    g.warn(f"node {g.origin[1]!r} draws random numbers: from the same distribution as in ONNX, but not the same ones")


def warn_of_empty_selection(g: Builder, selected: str) -> None:
    g.warn(f"the model selects {selected}; selecting none gives an empty tensor, which Core ML may reject")
