"""onnxruntime's operators on packed weights, in every target, against onnxruntime."""

import ml_dtypes
import numpy as np
import pytest
from support.onnx_cases import W, X, given
from support.ort_cases import assert_follows, ort, ort_table, standard
from support.running import assert_same, run

from convert import ConversionError, convert_onnx


def random_bytes(*shape):
    return np.random.default_rng(list(shape)).integers(0, 256, shape).astype(np.uint8)


def n_bits(bits, k=64, n=6, block_size=16, zero=None, groups=None, bias=None, a=("N", "S"), feed=lambda x: x):
    count = -(-k // block_size)
    zeros = {
        None: None,
        "packed": random_bytes(n, -(-count * bits // 8)),
        "float": W(n, count, low=0, high=2**bits - 1),
    }[zero]
    inputs = [random_bytes(n, count, block_size * bits // 8), W(n, count) / 2**bits, zeros]
    fed = [None if x is None else feed(x) for x in inputs]
    return ort("MatMulNBits", X(*a, k, low=-1, high=1), *fed, groups, bias, K=k, N=n, bits=bits, block_size=block_size)


SHUFFLED_GROUPS = np.random.default_rng(0).permutation(np.arange(64) // 16).astype(np.int32)
UNEVEN_GROUPS = np.random.default_rng(0).integers(0, 4, 64).astype(np.int32)

test_mat_mul_n_bits = ort_table(
    *(n_bits(bits, zero=zero) for bits in (2, 4, 8) for zero in (None, "packed")),
    *(n_bits(bits, k=41, n=5, zero="packed", bias=W(5), a=(3,)) for bits in (2, 4, 8)),
    n_bits(4, zero="float", a=()),
    n_bits(4, k=24, block_size=128, a=(2, 1, 3)),
    n_bits(4, zero="float", groups=SHUFFLED_GROUPS),
    n_bits(4, groups=UNEVEN_GROUPS),
    n_bits(4, k=41, zero="packed", bias=X(6), feed=given),
    ort("MatMulNBits", X("N", 32), random_bytes(0, 2, 8), W(0), None, None, W(6), K=32, N=6, block_size=16),
)


def bnb4(quant_type, k, n, block_size, **attributes):
    weights = random_bytes((n * k + 1) // 2), W(-(-n * k // block_size), low=0.1)
    a = X("N", 3, k if attributes.get("transB", 1) else n)
    return ort("MatMulBnb4", a, *weights, K=k, N=n, block_size=block_size, quant_type=quant_type, **attributes)


test_mat_mul_bnb4 = ort_table(bnb4(0, 128, 4, 64), bnb4(1, 128, 4, 64), bnb4(1, 32, 8, 128), bnb4(1, 21, 7, 16))


def test_bnb4_untransposed():
    """onnxruntime's CPU kernel transposes whatever the attribute says, so it only gives the matrix."""
    (matrix,) = run(bnb4(0, 32, 6, 16).values[0][0], {"in0": np.eye(33, 32).reshape(11, 3, 32)})
    assert_follows(bnb4(0, 32, 6, 16, transB=0), lambda a: [a @ matrix.reshape(33, 6)[:32].T])


def narrow(dtype, *shape):
    if "float" in np.dtype(dtype).name:
        return W(*shape, low=-5, high=5).astype(dtype)
    return (random_bytes(*shape) % 16 + np.int16(ml_dtypes.iinfo(dtype).min)).astype(dtype)


def gathered(*inputs, indices=((0, 4), (-1, 2)), **attributes):
    return ort("GatherBlockQuantized", inputs[0], given(indices), *inputs[1:], opset=23, **attributes)


test_gather_block_quantized = ort_table(
    *(gathered(narrow(dtype, 5, 40), W(5, 3), block_size=16) for dtype in (ml_dtypes.int4, ml_dtypes.uint4)),
    gathered(narrow(ml_dtypes.uint4, 5, 32), W(5, 2), narrow(ml_dtypes.uint4, 5, 2), block_size=16),
    gathered(narrow(ml_dtypes.int4, 20, 7), W(2, 7), narrow(ml_dtypes.int4, 2, 7), block_size=16, quantize_axis=0),
    gathered(narrow(ml_dtypes.int4, 2, 5, 32), W(2, 5, 2), block_size=16, gather_axis=-2, quantize_axis=-1),
    gathered(narrow(ml_dtypes.int4, 3, 32), W(3, 2), block_size=16, gather_axis=1),
    *(gathered(random_bytes(5, 6 * bits), W(5, 3), block_size=16, bits=bits) for bits in (2, 4, 8)),
    *(
        gathered(random_bytes(5, 6 * bits), W(5, 3), random_bytes(5, -(-3 * bits // 8)), block_size=16, bits=bits)
        for bits in (2, 4, 8)
    ),
    gathered(random_bytes(5, 16), W(5, 2), indices=[5, 1, -6, -5, 1000], block_size=16),
    gathered(narrow(ml_dtypes.float8_e4m3fn, 5, 32), W(5, 1), block_size=0),
    gathered(narrow(ml_dtypes.float8_e5m2, 5, 32), W(1, 2), block_size=16),
    gathered(narrow(ml_dtypes.float4_e2m1fn, 5, 32), W(5, 2), block_size=16),
)


@pytest.mark.parametrize("bits", [2, 8])
def test_float_zero_points(bits):
    row = n_bits(bits, zero="float")
    data, scales, zeros = random_bytes(6, 4, 2 * bits), W(6, 4) / 2**bits, W(6, 4, low=0, high=2**bits - 1)
    codes = (data[..., None] >> np.arange(0, 8, bits)) % 2**bits
    weights = (codes.reshape(6, 4, 16) - zeros[..., None]) * scales[..., None]
    assert_follows(row, lambda a: [a @ weights.reshape(6, 64).T])


def test_groups_with_packed_zero_points():
    """With g_idx, onnxruntime 1.32 takes 8 for each packed zero point."""
    codes, zeros = (
        (x[..., None] >> np.array([0, 4])).reshape(6, -1) % 16 for x in (random_bytes(6, 4, 8), random_bytes(6, 2))
    )
    weights = (codes - zeros[:, SHUFFLED_GROUPS]) * (W(6, 4) / 16)[:, SHUFFLED_GROUPS]
    assert_follows(n_bits(4, zero="packed", groups=SHUFFLED_GROUPS), lambda a: [a @ weights.T])


def test_float16():
    inputs = X(3, 64, dtype=np.float16), random_bytes(6, 2, 16), W(6, 2, dtype=np.float16) / 8
    model = ort("MatMulNBits", *inputs, K=64, N=6, block_size=32).values[0][0]
    feed = {"in0": np.eye(3, 64)}  # so that nothing is summed in float16
    assert_same(run(standard(model), feed), run(model, feed), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ort("MatMulNBits", X(2, 32), random_bytes(6, 2, 7), W(6, 2), K=32, N=6, block_size=16), "'B' has 84 elements"),
        (ort("MatMulNBits", X(2, 32), random_bytes(6, 2, 8), W(6), K=32, N=6, block_size=16), "'scales' has 6"),
        (ort("MatMulNBits", X(2, 32), random_bytes(6, 2, 8), W(6, 2), K=32, N=6, block_size=0), "block_size=0"),
        (ort("MatMulNBits", X(2, 32), random_bytes(6, 2, 6), W(6, 2), K=32, N=6, block_size=16, bits=3), "bits=3"),
        (
            ort("MatMulNBits", X(2, 32), random_bytes(6, 2, 8), W(6, 2), K=32, N=6, block_size=16, weight_prepacked=1),
            "laid out for one kind of GPU",
        ),
        (n_bits(4, groups=SHUFFLED_GROUPS + 1), "one of 4 blocks"),
        (ort("MatMulBnb4", X(2, 32), random_bytes(96), W(5), K=32, N=6, block_size=16, quant_type=1), "'absmax' has 5"),
        (gathered(random_bytes(5, 16), W(5, 3), block_size=16), r"scales have the shape \[5, 3\]"),
    ],
)
def test_damaged_nodes(row, message):
    with pytest.raises(ConversionError, match=message):
        convert_onnx(row.values[0][0], to="mlpackage")
