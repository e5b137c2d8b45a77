"""Send Xenova/all-MiniLM-L6-v2, as published, to each Core ML format and back, and compare it with the original.

pip install -e ".[verify]" huggingface_hub && python benchmarks/minilm.py
"""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from convert import convert_file


def compare(source: str, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        convert_file(source, target := Path(folder, name), precision="float32")
        convert_file(target, back := Path(folder, "back.onnx"))
        original, converted = (onnxruntime.InferenceSession(str(path)) for path in (source, back))
    rng = np.random.default_rng(0)
    for batch, length in ((1, 9), (3, 200)):
        ids = rng.integers(30522, size=(batch, length))
        mask = np.tile(np.arange(length) < length - 2, (batch, 1)).astype(np.int64)
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (expected,) = original.run(None, feeds)
        (got,) = converted.run(None, {name: value.astype(np.int32) for name, value in feeds.items()})
        print(f"{name}, batch {batch}, length {length}: largest difference {np.abs(got - expected).max():.3g}")
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


if __name__ == "__main__":
    for target_name in ("model.mlmodel", "model.mlpackage"):
        compare(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), target_name)
