from typing import Any

import numpy as np

from registry import Array, Invalid, classic_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx import ml as onnx_ml
from translators.builders.onnx.builder import OnnxBuilder
from translators.classic_to_onnx.fields import either_vector, matrix, side_by_side
from translators.ir.dims import is_absurd
from translators.ir.graph import Value

_KERNELS = {"linearKernel": "LINEAR", "rbfKernel": "RBF", "polyKernel": "POLY", "sigmoidKernel": "SIGMOID"}


@classic_to_onnx("supportVectorRegressor")
def support_vector_regressor(
    g: OnnxBuilder,
    *inputs: Value,
    kernel: Message,
    sparseSupportVectors: Message,
    denseSupportVectors: Message,
    coefficients: Message,
    rho: float,
) -> Value:
    x = side_by_side(g, inputs)
    vectors = _vectors(x, sparseSupportVectors, denseSupportVectors)
    alphas = np.array(coefficients.alpha if coefficients else [])
    if not len(vectors) and not alphas.size:  # every sample was within the margin
        vectors, alphas = np.zeros((1, x.size(1))), np.zeros(1)
    return onnx_ml.kernel_sum(g, x, vectors, alphas, -rho, **_kernel(kernel))


@classic_to_onnx("supportVectorClassifier")
def support_vector_classifier(
    g: OnnxBuilder,
    *inputs: Value,
    kernel: Message,
    numberOfSupportVectorsPerClass: list[int],
    sparseSupportVectors: Message,
    denseSupportVectors: Message,
    coefficients: list[Message],
    rho: list[float],
    probA: list[float],
    probB: list[float],
    stringClassLabels: Message,
    int64ClassLabels: Message,
) -> list[Value]:
    """As in libsvm, the label is the likeliest class if there are probabilities, and else the one with most votes."""
    x = side_by_side(g, inputs)
    labels = either_vector(stringClassLabels, int64ClassLabels)
    vectors = _vectors(x, sparseSupportVectors, denseSupportVectors)
    alphas = matrix((row.alpha for row in coefficients), "coefficients")
    sizes = numberOfSupportVectorsPerClass
    count = len(labels)
    pairs = count * (count - 1) // 2
    vectors_fit = len(sizes) == count and sum(sizes) == len(vectors)
    if not vectors_fit or len(rho) != pairs or alphas.shape != (count - 1, len(vectors)):
        raise Invalid(f"its support vectors, coefficients and rho do not fit {count} classes")
    if len(probA) != len(probB) or len(probA) not in (0, pairs):
        raise Invalid(f"probA and probB need {pairs} values each")
    if probA and count == 2:  # ONNX's operator only comes within 0.005 of this
        logit = onnx_ml.kernel_sum(g, x, vectors, alphas[0], -rho[0], **_kernel(kernel)) * probA[0] + probB[0]
        probabilities = g.Sigmoid(g.Concat(g.Neg(logit), logit, axis=1))
    else:
        settings = {"support_vectors": vectors, "vectors_per_class": sizes, "coefficients": alphas, **_kernel(kernel)}
        width = count if probA else max(pairs, 2)
        label, probabilities = onnx_ml.classifier(
            g, "SVMClassifier", x, labels, width, rho=-np.array(rho), prob_a=probA, prob_b=probB, **settings
        )
        if not probA:
            return [label]
    return [onnx_ml.best_label(g, probabilities, labels), probabilities]


def _kernel(kernel: Message) -> dict[str, Any]:
    if kernel is None or (kind := kernel.WhichOneof("kernel")) is None:
        raise Invalid("it has no kernel")
    fields = getattr(kernel, kind)
    parameters = [float(getattr(fields, name, 0)) for name in ("gamma", "c", "degree")]
    return {"kernel_type": _KERNELS[kind], "kernel_params": parameters}


def _vectors(x: Value, sparse: Message, dense: Message) -> Array:
    if dense is not None and dense.vectors:
        vectors = matrix((vector.values for vector in dense.vectors), "support vectors")
        onnx_ml.require_width(x, vectors.shape[1])
        return vectors
    rows = [] if sparse is None else sparse.vectors
    if is_absurd([len(rows), x.size(1)]):
        raise Invalid(f"no memory holds {len(rows)} support vectors of {x.size(1)} features")
    vectors = np.zeros((len(rows), x.size(1)))
    for row, vector in zip(vectors, rows, strict=True):
        for node in vector.nodes:
            if 1 <= node.index <= len(row):
                row[node.index - 1] = node.value
            elif node.index != -1:  # libsvm ends a vector with this index
                raise Invalid(f"a support vector has the index {node.index}, and the features are 1 to {len(row)}")
    return vectors
