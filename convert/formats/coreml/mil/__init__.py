"""ML Program."""
