"""The figures of docs/performance.md. Run `python -m benchmarks --help` from the repository."""
