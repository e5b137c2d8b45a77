"""Running a model of any format, on the best engine that this machine has."""
