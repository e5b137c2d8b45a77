"""Core ML's random numbers."""

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import as_blob


def seed_attribute(g: OnnxBuilder, seed: int) -> float | None:
    g.warn(
        f"layer {g.origin[1]!r} draws random numbers: from the same distribution as in Core ML, but not the same ones"
    )
    return None if seed < 0 else float(seed)


def categorical(g: OnnxBuilder, logits: Value, count: int, seed: int) -> Value:
    samples = g.Multinomial(g.Flatten(logits, axis=logits.rank - 1), sample_size=count, seed=seed_attribute(g, seed))
    return as_blob(g, g.Reshape(samples, [*g.dims(logits)[:-1], count]))
