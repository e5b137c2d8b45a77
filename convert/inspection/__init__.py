"""What is in a model, where it can go, and which operators each direction has."""
