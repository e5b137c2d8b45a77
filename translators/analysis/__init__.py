"""What can be known about an ONNX node before it runs. The ONNX builder asks as it emits each one."""
