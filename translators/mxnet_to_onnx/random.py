"""Samplers. Each distribution has three: of a given shape, like a tensor, and with tensors of parameters."""

import inspect
import math

from registry import Invalid, Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, INT32, DType, Size, Value
from translators.mxnet_to_onnx import distributions
from translators.mxnet_to_onnx.arguments import DEVICE, Ints, bounded
from translators.mxnet_to_onnx.distributions import Distribution
from translators.mxnet_to_onnx.numbers import as_type, is_real

_MOST_CHOICES = 2**24  # that a uniform float32 tells apart


def _warn_of_randomness(g: OnnxBuilder) -> None:
    g.warn(f"{g.origin[0]} draws random numbers, which follow the same distribution but are not MXNet's own")


def _drawn(g: OnnxBuilder, draw: Distribution, sizes: list[Size], dtype: DType, *parameters: float | Value) -> Value:
    _warn_of_randomness(g)
    return as_type(g, draw(g, sizes, *(g.cast(g.value(parameter, FLOAT), FLOAT) for parameter in parameters)), dtype)


def _whole(shape: Ints) -> list[Size]:
    if min(shape, default=0) < 1:
        raise Unsupported("it leaves MXNet to infer its shape from the nodes after it", "give it its whole shape")
    return list(shape)


@mxnet_to_onnx("_random_uniform", ignore=DEVICE)
def uniform(g: OnnxBuilder, *, low: float = 0.0, high: float = 1.0, shape: Ints = (), dtype: DType = FLOAT) -> Value:
    return _drawn(g, distributions.uniform, _whole(shape), dtype, low, high)


@mxnet_to_onnx("_random_uniform_like")
def uniform_like(g: OnnxBuilder, x: Value, *, low: float = 0.0, high: float = 1.0) -> Value:
    return _drawn(g, distributions.uniform, g.dims(x), x.dtype, low, high)


@mxnet_to_onnx("_random_normal", ignore=DEVICE)
def normal(g: OnnxBuilder, *, loc: float = 0.0, scale: float = 1.0, shape: Ints = (), dtype: DType = FLOAT) -> Value:
    return _drawn(g, distributions.normal, _whole(shape), dtype, loc, scale)


@mxnet_to_onnx("_random_normal_like")
def normal_like(g: OnnxBuilder, x: Value, *, loc: float = 0.0, scale: float = 1.0) -> Value:
    return _drawn(g, distributions.normal, g.dims(x), x.dtype, loc, scale)


@mxnet_to_onnx("_random_exponential", ignore=DEVICE)
def exponential(g: OnnxBuilder, *, lam: float = 1.0, shape: Ints = (), dtype: DType = FLOAT) -> Value:
    return _drawn(g, distributions.exponential, _whole(shape), dtype, lam)


@mxnet_to_onnx("_random_exponential_like")
def exponential_like(g: OnnxBuilder, x: Value, *, lam: float = 1.0) -> Value:
    return _drawn(g, distributions.exponential, g.dims(x), x.dtype, lam)


@mxnet_to_onnx("_random_gamma", ignore=DEVICE)
def gamma(g: OnnxBuilder, *, alpha: float = 1.0, beta: float = 1.0, shape: Ints = (), dtype: DType = FLOAT) -> Value:
    return _drawn(g, distributions.gamma, _whole(shape), dtype, alpha, beta)


@mxnet_to_onnx("_random_gamma_like")
def gamma_like(g: OnnxBuilder, x: Value, *, alpha: float = 1.0, beta: float = 1.0) -> Value:
    return _drawn(g, distributions.gamma, g.dims(x), x.dtype, alpha, beta)


@mxnet_to_onnx("_random_poisson", ignore=DEVICE)
def poisson(g: OnnxBuilder, *, lam: float = 1.0, shape: Ints = (), dtype: DType = FLOAT) -> Value:
    return _drawn(g, distributions.poisson, _whole(shape), dtype, lam)


