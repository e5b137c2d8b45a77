"""Recognition of operators that exporters spell out, and merging of neighbours that a target runs as one."""
