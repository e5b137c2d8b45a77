"""python quantize_decoder.py FOLDER EXPORT: optimum's export of a decoder at 4 bits, and a sample of its inputs."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from transformers import AutoTokenizer

_TEXT = (
    "A lighthouse is a tower with a lamp at its top. It warns ships of rocks, and shows them the way into a harbour."
)


def sample(model: onnx.ModelProto, export: Path) -> dict[str, np.ndarray]:
    """The text, after one cached token that is masked: Core ML has no empty tensors."""
    ids = np.array([AutoTokenizer.from_pretrained(export)(_TEXT)["input_ids"]])
    given = {
        "input_ids": ids,
        "attention_mask": np.pad(np.ones_like(ids), [(0, 0), (1, 0)]),
        "position_ids": np.arange(ids.size)[None],
    }

    def cache(port: onnx.ValueInfoProto) -> np.ndarray:
        return np.zeros([dim.dim_value or 1 for dim in port.type.tensor_type.shape.dim], np.float32)

    return {port.name: given[port.name] if port.name in given else cache(port) for port in model.graph.input}


if __name__ == "__main__":
    folder, export = map(Path, sys.argv[1:])
    model = onnx.load(export / "model.onnx")
    np.savez(folder / f"{export.name}.npz", **sample(model, export))
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(folder / f"{export.name}-q4.onnx"))
