"""The user's data as a model's inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from convert.running.engines.base import Arrays
from convert.running.inputs.data import Item, arrange, checked, read_items, require_all
from convert.running.inputs.images import guess_encoding, read_image
from convert.running.inputs.wanted import Wanted
from registry import Array, ConversionError


def given_feeds(data: Any, inputs: Sequence[Wanted], aliases: Mapping[str, str], note: Callable[[str], None]) -> Arrays:
    """`aliases` are other names by which the data may know the inputs."""
    items = read_items(data)
    names = [wanted.port.name for wanted in inputs]
    found = arrange(items, [(name, aliases.get(name, name)) for name in names])
    if not found:
        required = [x.port.name for x in inputs if x.port.default is None]
        found = arrange(items, [[name] for name in required])
    for wanted in inputs:
        if wanted.port.default is not None:
            found.setdefault(wanted.port.name, np.full([axis.low for axis in wanted.space.axes], wanted.port.default))
    require_all(found, names, items)
    return {wanted.port.name: _array(found[wanted.port.name], wanted, note) for wanted in inputs}


def _array(item: Item, wanted: Wanted, note: Callable[[str], None]) -> Array:
    port, axes = wanted.port, wanted.space.axes
    if isinstance(item, Path):
        fixed_sizes = [axis.low if axis.low == axis.high else "" for axis in axes]
        sizes = wanted.space.choices[0] if wanted.space.choices else fixed_sizes
        sized = replace(port, sizes=tuple(sizes) if wanted.space.is_known else None)
        encoding = wanted.image or guess_encoding(sized)
        item = read_image(item, sized, encoding)
        if not wanted.image and encoding.scale != (1,):
            note(
                f"the image is given to {port.name!r} as RGB from 0 to 1; --image with --mean and --std says otherwise"
            )
    array = checked(item, port)
    checked_axes = axes if len(axes) == array.ndim else ()
    for number, (axis, size) in enumerate(zip(checked_axes, array.shape, strict=False)):
        if size and axis.nearest(size) != size:
            allowed = axis.low if axis.low == axis.high else f"{axis.low} to {axis.high or 'any size'}"
            raise ConversionError(
                f"axis {number} of the data for {port.name!r} has the size {size}, and must have {allowed}"
            )
    if wanted.space.choices and array.shape not in wanted.space.choices:
        listed = " or ".join(str(list(shape)) for shape in wanted.space.choices)
        raise ConversionError(f"the data for {port.name!r} has the shape {list(array.shape)}, and must have {listed}")
    return array
