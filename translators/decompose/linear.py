from registry import Unsupported, decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value, is_integer
from translators.recipes.einsum import by_products

_LARGEST_DETERMINANT = 4  # expansion by minors takes factorial time


@decompose("Gemm")
def gemm(
    g: OnnxBuilder, a: Value, b: Value, c: Value | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Value:
    dtype = FLOAT if is_integer(a.dtype) else a.dtype
    left = g.move_axis(a, -1, -2) if transA and a.rank > 1 else a
    right = g.Transpose(b) if transB else b
    y = g.cast(g.MatMul(left, right), dtype) * alpha
    if c is not None and beta:
        y += g.cast(c, dtype) * beta
    return g.cast(y, a.dtype)


@decompose("Det")
def det(g: OnnxBuilder, x: Value) -> Value:
    size = x.size(-1)
    if size > _LARGEST_DETERMINANT:
        raise Unsupported(f"its matrices are larger than {_LARGEST_DETERMINANT} by {_LARGEST_DETERMINANT}")

    def minor(columns: list[int]) -> Value:
        """The determinant of these columns and of as many of the last rows."""
        row = g.Gather(x, size - len(columns), axis=-2)
        if len(columns) == 1:
            return g.Gather(row, columns[0], axis=-1)
        terms = []
        for i, column in enumerate(columns):
            others = columns[:i] + columns[i + 1 :]
            terms.append(g.Gather(row, column, axis=-1) * minor(others) * (-1) ** i)
        return sum(terms[1:], terms[0])

    return minor(list(range(size)))


@decompose("Einsum")
def einsum(g: OnnxBuilder, *operands: Value, equation: str) -> Value:
    return by_products(g, operands, equation)
