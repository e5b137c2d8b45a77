"""Images as tensors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from convert.hub.interface import Port, show
from convert.hub.outline import Feature
from convert.running.engines.base import require
from registry import Array, ConversionError


@dataclass(frozen=True)
class Encoding:
    """How a tensor holds an image: each pixel, from 0 to 255, times its channel's scale plus its channel's bias."""

    channels_last: bool
    is_bgr: bool = False
    scale: tuple[float, ...] = (1.0,)
    bias: tuple[float, ...] = (0.0,)

    def encode(self, planes: Array) -> Array:
        """From pixels as [..., C, H, W], in the tensor's channel order."""
        values = planes * np.reshape(self.scale, (-1, 1, 1)) + np.reshape(self.bias, (-1, 1, 1))
        return np.moveaxis(values, -3, -1) if self.channels_last else values

    def decode(self, tensor: Array) -> Array:
        values = tensor.reshape((1,) * (3 - tensor.ndim) + tensor.shape).astype(float)
        values = np.moveaxis(values, -1, -3) if self.channels_last else values
        return (values - np.reshape(self.bias, (-1, 1, 1))) / np.reshape(self.scale, (-1, 1, 1))


def encoding_of(feature: Feature | None) -> Encoding | None:
    """Returns None unless the model itself declares the input to be an image."""
    if feature is None or feature.role != "image":
        return None
    return Encoding(channels_last=False, is_bgr=feature.color == "bgr")


def guess_encoding(port: Port) -> Encoding:
    """For a plain tensor: RGB, from 0 to 1 in floats and from 0 to 255 in integers."""
    sizes = port.sizes or ()
    if len(sizes) == 2:  # a grey image without its axis of channels
        sizes = (1, *sizes)
    if len(sizes) < 3 or not {sizes[-3], sizes[-1]} & {1, 3}:
        shape = "no shape" if port.sizes is None else f"the shape {show(port.sizes)}"
        raise ConversionError(f"input {port.name!r} has {shape}, so it cannot take an image of 1 or 3 channels")
    scale = 1.0 if port.dtype.kind in "iu" else 1 / 255
    return Encoding(channels_last=sizes[-3] not in (1, 3), scale=(scale,))


def open_image(path: Path) -> Any:
    """Returns the file as an upright RGB picture of 8 bits."""
    module, operations = require("PIL.Image", "Pillow"), require("PIL.ImageOps", "Pillow")
    try:
        with module.open(path) as stored:
            image = operations.exif_transpose(stored)
            if image.mode.startswith("I;16"):  # `convert` would clip these
                image = module.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGB")
    except (OSError, ValueError, module.DecompressionBombError) as error:
        reason = (
            getattr(error, "strerror", None)
            or "it is not a .npy file, a .npz file or an image, nor is its name that of a .json or .csv file"
        )
        raise ConversionError(f"{str(path)!r} cannot be read: {reason}") from error


def read_image(path: Path, port: Port, encoding: Encoding) -> Array:
    """Returns the picture as a tensor, stretched to the port's height and width where those are fixed."""
    first, middle, last = (1, 1, 1, *(port.sizes or ()))[-3:]
    channels, height, width = (last, first, middle) if encoding.channels_last else (first, middle, last)
    image = open_image(path).convert("L" if channels == 1 else "RGB")
    size = (width if isinstance(width, int) else image.width, height if isinstance(height, int) else image.height)
    resized = image.resize(size, require("PIL.Image", "Pillow").Resampling.BILINEAR)
    planes = np.moveaxis(np.atleast_3d(np.asarray(resized)), -1, 0)
    return encoding.encode(planes[::-1] if encoding.is_bgr else planes)
