"""onnxruntime, set up for many small models."""

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _state

ERRORS = (_state.Fail, _state.InvalidArgument, _state.InvalidGraph, _state.NotImplemented, _state.RuntimeException)

_OPTIONS = onnxruntime.SessionOptions()
_OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
_OPTIONS.intra_op_num_threads, _OPTIONS.log_severity_level = 1, 4
_OPTIONS.enable_cpu_mem_arena = _OPTIONS.enable_mem_pattern = False


def open_session(serialized):
    return onnxruntime.InferenceSession(serialized, _OPTIONS, providers=["CPUExecutionProvider"], enable_fallback=False)


def run_all(model, feeds):
    """The outputs for each feed, which is given in the model's own types and with scalars as it declares them."""
    session = open_session(model.SerializeToString())
    weights = {tensor.name for tensor in model.graph.initializer}
    declared = {x.name: x.type.tensor_type for x in model.graph.input if x.name not in weights}

    def fitted(value, tensor):
        value = np.asarray(value, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        return np.atleast_1d(value) if tensor.shape.dim else value

    return [session.run(None, {name: fitted(feed[name], x) for name, x in declared.items()}) for feed in feeds]
