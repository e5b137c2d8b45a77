"""Core ML's classical models as ONNX-ML."""
