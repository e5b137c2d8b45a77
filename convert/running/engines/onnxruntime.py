"""An ONNX file on onnxruntime, as it is: none of our translation is involved."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

from convert.formats.onnx.outline import all_nodes, external_files, subgraphs
from convert.hub.interface import Port
from convert.running.engines.base import Arrays, CannotRun, Rejected, RunFailed, as_array, one_line, port_of, require
from convert.running.model_file import ModelFile
from registry import Array


class Session:
    """Unoptimised, so that what runs is the graph as written. `folder` holds the external data."""

    def __init__(self, model: bytes | Path, folder: Path | None = None) -> None:
        runtime = require("onnxruntime", "onnxruntime")
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # On x86 without VNNI, the faster int8 products saturate.
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.add_session_config_entry("session.allow_released_opsets_only", "0")
        if folder:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        try:
            self._session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # its errors have no common base
            kind = CannotRun if type(error).__name__ == "NotImplemented" else Rejected
            raise kind(f"onnxruntime does not load it: {one_line(error)}") from error
        self._inputs = {x.name for x in (*self._session.get_inputs(), *self._session.get_overridable_initializers())}

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        try:
            return self._session.run(None, {name: value for name, value in feeds.items() if name in self._inputs})
        except Exception as error:
            raise RunFailed(one_line(error)) from error


class OnnxEngine:
    name = "onnxruntime"

    def __init__(self, file: ModelFile) -> None:
        external_files(file.proto, file.path)  # onnxruntime must not be led outside the folder
        self._file = file
        self._last: tuple[Hashable, Session] | None = None

    def interface(self) -> tuple[list[Port], list[str]]:
        outline = self._file.outline
        return [*map(port_of, outline.inputs), *self._optional_inputs()], [feature.name for feature in outline.outputs]

    def _optional_inputs(self) -> list[Port]:
        """As we write them: with an initializer. Other exporters list weights in the same way."""
        model = self._file.proto
        names = {x.name for x in model.graph.input} if model.producer_name == "model-convert" else ()
        defaults = {x.name: numpy_helper.to_array(x) for x in model.graph.initializer if x.name in names}
        return [Port(name, x.dtype, x.shape, default=x.item()) for name, x in defaults.items() if x.size == 1]

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        graph = self._file.proto.graph
        known = {*feeds, *(x.name for x in graph.initializer), *(y for node in graph.node for y in node.output)}
        names = list(dict.fromkeys(name for name in wanted if name and name in known))
        if not names:
            return {}
        key = (tuple(feeds), tuple(names))
        if self._last is None or self._last[0] != key:
            self.close()
            model = _between(self._file.proto, feeds, names).SerializeToString()
            self._last = key, Session(model, self._file.path.parent.absolute())
        results = self._last[1].run({name: unwrapped(array) for name, array in feeds.items()})
        return {name: as_array(y, self._file.outline.labels) for name, y in zip(names, results, strict=True)}

    def close(self) -> None:
        self._last = None


def unwrapped(array: Array) -> Any:
    """A dictionary input travels as an array of one object."""
    return array.item() if array.size == 1 and isinstance(array.item(), dict) else array


def _between(model: onnx.ModelProto, feeds: Mapping[str, Array], outputs: Sequence[str]) -> onnx.ModelProto:
    """The part of the model that computes `outputs` from `feeds`. ONNX's extractor needs every type to be known."""
    whole = model.graph
    writers = {name: position for position, node in enumerate(whole.node) for name in node.output}
    kept, needed, waiting = set(), set(), list(outputs)
    while waiting:
        name = waiting.pop()
        if name and name not in needed:
            needed.add(name)
            if name in writers and name not in feeds:
                kept.add(writers[name])
                for node in all_nodes([whole.node[writers[name]]]):
                    waiting += [*node.input, *(y.name for inner in subgraphs(node) for y in inner.output)]
    declared = {info.name: info for info in (*whole.output, *whole.input)}
    part = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)
    part.graph.name = whole.name
    part.graph.node.extend(whole.node[position] for position in sorted(kept))
    part.graph.initializer.extend(tensor for tensor in whole.initializer if tensor.name in needed)
    part.graph.sparse_initializer.extend(whole.sparse_initializer)
    part.graph.input.extend(info for info in whole.input if info.name in needed)
    for name in (name for name in feeds if name in writers and name in needed):
        element = helper.np_dtype_to_tensor_dtype(feeds[name].dtype)
        part.graph.input.append(helper.make_tensor_value_info(name, element, None))
    for node in part.graph.node:  # one that is kept for another of its outputs
        node.output[:] = [f"{name}.replaced" if name in feeds else name for name in node.output]
    part.graph.output.extend(declared.get(name, onnx.ValueInfoProto(name=name)) for name in outputs)
    return part
