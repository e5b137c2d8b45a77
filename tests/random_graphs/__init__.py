"""Seeded random graphs, converted and compared with onnxruntime or MXNet. See docs/random-graphs.md."""
