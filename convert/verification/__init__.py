"""Evidence that a target is the same model as its source, and the place where it stops being so."""
