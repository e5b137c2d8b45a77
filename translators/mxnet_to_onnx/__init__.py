"""MXNet's operators as ONNX's."""
