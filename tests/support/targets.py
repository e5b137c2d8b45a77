"""A conversion to any target that can be read back, for tests of options that all of them share."""

import warnings

import pytest

from support.programs import APPLE_OPENS_PACKAGES, Package
from support.running import to_onnx, to_spec

CORE_ML = [
    "mlmodel",
    pytest.param(
        "mlpackage", marks=pytest.mark.skipif(not APPLE_OPENS_PACKAGES, reason="coremltools cannot open packages here")
    ),
]


class Converted:
    """`spec` has passed Apple's checks, and `back` is it as ONNX. A package is float32 unless asked otherwise."""

    def __init__(self, model, to, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if to == "mlpackage":
                self.package = Package(model, **{"precision": "float32", **options})
                self.spec = self.package.spec
            else:
                self.spec = to_spec(model, **options)
        self.warnings = "\n".join(str(warning.message) for warning in caught)
        self.back = to_onnx(self.package.path if to == "mlpackage" else self.spec)
        self.inputs, self.outputs = self.spec.description.input, self.spec.description.output
