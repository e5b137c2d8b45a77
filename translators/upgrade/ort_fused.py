"""Convolutions and products with which onnxruntime's optimizer has fused an activation, a sum or a transpose."""

from collections.abc import Sequence
from typing import Any, Literal

from registry import Invalid, Unsupported, upgrade
from translators.analysis.schema import ORT
from translators.analysis.windows import AutoPad
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value

# The names of each activation's parameters, in the order in which a fused node lists them.
_PARAMETERS = {
    **dict.fromkeys(("", "HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Celu", "Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ParametricSoftplus", "ScaledTanh"), ("alpha", "beta")),
    "Clip": ("min", "max"),
    "Selu": ("alpha", "gamma"),
    "Softmax": ("axis",),
}


def _parameter_names(activation: str) -> Sequence[str]:
    if activation not in _PARAMETERS:
        raise Unsupported(f"the fused activation {activation!r} is not supported")
    return _PARAMETERS[activation]


def _activate(g: OnnxBuilder, x: Value, activation: str, **parameters: Any) -> Value:
    given = {name: value for name, value in parameters.items() if value is not None}
    names = _parameter_names(activation)
    if surplus := sorted(given.keys() - names):
        raise Invalid(f"the activation {activation!r} has no parameter {surplus[0]!r}")
    if activation in ("Clip", "ParametricSoftplus", "ScaledTanh") and len(given) < 2:
        raise Invalid(f"the activation {activation!r} needs {' and '.join(names)}")
    if activation == "Clip":
        return g.Clip(x, given["min"], given["max"])
    if activation == "ScaledTanh":
        return given["alpha"] * g.Tanh(given["beta"] * x)
    if activation == "ParametricSoftplus":
        return given["alpha"] * g.Softplus(given["beta"] * x)
    return g.op(activation, x, **given) if activation else x


def _register_convolution(op: str, data_last: bool, weights_last: bool) -> None:
    """The flags say whether the data and the weights have their channels on the last axis."""

    @upgrade(ORT + op)
    def convolution(
        g: OnnxBuilder,
        x: Value,
        weights: Value,
        bias: Value | None = None,
        residual: Value | None = None,
        *,
        activation: str = "",
        activation_params: list[float] | None = None,
        auto_pad: AutoPad = "NOTSET",
        dilations: list[int] | None = None,
        group: int = 1,
        kernel_shape: list[int] | None = None,
        pads: list[int] | None = None,
        strides: list[int] | None = None,
    ) -> Value:
        names = _parameter_names(activation)
        values = activation_params or []
        if len(values) != len(names):
            raise Invalid(f"the activation {activation!r} takes {len(names)} parameters, and is given {len(values)}")
        y = g.Conv(
            g.move_axis(x, -1, 1) if data_last else x,
            g.move_axis(weights, -1, 1) if weights_last else weights,
            bias,
            auto_pad=auto_pad,
            dilations=dilations,
            group=group,
            kernel_shape=kernel_shape,
            pads=pads,
            strides=strides,
        )
        if data_last:
            y = g.move_axis(y, 1, -1)
        if residual is not None:
            y += residual
        return _activate(g, y, activation, **dict(zip(names, values, strict=True)))


_register_convolution("FusedConv", data_last=False, weights_last=False)
_register_convolution("NhwcFusedConv", data_last=True, weights_last=False)
_register_convolution("NhwcConv", data_last=True, weights_last=True)


@upgrade(ORT + "FusedGemm")
def fused_gemm(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Value:
    y = g.Gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    return _activate(g, y, activation, alpha=activation_alpha, beta=activation_beta, gamma=activation_gamma)


def _operand(g: OnnxBuilder, x: Value, transposed: int, batch_transposed: int) -> Value:
    if batch_transposed:  # its rows come before its batch axes
        x = g.move_axis(x, 0, -2)
    return g.move_axis(x, -1, -2) if transposed and x.rank > 1 else x


@upgrade(ORT + "FusedMatMul", ORT + "TransposeMatMul", ORT + "FusedMatMulActivation")
def fused_mat_mul(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    activation_axis: int | None = None,
) -> Value:
    y = g.MatMul(_operand(g, a, transA, transBatchA), _operand(g, b, transB, transBatchB)) * alpha
    return _activate(
        g, y, activation, alpha=activation_alpha, beta=activation_beta, gamma=activation_gamma, axis=activation_axis
    )


@upgrade(ORT + "CDist")
def distances(
    g: OnnxBuilder, a: Value, b: Value, *, metric: Literal["sqeuclidean", "euclidean"] = "sqeuclidean"
) -> Value:
    """Summed from the differences: the expanded square loses near neighbours to rounding."""
    squares = g.ReduceSumSquare(g.unsqueeze(a, [1]) - b, [2], keepdims=0)
    return g.Sqrt(squares) if metric == "euclidean" else squares
