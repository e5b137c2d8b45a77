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
    return _Changed(file.source, file.outline.float16_tensors, _half)


def _half(g: OnnxBuilder, x: Value) -> Value:
    return g.cast(g.cast(x, np.dtype(np.float16)), FLOAT)
