"""Writing policies as ONNX files."""

from rainbow_envs.support.errors import require_extra

require_extra("onnx", "onnx", "onnxruntime")
