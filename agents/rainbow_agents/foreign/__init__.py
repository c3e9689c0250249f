"""Networks that another library runs, and our own networks as ONNX files."""
