"""The changes that options make to a model's inputs and outputs, whatever its source and target."""
