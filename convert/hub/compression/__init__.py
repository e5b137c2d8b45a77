"""Weights that arrive packed, and those that the options compress."""
