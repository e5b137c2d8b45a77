"""Each kind of source as a built ONNX graph."""
