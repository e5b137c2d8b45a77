"""The model between its source and its target: a built ONNX graph with its ports."""
