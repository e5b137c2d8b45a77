"""Classical models and pipelines."""
