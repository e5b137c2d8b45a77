"""`run_model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from convert import progress
from convert.files.labels import read_labels
from convert.files.naming import within_limits
from convert.files.reading import PathLike, releasing_files
from convert.files.side_files import ARRAYS, side_file
from convert.hub.adapt.images import check_settings
from convert.hub.interface import check_name
from convert.options.declared import Data
from convert.options.keywords import Keywords
from convert.options.values import as_names, check_for_command, check_task, read_options
from convert.plugins import plugins_loaded
from convert.running.drawing import PICTURES, picture_of, save_drawing
from convert.running.engines.base import Arrays, RunFailed
from convert.running.engines.runner import Runner
from convert.running.inputs.data import save_arrays
from convert.running.inputs.samples import Sampler
from convert.running.inputs.test_set import given_samples
from convert.running.inputs.wanted import Wanted, wanted_inputs
from convert.running.model_file import ModelFile
from convert.running.objects import DetectedObject
from convert.running.pixels import shares
from convert.running.scene import RawModel, finished_scene, is_detector, is_segmenter
from registry import Array, ConversionError
from translators.ir.graph import present
from translators.ir.lineage import nodes_behind

_LABELS_SHOWN = 5


@dataclass(frozen=True)
class Run:
    """What `run_model` computed. `top_labels` are a classifier's best for the first item, each with its score.

    `objects` are those that a detector finds, the best first. `class_shares` has each label that a segmenter gives,
    with its share of the pixels.
    """

    engine: str
    inputs: Mapping[str, Array]
    outputs: Mapping[str, Array]
    tensors: Mapping[str, Array]
    top_labels: tuple[tuple[str | int, float], ...]
    notes: tuple[str, ...]
    objects: tuple[DetectedObject, ...] | None = None
    class_shares: tuple[tuple[str | int, float], ...] | None = None


@releasing_files
def run_model(
    model: PathLike,
    data: Data | None = None,
    *,
    tensors: bool | str | Sequence[str] = False,
    save: PathLike | None = None,
    save_inputs: PathLike | None = None,
    draw: PathLike | None = None,
    seed: int | None = None,
    mxnet_python: PathLike | None = None,
    params: PathLike | None = None,
    **keywords: Unpack[Keywords],
) -> Run:
    """Run the model at a path on `data`: an array, a mapping of arrays, or a .npy, .npz or image file.

    Without `data` the inputs are seeded random ones. `tensors` names tensors inside the model to keep, or is True for
    all. `save` names a .npz file for them and the outputs. The options of a conversion give shapes, cuts, an image's
    preprocessing and labels. `draw` names a .png or .jpg file for the picture with its boxes or its mask.
    """
    options = read_options(keywords)
    check_for_command(options, "run")
    check_settings(options)
    check_task(options)
    drawing = side_file(draw, "picture to draw", PICTURES, data)
    outputs_file = side_file(save, "file to save", ARRAYS, data)
    inputs_file = side_file(save_inputs, "file to save", ARRAYS, data)
    if outputs_file is not None and outputs_file == inputs_file:
        raise ConversionError("the inputs and the outputs cannot be saved in the same file")
    progress.announce("reading the model")
    file = ModelFile(model, "model", options, params)
    notes: list[str] = []
    with within_limits(), plugins_loaded(options.plugins), Runner(file, mxnet_python) as runner:
        labels = file.outline.labels if options.labels is None else read_labels(options.labels).tolist()
        raw = RawModel(file) if options.detector or options.segmenter else None
        if drawing and not (raw or is_detector(file) or is_segmenter(file)):
            raise ConversionError(
                "--draw shows boxes or a mask; for a raw model, say which with --detector or --segmenter"
            )
        ports, names = runner.interface()
        wanted = wanted_inputs(file, ports)
        progress.announce("running the model")
        try:
            if data is None:
                sample = Sampler(file, wanted, seed, lambda feeds: runner.run(feeds, names)).first()
                feeds, outputs = sample.feeds, sample.results
                notes.append("no data was given, so the inputs are random")
            else:
                feeds = _first_sample(data, wanted, notes)
                outputs = runner.run(feeds, names)
            inside = _look_inside(runner, feeds, names, tensors)
        except RunFailed as error:
            raise ConversionError(f"the model does not run: {error}") from error
    if runner.fallback_reason:
        notes.append(f"the model was read back, as {runner.fallback_reason}")
    scene = raw.scene(feeds, outputs) if raw else finished_scene(file, outputs, labels)
    top_labels = () if scene else _top_labels(outputs, labels)
    if options.labels is not None and not top_labels and not scene:
        raise ConversionError(f"there are {len(labels)} labels, and no output has that many scores")
    if drawing:
        if scene is None:
            raise ConversionError("--draw finds no boxes and no mask in the outputs of this run")
        save_drawing(drawing, picture_of(data, wanted, feeds), scene)
    if outputs_file:
        save_arrays(outputs_file, {**outputs, **inside}, runner.is_read_back)
    if inputs_file:
        save_arrays(inputs_file, feeds, is_read_back=False)
    objects = scene.objects if scene and scene.classes is None else None
    class_shares = shares(scene.classes, scene.labels) if scene and scene.classes is not None else None
    return Run(runner.engine.name, dict(feeds), outputs, inside, top_labels, tuple(notes), objects, class_shares)


def _first_sample(data: Data, wanted: Sequence[Wanted], notes: list[str]) -> Arrays:
    samples = given_samples([data], wanted, {}, notes.append)
    name, feeds = next(samples)
    if next(samples, None):
        notes.append(f"the data holds several samples, and only the first is run: {name}")
    return feeds


def _look_inside(
    runner: Runner, feeds: Mapping[str, Array], outputs: Sequence[str], tensors: bool | str | Sequence[str]
) -> dict[str, Array]:
    if not tensors:
        return {}
    graph = runner.file.graph()
    known = [name for node in graph.nodes for name in present(node.outputs)]
    if isinstance(tensors, bool):
        # A Core ML classifier's outputs are not tensors of its graph.
        ends = outputs if set(outputs) <= set(known) else graph.outputs
        needed = (name for node in nodes_behind(graph, ends, feeds) for name in present(node.outputs))
        return runner.look_inside(feeds, [name for name in needed if name not in outputs])
    names = as_names(tensors, "tensors")
    for name in names:
        check_name(name, known, "tensor")
    found = runner.look_inside(feeds, names)
    if missing := [name for name in names if name not in found]:
        raise ConversionError(f"the tensor {missing[0]!r} cannot be computed from these inputs")
    return found


def _top_labels(outputs: Mapping[str, Array], labels: Sequence[str | int]) -> tuple[tuple[str | int, float], ...]:
    if not labels:
        return ()
    for y in outputs.values():
        if y.dtype.kind != "f" or not y.size:
            continue
        item_size = y.size // len(np.atleast_1d(y))  # if the first axis is a batch
        if len(labels) in (y.size, item_size):
            scores = y.ravel()[: len(labels)]
            return tuple((labels[i], float(scores[i])) for i in np.argsort(-scores, kind="stable")[:_LABELS_SHOWN])
    return ()
