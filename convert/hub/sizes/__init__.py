"""The relations between a model's sizes, and the default shapes and bounds that follow from them."""
