"""Find objects in photographs with an optimum export and with its detector, and print how they agree, as JSON.

    python find_objects.py EXPORT_FOLDER DETECTOR_READ_BACK.onnx

transformers prepares the source's input and decodes its outputs. The detector is given the same pixels.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import PIL.Image
import skimage.data
import torch
import transformers
from transformers.image_transforms import center_to_corners_format
from transformers.loss.loss_for_object_detection import box_iou

PHOTOGRAPHS = ("coffee", "chelsea", "astronaut")
THRESHOLD = 0.7


def compare(expected: dict[str, torch.Tensor], confidence: np.ndarray, coordinates: np.ndarray) -> dict[str, Any]:
    corners = center_to_corners_format(torch.from_numpy(coordinates))
    same_class = expected["labels"].numpy()[:, np.newaxis] == confidence.argmax(1)
    overlaps = box_iou(expected["boxes"], corners)[0].numpy() * same_class
    nearest, found = overlaps.argmax(1), int((overlaps.max(1) > 0.5).sum())
    score_error = float(np.abs(confidence.max(1)[nearest] - expected["scores"].numpy()).max())
    least_iou = float(overlaps.max(1).min())
    return {"found": found, "others": len(confidence) - found, "least_iou": least_iou, "score_error": score_error}


def main(folder: Path, back: Path) -> None:
    processor, config = (
        kind.from_pretrained(folder) for kind in (transformers.AutoImageProcessor, transformers.AutoConfig)
    )
    source, detector = (onnxruntime.InferenceSession(path) for path in (folder / "model.onnx", back))
    height, width = detector.get_inputs()[0].shape[2:]
    results = {}
    for name in PHOTOGRAPHS:
        picture = PIL.Image.fromarray(getattr(skimage.data, name)()).resize((width, height))
        values = processor(picture, do_resize=False, return_tensors="np")["pixel_values"]
        logits, boxes = map(torch.from_numpy, source.run(["logits", "pred_boxes"], {"pixel_values": values}))
        (expected,) = processor.post_process_object_detection(
            SimpleNamespace(logits=logits, pred_boxes=boxes), THRESHOLD
        )
        pixels = np.asarray(picture, np.float32).transpose(2, 0, 1)[np.newaxis]
        got = detector.run(None, {"pixel_values": pixels, "confidenceThreshold": np.array([THRESHOLD], np.float32)})
        results[name] = {"labels": [config.id2label[int(i)] for i in expected["labels"]], **compare(expected, *got)}
    print(json.dumps(results))


main(*map(Path, sys.argv[1:]))
