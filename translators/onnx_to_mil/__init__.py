"""ONNX operators as ML Program ops. A form refused here is tried as a decomposition next."""
