"""A packed weight under NumPy's operations, against the same operations on its elements as NumPy computes them."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

from translators.ir import large_arrays
from translators.ir.bit_fields import BitFields, PackedBytes
from translators.ir.blockwise import Blockwise
from translators.ir.graph import FLOAT, INT8
from translators.ir.packed import PackedWeight

SHAPE = (12, 8, 16)


def drawn(random):
    """A weight with random parts, and its elements."""
    codes = random.integers(0, 16, SHAPE).astype(np.uint8)
    values, parts = codes.astype(FLOAT), {}

    def parameter(*entry):
        block = [random.choice([size, size, 4, 1] if axis < 2 else [size, 8, 6]) for axis, size in enumerate(SHAPE)]
        entries = random.normal(size=[*(-(-size // n) for size, n in zip(SHAPE, block, strict=True)), *entry])
        places = np.ix_(*(np.arange(size) // n for size, n in zip(SHAPE, block, strict=True)))
        return Blockwise(entries.astype(FLOAT), tuple(map(int, block))), entries.astype(FLOAT)[places]

    if random.random() < 0.4:
        parts["table"], tables = parameter(16, 1)
        values = np.take_along_axis(tables[..., 0], codes[..., None], -1)[..., 0]
    for name, apply in (("zero", np.subtract), ("scale", np.multiply)):
        if random.random() < 0.7:
            parts[name], spread = parameter()
            values = apply(values, spread)
    if random.random() < 0.3:
        parts["mask"] = random.integers(0, 2, SHAPE).astype(np.uint8)
        values = values * parts["mask"]
    data = codes.ravel()[::2] | codes.ravel()[1::2] << 4
    return PackedWeight(BitFields.of(data, 4, SHAPE), 4, FLOAT, FLOAT, **parts).as_read(), values


def operation(random, shape):
    axis, order = random.integers(len(shape)), random.permutation(len(shape))
    start, step = random.integers(shape[axis]), random.choice([1, 1, 2, -1])
    sizes, left = [], int(np.prod(shape))
    for _ in range(random.integers(4)):
        sizes.append(int(random.choice([n for n in range(1, 17) if left % n == 0])))
        left //= sizes[-1]
    return random.choice(
        [
            lambda x: x.transpose(order),
            lambda x: np.moveaxis(x, axis, 0),
            lambda x: x.reshape(*sizes, -1),
            lambda x: x[(slice(None),) * axis + (slice(start, None, step),)],
            lambda x: x[start % len(x)] if x.ndim > 1 else x,
            lambda x: np.concatenate([x, x[::-1]], axis),
            lambda x: np.concatenate(np.array_split(x, min(2, shape[axis]), axis)[::-1], axis),
        ]
    )


def test_random_operations():
    random, still_packed = np.random.default_rng(0), 0
    for _ in range(400):
        weight, values = drawn(random)
        for _ in range(3):
            apply = operation(random, values.shape)
            weight, values = apply(weight), apply(values)
        still_packed += isinstance(weight, PackedWeight)
        assert weight.shape == values.shape
        np.testing.assert_array_equal(np.asarray(weight), values)
        np.testing.assert_array_equal(np.concatenate([x.ravel() for x in large_arrays.blocks(weight)]), values.ravel())
    assert still_packed > 150


@pytest.mark.parametrize("shape", [(3, 5), (1001, 787)])
def test_four_bits_are_packed_as_onnx_packs_them(shape):
    numbers = np.random.default_rng(0).integers(-8, 8, shape).astype(INT8)

    def by_onnx(array, dtype=ml_dtypes.int4):
        return np.frombuffer(numpy_helper.from_array(array.astype(dtype)).raw_data, np.uint8)

    fields = BitFields.of(by_onnx(numbers), 4, shape, INT8)
    np.testing.assert_array_equal(np.asarray(fields.T), numbers.T)
    np.testing.assert_array_equal(np.asarray(PackedBytes(fields.T, 4)), by_onnx(numbers.T))
    np.testing.assert_array_equal(
        np.asarray(PackedBytes(fields, 4, flips_sign=True)), by_onnx(numbers + 8, ml_dtypes.uint4)
    )


@pytest.mark.parametrize("axes", [(2, 1, 0), (0, 2, 1), (1, 0, 2)])
def test_a_large_transposed_one_is_read_in_bands(axes, monkeypatch):
    monkeypatch.setattr("translators.ir.bit_fields._SMALLEST_BAND", 100)
    numbers = np.random.default_rng(0).integers(0, 16, (5, 11, 14)).astype(np.uint8)
    fields = BitFields.of(numbers.ravel()[::2] | numbers.ravel()[1::2] << 4, 4, numbers.shape).transpose(axes)
    pieces = [piece.ravel() for piece in large_arrays.blocks(fields)]
    assert len(pieces) > 1
    np.testing.assert_array_equal(np.concatenate(pieces), numbers.transpose(axes).ravel())


def test_a_weight_of_many_blocks():
    random = np.random.default_rng(0)
    codes, scales = random.integers(-128, 128, (3000, 500)).astype(INT8), random.random((94, 500), FLOAT)
    weight = PackedWeight(codes, 8, FLOAT, FLOAT, scale=Blockwise(scales, (32, 1)))
    np.testing.assert_array_equal(weight.decoded(), codes * scales.repeat(32, 0)[:3000])
    np.testing.assert_array_equal(weight.T.decoded(), (codes * scales.repeat(32, 0)[:3000]).T)
