"""ONNX models converted to MXNet's two files, and run there."""

import json
import tempfile
from pathlib import Path

import numpy as np

from convert import convert_mxnet, convert_onnx
from support import real_mxnet
from support.running import assert_same, run


class Checkpoint:
    def __init__(self, model, **options):
        converted = convert_onnx(model, to="mxnet", **options)
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name, "model-symbol.json")
        converted.save(self.path)
        self.nodes, self.params = json.loads(converted.symbol)["nodes"], converted.params

    def ops(self):
        return [node["op"] for node in self.nodes if node["op"] != "null"]

    def run(self, feeds):
        return real_mxnet.run_files(self.path, {name: np.asarray(value) for name, value in feeds.items()})


def assert_runs_in_mxnet(model, *feeds, **options):
    """MXNet gives onnxruntime's numbers on each of `feeds`, and so do the files read back. Returns the checkpoint."""
    written = Checkpoint(model, **options)
    back = convert_mxnet(written.path)
    for feed in feeds:
        assert_same(written.run(feed), expected := run(model, feed))
        assert_same(run(back, feed), expected)
    return written
