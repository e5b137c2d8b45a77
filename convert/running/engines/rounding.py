"""A model as it would compute with narrower numbers. Each function here gives a source for a read-back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from convert.hub.model import Imported, Loadable, Request, Source
from convert.running.model_file import ModelFile
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Value

Rounding = Callable[[ModelFile], Loadable]
LARGEST_HALF = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class _Changed:
    source: Source
    names: Iterable[str]
    change: Callable[[OnnxBuilder, Value], Value]

    def load(self, g: OnnxBuilder, request: Request) -> Imported:
        def replace(x: Value) -> Value:
            return x if x.guessed or x.dtype != FLOAT else self.change(g, x)

        g.replacements = dict.fromkeys(self.names, replace) | g.replacements
        return self.source.load(g, request)


def as_stored(file: ModelFile) -> Loadable:
    """Each result that an ML Program holds as float16 is rounded to it, and may overflow."""
    halves = file.outline.float16_tensors
    if any(x.role == "state" for x in file.outline.inputs):
        # What is written is rounded already, and a decoder would round its whole cache again for every layer.
        halves -= {y for node in file.graph().nodes if node.op in ("read_state", "slice_update") for y in node.outputs}
    return _Changed(file.source, halves, _half)


def _half(g: OnnxBuilder, x: Value) -> Value:
    return g.cast(g.cast(x, np.dtype(np.float16)), FLOAT)
