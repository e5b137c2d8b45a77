"""What it takes for a model to keep its result in float16: stable forms first, and float32 where there is none."""
