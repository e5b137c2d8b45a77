"""Core ML itself, on macOS, through coremltools."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from convert.hub.interface import Port
from convert.running.engines.base import Arrays, CannotRun, Rejected, RunFailed, one_line, require
from convert.running.engines.coreml_values import as_items, as_tensor, with_repeated_labels
from convert.running.engines.read_back import ReadBack
from convert.running.model_file import ModelFile
from registry import Array

_CUSTOM = {"custom", "custom_layer", "customModel"}


class NotLoaded(Rejected, CannotRun):
    """Core ML does not compile or load the model. No numbers were seen, so none can be said to differ."""


class CoreMLEngine:
    """On the CPU, where a NeuralNetwork computes in float32. It takes the same arrays as a read-back does."""

    name = "Core ML"

    def __init__(self, file: ModelFile) -> None:
        self._file, self._read_back = file, ReadBack(file)
        self._states = {x.name for x in file.outline.inputs if x.role == "state"}
        self._kept_state: Any = None

    def keep_state(self) -> None:
        """From now on the runs share a new state. Otherwise each starts from zeros."""
        self._kept_state = self._model.make_state()

    def interface(self) -> tuple[list[Port], list[str]]:
        """Our reader knows which axes the shape mapping adds, and where a model takes a batch of items."""
        ports = [port for port in self._read_back.interface()[0] if port.name not in self._states]
        return ports, [feature.name for feature in self._file.outline.outputs]

    @cached_property
    def _model(self) -> Any:
        coremltools = require("coremltools", "coremltools")
        outline = self._file.outline
        if not _CUSTOM.isdisjoint(outline.operators):
            raise CannotRun("Core ML needs an app's own code for its custom layers")
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "You will not be able to run predict")  # raised below instead
                model = coremltools.models.MLModel(
                    str(self._file.path),
                    compute_units=coremltools.ComputeUnit.CPU_ONLY,
                    function_name=self._file.options.function,
                )
        except Exception as error:
            raise NotLoaded(f"Core ML does not load it: {one_line(error)}") from error
        if model.__proxy__ is not None:
            return model
        # MLModel returns without Core ML's own model in three cases, and would raise only in `predict`.
        if model._framework_error is not None:
            raise NotLoaded(f"Core ML does not load it: {one_line(model._framework_error)}")
        if coremltools.models.model._MLModelProxy is None:
            raise CannotRun("this build of coremltools cannot call Core ML")
        needed = f", since it is for iOS {outline.min_ios} and the macOS of that year" if outline.min_ios else ""
        raise CannotRun(f"the model is newer than the Core ML of this macOS{needed}")

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        outline = self._file.outline
        inputs = {x.name: x for x in outline.inputs}
        outputs = {y.name: y for y in outline.outputs}
        if not (inputs.keys() >= set(feeds) and outputs.keys() >= set(wanted)):
            raise CannotRun("Core ML does not show the tensors inside a model")
        batches = {name: as_items(inputs[name], x) for name, x in feeds.items()}
        results = [self._predict(item) for item in _each_item(batches)]
        tensors = {name: as_tensor(outputs[name], [item[name] for item in results], outline.labels) for name in wanted}
        scores = [name for name in wanted if outputs[name].role == "probabilities"]
        if scores and len(set(outline.labels)) < len(outline.labels):
            for name, read in self._read_back.run(feeds, scores).items():
                tensors[name] = with_repeated_labels(tensors[name], read, outline.labels)
        return tensors

    def _predict(self, values: dict[str, Any]) -> Mapping[str, Any]:
        model = self._model
        try:
            if not self._states:
                return model.predict(values)
            return model.predict(values, state=model.make_state() if self._kept_state is None else self._kept_state)
        except Exception as error:  # it raises plain Exception too
            raise RunFailed(one_line(error)) from error

    def close(self) -> None:
        vars(self).pop("_model", None)
        self._kept_state = None
        self._read_back.close()


def _each_item(batches: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """An input that holds one item goes with every item of the others."""
    counts = {len(items) for items in batches.values()}
    if 0 in counts or len(counts - {1}) > 1:
        raise RunFailed(f"the inputs hold batches of {' and '.join(map(str, sorted(counts)))} items")
    return [{name: items[i % len(items)] for name, items in batches.items()} for i in range(max(counts, default=1))]
