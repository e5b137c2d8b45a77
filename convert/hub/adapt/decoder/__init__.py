"""`--kv-cache`: a decoder whose past keys and values become states of a fixed size."""
