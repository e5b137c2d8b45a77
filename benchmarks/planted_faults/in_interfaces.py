"""Faults in a target's interface. Each is one whatever its size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import onnx

from benchmarks.planted_faults.networks import Network


@dataclass(frozen=True)
class InterfaceFault:
    """`made` are the options of the conversion, and `asked` those of the verification."""

    name: str
    model: onnx.ModelProto
    made: dict[str, Any] = field(default_factory=dict)
    asked: dict[str, Any] = field(default_factory=dict)
    edit: Callable[[Any], None] | None = None  # of the target's Core ML spec


def interface_faults(network: Network) -> Iterator[InterfaceFault]:
    model = network.model
    shapes = {name: array.shape for name, array in network.feeds.items()}
    pinned = {"input_shapes": shapes}
    if shortened := _without_last_node(network):
        yield InterfaceFault("last node lost", shortened)
    yield InterfaceFault("output declared too wide", model, pinned, edit=_widen_output)
    for side, arrays in (("inputs", network.feeds), ("outputs", network.results)):
        if pair := _alike(arrays):
            yield InterfaceFault(
                f"{side} swapped", model, {"rename": dict(zip(pair, pair[::-1], strict=True))}, edit=_forget
            )
    name, shape = next(iter(shapes.items()))
    if len(shape) == 4 and shape[1] == 3 and shape[-1] != 3:
        image = {"image": name, "mean": 0.5, "std": 0.25, "input_shapes": {name: (1, *shape[1:])}}
        yield InterfaceFault("the other colour order", model, {**image, "color": "bgr"}, {**image, "color": "rgb"})
        yield InterfaceFault("another mean", model, {**image, "mean": 0.4}, image)
    scores, *others = network.results.values()
    if not others and scores.ndim == 2 and scores.shape[1] > 2:
        labels = [f"class {number}" for number in range(scores.shape[1])]
        swapped = [*labels[:-2], labels[-1], labels[-2]]
        yield InterfaceFault("two labels swapped", model, {"labels": swapped}, {"labels": labels})


def _alike(arrays: dict[str, Any]) -> tuple[str, str] | None:
    seen: dict[object, str] = {}
    for name, array in arrays.items():
        if (first := seen.setdefault((array.shape, array.dtype), name)) != name:
            return first, name
    return None


def _without_last_node(network: Network) -> onnx.ModelProto | None:
    model = network.copy()
    last = model.graph.node.pop()
    for output in model.graph.output:
        if output.name == last.output[0] and last.input[0] in network.shapes and last.op_type != "Identity":
            output.CopyFrom(onnx.helper.make_tensor_value_info(last.input[0], onnx.TensorProto.FLOAT, None))
            return model
    return None


def _widen_output(spec: Any) -> None:
    shape = spec.description.output[0].type.multiArrayType.shape
    shape[:] = [*shape[:-1], shape[-1] + 1] if shape else [7919]


def _forget(spec: Any) -> None:
    spec.description.metadata.userDefined.clear()
