"""Operators that give the same elements, in the same order, another shape."""

from collections.abc import Mapping, Sequence
from typing import Literal

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Size, Value
from translators.mxnet_to_onnx.arguments import COUNT, Ints
from translators.mxnet_to_onnx.numbers import at_least_1d

_CLASSIC_CODES = {0: "copy", -1: "infer", -2: "rest", -3: "merge", -4: "split"}
_NUMPY_CODES = {-1: "infer", -2: "copy", -3: "drop", -4: "rest", -5: "merge", -6: "split"}


def _may_be_one(size: Size) -> bool:
    return not isinstance(size, int) or size == 1


def _decode(sizes: Sequence[Size], target: Ints, codes: Mapping[int, str]) -> list[Size]:
    """Each entry of `target` moves a cursor over the input's sizes."""
    result: list[Size] = []
    entries, cursor = iter(target), 0
    for entry in entries:
        code = codes.get(entry)
        if code == "rest":
            result += sizes[cursor:]
            cursor = max(cursor, len(sizes))
            continue
        used = 2 if code == "merge" else 1
        taken = sizes[cursor : cursor + used]
        cursor += used
        if code in (None, "infer") and entry >= -1:
            result.append(entry)
        elif code is None or len(taken) < used or (code == "drop" and not _may_be_one(taken[0])):
            raise Invalid(f"its input has no axis that the entry {entry} of {list(target)} fits")
        elif code == "copy":
            result += taken
        elif code == "merge":
            result.append(taken[0] * taken[1])
        elif code == "split":
            first, second = next(entries, 0), next(entries, 0)
            if min(first, second) < -1 or max(first, second) < 1 or 0 in (first, second):
                raise Invalid(f"the entry {entry} of {list(target)} is not followed by two sizes")
            result.append(taken[0] // second if first == -1 else first)
            result.append(taken[0] // first if second == -1 else second)
    return result


def _reshape(g: OnnxBuilder, x: Value, sizes: Sequence[Size]) -> Value:
    return g.Reshape(x, list(sizes), allowzero=1 if 0 in sizes else None)


def _coded(g: OnnxBuilder, x: Value, target: Ints, codes: Mapping[int, str], reverse: bool) -> Value:
    if reverse:
        return _reshape(g, x, _decode(g.dims(x)[::-1], target[::-1], codes)[::-1])
    return _reshape(g, x, _decode(g.dims(x), target, codes))


@mxnet_to_onnx("Reshape")
def reshape(
    g: OnnxBuilder,
    x: Value,
    *,
    shape: Ints = (),
    reverse: bool = False,
    target_shape: Ints = (),
    keep_highest: bool = False,
) -> Value:
    if shape:
        return _coded(g, x, shape, _CLASSIC_CODES, reverse)
    if not target_shape:
        raise Unsupported("it has no shape, and leaves MXNet to infer one from the nodes after it", "give it a shape")
    sizes: list[Size] = [size or -1 for size in target_shape]
    return g.Reshape(x, [g.dim(x, 0), *sizes[1:]] if keep_highest else sizes)


@mxnet_to_onnx("_np_reshape")
def numpy_reshape(g: OnnxBuilder, x: Value, *, newshape: Ints, order: Literal["C"] = "C") -> Value:  # noqa: ARG001
    return _reshape(g, x, newshape)


@mxnet_to_onnx("_npx_reshape")
def coded_numpy_reshape(
    g: OnnxBuilder,
    x: Value,
    *,
    newshape: Ints,
    reverse: bool = False,
    order: Literal["C"] = "C",  # noqa: ARG001 (the annotation refuses any other)
) -> Value:
    return _coded(g, x, newshape, _NUMPY_CODES, reverse)


@mxnet_to_onnx("_contrib_dynamic_reshape")
def dynamic_reshape(g: OnnxBuilder, x: Value, shape: list[int]) -> Value:
    return _coded(g, x, shape, _CLASSIC_CODES, reverse=False)


@mxnet_to_onnx("reshape_like")
def reshape_like(
    g: OnnxBuilder,
    x: Value,
    like: Value,
    *,
    lhs_begin: int = 0,
    lhs_end: int | None = None,
    rhs_begin: int = 0,
    rhs_end: int | None = None,
) -> Value:
    sizes = g.dims(x)
    sizes[lhs_begin:lhs_end] = g.dims(like)[rhs_begin:rhs_end]
    return _reshape(g, x, sizes)


@mxnet_to_onnx("Flatten")
def flatten(g: OnnxBuilder, x: Value) -> Value:
    return g.Flatten(x)


@mxnet_to_onnx("expand_dims")
def expand_dims(g: OnnxBuilder, x: Value, *, axis: int) -> Value:
    return g.Unsqueeze(x, [axis])


@mxnet_to_onnx("_np_squeeze")
def numpy_squeeze(g: OnnxBuilder, x: Value, *, axis: Ints | None = None) -> Value:
    """Without an axis, the result's rank depends on every size."""
    return g.squeeze(x, [i for i, size in enumerate(x.static_shape) if size == 1] if axis is None else axis)


@mxnet_to_onnx("squeeze")
def squeeze(g: OnnxBuilder, x: Value, *, axis: Ints | None = None) -> Value:
    return at_least_1d(g, numpy_squeeze(g, x, axis=axis))


def with_rank(g: OnnxBuilder, x: Value, rank: int) -> Value:
    """NumPy's atleast_1d, atleast_2d and atleast_3d."""
    if rank == 3 and x.rank in (1, 2):
        return g.Unsqueeze(x, [0, 2] if x.rank == 1 else [2])
    return g.unsqueeze(x, range(rank - x.rank))


def _register_at_least(rank: int) -> None:
    @mxnet_to_onnx(f"_np_atleast_{rank}d", ignore=COUNT)
    def at_least(g: OnnxBuilder, *xs: Value) -> list[Value]:
        return [with_rank(g, x, rank) for x in xs]


for _rank in (1, 2, 3):
    _register_at_least(_rank)
