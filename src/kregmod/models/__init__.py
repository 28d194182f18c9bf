"""Which nodes of an ONNX model have a kernel."""
