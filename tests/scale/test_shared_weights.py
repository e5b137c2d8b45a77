"""A weight that is used twice is stored once."""

import pytest
from support.onnx_cases import W, parse
from support.programs import assert_program_converts
from support.running import to_onnx

WEIGHT = W(120, 100)


def stored_copies(package):
    in_onnx = sum(tensor.ByteSize() for tensor in to_onnx(package.path).graph.initializer)
    return [size // WEIGHT.nbytes for size in (next(package.path.rglob("weight.bin")).stat().st_size, in_onnx)]


@pytest.mark.parametrize(
    "body",
    [
        "a = MatMul(x, w) h = Tanh(x) b = MatMul(h, w) y = Add(a, b)",
        "h = MatMul(x, w) y = Gemm<transB=1>(h, w)",
        "ids = ArgMax<axis=1, keepdims=0>(x) h = Gather(w, ids) t = Transpose(w) y = MatMul(h, t)",
        "ids = ArgMax<axis=1, keepdims=0>(x) h = Gather(w, ids) s = Slice(h, zero, one) t = Mul(s, w) y = MatMul(x, t)",
    ],
    ids=["one layer twice", "tied autoencoder", "tied embedding", "table and operand"],
)
def test_a_dense_weight(body):
    model = parse(f"g (float[3,120] x) => (y) {{ {body} }}", w=WEIGHT, zero=[0], one=[1])
    assert stored_copies(assert_program_converts(model, {"x": W(3, 120)})) == [1, 1]


def test_a_kernel_that_is_scaled_differently_after_each_use():
    model = parse(
        "g (float[1,100,2,2] x) => (a, b) { c = Conv(x, w) a = Mul(c, s) h = Tanh(x) d = Conv(h, w) b = Mul(d, t) }",
        w=WEIGHT.reshape(120, 100, 1, 1),
        s=W(120, 1, 1),
        t=0.5,
    )
    assert stored_copies(assert_program_converts(model, {"x": W(1, 100, 2, 2)})) == [1, 1]
