"""python baseline.py WORK SOURCE TARGET: the least that a converter written in Python could do."""

import shutil
import sys

import numpy  # noqa: F401
import onnx

work, source, target = sys.argv[1:]
if work == "copy":
    shutil.copyfile(source, target)
else:
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(source)), target)
