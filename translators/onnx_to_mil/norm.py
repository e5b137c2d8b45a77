import numpy as np

from registry import Array, Unsupported, onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.ir.dims import is_static
from translators.ir.graph import FLOAT, Value
from translators.ir.match import number_of
from translators.recipes.norm import normalized_shape


@onnx_to_mil("BatchNormalization", ignore={"momentum": "only training reads it"})
def batch_normalization(
    g: MilBuilder, x: Value, scale: Array, bias: Array, mean: Array, variance: Array, *, epsilon: float
) -> Value:
    if x.rank not in (3, 4):  # at rank 5 the op has crashed on devices
        raise Unsupported(f"its input has rank {x.rank}")
    return g.batch_norm(x=x, mean=mean, variance=variance, gamma=scale, beta=bias, epsilon=epsilon)


@onnx_to_mil("InstanceNormalization")
def instance_normalization(g: MilBuilder, x: Value, scale: Array, bias: Array, *, epsilon: float) -> Value:
    if x.rank not in (3, 4):
        raise Unsupported(f"its input has rank {x.rank}")
    return g.instance_norm(x=x, gamma=scale, beta=bias, epsilon=epsilon)


@onnx_to_mil("LayerNormalization", ignore={"stash_type": "the program's precision decides"})
def layer_normalization(
    g: MilBuilder, x: Value, scale: Array, bias: Array | None = None, *, axis: int, epsilon: float
) -> Value:
    axes = list(range(x.axis(axis), x.rank))
    has_outer_axes = scale.ndim > len(axes) or (bias is not None and bias.ndim > len(axes))
    if has_outer_axes or not is_static(x.shape[axes[0] :]):  # the op's gamma and beta need the normalized shape
        y = g.layer_norm(x=x, axes=axes, epsilon=epsilon)
        if scale.size != 1 or scale.item() != 1:
            y = g.mul(x=y, y=scale)
        return y if bias is None else g.add(x=y, y=bias)
    shape = normalized_shape(x, axis, scale, bias)
    gamma = np.broadcast_to(scale, shape)
    beta = None if bias is None else np.broadcast_to(bias, shape)
    return g.layer_norm(x=x, axes=axes, gamma=gamma, beta=beta, epsilon=epsilon)


@onnx_to_mil("RMSNormalization", ignore={"stash_type": "the program's precision decides"})
def rms_normalization(g: MilBuilder, x: Value, scale: Value, *, axis: int, epsilon: float) -> Value | None:
    """In float16 the squares would overflow. `x` beside `-x` has a mean of 0, so its layer norm is the same thing."""
    if g.precision == FLOAT or g.node in g.float32_nodes or not is_static(x.shape[-1:]):
        return None
    both = g.concat(values=(x, g.mul(x=x, y=-1.0)), axis=x.rank - 1, interleave=False)
    normalized = g.layer_norm(x=both, axes=list(range(x.axis(axis), x.rank)), epsilon=epsilon)
    y = g.multi("split", x=normalized, split_sizes=[x.size(-1)] * 2, axis=x.rank - 1)[0]
    return y if number_of(scale) == 1 else g.mul(x=y, y=scale)


@onnx_to_mil("LRN")
def lrn(g: MilBuilder, x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Value:
    if x.rank not in (3, 4) or size % 2 == 0:  # Core ML centres an even window differently
        raise Unsupported("it needs an input of rank 3 or 4, and an odd size")
    return g.local_response_norm(x=x, size=size, alpha=alpha, beta=beta, k=bias)
