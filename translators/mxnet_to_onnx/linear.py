from functools import reduce

from registry import Invalid, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.mxnet_to_onnx.arguments import COUNT, Ints, require_rank, require_size
from translators.mxnet_to_onnx.conv import bias_of
from translators.mxnet_to_onnx.numbers import as_weight, at_least_1d, promoted
from translators.recipes.einsum import by_products

_STORAGE = {"forward_stype": "every tensor is held densely"}


def swapped(g: OnnxBuilder, x: Value, is_swapped: bool = True) -> Value:
    return g.move_axis(x, -1, -2) if is_swapped else x


@mxnet_to_onnx("FullyConnected")
def fully_connected(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    num_hidden: int,
    no_bias: bool = False,
    flatten: bool = True,
) -> Value:
    require_rank(weight, 2)
    require_size(weight, 0, num_hidden, "num_hidden")
    weight, bias = as_weight(g, weight, x), bias_of(g, x, bias, no_bias, num_hidden)
    if flatten or x.rank == 2:
        return g.Gemm(x if x.rank == 2 else g.Flatten(x), weight, bias, transB=1)
    y = g.MatMul(x, g.Transpose(weight))
    return y if bias is None else y + bias


def contract(g: OnnxBuilder, a: Value, b: Value, a_axes: Ints, b_axes: Ints) -> Value:
    """The sum of products over pairs of axes. The others follow in order."""
    a, b = promoted(g, a, b)
    a_axes, b_axes = [a.axis(axis) for axis in a_axes], [b.axis(axis) for axis in b_axes]
    if len(a_axes) != len(b_axes):
        raise Invalid("it sums over different numbers of axes of its two inputs")
    if not a.rank or not b.rank:
        return a * b
    rows = [axis for axis in range(a.rank) if axis not in a_axes]
    columns = [axis for axis in range(b.rank) if axis not in b_axes]
    left, right = g.Transpose(a, perm=rows + a_axes), g.Transpose(b, perm=b_axes + columns)
    if len(a_axes) == 1 and len(columns) == 1 and rows:
        return g.MatMul(left, right)
    y = g.MatMul(g.Flatten(left, axis=len(rows)), g.Flatten(right, axis=len(b_axes)))
    return g.Reshape(y, [*(g.dim(a, axis) for axis in rows), *(g.dim(b, axis) for axis in columns)])


@mxnet_to_onnx("dot", ignore=_STORAGE)
def dot(g: OnnxBuilder, a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return at_least_1d(g, contract(g, a, b, [0 if transpose_a else -1], [-1 if transpose_b else 0]))


@mxnet_to_onnx("batch_dot", ignore=_STORAGE)
def batch_dot(g: OnnxBuilder, a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return g.MatMul(swapped(g, a, transpose_a), swapped(g, b, transpose_b))


@mxnet_to_onnx("_np_dot")
def numpy_dot(g: OnnxBuilder, a: Value, b: Value) -> Value:
    return contract(g, a, b, [-1], [max(b.rank - 2, 0)]) if a.rank and b.rank else contract(g, a, b, [], [])


@mxnet_to_onnx("_npi_matmul")
def matmul(g: OnnxBuilder, a: Value, b: Value) -> Value:
    return g.MatMul(*promoted(g, a, b))


@mxnet_to_onnx("_npi_tensordot")
def tensordot(g: OnnxBuilder, a: Value, b: Value, *, a_axes_summed: Ints, b_axes_summed: Ints) -> Value:
    return contract(g, a, b, a_axes_summed, b_axes_summed)


@mxnet_to_onnx("_npi_tensordot_int_axes")
def tensordot_last_axes(g: OnnxBuilder, a: Value, b: Value, *, axes: int) -> Value:
    return contract(g, a, b, range(-axes, 0), range(axes))


@mxnet_to_onnx("_npi_einsum", ignore={**COUNT, "optimize": "only chooses the order of the products"})
def einsum(g: OnnxBuilder, *xs: Value, subscripts: str) -> Value:
    # ONNX's inference does not follow every equation, and runtimes differ on upper case and on broadcasting.
    return by_products(g, tuple(promoted(g, *xs)), subscripts)


@mxnet_to_onnx("khatri_rao", ignore=COUNT)
def khatri_rao(g: OnnxBuilder, first: Value, *others: Value) -> Value:
    def product(a: Value, b: Value) -> Value:
        return g.Flatten(g.Unsqueeze(a, [1]) * b, axis=2)

    return reduce(product, others, first)


@mxnet_to_onnx("_npi_kron")
def kron(g: OnnxBuilder, a: Value, b: Value) -> Value:
    rank = max(a.rank, b.rank)
    a, b = (g.unsqueeze(x, range(rank - x.rank)) for x in promoted(g, a, b))
    y = g.unsqueeze(a, range(1, 2 * rank, 2)) * g.unsqueeze(b, range(0, 2 * rank, 2))
    return g.Reshape(y, [first * second for first, second in zip(g.dims(a), g.dims(b), strict=True)])


@mxnet_to_onnx("_linalg_gemm2")
def gemm2(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
) -> Value:
    """`axis` is that of the rows."""
    a, b = g.move_axis(a, axis, -2), g.move_axis(b, axis, -2)
    return g.move_axis(batch_dot(g, a, b, transpose_a=transpose_a, transpose_b=transpose_b), -2, axis) * alpha


@mxnet_to_onnx("_linalg_gemm")
def gemm(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    c: Value,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
) -> Value:
    return gemm2(g, a, b, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis) + c * beta


@mxnet_to_onnx("_linalg_syrk")
def syrk(g: OnnxBuilder, a: Value, *, transpose: bool = False, alpha: float = 1.0) -> Value:
    return gemm2(g, a, a, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@mxnet_to_onnx("_npi_cross")
def cross(g: OnnxBuilder, a: Value, b: Value, *, axisa: int = -1, axisb: int = -1, axisc: int = -1) -> Value:
    a, b = promoted(g, g.move_axis(a, axisa, -1), g.move_axis(b, axisb, -1))
    if not {a.size(-1), b.size(-1)} <= {2, 3}:
        raise Invalid("its vectors do not have 2 or 3 entries")

    def turned(x: Value, order: Ints) -> Value:
        return g.Gather(g.pad(x, {-1: (0, 3 - x.size(-1))}), order, axis=-1)

    y = turned(a, [1, 2, 0]) * turned(b, [2, 0, 1]) - turned(a, [2, 0, 1]) * turned(b, [1, 2, 0])
    return g.Gather(y, 2, axis=-1) if a.size(-1) == b.size(-1) == 2 else g.move_axis(y, -1, axisc)
