"""Sizes and ranges for named dimensions, in every input that has them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from convert.hub.adapt.shapes import GivenShape, read_range, read_shapes
from convert.hub.interface import Bounds, Port, Sizes, is_name
from convert.hub.model import Source
from convert.hub.outline import Feature
from convert.hub.sizes import names
from convert.options.declared import Options
from convert.text import listed, suggestion
from registry import ConversionError


def given_shapes(source: Source, options: Options) -> dict[str, GivenShape]:
    """Returns the shapes that `input_shapes` and `dims` give the source's inputs."""
    shapes = read_shapes(options.input_shapes)
    dims = _read_dims(options.dims)
    if not dims:
        return shapes
    inputs = source.outline(options.function, lambda: None).inputs
    return _with_dims(shapes, inputs, dims)


def shape_of(port: Port, options: Options) -> GivenShape | None:
    """What the options say of one input, without a check of their names."""
    shapes = options.input_shapes or {}
    dims = _read_dims(options.dims)
    if port.name in shapes:
        return _sized(read_shapes({port.name: shapes[port.name]})[port.name], dims)
    return _sized(GivenShape(port.sizes), dims) if dims and port.sizes else None


def _read_dims(given: Any) -> dict[str, Bounds]:
    """A single size is a range with equal ends."""
    if not isinstance(given, Mapping | None):
        raise ConversionError("dims must map the names of dimensions to sizes or ranges")
    dims = {}
    for name, size in (given or {}).items():
        text = str(size).strip()
        is_one_size = text.isdecimal() and text.strip("0")
        ends = read_range(f"{text}:{text}" if is_one_size else size, f"the dimension {name!r}")
        if ends is None:
            raise ConversionError(
                f"the dimension {name!r} has the size {size!r}; give a positive number, or a range such as 1:512"
            )
        dims[name] = ends
    return dims


def _with_dims(
    shapes: Mapping[str, GivenShape], inputs: Sequence[Feature], dims: Mapping[str, Bounds]
) -> dict[str, GivenShape]:
    """The caller's shapes and those that the file gives its `inputs`, wherever `dims` has something to say of them."""
    own = {x.name: GivenShape(x.shape) for x in inputs if x.shape is not None and not x.allowed_shapes}
    _check_names(dims, [shape.sizes for shape in (*own.values(), *shapes.values())])
    sized = {name: _sized(shape, dims) for name, shape in {**own, **shapes}.items()}
    return {name: shape for name, shape in sized.items() if name in shapes or shape != own[name]}


def _check_names(dims: Iterable[str], shapes: Sequence[Sizes]) -> None:
    known = list(dict.fromkeys(str(size) for sizes in shapes for size in sizes if is_name(size)))
    parts = {part for name in known for part in names.parts_of(name)}
    for name in dims:
        if name not in known and name not in parts:
            others = f", only {listed(known)}" if known else "; its dimensions have no names, so use --input-shape"
            raise ConversionError(f"the model has no dimension {name!r}{others}{suggestion(name, known)}")


def _sized(shape: GivenShape, dims: Mapping[str, Bounds]) -> GivenShape:
    sizes, bounds = list(shape.sizes), dict(shape.bounds)
    for axis, size in enumerate(shape.sizes):
        if isinstance(size, int) or axis in bounds:
            continue
        ends = dims.get(size) or _pinned_by_parts(size, dims)
        if ends and ends[0] == ends[1]:
            sizes[axis] = ends[0]
        elif ends:
            bounds[axis] = ends
    return replace(shape, sizes=tuple(sizes), bounds=bounds)


def _pinned_by_parts(name: str, dims: Mapping[str, Bounds]) -> Bounds | None:
    """Returns the one size of a name such as "past + sequence", if all its parts are pinned.

    If its parts have ranges, its own range is worked out later, with the model's bounds.
    """
    size = names.meaning(name, {part: low for part, (low, high) in dims.items() if low == high})
    return (size, size) if isinstance(size, int) and size > 0 else None
