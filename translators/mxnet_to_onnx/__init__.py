"""MXNet's operators as ONNX's. The keywords' annotations also say how each attribute's string is read.

A keyword named `numpy_shapes` receives whether the file follows NumPy's shape rules. The classic ones have no rank 0.
"""
