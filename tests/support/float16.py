"""Default packages, run with float16's rounding and overflow, against onnxruntime in float32."""

import numpy as np
from coremltools.converters.mil.mil import types
from onnx.reference import ReferenceEvaluator

from support.programs import Package, with_float16_rounding
from support.running import assert_same, run


def assert_close(model, feed, tolerance=5e-3, **options):
    package = Package(model, **options)
    assert_same(run(with_float16_rounding(package.path), feed), run(model, feed), tolerance, tolerance)
    return package


def float16_kinds(package):
    return _kinds(package, types.fp16)


def float32_kinds(package):
    return _kinds(package, types.fp32)


def _kinds(package, dtype):
    return [op.op_type for op in package.ops() if op.outputs[0].dtype == dtype and op.op_type != "cast"]


def run_strictly(model, feed):
    """On ONNX's reference, which computes in float16 where onnxruntime's CPU kernels go through float32."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feed)
