"""An ONNX model whose large weights are still arrays, so that saving it makes no copy of them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx

from convert.files import wire
from convert.files.reading import LARGEST_PROTO, PathLike
from convert.files.staging import staged
from convert.files.wire import Piece, Stored

_ALIGNMENT = 4096  # lets a runtime map external weights


def target_files(path: Path) -> list[Path]:
    return [path, path.with_name(f"{path.name}.data")]


class OnnxModel:
    """`outline` is the model without the data of the initializers that `weights` names."""

    def __init__(self, outline: onnx.ModelProto, weights: Mapping[str, Stored]) -> None:
        self.outline, self.weights = outline, weights

    def byte_size(self) -> int:
        return self.outline.ByteSize() + wire.size(self.weights.values())

    @property
    def is_large(self) -> bool:
        """Whether it comes near to protobuf's limit, and so needs external data."""
        return self.byte_size() > 0.9 * LARGEST_PROTO

    def whole(self) -> onnx.ModelProto:
        model = self._copy()
        for tensor in model.graph.initializer:
            if tensor.name in self.weights:
                tensor.raw_data = b"".join(self.weights[tensor.name].chunks())
        return model

    def save(self, path: PathLike) -> list[Path]:
        """Returns the files written: a large model keeps its weights in `NAME.onnx.data`."""
        target, data = target_files(Path(path))
        with staged(target) as draft:
            if not self.is_large:
                wire.write(draft, self._inline())
                return [target]
            model = self._copy()
            wire.write(draft.with_name(data.name), self._external(model, data.name))
            draft.write_bytes(model.SerializeToString())
        return [target, data]

    def _copy(self) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.outline)
        return model

    def _inline(self) -> list[Piece]:
        initializers: list[Piece] = []
        for tensor in self.outline.graph.initializer:
            pieces: list[Piece] = [tensor.SerializeToString()]
            if tensor.name in self.weights:
                pieces += wire.field(tensor.RAW_DATA_FIELD_NUMBER, [self.weights[tensor.name]])
            initializers += wire.field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, pieces)
        model = self._copy()
        model.graph.ClearField("initializer")
        graph = [model.graph.SerializeToString(), *initializers]
        model.ClearField("graph")
        return [model.SerializeToString(), *wire.field(model.GRAPH_FIELD_NUMBER, graph)]

    def _external(self, model: onnx.ModelProto, file_name: str) -> Iterator[Piece]:
        """The data file's contents. Points the initializers of `model` at them."""
        offset = 0
        for tensor in model.graph.initializer:
            if stored := self.weights.get(tensor.name):
                padding = bytes(-offset % _ALIGNMENT)
                yield padding
                offset += len(padding)
                tensor.data_location = tensor.EXTERNAL
                for key, value in {"location": file_name, "offset": offset, "length": len(stored)}.items():
                    tensor.external_data.add(key=key, value=str(value))
                yield stored
                offset += len(stored)
