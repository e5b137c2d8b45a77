"""Layers that make a tensor: constants, fills, ranges and random numbers."""

from typing import Literal

from registry import Invalid, nn_to_onnx
from translators.builders.coreml.nn_weights import Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import as_blob, as_index
from translators.recipes.generate import categorical, seed_attribute

Form = Literal["Like", "Static", "Dynamic"]  # how a random layer's name ends


@nn_to_onnx("loadConstant")
def load_constant(g: OnnxBuilder, *, shape: list[int], data: Weights, rank: int = 5) -> Value:
    """`rank` is no field of the layer. The shape mapping adds it for a network that needs no sequence axis."""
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


def _shaped_like_the_result(g: OnnxBuilder, form: Form, x: Value | None, shape: list[int] | None) -> Value:
    """The three forms of each distribution differ only in where the shape comes from."""
    if form == "Static":
        assert shape is not None, "the layer has this field"
        return g.full(shape, 0)
    if x is None:
        raise Invalid("its input is missing")
    return x if form == "Like" else g.full(as_index(g, x), 0)


def _register_random(form: Form) -> None:

    @nn_to_onnx(f"randomNormal{form}")
    def normal(
        g: OnnxBuilder,
        x: Value | None = None,
        *,
        seed: int,
        mean: float,
        stdDev: float,
        outputShape: list[int] | None = None,
    ) -> Value:
        like = _shaped_like_the_result(g, form, x, outputShape)
        return g.RandomNormalLike(like, mean=mean, scale=stdDev, seed=seed_attribute(g, seed))

    @nn_to_onnx(f"randomUniform{form}")
    def uniform(
        g: OnnxBuilder,
        x: Value | None = None,
        *,
        seed: int,
        minVal: float,
        maxVal: float,
        outputShape: list[int] | None = None,
    ) -> Value:
        like = _shaped_like_the_result(g, form, x, outputShape)
        return g.RandomUniformLike(like, low=minVal, high=maxVal, seed=seed_attribute(g, seed))

    @nn_to_onnx(f"randomBernoulli{form}")
    def bernoulli(
        g: OnnxBuilder, x: Value | None = None, *, seed: int, prob: float, outputShape: list[int] | None = None
    ) -> Value:
        draws = uniform(g, x, seed=seed, minVal=0.0, maxVal=1.0, outputShape=outputShape)
        return as_blob(g, g.Less(draws, prob))


_register_random("Like")
_register_random("Static")
_register_random("Dynamic")


@nn_to_onnx("categoricalDistribution")
def categorical_distribution(
    g: OnnxBuilder, x: Value, *, seed: int, numSamples: int, isLogits: bool, eps: float, temperature: float
) -> Value:
    logits = x if isLogits else g.Log(x + (eps or 1e-10))
    return categorical(g, logits / (temperature or 1.0), numSamples, seed)
