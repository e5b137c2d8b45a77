"""A network, with what onnxruntime computes for it on inputs that the verification does not draw."""

import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from convert import run_model

Arrays = dict[str, np.ndarray]

_SEED = 1234  # the verification's is 0


def run(model: onnx.ModelProto, feeds: Arrays) -> Arrays | None:
    """None for a model that onnxruntime rejects."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return dict(zip((y.name for y in model.graph.output), session.run(None, feeds), strict=True))
    except Exception:  # noqa: BLE001 (its errors have no common base)
        return None


class Network:
    def __init__(self, path: Path) -> None:
        self.name = path.parent.name if path.stem == "model" else path.stem
        self.model = onnx.load(path)
        del self.model.graph.value_info[:]
        for position, node in enumerate(self.model.graph.node):
            node.name = f"{node.op_type}_{position}"
        self.feeds = dict(run_model(path, seed=_SEED).inputs)
        self.results = run(self.model, self.feeds) or {}
        self.shapes = self._varying_shapes()
        self.sites = [i for i, node in enumerate(self.model.graph.node) if node.output[0] in self.shapes]

    def copy(self) -> onnx.ModelProto:
        return onnx.ModelProto.FromString(self.model.SerializeToString())

    def _varying_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the float tensors that depend on the inputs' values."""
        varying = dict.fromkeys(self.feeds)
        for node in self.model.graph.node:
            if node.op_type != "Shape" and any(name in varying for name in node.input):
                varying |= dict.fromkeys(filter(None, node.output))
        model = self.copy()
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in varying if name not in self.results)
        return {name: y.shape for name, y in (run(model, self.feeds) or {}).items() if y.dtype == np.float32}

    def errors(self, results: list[np.ndarray]) -> list[float]:
        """For each output, the root mean square of the difference, as a share of the output's own."""
        found = []
        for expected, got in zip(self.results.values(), results, strict=True):
            if expected.size != got.size:
                found.append(math.inf)
            else:
                error = np.linalg.norm(got.ravel().astype(float) - expected.ravel())
                found.append(float(np.nan_to_num(error, nan=math.inf) / (np.linalg.norm(expected) or 1)))
        return found
