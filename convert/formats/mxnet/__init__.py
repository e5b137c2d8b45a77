"""MXNet's symbol and params."""
