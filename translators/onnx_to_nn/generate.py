"""Operators that make a tensor: fills, ranges and random numbers."""

from typing import Any

import numpy as np

from registry import Array, onnx_to_nn
from translators.builders.coreml.common_limits import warn_of_random_numbers
from translators.builders.coreml.nn import NeuralNetworkBuilder, as_floats
from translators.ir.graph import Value

_ANY_FLOAT = {"dtype": "every float type becomes float32"}


@onnx_to_nn("ConstantOfShape")
def constant_of_shape(g: NeuralNetworkBuilder, shape: Value, *, value: Array | None = None) -> Value:
    number = 0.0 if value is None else float(as_floats(value).item())
    rank = shape.size(0)
    if shape.const is None:
        return g.fillDynamic(shape, value=number, rank=rank)
    return g.fillStatic(value=number, targetShape=shape.const.tolist(), rank=rank)


@onnx_to_nn("Range")
def range_(g: NeuralNetworkBuilder, start: Value, limit: Value, delta: Value) -> Value:
    if start.const is None or delta.const is None:
        return g.rangeDynamic(limit, start, delta)
    settings: dict[str, Any] = {
        "startValue": float(as_floats(start.const)),
        "stepSizeValue": float(as_floats(delta.const)),
    }
    if limit.const is None:
        return g.rangeDynamic(limit, **settings)
    return g.rangeStatic(endValue=float(as_floats(limit.const)), rank=1, **settings)


def _seed(g: NeuralNetworkBuilder, seed: float | None) -> int:
    warn_of_random_numbers(g)
    return -1 if seed is None else int(np.float32(seed).view(np.uint32))


@onnx_to_nn("RandomNormal", ignore=_ANY_FLOAT)
def random_normal(
    g: NeuralNetworkBuilder, *, shape: list[int], mean: float, scale: float, seed: float | None = None
) -> Value:
    return g.randomNormalStatic(outputShape=shape or [1], mean=mean, stdDev=scale, seed=_seed(g, seed), rank=len(shape))


@onnx_to_nn("RandomNormalLike", ignore=_ANY_FLOAT)
def random_normal_like(
    g: NeuralNetworkBuilder, x: Value, *, mean: float, scale: float, seed: float | None = None
) -> Value:
    return g.randomNormalLike(x, mean=mean, stdDev=scale, seed=_seed(g, seed))


@onnx_to_nn("RandomUniform", ignore=_ANY_FLOAT)
def random_uniform(
    g: NeuralNetworkBuilder, *, shape: list[int], low: float, high: float, seed: float | None = None
) -> Value:
    low, high = sorted((low, high))
    return g.randomUniformStatic(
        outputShape=shape or [1], minVal=low, maxVal=high, seed=_seed(g, seed), rank=len(shape)
    )


@onnx_to_nn("RandomUniformLike", ignore=_ANY_FLOAT)
def random_uniform_like(
    g: NeuralNetworkBuilder, x: Value, *, low: float, high: float, seed: float | None = None
) -> Value:
    return g.randomUniformLike(x, minVal=min(low, high), maxVal=max(low, high), seed=_seed(g, seed))


@onnx_to_nn("Multinomial", ignore={"dtype": "every integer type becomes int32"})
def multinomial(g: NeuralNetworkBuilder, x: Value, *, sample_size: int, seed: float | None = None) -> Value:
    return g.categoricalDistribution(
        x, numSamples=sample_size, isLogits=True, eps=1e-10, temperature=1.0, seed=_seed(g, seed)
    )
