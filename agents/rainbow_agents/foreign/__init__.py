"""Networks that another library runs: ONNX files, and users' own modules."""
