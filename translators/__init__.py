"""Operator translators, the graphs they work on and the builders they emit into."""
