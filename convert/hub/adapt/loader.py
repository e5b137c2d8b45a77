"""A source, loaded with all the changes that the options ask for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from convert.hub.adapt import classifiers, images, labels, names, text
from convert.hub.adapt.constants import WithConstants, drop_idle_ports, read_constants
from convert.hub.adapt.cuts import load_part
from convert.hub.adapt.dims import given_shapes
from convert.hub.adapt.shapes import GivenShape, listed_trials
from convert.hub.compression.activations import mention_dynamic_quantization, with_float_activations
from convert.hub.interface import InputShapes, Port, Sizes, check_name, show
from convert.hub.model import Imported, Request, Source
from convert.options.declared import Options
from convert.options.values import as_names, check_task
from registry import Array, ConversionError, Invalid
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.dims import Symbol
from translators.ir.graph import DType, Value

if TYPE_CHECKING:  # the code for labels, decoders, detectors and segmenters is imported only where it is used
    from convert.hub.adapt.decoder.stateful import StatefulDecoder


class Loader:
    """A `Load`. The options use the source's names and layouts. The shapes given to a call use the target's.

    A target that `keeps_roles` declares images, classifiers, states and ranges, and holds one item at a time.
    """

    def __init__(self, source: Source, options: Options, keeps_roles: bool = False, has_stages: bool = False) -> None:
        if options.function is not None and not source.functions:
            raise ConversionError("function chooses among the functions of an ML Program, and the source is not one")
        images.check_settings(options)
        check_task(options)
        self.source, self._options, self._keeps_roles = source, options, keeps_roles
        self._is_visual = options.detector or options.segmenter
        self._finds_classifiers = keeps_roles and not has_stages and options.labels is None and not self._is_visual
        self._shapes = given_shapes(source, options)
        self._dtypes = _read_dtypes(options.input_dtypes)
        self._constants = read_constants(options.constants)
        self._labels: Array | None = None
        if options.labels is not None:
            from convert.files.labels import read_labels

            self._labels = read_labels(options.labels)
        # Each input as the source and as the target have it, by its name in the target. The first load fills it.
        self._ports: dict[str, tuple[Port, Port]] = {}
        self._functions: list[Loader] = []
        self._decoder: StatefulDecoder | None = None

    def __call__(self, g: OnnxBuilder, input_shapes: InputShapes | None = None) -> Imported:
        options = self._options
        model = self._load(g, input_shapes or {})
        if not input_shapes and self._keeps_roles and self._pin_batch(g, model):
            model = self._load(g, {})
        before = list(model.inputs)
        images.make_inputs(g, model, options)
        images.make_outputs(g, model, options)
        if options.detector:
            from convert.hub.adapt.vision.detector import make_detector

            make_detector(g, model, self._labels, options.head)
        elif options.segmenter:
            from convert.hub.adapt.vision.segmenter import make_segmenter

            make_segmenter(g, model, self._labels)
        elif self._labels is not None:
            labels.make_classifier(g, model, options, self._labels, is_native=self._keeps_roles)
        if prediction := self._prediction(model):
            classifiers.make_native(g, model, prediction)
        names.rename(model, options)
        names.set_metadata(model.metadata, options)
        self._ports = self._ports or {new.name: (old, new) for old, new in zip(before, model.inputs, strict=True)}
        remove_dead_code(model.graph)
        if options.float_activations:
            model.graph = with_float_activations(g, model.graph)
        elif self._keeps_roles:
            mention_dynamic_quantization(g, model.graph)
        return model

    def _prediction(self, model: Imported) -> classifiers.Prediction | None:
        return classifiers.find_prediction(model) if self._finds_classifiers else None

    def of_function(self, name: str) -> "Loader":
        self._functions.append(Loader(self.source, replace(self._options, function=name), self._keeps_roles))
        return self._functions[-1]

    def _load(self, g: OnnxBuilder, pins: InputShapes) -> Imported:
        if pins and not self._ports:
            self(OnnxBuilder())
        shapes = self._shapes | dict(self._in_source(name, sizes) for name, sizes in pins.items())
        if capacity := self._options.kv_cache:
            from convert.hub.adapt.decoder.stateful import StatefulDecoder

            self._decoder = self._decoder or StatefulDecoder(lambda g: self._load_at(g, {}), capacity, self._shapes)
            return self._decoder.load(g, shapes)
        return self._load_at(g, shapes)

    def _load_at(self, g: OnnxBuilder, shapes: Mapping[str, GivenShape]) -> Imported:
        sizes = {name: shape.named(name) for name, shape in shapes.items()}
        request = Request(sizes, self._dtypes, self._options.function, self._keeps_roles)
        starts = as_names(self._options.inputs, "inputs")
        ends = as_names(self._options.outputs, "outputs")
        source = WithConstants(self.source, self._constants) if self._constants else self.source
        model = load_part(g, source, request, starts, ends)
        if self._constants:
            drop_idle_ports(g, model)
        if self._keeps_roles:
            text.refuse_tokenizing(model.graph)
        model.inputs = [shapes[port.name].on(port) if port.name in shapes else port for port in model.inputs]
        if self._options.input_shapes or self._options.dims or self._constants or starts:
            # The limits that the file gives its outputs held for other inputs.
            model.outputs = [port.without_limits() for port in model.outputs]
        return model

    def _in_source(self, name: str, sizes: Sequence[int | str]) -> tuple[str, GivenShape]:
        check_name(name, self._ports, "input")
        old, new = self._ports[name]
        axes = images.source_axes(new.image, len(old.sizes or ())) if new.image else range(len(sizes))
        return old.name, GivenShape(tuple(sizes[axis] for axis in axes))

    def _pin_batch(self, g: OnnxBuilder, model: Imported) -> bool:
        """Core ML's images and classifiers hold one item. Returns whether a dynamic batch had to be pinned for that."""
        pairs = list(zip(model.inputs, model.graph.inputs, strict=True))
        results = dict(zip(model.output_names, model.graph.outputs, strict=True))
        asked = as_names(self._options.image, "image")
        single = [x for port, x in pairs if (port.image or port.name in asked) and x.rank == 4]
        outputs = (results.get(name) for name in as_names(self._options.image_output, "image_output"))
        single += [y for y in outputs if y and len(y.known_shape or ()) == 4]
        if self._labels is not None and not self._is_visual:
            single.append(model.graph.outputs[labels.find_scores(model, self._options, len(self._labels))])
        if prediction := self._prediction(model):
            single.append(prediction.scores)
        pinned = False
        for (port, _), axes in zip(pairs, _batch_axes(pairs, single), strict=True):
            if axes and port.sizes:
                if port.bounds.keys() & axes or port.listed:
                    raise ConversionError(f"the batch of {port.name!r} must be 1 for a Core ML image or classifier")
                sizes = tuple(1 if axis in axes else size for axis, size in enumerate(port.sizes))
                self._shapes[port.name] = GivenShape(sizes, port.bounds)
                pinned = True
                g.warn(f"the batch of {port.name!r} is pinned to 1: Core ML's images and classifiers hold one item")
        return pinned

    def check_flexible(self) -> list[str]:
        """Raises for a listed shape at which the model is not valid. Returns warnings."""
        ports = [new for old, new in self._ports.values() if old.name in self._shapes]  # not the file's own limits
        if problem := next(self._problems(listed_trials(ports)), None):
            raise ConversionError(problem)
        notes = []
        if not self._keeps_roles and any(port.listed or set(port.bounds.values()) - {(1, None)} for port in ports):
            notes.append("only Core ML records ranges and lists of shapes; here those sizes are simply dynamic")
        return notes + [note for function in self._functions for note in function.check_flexible()]

    def _problems(self, trials: Iterable[Mapping[str, Sizes]]) -> Iterator[str]:
        for shapes in trials:
            g = OnnxBuilder()
            found = (node for node in self(g, shapes).graph.all_nodes() if isinstance(node.problem, Invalid))
            if node := next(found, None):
                sizes = " and ".join(f"{name!r} at {show(shape)}" for name, shape in shapes.items())
                yield f"the model is not valid with {sizes} (node {node.origin[1]!r}: {node.problem})"


