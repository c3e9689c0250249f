"""ONNX files: playing them, and writing our networks as them."""
