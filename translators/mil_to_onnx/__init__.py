"""ML Program ops as ONNX operators. Parameters have the ops' own names and defaults, and cover every opset.

Tensors arrive as float32, int64 or bool. An op that began as a NeuralNetwork layer shares that layer's translation.
"""
