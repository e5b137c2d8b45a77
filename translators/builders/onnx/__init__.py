"""The ONNX builder, which builds the hub."""
