"""A built ONNX graph as each kind of target."""
