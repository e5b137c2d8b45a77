from typing import Any

import numpy as np

from registry import Unsupported, onnx_to_classic
from translators.analysis.schema import ML
from translators.builders.coreml.classic import PipelineBuilder
from translators.builders.onnx.ml import labels_of
from translators.ir.graph import Value


@onnx_to_classic(f"{ML}SVMRegressor")
def svm_regressor(
    g: PipelineBuilder,
    x: Value,
    *,
    coefficients: list[float],
    rho: list[float],
    support_vectors: list[float],
    n_supports: int,
    kernel_type: str,
    kernel_params: list[float],
) -> Value:
    fields = _shared_fields(support_vectors, n_supports, kernel_type, kernel_params)
    return g.stage(
        "supportVectorRegressor", [g.row(x)], g.scalar(), coefficients={"alpha": coefficients}, rho=-rho[0], **fields
    )


@onnx_to_classic(f"{ML}SVMClassifier")
def svm_classifier(
    g: PipelineBuilder,
    x: Value,
    *,
    coefficients: list[float],
    rho: list[float],
    support_vectors: list[float],
    vectors_per_class: list[int],
    kernel_type: str,
    kernel_params: list[float],
    prob_a: list[float] | None = None,
    prob_b: list[float] | None = None,
    classlabels_ints: list[int] | None = None,
    classlabels_strings: list[str] | None = None,
) -> list[Value]:
    count = sum(vectors_per_class)
    return g.classifier(
        "supportVectorClassifier",
        x,
        labels_of(classlabels_ints, classlabels_strings),
        with_chances=bool(prob_a),
        numberOfSupportVectorsPerClass=vectors_per_class,
        coefficients=[{"alpha": row} for row in np.reshape(coefficients, (-1, count)).tolist()],
        rho=[-offset for offset in rho],
        probA=prob_a,
        probB=prob_b,
        **_shared_fields(support_vectors, count, kernel_type, kernel_params),
    )


def _shared_fields(vectors: list[float], count: int, kind: str, parameters: list[float]) -> dict[str, Any]:
    gamma, constant, degree = parameters
    is_natural_degree = degree >= 0 and float(degree).is_integer()
    if (kind != "LINEAR" and gamma < 0) or (kind == "POLY" and not is_natural_degree):
        raise Unsupported(f"Core ML needs a gamma and a whole degree from zero up, and they are {gamma} and {degree}")
    kernel = {
        "LINEAR": {"linearKernel": {}},
        "POLY": {"polyKernel": {"gamma": gamma, "c": constant, "degree": int(degree)}},
        "RBF": {"rbfKernel": {"gamma": gamma}},
        "SIGMOID": {"sigmoidKernel": {"gamma": gamma, "c": constant}},
    }[kind]
    rows = [{"values": row} for row in np.reshape(vectors, (count, -1)).tolist()]
    return {"kernel": kernel, "denseSupportVectors": {"vectors": rows}}
