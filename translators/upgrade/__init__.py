"""Old versions of ONNX operators as their current ones, so that every other translator sees one version."""
