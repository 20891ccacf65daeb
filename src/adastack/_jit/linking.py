"""Compiles a kernel and its helpers as one unit, which halves the compile time.

Numba optimizes each function together with all that it calls, and generates machine code for it.
A helper that is five calls deep is thus compiled six times, though only the copy in the kernel ever
runs. Here helpers stay as LLVM IR until a kernel links them.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _HelperLibrary(JITCodeLibrary):
    """IR that is only ever linked into other libraries."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Once finalized, it is asked to bind Python objects to machine code, and there is none."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _KernelLibrary(JITCodeLibrary):
    """Makes its helpers private, so that LLVM drops their unused arguments and unused copies."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class HelperCompiler(Compiler):
    """The `pipeline_class` of a function that only kernels call."""

    library_class: type = _HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)


class KernelCompiler(HelperCompiler):
    """The `pipeline_class` of a function that Python calls."""

    library_class = _KernelLibrary
