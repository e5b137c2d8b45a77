"""Sizes beyond which devices are reported to fail. docs/devices.md has the sources."""

LARGEST_FUSED_HEAD = 256  # `scaled_dot_product_attention` has crashed with larger heads, and worked with these
