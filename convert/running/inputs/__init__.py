"""What a model is fed: given data, or random samples."""
