"""Graphs, values and sizes, apart from any format."""
