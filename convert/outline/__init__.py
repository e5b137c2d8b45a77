"""What a model file says of itself, before any translation: its interface, metadata, weights and operators."""
