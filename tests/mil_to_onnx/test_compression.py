"""Weights that Apple's optimizer compresses, against what Apple's code expands them to."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil.mil import Builder as mb
from coremltools.optimize import coreml as optimize
from support.mil_cases import check, package
from support.onnx_cases import W, X
from support.running import assert_same, run, to_onnx


def quantized(**options):
    return optimize.linear_quantize_weights, optimize.OpLinearQuantizerConfig(weight_threshold=1, **options)


def palettized(**options):
    return optimize.palettize_weights, optimize.OpPalettizerConfig("uniform", weight_threshold=1, **options)


PRUNED = optimize.prune_weights, optimize.OpMagnitudePrunerConfig(target_sparsity=0.6, weight_threshold=1)
BLOCKS = {"dtype": "int4", "granularity": "per_block", "block_size": 4}


@pytest.mark.parametrize(
    ("ios", "steps", "op"),
    [
        (16, [quantized(mode="linear")], "constexpr_affine_dequantize"),
        *((ios, [palettized(nbits=bits)], "constexpr_lut_to_dense") for ios in (16, 18) for bits in (1, 2, 4, 6, 8)),
        *((ios, [PRUNED], "constexpr_sparse_to_dense") for ios in (16, 18)),
        (18, [quantized(mode="linear", **BLOCKS)], "constexpr_blockwise_shift_scale"),
        (18, [palettized(nbits=3, granularity="per_grouped_channel", group_size=2)], "constexpr_lut_to_dense"),
        (18, [PRUNED, quantized(**BLOCKS)], "constexpr_sparse_blockwise_shift_scale"),
        (18, [PRUNED, palettized(nbits=2)], "constexpr_lut_to_sparse"),
    ],
)
def test_compressed_weights(ios, steps, op):
    model = package(lambda x: mb.matmul(x=x, y=W(16, 6)), {"x": X(16, 16)}, ios)
    for position, (compress, config) in enumerate(steps):
        joint = {"joint_compression": True} if position else {}
        model = compress(model, optimize.OptimizationConfig(config), **joint)
    assert f'"{op}"' in str(model.get_spec())
    (expanded,) = optimize.get_weights_metadata(optimize.decompress_weights(model), weight_threshold=1).values()
    assert_same(run(to_onnx(model), {"x": np.eye(16)}), [expanded.val])


@pytest.mark.parametrize(("dtype", "zero"), [("int8", np.int8([-3, 4])), ("uint8", np.uint8([120, 7]))])
def test_quantized_activations(dtype, zero):
    scale, limits = np.float32([0.01, 0.03]), np.iinfo(dtype)
    arguments = {"scale": scale, "zero_point": zero, "axis": 1}
    check(
        lambda x: mb.dequantize(input=mb.quantize(input=x, output_dtype=dtype, **arguments), **arguments),
        {"x": X("S", 2)},
        lambda x: ((np.rint(x / scale) + zero).clip(limits.min, limits.max) - zero) * scale,
    )


def test_float16_weights_are_widened_exactly():
    options = {"compute_precision": ct.precision.FLOAT16, "pass_pipeline": ct.PassPipeline.DEFAULT}
    model = package(lambda x: mb.matmul(x=x, y=W(16, 6)), {"x": X(16, 16)}, **options)
    np.testing.assert_array_equal(run(to_onnx(model), {"x": np.eye(16)})[0], W(16, 6).astype(np.float16))
