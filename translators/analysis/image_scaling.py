"""The forms of ONNX's Resize that Core ML has layers for."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from registry import Array, Unsupported
from translators.analysis.elements import elements_of
from translators.ir.dims import is_static, quotient
from translators.ir.graph import Value, is_integer

Coordinates = Literal["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]

IGNORED_BY_LAYERS = {
    "cubic_coeff_a": "only for cubic mode",
    "extrapolation_value": "only for tf_crop_and_resize",
    "exclude_outside": "nearest and linear modes give the edge's value either way",
}


@dataclass
class ImageScaling:
    """A resize of the last two axes by whole `factors`, or linearly to fixed `sizes`, or both."""

    grid: str  # half_pixel, align_corners or asymmetric
    factors: list[int] | None
    sizes: list[int] | None

    @staticmethod
    def of(
        x: Value,
        scales: Array | None,
        sizes: Value | None,
        axes: list[int] | None,
        coordinates: Coordinates,
        mode: str,
        rounding: str,
    ) -> "ImageScaling":
        factors = _factors(x, axes or list(range(x.rank)), scales, sizes)
        if x.rank < 3 or set(factors[:-2]) != {1} or (mode == "linear" and is_integer(x.dtype)):
            raise Unsupported("it does not resize the height and width of an image")
        height, width = factors[-2:]
        grid = "half_pixel" if "half_pixel" in coordinates else coordinates
        scaling = ImageScaling(grid, factors=None, sizes=None)
        # With a whole factor, these ways to pick the nearest row just repeat each row.
        repeats_rows = (grid == "asymmetric" and rounding == "floor") or (
            grid == "half_pixel" and rounding.startswith("round")
        )
        if height.denominator == width.denominator == 1 and (mode == "linear" or repeats_rows):
            scaling.factors = [int(height), int(width)]
        if mode == "linear" and is_static(x.shape[-2:]):
            # Core ML spaces its samples by the ratio of the sizes, so that must be the scale exactly.
            outputs = [height * x.size(-2), width * x.size(-1)]
            if all(size.denominator == 1 and size > 1 for size in outputs):
                scaling.sizes = [int(size) for size in outputs]
        if not (scaling.factors or scaling.sizes):
            raise Unsupported("Core ML has no layer for this way of resizing")
        return scaling

    def ratios(self, x: Value) -> list[float]:
        """The ratios of `sizes` to the height and width of `x`.

        Core ML multiplies by a ratio and rounds down, so a ratio that float32 would make too small is nudged up.
        """
        ratios = []
        for before, after in zip((x.size(-2), x.size(-1)), self.sizes or (), strict=True):
            ratio = np.float32(after / before)
            ratios.append(float(ratio if float(ratio) * before >= after else np.nextafter(ratio, np.inf)))
        return ratios


def _factors(x: Value, axes: list[int], scales: Array | None, sizes: Value | None) -> list[Fraction]:
    """The scale of each axis, which must be the same in every run."""
    factors = [Fraction(1)] * x.rank
    targets = elements_of(sizes) if sizes else None
    for i, axis in enumerate(axes):
        dim = x.shape[axis]
        target = None if targets is None else targets[i]
        if scales is not None:
            factors[axis] = Fraction(float(scales[i]))
        elif isinstance(dim, int) and isinstance(target, int):
            factors[axis] = Fraction(target, dim)
        elif target is not None and isinstance(whole := quotient(target, dim), int):
            factors[axis] = Fraction(whole)
        else:
            raise Unsupported("its scale is computed at run time")
    return factors
