"""Which of a target's inputs and outputs stand for which of its source's, and how their values relate.

Images and labels are worked out here in NumPy, apart from the graphs that the conversion added for them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from convert.hub.adapt.images import input_image, output_image
from convert.hub.adapt.labels import find_scores
from convert.hub.interface import Port, check_name, check_names
from convert.hub.outline import Feature
from convert.options.declared import Options
from convert.options.values import as_names, as_texts
from convert.running.engines.base import Arrays
from convert.running.inputs.data import fit
from convert.running.inputs.images import Encoding, encoding_of
from convert.running.inputs.sizes import given_limits, limits_of, space_of
from convert.running.inputs.wanted import Wanted
from convert.running.model_file import ModelFile
from convert.verification.labels import labels_of
from convert.verification.names import pair_up
from convert.verification.record import recorded
from registry import Array, ConversionError
from translators.ir.graph import present


@dataclass(frozen=True)
class InputLink:
    source: Wanted
    target: Port | None  # None if the target does without it
    is_decoded: bool = False  # the target takes the pixels of which the source's tensor is made
    is_reversed: bool = False  # the target takes the colours in the other order


@dataclass(frozen=True)
class OutputLink:
    name: str
    tensor: str  # of the source
    target: str | None = None
    change: Callable[[Array], Array] | None = None  # that the conversion made to the tensor
    is_label: bool = False  # the change picks the best class
    is_reversed: bool = False  # the target gives the colours in the other order

    @property
    def is_plain(self) -> bool:
        return self.change is None

    def expected(self, tensor: Array) -> Array:
        return self.change(tensor) if self.change else tensor


def link_inputs(source: ModelFile, ports: Sequence[Port], target: ModelFile, theirs: Sequence[Port]) -> list[InputLink]:
    options = source.options
    images, by_name = as_names(options.image, "image"), {port.name: port for port in theirs}
    check_names(images, (port.name for port in ports), "input")
    pairs = pair_up([port.name for port in ports], list(by_name), as_texts(options.rename, "rename"))
    own_features, their_features = ({x.name: x for x in file.outline.inputs} for file in (source, target))
    links = []
    for port in ports:
        other, own = by_name.get(pairs.get(port.name, "")), own_features.get(port.name)
        feature = their_features.get(other.name) if other else None
        declared = [*given_limits(options, port), *present([own])]
        limits = [*present([feature]), limits_of(other)] if other else []
        image = encoding_of(own)
        is_decoded = port.name in images or (image is None and encoding_of(feature) is not None)
        takes_bgr = _is_bgr(source, target, port.name, feature)
        if is_decoded:
            shapes = (*(x.shape for x in declared), port.sizes, *(x.shape for x in limits))
            found = input_image(options, port.name, next(filter(None, shapes), ()))
            is_asked = port.name in images or options.color is not None
            is_bgr = found.color == "bgr" if is_asked else bool(takes_bgr)
            image = Encoding(found.channels_last, is_bgr, found.scale, found.bias)
            limits = [_channels_last(x) for x in limits] if found.channels_last else limits
        is_reversed = image is not None and takes_bgr not in (None, image.is_bgr)
        wanted = Wanted(port, space_of(port, [*declared, *limits]), image)
        links.append(InputLink(wanted, other, is_decoded, is_reversed))
    return links


def _is_bgr(source: ModelFile, target: ModelFile, name: str, feature: Feature | None) -> bool | None:
    """Whether the target holds the source's image `name` in BGR order, if it declares or records that."""
    if encoding := encoding_of(feature):
        return encoding.is_bgr
    if not source.options.image and not source.options.image_output:
        return None
    made = recorded(Options(), source.outline.metadata, target.outline.metadata)
    if name not in (*as_names(made.image, "image"), *as_names(made.image_output, "image_output")):
        return None
    return _asks_for_bgr(made, name)


def _asks_for_bgr(options: Options, name: str) -> bool:
    color = options.color.get(name) if isinstance(options.color, Mapping) else options.color
    return str(color).lower() == "bgr"


def _channels_last(image: Feature) -> Feature:
    def moved(shape: Sequence[Any]) -> tuple[Any, ...]:
        return (*shape[:-3], *shape[-2:], *shape[-3:-2])

    return replace(
        image, shape=image.shape and moved(image.shape), allowed_shapes=tuple(map(moved, image.allowed_shapes))
    )


def target_feeds(links: Sequence[InputLink], ports: Sequence[Port], feeds: Mapping[str, Array]) -> Arrays:
    """An input that only the target has, such as a state, gets its default or zeros."""
    found = {}
    for link in links:
        array, image = feeds[link.source.port.name], link.source.image
        if link.target:
            if link.is_decoded and image:
                pixels = image.decode(array)
                array = pixels.round() if np.allclose(pixels, pixels.round(), rtol=0, atol=0.01) else pixels
            found[link.target.name] = fit(np.flip(array, -3).copy() if link.is_reversed else array, link.target)
    for port in (port for port in ports if port.name not in found):
        shape = [size if isinstance(size, int) else 1 for size in port.sizes or ()]
        found[port.name] = np.full(shape, port.default or 0, port.dtype)
    return found


def link_outputs(source: ModelFile, names: Sequence[str], target: ModelFile, theirs: Sequence[str]) -> list[OutputLink]:
    options = source.options
    links = [OutputLink(name, name) for name in names]
    if options.detector or options.segmenter:  # the labels are not a classifier's, and scenes.py reads the outputs
        return links
    for name in as_names(options.image_output, "image_output"):
        check_name(name, names, "output")
        links[names.index(name)] = OutputLink(name, name, change=partial(_pixels, options, name))
    is_classifier = options.labels is not None or (target.outline.labels and len(theirs) > len(names))
    if is_classifier and not source.outline.labels:
        labels, reading = labels_of(source, target), source.try_reading()
        position = find_scores(reading.imported, options, len(labels)) if reading else 0
        name, rows = names[position], partial(_rows, len(labels), options.softmax)
        links[position : position + 1] = [
            OutputLink(
                options.label_name or "classLabel", name, change=lambda y: labels[rows(y).argmax(1)], is_label=True
            ),
            OutputLink(options.probabilities_name or name, name, change=rows),
        ]
    pairs = pair_up([link.name for link in links], theirs, as_texts(options.rename, "rename"))
    own_features, their_features = ({y.name: y for y in file.outline.outputs} for file in (source, target))
    images = as_names(options.image_output, "image_output")

    def is_reversed(link: OutputLink) -> bool:
        own = encoding_of(own_features.get(link.name))
        if own is None and link.name not in images:
            return False
        is_bgr = own.is_bgr if own else _asks_for_bgr(options, link.name)
        return _is_bgr(source, target, link.name, their_features.get(pairs.get(link.name, ""))) not in (None, is_bgr)

    return [replace(link, target=pairs.get(link.name), is_reversed=is_reversed(link)) for link in links]


def _pixels(options: Options, name: str, tensor: Array) -> Array:
    image = output_image(options, name, tensor.shape)
    planes = np.moveaxis(tensor, -1, -3) if image.channels_last else tensor
    return Encoding(False, scale=image.scale, bias=image.bias).encode(planes).clip(0, 255)


def _rows(count: int, softmax: bool, scores: Array) -> Array:
    if scores.size % count:
        raise ConversionError(
            f"there are {count} labels, and the source gives scores of the shape {list(scores.shape)}"
        )
    rows = scores.reshape(-1, count).astype(float)
    if not softmax:
        return rows
    powers = np.exp(rows - rows.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)
