"""Losses and other operators that do little or nothing outside training. The reader has removed their labels."""

from typing import Literal

from registry import Unsupported, mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.mxnet_to_onnx.arguments import TUNING, Ints, training

COPIES = ("_copy", "BlockGrad", "make_loss")
# Inference reads only their first input.
HEADS = {
    *("SoftmaxOutput", "SVMOutput", "LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput"),
    *("IdentityAttachKLSparseReg", "_identity_with_attr_like_rhs"),
}


@mxnet_to_onnx(*COPIES, "_identity_with_attr_like_rhs")
@mxnet_to_onnx("LinearRegressionOutput", "MAERegressionOutput", ignore=training("grad_scale"))
@mxnet_to_onnx("SVMOutput", ignore=training("margin", "regularization_coefficient", "use_linear"))
@mxnet_to_onnx("MakeLoss", ignore=training("grad_scale", "valid_thresh", "normalization"))
@mxnet_to_onnx("IdentityAttachKLSparseReg", ignore=training("sparseness_target", "penalty", "momentum"))
@mxnet_to_onnx("_contrib_gradientmultiplier", ignore=training("scalar", "is_int"))
@mxnet_to_onnx("cast_storage", ignore={"stype": "every tensor is held densely"})
def copy(_: OnnxBuilder, x: Value) -> Value:
    return x


@mxnet_to_onnx("LogisticRegressionOutput", ignore=training("grad_scale"))
def logistic_regression_output(g: OnnxBuilder, x: Value) -> Value:
    return g.Sigmoid(x)


@mxnet_to_onnx(
    "SoftmaxOutput",
    ignore=training("grad_scale", "ignore_label", "use_ignore", "normalization", "out_grad", "smooth_alpha"),
)
def softmax_output(g: OnnxBuilder, x: Value, *, multi_output: bool = False, preserve_shape: bool = False) -> Value:
    if multi_output or preserve_shape or x.rank == 2:
        return g.Softmax(x, axis=1 if multi_output else -1)
    return g.Reshape(g.Softmax(g.Flatten(x), axis=-1), g.dims(x))


@mxnet_to_onnx("Dropout", ignore=TUNING)
def dropout(
    _: OnnxBuilder, x: Value, *, p: float = 0.5, mode: Literal["training", "always"] = "training", axes: Ints = ()
) -> Value:
    if mode == "always" and p > 0:
        along = f", shared along the axes {list(axes)}" if axes else ""
        raise Unsupported(f"mode='always' draws a random mask in inference too{along}", "set mode to 'training'")
    return x
