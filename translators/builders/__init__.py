"""One graph builder for each target. Each enforces its target's limits as it emits."""
