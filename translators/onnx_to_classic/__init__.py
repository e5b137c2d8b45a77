"""ONNX-ML, in the forms that a built graph holds, as Core ML's classical models."""
