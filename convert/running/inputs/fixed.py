"""The inputs that a model's file has, and that constants take out of its interface."""

from collections.abc import Mapping

import numpy as np

from convert.hub.adapt.constants import read_constants
from convert.hub.adapt.dims import given_shapes
from convert.running.engines.base import Arrays, port_of
from convert.running.model_file import ModelFile
from registry import Array


def with_fixed_inputs(file: ModelFile, feeds: Mapping[str, Array]) -> Arrays:
    """The feeds, with the constants, and with zeros for the inputs that the constants leave unread."""
    if not file.options.constants:
        return dict(feeds)
    constants = read_constants(file.options.constants)
    shapes = given_shapes(file.source, file.options)
    ports = [port_of(feature) for feature in file.outline.inputs]
    sizes: dict[str, int] = {}  # of the named dimensions, as the feeds have them
    for port in ports:
        if port.name in feeds:
            pairs = zip(port.sizes or (), feeds[port.name].shape, strict=False)
            sizes |= {name: size for name, size in pairs if isinstance(name, str)}
    fixed = {}
    for port in ports:
        value = constants.get(port.name, np.zeros(()))
        if port.sizes is not None and value.size == 1 and value.ndim != len(port.sizes):
            wanted = shapes[port.name].sizes if port.name in shapes else port.sizes
            value = np.full([size if isinstance(size, int) else sizes.get(size, 1) for size in wanted], value.item())
        if port.name not in feeds:
            fixed[port.name] = value.astype(port.dtype)
    return {**feeds, **fixed}
