"""How the rules become machine code.

`@compiled` marks a function that other compiled code calls; called from Python, it runs as plain
Python. `@kernel` marks an entry point from Python, and is cached on disk. Kernels release the GIL.
For speed, compiled code may not allocate, index from the end, or reach the same memory through
two arguments.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import codegen, compiler, registry, types

from rainbow_envs.jit.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

JIT_DISABLED = bool(numba.config.DISABLE_JIT)
_OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _drop_wraparound(function: ir.Function) -> None:
    """Remove the `length + index if index < 0 else index` that Numba puts before each lookup."""
    for block in function.blocks:
        for step in block.instructions:
            if isinstance(step, ir.SelectInstr) and isinstance(step.cond, ir.ICMPInstr):
                index, limit = step.cond.operands
                is_negative_test = step.cond.op == "slt" and getattr(limit, "constant", 1) == 0
                adds_length = getattr(step.lhs, "opname", "") == "add" and step.rhs is index
                if is_negative_test and adds_length:
                    step.replace_usage(step.cond, ir.Constant(ir.IntType(1), 0))


def _let_products_wrap(function: ir.Function) -> None:
    """Numba promises LLVM that signed products never overflow, and those in `cards.py` do."""
    for block in function.blocks:
        for step in block.instructions:
            if step.opname == "mul":
                step.flags = []


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        # Our loops run a few times each. Unrolling them makes the code and the compile slower.
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("optsize")
                _drop_wraparound(function)
                _let_products_wrap(function)
        super().add_ir_module(module)


class _InnerLibrary(_Library):
    """Optimized only once, as part of a kernel, instead of again at each level of calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    library_type = _Library

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library_type(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _InnerCompiler(_Compiler):
    """Stops short of machine code, which only kernels need. That halves the first compile."""

    library_type = _InnerLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags.no_compile = True
        self.state.flags.noalias = True
        context, key = self.state.targetctx, object()
        result = super().compile_extra(function)
        context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


class _Inner(registry.CPUDispatcher):  # type: ignore[misc]
    def __call__(self, *args: Any) -> Any:
        return self.py_func(*args)

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        # One version for all integer types and literals keeps the first compile short.
        widened = (
            types.int64 if isinstance(arg, types.Integer) and arg != types.uint64 else arg
            for arg in args
        )
        return super().get_call_template(tuple(widened), kws)


def _inner(function: Function, **options: object) -> Function:
    if JIT_DISABLED:
        return function
    options = {**_OPTIONS, "no_cpython_wrapper": True, **options}
    return cast(Function, _Inner(function, targetoptions=options, pipeline_class=_InnerCompiler))


def compiled(function: Function) -> Function:
    """Compile `function` into the kernels that call it."""
    return _inner(function)


def inlined(function: Function) -> Function:
    """Like `compiled`, for a function so small or hot that a call would cost more than its work."""
    return _inner(function, forceinline=True)


def kernel(title: str) -> Callable[[Function], Function]:
    """Compile an entry point on first use. `title` names it in the notice and in the cache."""

    def decorate(function: Function) -> Function:
        if JIT_DISABLED:
            return function
        # Closures made for different games must not share a symbol or a cache file.
        function.__qualname__ = "_".join([*title.replace("'", "").split(), function.__name__])
        dispatcher = registry.CPUDispatcher(
            function, targetoptions={**_OPTIONS, "nogil": True}, pipeline_class=_Compiler
        )
        dispatcher._cache = KernelCache(function, title)
        return cast(Function, dispatcher)

    return decorate
