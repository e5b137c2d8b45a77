"""A stand-in for the compiled part of coremltools, beneath its real MLModel. A test says what the model computes.

It makes the checks that coremlpython's sources make, and those that Core ML's schema describes.
"""

import inspect

import coremltools as ct

from convert.running.engines import runner


def on_a_mac(monkeypatch, compute=None, newest_version=10, compile_error=None):
    """Returns the list to which each call's inputs are added."""
    calls = []

    class Proxy:
        def __init__(self, path, *_):
            if compile_error:
                raise RuntimeError(f'Error compiling model: "{compile_error}".')
            self.spec = ct.utils.load_spec(path)

        @staticmethod
        def maximum_supported_specification_version():
            return newest_version

        def newState(self):
            return {}

        def predict(self, values, state):
            assert (state is not None) == bool(self.spec.description.state)
            for feature in self.spec.description.input:
                if feature.type.HasField("multiArrayType"):
                    _check_array(self.spec, feature, values[feature.name])
            calls.append(values)
            if state is not None and "state" in inspect.signature(compute).parameters:
                return compute(**values, state=state)
            return compute(**values)

    monkeypatch.setattr(ct.models.model, "_MLModelProxy", Proxy)
    monkeypatch.setattr(ct.models.model, "_is_macos", lambda: True)
    monkeypatch.setattr(ct.models.model, "_macos_version", lambda: (15, 0))
    monkeypatch.setattr(runner, "has_core_ml", lambda: True)
    return calls


def _check_array(spec, feature, array):
    if not (array.flags.writeable and array.flags.c_contiguous) or array.dtype not in ("int32", "float32", "float64"):
        raise RuntimeError("value type not convertible")
    declared = tuple(feature.type.multiArrayType.shape)
    network = getattr(spec, spec.WhichOneof("Type"))
    is_mapped = getattr(network, "arrayInputShapeMapping", 1) == 0 and array.shape[2:] == (*declared, 1, 1)[:3]
    if array.shape != declared and not is_mapped and not feature.type.multiArrayType.WhichOneof("ShapeFlexibility"):
        raise RuntimeError(f"Shape {array.shape} was not in the set of allowed shapes")
