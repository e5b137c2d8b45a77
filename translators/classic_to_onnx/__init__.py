"""Core ML's classical models as ONNX. A number or a vector arrives as rows: a tensor of [samples, features].

A classifier returns its label and its probabilities. A dictionary with known keys is a row with a column for each.
"""