@mxnet_to_onnx("_random_poisson_like")
def poisson_like(g: OnnxBuilder, x: Value, *, lam: float = 1.0) -> Value:
    return _drawn(g, distributions.poisson, g.dims(x), x.dtype, lam)


@mxnet_to_onnx("_random_negative_binomial", ignore=DEVICE)
def negative_binomial(g: OnnxBuilder, *, k: int = 1, p: float = 1.0, shape: Ints = (), dtype: DType = FLOAT) -> Value:
    return _drawn(g, distributions.negative_binomial, _whole(shape), dtype, k, p)


@mxnet_to_onnx("_random_negative_binomial_like")
def negative_binomial_like(g: OnnxBuilder, x: Value, *, k: int = 1, p: float = 1.0) -> Value:
    return _drawn(g, distributions.negative_binomial, g.dims(x), x.dtype, k, p)


@mxnet_to_onnx("_random_generalized_negative_binomial", ignore=DEVICE)
def generalized_negative_binomial(
    g: OnnxBuilder, *, mu: float = 1.0, alpha: float = 1.0, shape: Ints = (), dtype: DType = FLOAT
) -> Value:
    return _drawn(g, distributions.generalized_negative_binomial, _whole(shape), dtype, mu, alpha)


@mxnet_to_onnx("_random_generalized_negative_binomial_like")
def generalized_negative_binomial_like(g: OnnxBuilder, x: Value, *, mu: float = 1.0, alpha: float = 1.0) -> Value:
    return _drawn(g, distributions.generalized_negative_binomial, g.dims(x), x.dtype, mu, alpha)


@mxnet_to_onnx("_random_randint", ignore=DEVICE)
def randint(g: OnnxBuilder, *, low: int, high: int, shape: Ints = (), dtype: DType = INT32) -> Value:
    if high <= low:
        raise Invalid(f"there is no integer from {low} up to {high}")
    count = bounded(high - low, "choices", _MOST_CHOICES)
    offsets = _drawn(g, distributions.uniform, _whole(shape), INT, 0, count)
    return as_type(g, g.Min(offsets, count - 1) + low, dtype)


def _register_sampler(draw: Distribution) -> None:
    parameter_count = len(inspect.signature(draw).parameters) - 2

    @mxnet_to_onnx(f"_sample_{draw.__name__}")
    def sample(g: OnnxBuilder, *parameters: Value, shape: Ints = (), dtype: DType | None = None) -> Value:
        """A tensor of `shape` for each entry of the parameters."""
        if len(parameters) != parameter_count:
            raise Invalid(f"it has {len(parameters)} inputs, and needs {parameter_count}")
        first = parameters[0]
        columns = (g.unsqueeze(parameter, range(first.rank, first.rank + len(shape))) for parameter in parameters)
        sizes = g.dims(first) + (_whole(shape) if shape else [])
        return _drawn(g, draw, sizes, dtype or (first.dtype if is_real(first) else FLOAT), *columns)


_register_sampler(distributions.uniform)
_register_sampler(distributions.normal)
_register_sampler(distributions.exponential)
_register_sampler(distributions.gamma)
_register_sampler(distributions.poisson)
_register_sampler(distributions.negative_binomial)
_register_sampler(distributions.generalized_negative_binomial)


@mxnet_to_onnx("_sample_multinomial", ignore={"get_prob": "only says whether other nodes may read a second output"})
def multinomial(g: OnnxBuilder, probabilities: Value, *, shape: Ints = (), dtype: DType = INT32) -> Value:
    _warn_of_randomness(g)
    logits = g.Log(g.Flatten(as_type(g, probabilities, FLOAT), axis=probabilities.rank - 1))
    drawn = g.Multinomial(logits, sample_size=bounded(math.prod(shape), "samples"))
    return as_type(g, g.Reshape(drawn, [*g.dims(probabilities)[:-1], *shape] or [1]), dtype)
