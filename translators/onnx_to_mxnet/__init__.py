"""ONNX's operators as MXNet's."""
