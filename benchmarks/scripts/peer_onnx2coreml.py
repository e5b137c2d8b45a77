"""python peer_onnx2coreml.py SOURCE TARGET"""

import sys
from pathlib import Path

import onnx2coreml

source, target = sys.argv[1:]
onnx2coreml.convert(source, format=Path(target).suffix[1:]).save(target)
