"""Operators that make a tensor: fills, ranges and random numbers."""

from typing import Any

import numpy as np

from registry import Array, onnx_to_mil
from translators.builders.coreml.common_limits import warn_of_random_numbers
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import INT32, Value
from translators.onnx_to_mil.shape import fixed_length

_ANY_FLOAT = {"dtype": "the program's precision decides"}


@onnx_to_mil("ConstantOfShape")
def constant_of_shape(g: MilBuilder, shape: Value, *, value: Array | None = None) -> Value:
    return g.fill(shape=fixed_length(g, shape), value=np.zeros((), np.float32) if value is None else value.reshape(()))


@onnx_to_mil("Range")
def range_(g: MilBuilder, start: Value, limit: Value, delta: Value) -> Value:
    return g.range_1d(start=start, end=limit, step=delta)


def _seed(g: MilBuilder, seed: float | None) -> int:
    warn_of_random_numbers(g)
    return -1 if seed is None else int(np.float32(seed).view(np.uint32)) % 2**31


def _random(g: MilBuilder, op: str, like: Value | list[int], seed: float | None, **arguments: Any) -> Value:
    rank = like.rank if isinstance(like, Value) else len(like)
    if rank == 0:  # the shape of a scalar would be an empty tensor
        return g.squeeze(g.op(op, shape=[1], seed=_seed(g, seed), **arguments), [0])
    shape = g.sizes(like, range(rank)) if isinstance(like, Value) else like
    return g.op(op, shape=shape, seed=_seed(g, seed), **arguments)


@onnx_to_mil("RandomNormal", ignore=_ANY_FLOAT)
def random_normal(g: MilBuilder, *, shape: list[int], mean: float, scale: float, seed: float | None = None) -> Value:
    return _random(g, "random_normal", shape, seed, mean=mean, stddev=scale)


@onnx_to_mil("RandomNormalLike", ignore=_ANY_FLOAT)
def random_normal_like(g: MilBuilder, x: Value, *, mean: float, scale: float, seed: float | None = None) -> Value:
    return _random(g, "random_normal", x, seed, mean=mean, stddev=scale)


@onnx_to_mil("RandomUniform", ignore=_ANY_FLOAT)
def random_uniform(g: MilBuilder, *, shape: list[int], low: float, high: float, seed: float | None = None) -> Value:
    return _random(g, "random_uniform", shape, seed, low=min(low, high), high=max(low, high))


@onnx_to_mil("RandomUniformLike", ignore=_ANY_FLOAT)
def random_uniform_like(g: MilBuilder, x: Value, *, low: float, high: float, seed: float | None = None) -> Value:
    return _random(g, "random_uniform", x, seed, low=min(low, high), high=max(low, high))


@onnx_to_mil("Multinomial", ignore={"dtype": "every integer type becomes int32"})
def multinomial(g: MilBuilder, x: Value, *, sample_size: int, seed: float | None = None) -> Value:
    return g.cast(g.random_categorical(x=x, mode="logits", size=sample_size, seed=_seed(g, seed)), INT32)
