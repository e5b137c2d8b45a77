"""ONNX operators as simpler ONNX operators, for any target that has no rule of its own for a node.

A decomposition may emit its own operator in a simpler form. It returns None when it has nothing to simplify,
which leaves the node to ONNX's function body. If it raises, the node is refused.
"""
