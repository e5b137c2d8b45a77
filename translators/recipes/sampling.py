"""Core ML's ways to sample an image, which NeuralNetwork layers and ML Program ops share, as ONNX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from registry import Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Size, Value
from translators.recipes.blobs import as_index, on_images
from translators.recipes.resize import interpolate

Sampling = Literal["STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "DEFAULT", "OFFSET_CORNERS", "UNALIGN_CORNERS"]
BoxMode = Literal["CORNERS_HEIGHT_FIRST", "CORNERS_WIDTH_FIRST", "CENTER_SIZE_HEIGHT_FIRST", "CENTER_SIZE_WIDTH_FIRST"]

_AS_ONNX = {"STRICT_ALIGN_CORNERS": "align_corners", "DEFAULT": "asymmetric", "UNALIGN_CORNERS": "half_pixel"}
_EDGE_SLACK = 1e-4  # in pixels, for a point that rounding has put just outside


def scaled_sizes(g: OnnxBuilder, x: Value, factors: Sequence[float]) -> list[Size]:
    return [g.cast(g.cast(g.dim(x, axis), FLOAT) * f, INT) for axis, f in zip((-2, -1), factors, strict=True)]


def resize_to(
    g: OnnxBuilder, x: Value, sizes: Sequence[Size], mode: str, coordinates: str, rounding: str | None = None
) -> Value:
    """Resize the last two axes."""

    def emit(image: Value) -> Value:
        full = [*g.dims(image)[:2], *sizes]
        return g.Resize(
            image, None, None, full, mode=mode, coordinate_transformation_mode=coordinates, nearest_mode=rounding
        )

    return on_images(g, x, emit)


def grid(g: OnnxBuilder, extent: Value, count: Size, sampling: Sampling) -> Value:
    """`count` sampling points along the last axis, within an interval from 0 to `extent`."""
    steps = g.arange(count, FLOAT)
    length = g.cast(count, FLOAT)
    if sampling == "DEFAULT":
        return g.Min(steps * (extent + 1) / length, extent)
    if sampling == "OFFSET_CORNERS":
        return g.Min((steps + 0.5) * g.Max(extent, 1) / length, extent)
    if sampling == "UNALIGN_CORNERS":
        return g.Min(g.Max((steps + 0.5) * (extent + 1) / length - 0.5, 0), extent)
    # ALIGN_CORNERS puts a single point in the middle, and STRICT_ALIGN_CORNERS at the start.
    centred = g.cast(g.Equal(length, 1), FLOAT) / 2 if sampling == "ALIGN_CORNERS" else 0.0
    return (steps + centred) * extent / g.Max(length - 1, 1)


def resize_linearly(g: OnnxBuilder, x: Value, sizes: Sequence[Size], sampling: Sampling) -> Value:
    """Resize as many of the last axes as there are sizes."""
    if sampling == "ALIGN_CORNERS" and all(isinstance(size, int) and size > 1 for size in sizes):
        sampling = "STRICT_ALIGN_CORNERS"
    if sampling in _AS_ONNX and len(sizes) == 2 and x.rank >= 3:
        return resize_to(g, x, sizes, "linear", _AS_ONNX[sampling])
    for axis, count in enumerate(sizes, x.rank - len(sizes)):
        x = interpolate(g, x, axis, grid(g, g.cast(g.dim(x, axis) - 1, FLOAT), count, sampling))
    return x


@dataclass
class Crop:
    """Boxes cut from images [B, C, H, W] and resized."""

    sizes: list[int]
    normalized: bool
    scale: float
    box_mode: BoxMode
    sampling: Sampling
    outside: float = 0.0

    def of_boxes(self, g: OnnxBuilder, images: Value, boxes: Value, image_indices: Value) -> Value:
        """`boxes` is [N, 4]. Returns [N, C, h, w]."""
        points, inside = self._points(g, images, boxes)
        return g.Where(g.unsqueeze(inside, [1]), self._sample(g, g.Gather(images, image_indices), points), self.outside)

    def of_rois(self, g: OnnxBuilder, images: Value, rois: Value) -> Value:
        """`rois` is [N, 1, 4, 1, 1], and the result [N, B, C, h, w].

        With a fifth number in front, each box names the image that it is cut from, and the result is [N, 1, C, h, w].
        """
        rows = g.Flatten(rois, axis=1)
        if rois.size(2) == 5:
            boxes = g.slice(rows, 1, 1)
            image_indices = as_index(g, g.Gather(rows, 0, axis=1))
            return g.unsqueeze(self.of_boxes(g, images, boxes, image_indices), [1])
        if rois.size(2) != 4:
            raise Invalid(f"a box has {rois.size(2)} numbers, not 4 or 5")
        # Every box is cut from every image, so the images are sampled together, with the boxes one under another.
        points, inside = self._points(g, images, rows)
        batch, channels = g.dims(images)[:2]
        count = g.dim(rois, 0)
        points = g.Expand(g.Reshape(points, [1, count * self.sizes[0], self.sizes[1], 2]), [batch, 1, 1, 1])
        crops = g.Reshape(self._sample(g, images, points), [batch, channels, count, *self.sizes])
        return g.move_axis(g.Where(inside, crops, self.outside), 2, 0)

    @property
    def _is_by_edges(self) -> bool:
        """Here 0 and 1 are the image's outer edges, and Apple's test shows the image mirrored beyond them."""
        return self.normalized and self.sampling == "UNALIGN_CORNERS"

    def _sample(self, g: OnnxBuilder, images: Value, points: Value) -> Value:
        return g.GridSample(images, points, padding_mode="reflection" if self._is_by_edges else None)

    def _scale(self, size: Value) -> Value | float:
        """What turns a box's numbers into pixels, on an axis of that size."""
        if not self.normalized:
            return self.scale
        return (size if self._is_by_edges else size - 1) * self.scale

    def _interval(self, columns: Sequence[Value], axis: int, size: Value) -> tuple[Value, Value]:
        """Where the boxes start along the height (axis 0) or the width (axis 1), and how far they reach, in pixels."""
        place = 1 - axis if "WIDTH" in self.box_mode else axis
        scale = self._scale(size)
        first, second = columns[place] * scale, columns[place + 2] * scale
        if "CENTER" in self.box_mode:
            return first - second / 2, second
        return first, second - first

    def _points(self, g: OnnxBuilder, images: Value, boxes: Value) -> tuple[Value, Value]:
        """A GridSample grid [N, h, w, 2], and which of its points [N, h, w] lie in the image."""
        columns = g.split(boxes, 1, [1] * 4)
        shape = [g.dim(boxes, 0), *self.sizes]
        points, inside = [], []
        for axis, count in enumerate(self.sizes):
            size = g.cast(g.dim(images, 2 + axis), FLOAT)
            start, extent = self._interval(columns, axis, size)
            if self._is_by_edges:
                offsets = (g.arange(count, FLOAT) + 0.5) * extent / count - 0.5
                slack = math.inf
            else:
                offsets = grid(g, extent, count, self.sampling)
                slack = _EDGE_SLACK
            pixels = g.Unsqueeze(start + offsets, [2 - axis])
            points.append(g.Expand((2 * pixels + 1) / size - 1, shape))
            inside.append(g.LessOrEqual(g.Abs(pixels - (size - 1) / 2), (size - 1) / 2 + slack))
        return g.stack(points[::-1], 3), g.And(*inside)
