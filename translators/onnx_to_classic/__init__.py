"""ONNX-ML's operators as Core ML's classical models."""
