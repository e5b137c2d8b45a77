"""python peer_mxnet.py SYMBOL TARGET"""

import sys

import mxnet
import numpy as np

symbol, target = sys.argv[1:]
mxnet.onnx.export_model(symbol, symbol.replace("-symbol.json", "-0000.params"), [(1, 3, 224, 224)], np.float32, target)
