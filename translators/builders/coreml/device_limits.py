"""Sizes beyond which devices are reported to fail. docs/devices.md has the sources."""

LARGEST_FUSED_HEAD = 256  # `scaled_dot_product_attention` has crashed with larger heads, and worked with these

ENGINE_LONGEST_SIDE = 16384  # of a height, a width or a depth on the Neural Engine
ENGINE_MOST_CHANNELS = 65536  # or items in a batch
ENGINE_MOST_BYTES = 1_900_000_000  # of a whole model
