"""onnxruntime's rotary position embeddings."""

from typing import Literal

import numpy as np

from registry import Array, Invalid, upgrade
from translators.analysis.operands import require_rank
from translators.analysis.schema import ORT
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.attention import Rotation, head_size, join_heads, split_heads

_PACKED = {"is_packed_batching": "it only lets a sequence be longer than the tables"}


def _table(g: OnnxBuilder, table: Value, turned: int) -> Value:
    """onnxruntime reads a table in rows of the width that turns, even where its own rows are wider."""
    require_rank("cos_cache or sin_cache", table, 2)
    if turned in (0, 2 * table.size(1)):
        return table
    if not 0 < turned < 2 * table.size(1) or turned % 2:
        raise Invalid(f"rotary_embedding_dim={turned} does not fit tables of width {table.size(1)}")
    entries = g.slice(g.Reshape(table, [-1]), 0, 0, g.dim(table, 0) * (turned // 2))
    return g.Reshape(entries, [-1, turned // 2])


def _rotate(g: OnnxBuilder, x: Value, rotation: Rotation, heads: int, turned: int) -> Value:
    """`heads` and `turned`, the number of a head's entries that turn, are 0 where the node leaves them out."""
    require_rank("input", x, 3, 4)
    if x.rank == 4:
        return rotation.apply(g, x)
    if not turned and not heads:
        heads = head_size(x.size(2), 2 * rotation.cos.size(3))
    return join_heads(g, rotation.apply(g, split_heads(g, x, heads)))


@upgrade(ORT + "RotaryEmbedding", ignore={**_PACKED, "scale": "onnxruntime does not apply it"})
def rotary_embedding(
    g: OnnxBuilder,
    x: Value,
    positions: Value,
    cos: Value,
    sin: Value,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Value:
    require_rank("position_ids", positions, 0, 1, 2)
    if positions.rank < 2:  # the first token's position
        positions = g.unsqueeze(g.arange(g.dim(x, -2), positions.dtype) + g.scalar(positions), [0])
    cos, sin = (_table(g, table, rotary_embedding_dim) for table in (cos, sin))
    return _rotate(g, x, Rotation.at(g, positions, cos, sin, interleaved), num_heads, rotary_embedding_dim)


def _stream_of_each_entry(sections: list[int], layout: int) -> Array:
    """0 for time, 1 for height and 2 for width."""
    if layout == 0:
        return np.repeat(np.arange(3), sections)
    entries = np.arange(sum(sections))
    return np.where(entries < 3 * np.array(sections)[entries % 3], entries % 3, 0)


@upgrade(ORT + "MRotaryEmbedding", ignore=_PACKED)
def multimodal_rotary_embedding(
    g: OnnxBuilder,
    x: Value,
    positions: Value,
    cos: Value,
    sin: Value,
    *,
    mrope_section: list[int],
    mrope_layout: Literal[0, 1] = 0,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Value:
    require_rank("position_ids", positions, 3)
    cos, sin = (_table(g, table, rotary_embedding_dim) for table in (cos, sin))
    if len(mrope_section) != 3 or min(mrope_section) < 0 or sum(mrope_section) != cos.size(1):
        raise Invalid(f"mrope_section={mrope_section} is not three parts of {cos.size(1)}")
    streams = _stream_of_each_entry(mrope_section, mrope_layout)

    def mixed(table: Value) -> Value:
        rows = g.Gather(table, positions)
        time, height, width = (g.Gather(rows, stream) for stream in range(3))
        return g.unsqueeze(g.Where(streams == 0, time, g.Where(streams == 1, height, width)), [1]) * scale

    return _rotate(g, x, Rotation(mixed(cos), mixed(sin), bool(interleaved)), num_heads, rotary_embedding_dim)
