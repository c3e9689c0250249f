"""All that reaches into Numba's internals. It saves time, and changes no result.

It is off on a Numba that we have not tested, and with `RAINBOW_NUMBA_SHORTCUTS=0`.
"""

import os
from typing import Any

import numba
from llvmlite import binding, ir

from rainbow_envs.jit.constants import FixedRecord

TESTED = ("0.68.1",)
ENABLED = numba.__version__ in TESTED and os.environ.get("RAINBOW_NUMBA_SHORTCUTS") != "0"


def _drop_wraparound(step: Any) -> None:
    """Remove the `length + index if index < 0 else index` that Numba puts before each lookup."""
    if isinstance(step, ir.SelectInstr) and isinstance(step.cond, ir.ICMPInstr):
        index, limit = step.cond.operands
        is_negative_test = step.cond.op == "slt" and getattr(limit, "constant", 1) == 0
        if is_negative_test and getattr(step.lhs, "opname", "") == "add" and step.rhs is index:
            step.replace_usage(step.cond, ir.Constant(ir.IntType(1), 0))


if ENABLED:
    from numba import extending
    from numba.core import codegen, compiler, registry
    from numba.core.typing import templates

    class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
        # Our loops are short, so only those whose lengths are constants gain by unrolling.
        has_constants = False

        def add_ir_module(self, module: Any) -> None:
            for function in (each for each in module.functions if each.blocks):
                if not self.has_constants:
                    function.attributes.add("optsize")
                for step in (step for block in function.blocks for step in block.instructions):
                    _drop_wraparound(step)
            super().add_ir_module(module)

        def _optimize_functions(self, module: Any) -> None:
            """Only enough to shrink them, since the whole kernel is optimized at the end."""
            module.data_layout = self._codegen._data_layout
            for function in (each for each in module.functions if not each.is_declaration):
                passes, builder = binding.FunctionPassManager(), self._codegen._pass_builder()
                passes.add_sroa_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.run(function, builder)

        def _optimize_final_module(self) -> None:
            # Vector instructions slow the rules' short loops down. A network's long ones need them.
            for function in () if self.has_constants else self._final_module.functions:
                if self.name.startswith("rainbow_envs") and not function.is_declaration:
                    function.add_function_attribute("noimplicitfloat")
            super()._optimize_final_module()

        def serialize_using_object_code(self) -> Any:
            """Numba's bitcode is slow to load, and of a kernel's it needs only the names."""
            title, kind, (machine_code, _) = super().serialize_using_object_code()
            module = self._get_module_for_linking()
            symbols = (*module.functions, *module.global_variables)
            names = [each.name for each in symbols if not each.is_declaration]
            stubs = "".join(f"@{name} = global i8 0\n" for name in names if name.isidentifier())
            return title, kind, (machine_code, binding.parse_assembly(stubs).as_bitcode())

    class _InnerLibrary(_Library):
        """Optimized and made machine code once, in its kernel, and not at each level of calls."""

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class _Compiler(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            context, flags = self.state.targetctx, self.state.flags
            flags.no_compile = flags.noalias = is_inner = flags.no_cpython_wrapper
            kind = _InnerLibrary if is_inner else _Library
            library = kind(context.codegen(), function.__module__)
            given = *self.state.args, *(cell.cell_contents for cell in function.__closure__ or ())
            library.has_constants = any(isinstance(each, FixedRecord) for each in given)
            flags.forceinline |= is_inner and library.has_constants
            library.enable_object_caching()
            self.state.library = library
            result = super().compile_extra(function)
            if is_inner:
                result = result._replace(entry_point=object())
                context.insert_user_function(result.entry_point, result.fndesc, [library])
            return result

    class _Inner(registry.CPUDispatcher):  # type: ignore[misc]
        def add_overload(self, result: Any) -> None:
            self.overloads[tuple(result.signature.args)] = result

        def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
            return super().get_call_template(tuple(map(widened, args)), kws)

    @extending.infer_getattr
    class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
        key = FixedRecord

        def generic_resolve(self, kind: FixedRecord, name: str) -> Any:
            return kind.record.typeof(name)

    @extending.lower_getattr_generic(FixedRecord)  # type: ignore[untyped-decorator]
    def _read(context: Any, builder: Any, kind: FixedRecord, record: Any, name: str) -> Any:
        if name in kind.constants:
            return context.get_constant(kind.record.typeof(name), kind.constants[name])
        return context.get_getattr(kind.record, name)(context, builder, kind.record, record, name)

    @extending.lower_setattr_generic(FixedRecord)  # type: ignore[untyped-decorator]
    def _write(context: Any, builder: Any, signature: Any, args: Any, name: str) -> Any:
        kind, value = signature.args
        if name in kind.constants:
            raise TypeError(f"{name} is a constant of this record")
        return context.get_setattr(name, numba.void(kind.record, value))(builder, args)


def widened(kind: Any) -> Any:
    """One version of a function serves all integer types and literals."""
    return numba.int64 if isinstance(kind, numba.types.Integer) and kind != numba.uint64 else kind


def inner_jit(function: Any, **options: Any) -> Any:
    return _Inner(function, targetoptions=options, pipeline_class=_Compiler)


def kernel_jit(function: Any, **options: Any) -> Any:
    dispatcher = numba.jit(function, pipeline_class=_Compiler, **options)
    # Numba would first import all that it can compile, which takes longer than loading.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return dispatcher
