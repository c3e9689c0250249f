"""A torch module as an ONNX graph, which plays without torch and without the module's code."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from rainbow_envs.support.errors import InputError, require_extra
from rainbow_training.torch_modules.custom import one_line


class OnnxGraph:
    """Tracing takes seconds, so it is done once, and later weights are put into the same graph.

    The module takes `inputs`, by name and in order, and gives `outputs`. Their rows may vary.
    """

    def __init__(self, module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> None:
        require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
        from onnx_ir.passes.common import NameFixPass

        rows = torch.export.Dim("rows")
        try:
            with _quietly():
                program = torch.onnx.export(
                    module.eval(),
                    tuple(inputs.values()),
                    input_names=list(inputs),
                    output_names=outputs,
                    dynamic_shapes=(tuple({0: rows} for _ in inputs),),
                    dynamo=True,
                    optimize=False,  # which would fold the weights into constants
                    verbose=False,
                )
        except Exception as error:  # its errors have no common base
            raise InputError(
                f"tracing it {one_line(error.__cause__ or error)[:160].rstrip('.')}. "
                "Use torch's operations alone, with no branch or shape that depends on values"
            ) from error
        assert program is not None
        self._program = program
        NameFixPass()(program.model)  # an operation's own values may have our outputs' names
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # they quote the user's code, with its paths

    def serialized(self, weights: dict[str, Tensor]) -> bytes:
        """With this `state_dict` of the module."""
        used = weights.keys() & self._program.model.graph.initializers.keys()
        self._program.apply_weights({name: weights[name].cpu() for name in used})
        data: bytes = self._program.model_proto.SerializeToString()
        return data


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's warnings and prints are about its own workings."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
