"""Rewrites of a built ONNX graph, one to a file."""
