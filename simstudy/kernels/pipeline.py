"""A quicker way for numba to compile a function that only kernels call.

numba optimises each function and makes machine code of it, and does both again in every caller. A helper's own copy is
never run, so here it is only kept for its callers. The methods that are overridden are private. If numba renames them,
compiling is only slower.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _ForLinking(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Leave that to the kernel. The passes over each function must stay, or some loops are not vectorised."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # so no machine code is made
        super()._finalize_final_module()


class HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _ForLinking(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()
