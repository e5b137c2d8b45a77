"""MXNet's operators as ONNX's. The keywords' annotations also say how each attribute's string is read.

Two keywords come from the file and not the node: `mxnet_version`, as in 10901, and `numpy_shapes`, which says whether
it follows NumPy's shape rules. The classic rules have no rank 0.
"""
