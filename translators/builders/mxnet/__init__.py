"""The MXNet builder."""
