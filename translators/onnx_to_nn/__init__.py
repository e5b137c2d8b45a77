"""ONNX operators as Core ML NeuralNetwork layers. A form refused here is tried as a decomposition next."""
