"""Layers that make a tensor: constants, fills, ranges and random numbers."""

from collections.abc import Callable
from typing import Any

from registry import Invalid, nn_to_onnx
from translators.builders.coreml.nn_weights import Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import as_blob, as_index
from translators.recipes.generate import categorical, seed_attribute


@nn_to_onnx("loadConstant")
def load_constant(g: OnnxBuilder, *, shape: list[int], data: Weights, rank: int = 5) -> Value:
    """`rank` is not Core ML's: the shape mapping sets it where it leaves out the sequence axis."""
    if len(shape) != 3:
        raise Invalid(f"its shape {shape} is not [C, H, W]")
    return g.unsqueeze(g.constant(read_weights(data, shape, "data")), range(rank - 3))


@nn_to_onnx("loadConstantND")
def load_constant_nd(g: OnnxBuilder, *, shape: list[int], data: Weights) -> Value:
    return g.constant(read_weights(data, shape or [1], "data"))


@nn_to_onnx("fillStatic")
def fill_static(g: OnnxBuilder, *, value: float, targetShape: list[int]) -> Value:
    return g.full(targetShape or [1], value)


@nn_to_onnx("fillDynamic")
def fill_dynamic(g: OnnxBuilder, shape: Value, *, value: float) -> Value:
    return g.full(as_index(g, shape), value)


@nn_to_onnx("fillLike")
def fill_like(g: OnnxBuilder, like: Value, *, value: float) -> Value:
    return g.full(g.Shape(like), value)


@nn_to_onnx("rangeStatic")
def range_static(g: OnnxBuilder, *, endValue: float, startValue: float, stepSizeValue: float) -> Value:
    return g.Range(startValue, endValue, stepSizeValue)


@nn_to_onnx("rangeDynamic")
def range_dynamic(
    g: OnnxBuilder,
    end: Value,
    start: Value | None = None,
    step: Value | None = None,
    *,
    startValue: float,
    stepSizeValue: float,
) -> Value:
    return g.Range(g.scalar(start) if start else startValue, g.scalar(end), g.scalar(step) if step else stepSizeValue)


def _normal(g: OnnxBuilder, like: Value, seed: int, mean: float, deviation: float) -> Value:
    return g.RandomNormalLike(like, mean=mean, scale=deviation, seed=seed_attribute(g, seed))


def _uniform(g: OnnxBuilder, like: Value, seed: int, low: float = 0.0, high: float = 1.0) -> Value:
    return g.RandomUniformLike(like, low=low, high=high, seed=seed_attribute(g, seed))


def _register_random(suffix: str, template: Callable[[OnnxBuilder, Any, Any], Value]) -> None:
    """The three forms of each distribution differ only in where the shape comes from."""

    @nn_to_onnx(f"randomNormal{suffix}")
    def normal(
        g: OnnxBuilder,
        x: Value | None = None,
        *,
        seed: int,
        mean: float,
        stdDev: float,
        outputShape: list[int] | None = None,
    ) -> Value:
        return _normal(g, template(g, x, outputShape), seed, mean, stdDev)

    @nn_to_onnx(f"randomUniform{suffix}")
    def uniform(
        g: OnnxBuilder,
        x: Value | None = None,
        *,
        seed: int,
        minVal: float,
        maxVal: float,
        outputShape: list[int] | None = None,
    ) -> Value:
        return _uniform(g, template(g, x, outputShape), seed, minVal, maxVal)

    @nn_to_onnx(f"randomBernoulli{suffix}")
    def bernoulli(
        g: OnnxBuilder, x: Value | None = None, *, seed: int, prob: float, outputShape: list[int] | None = None
    ) -> Value:
        return as_blob(g, g.Less(_uniform(g, template(g, x, outputShape), seed), prob))


def _required(x: Value | None) -> Value:
    if x is None:
        raise Invalid("its input is missing")
    return x


_register_random("Like", lambda _, x, __: _required(x))
_register_random("Static", lambda g, _, shape: g.full(shape, 0))
_register_random("Dynamic", lambda g, x, _: g.full(as_index(g, _required(x)), 0))


@nn_to_onnx("categoricalDistribution")
def categorical_distribution(
    g: OnnxBuilder, x: Value, *, seed: int, numSamples: int, isLogits: bool, eps: float, temperature: float
) -> Value:
    logits = (x if isLogits else g.Log(x + (eps or 1e-10))) / (temperature or 1.0)
    return categorical(g, logits, numSamples, seed)
