"""The builders of Core ML's three kinds of model."""
