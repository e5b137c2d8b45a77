"""A picture with its objects or its classes drawn on it."""

import colorsys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from convert.files.side_files import paths_in
from convert.files.staging import staged
from convert.running.engines.base import require
from convert.running.inputs.images import guess_encoding, open_image
from convert.running.inputs.wanted import Wanted
from convert.running.pixels import shares
from convert.running.scene import Scene
from registry import Array

PICTURES = (".png", ".jpg", ".jpeg")
_MOST_IN_LEGEND = 12
_GOLDEN_TURN = 0.618034  # keeps the hues of neighbouring classes far apart


def picture_of(data: object, inputs: Sequence[Wanted], feeds: Mapping[str, Array]) -> Any:
    """The file itself at its own size, where the data is one picture. Otherwise the model's input, as pixels."""
    module = require("PIL.Image", "Pillow")
    files = [path for path in paths_in(data) if path.suffix.lower() in module.registered_extensions()]
    if len(files) == 1:
        return open_image(files[0])
    wanted = next((x for x in inputs if x.image), inputs[0])
    encoding = wanted.image or guess_encoding(wanted.port)
    planes = encoding.decode(feeds[wanted.port.name])
    planes = planes.reshape(-1, *planes.shape[-3:])[0]
    if encoding.is_bgr:
        planes = planes[::-1]
    pixels = np.moveaxis(planes, 0, -1).round().clip(0, 255).astype(np.uint8)
    return module.fromarray(pixels[..., 0] if len(planes) == 1 else pixels).convert("RGB")


def save_drawing(path: Path, picture: Any, scene: Scene) -> None:
    module = require("PIL.Image", "Pillow")
    if scene.classes is None:
        drawn = _with_objects(picture, scene)
    else:
        drawn = _with_classes(picture, scene.classes, scene.labels)
    with staged(path) as draft:
        drawn.save(draft, module.registered_extensions()[path.suffix.lower()])


def _colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, 0.7, 1))


def _colour_of(label: str | int, labels: Sequence[str | int]) -> tuple[int, ...]:
    return _colour(list(labels).index(label) if label in labels else int(label))


class _Pen:
    """Its lines and letters grow with the picture."""

    def __init__(self, picture: Any) -> None:
        self.draw = require("PIL.ImageDraw", "Pillow").Draw(picture)
        self._size = picture.size
        self.line_height = max(12, min(picture.size) // 30)
        self._font = require("PIL.ImageFont", "Pillow").load_default(self.line_height - 2)

    def tag(self, x: float, y: float, text: str, colour: tuple[int, ...]) -> None:
        """Draws text on a coloured box, which is moved as far as needed to lie inside the picture."""
        text = " ".join(text.split())
        width = self.draw.textlength(text, self._font) + 4
        x = max(min(x, self._size[0] - width), 0)
        y = max(min(y, self._size[1] - self.line_height), 0)
        self.draw.rectangle((x, y, x + width, y + self.line_height), colour)
        self.draw.text((x + 2, y), text, "black", self._font)


def _with_objects(picture: Any, scene: Scene) -> Any:
    pen = _Pen(picture)
    for found in reversed(scene.objects):  # the best is drawn over the others
        box = np.nan_to_num(found.box)
        colour = _colour_of(found.label, scene.labels)
        centre, half = box[:2], np.abs(box[2:]) / 2
        left, top, right, bottom = np.hstack([centre - half, centre + half]).clip(0, 1) * np.tile(picture.size, 2)
        pen.draw.rectangle((left, top, right, bottom), outline=colour, width=pen.line_height // 6)
        pen.tag(left, top - pen.line_height, f"{found.label} {found.score:.2f}", colour)
    return picture


def _with_classes(picture: Any, classes: Array, labels: Sequence[str | int]) -> Any:
    module = require("PIL.Image", "Pillow")
    numbers, places = np.unique(classes, return_inverse=True)
    colours = np.array([_colour(number) for number in numbers], np.uint8)[places.reshape(classes.shape)]
    drawn = module.blend(picture, module.fromarray(colours).resize(picture.size, module.Resampling.NEAREST), 0.5)
    pen = _Pen(drawn)
    for row, (number, share) in enumerate(shares(classes, ())[:_MOST_IN_LEGEND]):
        label = labels[int(number)] if 0 <= int(number) < len(labels) else number
        pen.tag(0, row * pen.line_height, f"{label} {share:.0%}", _colour(int(number)))
    return drawn
