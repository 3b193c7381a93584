# mypy: allow-untyped-defs, allow-untyped-calls
"""Numba's compiler, for a helper that is only ever copied into its callers.

Numba would optimise it and make machine code of it, and then do both again in every caller.
"""

from types import SimpleNamespace

from numba.core import codegen, compiler


class _Unfinished(codegen.JITCodeLibrary):
    """Stays as LLVM's code, for its callers to link."""

    @property
    def codegen(self):
        return SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self):
        pass

    def _finalize_final_module(self):
        self._finalize_dynamic_globals()
        self._finalized = True


class HelperCompiler(compiler.Compiler):
    def define_pipelines(self):
        state = self.state
        state.library = _Unfinished(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


INLINED = {"forceinline": True, "_nrt": False, "pipeline_class": HelperCompiler}
