"""Core ML NeuralNetwork layers as ONNX operators. Every blob is a float32 tensor of rank 1 or more."""
