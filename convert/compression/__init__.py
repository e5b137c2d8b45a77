"""Weights in fewer bits, in each Core ML format's own way."""
