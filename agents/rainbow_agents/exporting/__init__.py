"""Writing policies as ONNX files."""
