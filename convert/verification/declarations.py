"""What a target declares of its shapes. Core ML holds a model to that, and a read-back does not."""

from collections.abc import Iterator, Sequence

from convert.hub.interface import Port
from convert.hub.outline import Feature
from convert.running.inputs.sizes import limits_of, space_of
from convert.text import show_shape
from convert.verification.bench import Bench, Trial
from registry import Array

Shape = tuple[int, ...]


def false_declarations(bench: Bench, trials: Sequence[Trial]) -> list[str]:
    file = bench.target.file
    reading = file.try_reading()
    ports = {port.name: port for port in reading.imported.inputs} if reading else {}
    problems = [problem for port in ports.values() for problem in _default_problems(port)]
    by_shapes = {tuple(array.shape for array in trial.feeds.values()): trial for trial in reversed(trials)}
    inputs = [x for x in file.outline.inputs if x.role != "state"]
    inherited = {y.shape for y in bench.source.file.outline.outputs} if file.format is bench.source.file.format else ()
    for trial in by_shapes.values():
        fed = [x for x in inputs if x.name in trial.feeds]
        has_batch = any(x.shape is None or trial.feeds[x.name].ndim > len(x.shape) for x in fed)
        for x in fed:
            if not _allows(x, trial.feeds[x.name], has_batch):
                shape = show_shape(trial.feeds[x.name].shape)
                problems.append(f"the target declares {x.name!r} as {x}, which forbids the source's shape {shape}")
        # A flexible Core ML model may declare its outputs as they are for its default inputs.
        is_default = all(port.default_shape in (None, trial.feeds[name].shape) for name, port in ports.items())
        for y in file.outline.outputs:
            applies = is_default or bool(y.allowed_shapes) or any(isinstance(size, str) for size in y.shape or ())
            if (
                applies
                and y.shape not in inherited
                and y.name in trial.results
                and not _allows(y, trial.results[y.name], has_batch)
            ):
                shape = show_shape(trial.results[y.name].shape)
                problems.append(f"the target declares {y.name!r} as {y}, and computes the shape {shape}")
    return list(dict.fromkeys(problems))


def _default_problems(port: Port) -> Iterator[str]:
    if not port.default_shape:
        return
    for axis, (low, high) in port.bounds.items():
        if not low <= port.default_shape[axis] <= (high or port.default_shape[axis]):
            yield (
                f"the target's default shape for {port.name!r}, {show_shape(port.default_shape)}, "
                f"is outside its range, {show_shape(limits_of(port).shape or ())}"
            )


def _allows(feature: Feature, array: Array, has_batch: bool) -> bool:
    """Under Core ML's shape mapping an array gains axes of size 1, and a model that `has_batch` one more in front."""
    if not feature.shape or not array.size or array.dtype.kind == "O":
        return True
    if feature.allowed_shapes:
        return any(_without_ones(array.shape) == _without_ones(shape) for shape in feature.allowed_shapes)
    axes = space_of(Port(feature.name, array.dtype, None), [feature]).axes
    if all(axis.low == axis.high for axis in axes) and array.ndim != len(axes):
        fixed, found = _without_ones(tuple(axis.low for axis in axes)), _without_ones(array.shape)
        return found == fixed or (has_batch and found[len(found) - len(fixed) :] == fixed)
    if array.ndim != len(axes):
        return True
    return all(axis.nearest(size) == size for axis, size in zip(axes, array.shape, strict=True))


def _without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)