def _batch_axes(inputs: Sequence[tuple[Port, Value]], single: Sequence[Value]) -> list[set[int]]:
    """For each input, the dynamic axes that make up the batch of a tensor in `single`."""
    batches = {y.shape[0] for y in single if len(y.known_shape or ()) > 1 and isinstance(y.shape[0], Symbol)}
    sizes = [list(zip(x.shape, port.sizes or (), strict=True)) for port, x in inputs]
    traced = {dim for pairs in sizes for dim, _ in pairs} & batches
    if traced != batches:  # it passed through arithmetic, so it is taken to be where it usually is
        traced |= {pairs[0][0] for pairs in sizes if len(pairs) > 1 and isinstance(pairs[0][0], Symbol)}
    namesakes = {name for pairs in sizes for dim, name in pairs if dim in traced and str(name).isidentifier()}
    return [{axis for axis, (dim, name) in enumerate(pairs) if dim in traced or name in namesakes} for pairs in sizes]


def _read_dtypes(given: Any) -> dict[str, DType]:
    if not isinstance(given, Mapping | None):
        raise ConversionError("input_dtypes must map input names to types")
    dtypes = {}
    for name, kind in (given or {}).items():
        try:
            dtypes[name] = np.dtype(kind)
        except (TypeError, ValueError, SyntaxError) as error:
            raise ConversionError(f"the type {kind!r} of {name!r} is not one such as float32 or int32") from error
    return dtypes
