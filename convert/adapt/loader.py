"""A source, loaded with all the changes that the options ask for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from convert.adapt import images, labels, names
from convert.adapt.cuts import load_part
from convert.adapt.shapes import GivenShape, listed_trials, range_trials, read_shapes
from convert.formats.label_files import read_labels
from convert.hub import Imported, Request, Source
from convert.interface import InputShapes, Port, Sizes, check_name, show
from convert.options import Options, as_names
from convert.passes.dead_code import remove_dead_code
from registry import ConversionError, Invalid
from translators.builders.onnx import OnnxBuilder
from translators.dims import Symbol
from translators.graph import DType, Value


class Loader:
    """A `Load` for the target `to`. The options use the source's names and layouts; a call's shapes, the target's."""

    def __init__(self, source: Source, options: Options, to: str = "onnx") -> None:
        if options.function is not None and source.format != "coreml":
            raise ConversionError("function chooses among the functions of an ML Program, and the source is not one")
        images.check_settings(options)
        self._source, self._options, self._to = source, options, to
        self._is_coreml = to in ("mlmodel", "mlpackage")
        self._shapes, self._dtypes = read_shapes(options.input_shapes), _read_dtypes(options.input_dtypes)
        self._labels = None if options.labels is None else read_labels(options.labels)
        self._ports: dict[str, tuple[Port, Port]] = {}  # by its name in the target, an input before and after

    def __call__(self, g: OnnxBuilder, input_shapes: InputShapes | None = None) -> Imported:
        options, emptied = self._options, g.emptied
        model = self._load(g, input_shapes or {})
        if not input_shapes and self._is_coreml and self._pin_batch(g, model):
            g.emptied = emptied
            model = self._load(g, {})
        before = list(model.inputs)
        images.make_inputs(g, model, options, with_scaler=self._to == "mlmodel")
        images.make_outputs(g, model, options)
        if self._labels is not None:
            labels.make_classifier(g, model, options, self._labels, is_native=self._is_coreml)
        names.rename(model, options)
        names.set_metadata(model, options)
        self._ports = self._ports or {new.name: (old, new) for old, new in zip(before, model.inputs, strict=True)}
        remove_dead_code(model.graph)
        return model

    def _load(self, g: OnnxBuilder, pins: InputShapes) -> Imported:
        if pins and not self._ports:
            self(OnnxBuilder(g.opset))
        shapes = self._shapes | dict(self._in_source(name, sizes) for name, sizes in pins.items())
        request = Request(
            {name: shape.named(name) for name, shape in shapes.items()}, self._dtypes, self._options.function
        )
        cuts = as_names(self._options.inputs, "inputs"), as_names(self._options.outputs, "outputs")
        model = load_part(g, self._source, request, *cuts)
        model.inputs = [shapes[port.name].on(port) if port.name in shapes else port for port in model.inputs]
        found = {port.name: port.dtype for port in model.inputs}
        for name, dtype in self._dtypes.items():
            if not any(cuts) and self._source.format != "mxnet":
                check_name(name, list(found), "input")
            if found.get(name, dtype) != dtype and self._source.format != "mxnet":
                raise ConversionError(f"input {name!r} has the type {found[name]} in the model, not {dtype}")
        return model

    def _in_source(self, name: str, sizes: Sequence[int | str]) -> tuple[str, GivenShape]:
        check_name(name, list(self._ports), "input")
        old, new = self._ports[name]
        axes = images.source_axes(new.image, len(old.sizes or ())) if new.image else range(len(sizes))
        return old.name, GivenShape(tuple(sizes[axis] for axis in axes))

    def _pin_batch(self, g: OnnxBuilder, model: Imported) -> bool:
        """Core ML's images and classifiers hold one item. Returns whether a dynamic batch had to be pinned for that."""
        pairs = list(zip(model.inputs, model.graph.inputs, strict=True))
        results = dict(zip(model.output_names, model.graph.outputs, strict=True))
        single = [x for port, x in pairs if port.name in as_names(self._options.image, "image") and x.rank == 4]
        outputs = (results.get(name) for name in as_names(self._options.image_output, "image_output"))
        single += [y for y in outputs if y and len(y.known_shape or ()) == 4]
        if self._labels is not None:
            single.append(model.graph.outputs[labels.find_scores(model, self._options, len(self._labels))])
        pinned = False
        for (port, _), axes in zip(pairs, _batch_axes(pairs, single), strict=True):
            if axes and port.sizes:
                if port.bounds.keys() & axes or port.listed:
                    raise ConversionError(f"the batch of {port.name!r} must be 1 for a Core ML image or classifier")
                sizes = tuple(1 if axis in axes else size for axis, size in enumerate(port.sizes))
                self._shapes[port.name], pinned = GivenShape(sizes, port.bounds), True
                g.warn(f"the batch of {port.name!r} is pinned to 1: Core ML's images and classifiers hold one item")
        return pinned

    def check_flexible(self, ports: Sequence[Port]) -> list[str]:
        """Raises for a listed shape at which the model is not valid, and warns of such an end of a range."""
        for problem in self._problems(listed_trials(ports)):
            raise ConversionError(problem)
        notes = [f"{problem}; narrow the range" for problem in self._problems(range_trials(ports))]
        if not self._is_coreml and any(port.bounds or port.listed for port in ports):
            notes.append("only Core ML records ranges and lists of shapes; here those sizes are simply dynamic")
        return notes

    def _problems(self, trials: Iterable[Mapping[str, Sizes]]) -> Iterable[str]:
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
