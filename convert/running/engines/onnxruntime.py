"""An ONNX file on onnxruntime, as it is: none of our translation is involved."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper

from convert.files.reading import read_proto
from convert.files.recognise import check_file
from convert.formats.onnx.mapped_file import read_onnx
from convert.formats.onnx.outline import external_files
from convert.hub.interface import Port
from convert.options.values import as_names
from convert.running.engines import respelling
from convert.running.engines.base import (
    Arrays,
    CannotRun,
    Rejected,
    RunFailed,
    as_array,
    holds_dictionary,
    one_line,
    port_of,
    require,
)
from convert.running.engines.draws import DISTRIBUTIONS
from convert.running.engines.parts import nodes_between, part_between
from convert.running.model_file import ModelFile
from registry import Array

_SMALLEST_MAPPED = 8 << 20  # bytes of a file whose weights the runtime reads where they lie


class Session:
    """Unoptimised, so that what runs is the graph as written. `folder` holds the external data.

    One that `restarts` is loaded anew for each run, which sets its random generators back to their seeds.
    """

    def __init__(self, model: bytes | Path, folder: Path | None = None, restarts: bool = False) -> None:
        self._model, self._folder, self._restarts = model, folder, restarts
        self._session = self._load()
        self._inputs = {x.name for x in (*self._session.get_inputs(), *self._session.get_overridable_initializers())}

    def _load(self) -> Any:
        runtime = require("onnxruntime", "onnxruntime")
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        # These keep the weights to one copy, and free each tensor once it has been read.
        options.execution_order = runtime.ExecutionOrder.PRIORITY_BASED
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.allow_released_opsets_only", "0")
        if self._folder:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self._folder))
        try:
            return runtime.InferenceSession(self._model, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # its errors have no common base
            kind = CannotRun if type(error).__name__ == "NotImplemented" else Rejected
            raise kind(f"onnxruntime does not load it: {one_line(error)}") from error

    def run(self, feeds: Mapping[str, Array]) -> list[Any]:
        """Feeds that the model has no input for are left out."""
        session = self._session or self._load()
        self._session = None if self._restarts else session
        try:
            return session.run(None, {name: _unwrapped(x) for name, x in feeds.items() if name in self._inputs})
        except Exception as error:
            raise RunFailed(one_line(error)) from error


class OnnxEngine:
    """A run `for_comparison` draws the same random numbers each time, and avoids the runtime's known quirks."""

    name = "onnxruntime"

    def __init__(self, file: ModelFile, for_comparison: bool = False) -> None:
        self._file, self._model = file, _read(file.path)
        self._last: tuple[Hashable, Session] | None = None
        self.notes: list[str] = []
        self._restarts = False
        if for_comparison:
            self.notes = respelling.respell(self._model)
            self._restarts = self._seed_draws()
        graph = self._model.graph
        self._tensors = {*(x.name for x in graph.initializer), *(y for node in graph.node for y in node.output)}

    def _seed_draws(self) -> bool:
        """Seeds the random nodes that no cut leaves out, and returns whether the model has any random node."""
        graph, options = self._model.graph, self._file.options
        if not any(node.op_type in DISTRIBUTIONS for node in graph.node):
            return False
        ends = as_names(options.outputs, "outputs") or [y.name for y in graph.output]
        respelling.seed_draws(nodes_between(graph, as_names(options.inputs, "inputs"), ends)[0])
        return True

    def interface(self) -> tuple[list[Port], list[str]]:
        outline = self._file.outline
        return [*map(port_of, outline.inputs), *self._optional_inputs()], [feature.name for feature in outline.outputs]

    def _optional_inputs(self) -> list[Port]:
        """Returns the inputs that have an initializer, if we wrote the model. Other exporters list weights that way."""
        model = self._model
        names = {x.name for x in model.graph.input} if model.producer_name == "model-convert" else ()
        stored = (x for x in model.graph.initializer if x.name in names and not x.external_data)
        defaults = {x.name: numpy_helper.to_array(x) for x in stored}
        return [Port(name, x.dtype, x.shape, default=x.item()) for name, x in defaults.items() if x.size == 1]

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        names = list(dict.fromkeys(name for name in wanted if name and (name in self._tensors or name in feeds)))
        if not names:
            return {}
        key = (tuple(feeds), tuple(names))
        if self._last is None or self._last[0] != key:
            self.close()
            model = part_between(self._model, feeds, names).SerializeToString()
            self._last = key, Session(model, self._file.path.parent.absolute(), self._restarts)
        results = self._last[1].run(feeds)
        return {name: as_array(y, self._file.outline.labels) for name, y in zip(names, results, strict=True)}

    def close(self) -> None:
        self._last = None


def _read(path: Path) -> onnx.ModelProto:
    check_file(path)
    # The runtime takes no external data from behind a link.
    if path.stat().st_size >= _SMALLEST_MAPPED and not path.is_symlink():
        model = read_onnx(path)
    else:
        model = read_proto(path, onnx.ModelProto, "an ONNX model")
    external_files(model, path)  # onnxruntime must not be led outside the folder
    return model


def _unwrapped(array: Array) -> Any:
    return array.item() if holds_dictionary(array) else array
