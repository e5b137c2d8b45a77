"""Faults planted in real networks, to measure what verification catches and whether it names the right node."""
