"""`--calibrate`: running samples to find the nodes that must stay in float32."""
