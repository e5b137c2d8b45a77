"""Random variables from ONNX's uniform and normal ones. Each takes float32 parameters that broadcast to `sizes`."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Size, Value

Sizes = Sequence[Size]
Distribution = Callable[..., Value]

# A method that rejects some draws makes this many at once. All of them fail less often than once in 10**9.
_GAMMA_ATTEMPTS = 8
_POISSON_ATTEMPTS = 20
_SMALL_MEAN = 10  # below it, a Poisson variable is read from a table
_TABLE_LENGTH = 48


def _unit(g: OnnxBuilder, sizes: Sizes) -> Value:
    """Uniform above 0 and up to 1, so that it has a logarithm."""
    return 1 - g.RandomUniformLike(g.full(sizes, 0))


def _first_accepted(g: OnnxBuilder, attempts: Value, is_accepted: Value) -> Value:
    first = g.ArgMax(g.cast(is_accepted, FLOAT), axis=0)
    return g.Squeeze(g.GatherElements(attempts, first, axis=0), [0])


def uniform(g: OnnxBuilder, sizes: Sizes, low: Value, high: Value) -> Value:
    return g.RandomUniformLike(g.full(sizes, 0)) * (high - low) + low


def normal(g: OnnxBuilder, sizes: Sizes, mean: Value, deviation: Value) -> Value:
    return g.RandomNormalLike(g.full(sizes, 0)) * deviation + mean


def exponential(g: OnnxBuilder, sizes: Sizes, rate: Value) -> Value:
    return -g.Log(_unit(g, sizes)) / rate


def gamma(g: OnnxBuilder, sizes: Sizes, shape: Value, scale: Value) -> Value:
    """Marsaglia and Tsang's method, with their letters. It needs a shape from 1 up, so a lower one is raised by 1."""
    is_low, many = g.Less(shape, 1), [_GAMMA_ATTEMPTS, *sizes]
    d = g.Where(is_low, shape + 1, shape) - 1 / 3
    x = g.RandomNormalLike(g.full(many, 0))
    root = g.Relu(1 + x / g.Sqrt(9 * d))
    v = root * root * root
    is_accepted = g.Less(g.Log(_unit(g, many)), x * x / 2 + d * (1 - v + g.Log(v)))
    lowering = g.Where(is_low, g.Pow(_unit(g, sizes), 1 / shape), 1)
    return _first_accepted(g, d * v, is_accepted) * lowering * scale


def _small_poisson(g: OnnxBuilder, sizes: Sizes, mean: Value) -> Value:
    """How many entries of the cumulative distribution lie below a uniform number."""
    counts = np.arange(_TABLE_LENGTH, dtype=FLOAT)
    log_factorials = np.array([math.lgamma(count + 1) for count in counts], FLOAT)
    log_mean = g.Unsqueeze(g.Log(g.Max(mean, float(np.finfo(FLOAT).tiny))), [-1])
    totals = g.CumSum(g.Exp(log_mean * counts - log_factorials), -1)
    drawn = _unit(g, [*sizes, 1]) * g.slice(totals, -1, -1)
    return g.ReduceSum(g.cast(g.Less(totals, drawn), FLOAT), [-1], keepdims=0)


def _large_poisson(g: OnnxBuilder, sizes: Sizes, mean: Value) -> Value:
    """Hörmann's transformed rejection, with its letters."""
    many = [_POISSON_ATTEMPTS, *sizes]
    b = 0.931 + 2.53 * g.Sqrt(mean)
    a = 0.02483 * b - 0.059
    u = _unit(g, many) - 0.5
    margin = g.Max(0.5 - g.Abs(u), 1e-7)
    k = g.Floor((2 * a / margin + b) * u + mean + 0.43)
    height = _unit(g, many) * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
    is_accepted = g.And(g.GreaterOrEqual(k, 0), g.LessOrEqual(g.Log(height), _log_poisson_mass(g, k, mean)))
    return _first_accepted(g, k, is_accepted)


def _log_poisson_mass(g: OnnxBuilder, k: Value, mean: Value) -> Value:
    """By Stirling's series, in an order that float32 can follow when the mean is large."""
    n = g.Max(k, 1)
    excess = n - mean
    series = g.Log(2 * math.pi * n) / 2 + 1 / (12 * n) - 1 / (360 * n * n * n)
    return g.Where(g.Less(k, 1), -mean, excess - n * g.Log1p(excess / mean) - series)


def poisson(g: OnnxBuilder, sizes: Sizes, mean: Value) -> Value:
    small = _small_poisson(g, sizes, g.Min(mean, _SMALL_MEAN))
    return g.Where(g.Less(mean, _SMALL_MEAN), small, _large_poisson(g, sizes, g.Max(mean, _SMALL_MEAN)))


def negative_binomial(g: OnnxBuilder, sizes: Sizes, successes: Value, chance: Value) -> Value:
    return poisson(g, sizes, gamma(g, sizes, successes, (1 - chance) / chance))


def generalized_negative_binomial(g: OnnxBuilder, sizes: Sizes, mean: Value, dispersion: Value) -> Value:
    is_poisson = g.Equal(dispersion, 0)
    spread = g.Where(is_poisson, 1, dispersion)
    return poisson(g, sizes, g.Where(is_poisson, mean, gamma(g, sizes, 1 / spread, spread * mean)))
