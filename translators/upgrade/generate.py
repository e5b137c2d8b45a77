from registry import upgrade
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value


@upgrade("Range", ignore={"stash_type": "targets count in float32 or better"})
def range_(g: OnnxBuilder, start: Value, limit: Value, delta: Value) -> Value:
    """Runtimes take a tensor of shape [1] for a scalar, and ONNX's own function bodies rely on it."""
    return g.Range(*(x if x.known_shape is None else g.scalar(x) for x in (start, limit, delta)))
