"""Functions that emit ONNX for more than one direction. They register nothing."""
