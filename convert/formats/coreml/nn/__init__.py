"""NeuralNetwork."""
