"""The choice of an engine for a model."""

import sys
from collections.abc import Mapping, Sequence
from typing import Self

from convert.files.reading import PathLike
from convert.formats.table import MXNET, ONNX
from convert.hub.interface import Port
from convert.running.engines.base import Arrays, CannotRun, Engine, Rejected, RunFailed
from convert.running.engines.coreml import CoreMLEngine
from convert.running.engines.mxnet import MxnetEngine
from convert.running.engines.onnxruntime import OnnxEngine
from convert.running.engines.read_back import ReadBack
from convert.running.engines.rounding import as_stored
from convert.running.inputs.fixed import with_fixed_inputs
from convert.running.model_file import ModelFile
from registry import Array


def has_core_ml() -> bool:
    return sys.platform == "darwin"


class Runner:
    """Runs a model on its format's own runtime where there is one, and otherwise as a read-back.

    A model that its runtime rejects is read back too, unless it `must_load`. A read-back `rounds` where a
    program holds float16. A run `for_comparison` draws the same random numbers each time, where the engine allows.
    """

    def __init__(
        self,
        file: ModelFile,
        mxnet_python: PathLike | None,
        *,
        must_load: bool = False,
        rounds: bool = True,
        for_comparison: bool = False,
    ) -> None:
        self.file, self._must_load = file, must_load
        self._read_back = ReadBack(file, as_stored if rounds else None, for_comparison)
        self.engine: Engine = self._read_back
        self.fallback_reason: str | None = None
        self.notes: list[str] = []
        if file.format is ONNX:
            self.engine = OnnxEngine(file, for_comparison)
            self.notes = self.engine.notes
        elif file.format is MXNET and mxnet_python is not None:
            self.engine = MxnetEngine(file, mxnet_python)
        elif file.format is not MXNET and has_core_ml():
            self.engine = CoreMLEngine(file)

    @property
    def is_read_back(self) -> bool:
        return self.engine is self._read_back

    @property
    def is_open_to_view(self) -> bool:
        """Whether the engine can be seeded, shows the tensors inside, and takes values for them."""
        return self.is_read_back or isinstance(self.engine, OnnxEngine)

    def rest(self) -> None:
        """Frees the memory of the last run, while another model has its turn."""
        self._read_back.close()
        if isinstance(self.engine, OnnxEngine):
            self.engine.close()

    def interface(self) -> tuple[list[Port], list[str]]:
        """Only our reader knows the types and shapes at which a model is cut, and a dictionary's keys."""
        is_cut = any(map(self.file.options.is_given, ("inputs", "outputs", "constants")))
        if is_cut:
            self.file.read()  # a bad cut is an error
        ports, outputs = (self._read_back if is_cut else self.engine).interface()
        dictionaries = {port.name: port for port in self._read_back.interface()[0] if port.dtype.names}
        return [dictionaries.get(port.name, port) for port in ports], outputs

    def rounds_pixels(self, output: str) -> bool:
        """Core ML gives an image as bytes, unless it is one of float16."""
        if not isinstance(self.engine, CoreMLEngine):
            return False
        images = (y for y in self.file.outline.outputs if y.name == output and y.role == "image")
        return any(y.color != "float16 gray" for y in images)

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        feeds = with_fixed_inputs(self.file, feeds)
        try:
            return self.engine.run(feeds, wanted)
        except (CannotRun, Rejected) as error:
            if self.is_read_back or (self._must_load and isinstance(error, Rejected)):
                raise
            self.engine.close()
            self.engine, self.fallback_reason = self._read_back, str(error)
        return self.engine.run(feeds, wanted)

    def keep_state(self) -> bool:
        """Whether the next runs share a new state inside the engine. A read-back takes and gives it instead."""
        if not isinstance(self.engine, CoreMLEngine):
            return False
        try:
            self.engine.keep_state()
        except CannotRun as error:
            if self._must_load and isinstance(error, Rejected):
                raise
            self.engine, self.fallback_reason = self._read_back, str(error)
        return not self.is_read_back

    def look_inside(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        """As many of the tensors as can be had. A read-back shows those before a node that cannot run."""
        feeds = with_fixed_inputs(self.file, feeds)
        try:
            return self.engine.run(feeds, wanted)
        except (CannotRun, RunFailed):
            outputs = set(self._read_back.interface()[1])
            return self._read_back.run(feeds, [name for name in wanted if name not in outputs])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()
        self._read_back.close()
