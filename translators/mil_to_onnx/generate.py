"""Ops that make a tensor: fills, ranges and random numbers."""

from typing import Literal

from registry import Array, mil_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Value
from translators.recipes.generate import categorical, seed_attribute


@mil_to_onnx("fill")
def fill(g: OnnxBuilder, shape: Value, value: Array | None = None) -> Value:
    return g.ConstantOfShape(g.cast(shape, INT), value=None if value is None else value.reshape(1))


@mil_to_onnx("fill_like")
def fill_like(g: OnnxBuilder, ref_tensor: Value, value: Array | None = None) -> Value:
    return fill(g, g.Shape(ref_tensor), value)


@mil_to_onnx("range_1d")
def range_1d(g: OnnxBuilder, start: Value, end: Value, step: Value) -> Value:
    return g.Range(*map(g.scalar, (start, end, step)))


@mil_to_onnx("random_normal")
def random_normal(g: OnnxBuilder, shape: Value, mean: float = 0.0, stddev: float = 1.0, seed: int = -1) -> Value:
    return g.RandomNormalLike(fill(g, shape), mean=mean, scale=stddev, seed=seed_attribute(g, seed))


@mil_to_onnx("random_uniform")
def random_uniform(g: OnnxBuilder, shape: Value, low: float = 0.0, high: float = 1.0, seed: int = -1) -> Value:
    return g.RandomUniformLike(fill(g, shape), low=low, high=high, seed=seed_attribute(g, seed))


@mil_to_onnx("random_bernoulli")
def random_bernoulli(g: OnnxBuilder, shape: Value, prob: float = 0.5, seed: int = -1) -> Value:
    return g.Less(random_uniform(g, shape, seed=seed), prob)


@mil_to_onnx("random_categorical")
def random_categorical(
    g: OnnxBuilder, x: Value, mode: Literal["logits", "probs"] = "logits", size: int = 1, seed: int = -1
) -> Value:
    return categorical(g, x if mode == "logits" else g.Log(x), size, seed)
