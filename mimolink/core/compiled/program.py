"""Compiles a loop and all that it calls as one program. This builds on Numba's internals.

Numba optimises each function and makes machine code of it, and then each caller does both again
to a copy. Here a function is only translated to LLVM's IR. The one that Python calls is linked
with its callees, and optimised once.
"""

import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from graphlib import TopologicalSorter
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import serialize
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.environment import Environment
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys

from mimolink.core.garbage import collection_paused

OPTIONS = {
    "nopython": True,
    # Reordered sums let loops use vector instructions. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cpython_wrapper": True,  # `build` adds one to the whole program
    "no_cfunc_wrapper": True,
}
WRAPPERS_OWN = "_wrapper"  # ends the name of the wrapper's table of Python objects
# That wrapper, its table, and what Numba counts references by.
EXPORTED = re.compile(f"_ZN7cpython|.*{WRAPPERS_OWN}$|NRT_")


def target() -> tuple[object, ...]:
    """What machine code is made for: the CPU, and the versions of Python and Numba."""
    cpu = cpu_target.target_context.codegen().magic_tuple()
    return cpu, sys.implementation.cache_tag, numba.__version__


def build(function: CPUDispatcher, signature: tuple[Any, ...], large: bool) -> CompileResult:
    """The function for these types, as Python can call it, with the GIL released."""
    function.targetctx.refresh()  # Numba's own runtime, which must not be compiled as a part
    codegen = function.targetctx.codegen()
    with _making_parts(codegen), collection_paused():
        function.compile(signature)
        part, program = function.overloads[signature], _Program(codegen, function.__name__)
        program.large = large
        program.enable_object_caching()
        program.add_linking_library(part.library)
        context, described = part.target_context, copy(part.fndesc)
        described.env_name += WRAPPERS_OWN
        constants = Environment.from_fndesc(described)
        with context.push_code_library(program):
            context.create_cpython_wrapper(program, described, constants, part.call_helper, True)
        entry_point = context.get_executable(program, described, constants)
    return part._replace(
        library=program,
        entry_point=entry_point,
        fndesc=described,
        environment=constants,
        type_annotation=None,
    )


def dump(result: CompileResult) -> bytes:
    return serialize.dumps(result._reduce())


def load(content: bytes) -> CompileResult:
    """Without the compiler's many modules, which take longer to import than loops do to load."""
    rtsys.initialize(cpu_target.target_context)
    return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(content))


@contextmanager
def _making_parts(codegen: Any) -> Iterator[None]:
    codegen._library_class = _Part
    try:
        yield
    finally:
        del codegen._library_class


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout


class _Part(_Unoptimised):
    """A function as IR, for its callers to link in. It has no address."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def finalize(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"  # linked only where it is called
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        """With one copy of all that it calls, each linked after its callers."""
        callees, waiting = {}, [self]
        while waiting:
            if (part := waiting.pop()) not in callees:
                callees[part] = part._linking_libraries if isinstance(part, _Part) else []
                waiting += callees[part]
        module = self._final_module.clone()
        for part in [*TopologicalSorter(callees).static_order()][-2::-1]:
            own = part._final_module if isinstance(part, _Part) else part._get_module_for_linking()
            module.link_in(own, preserve=True)
        return module


class _Program(_Unoptimised):
    large: bool

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and not EXPORTED.match(symbol.name):
                symbol.linkage = "internal"
        tuning = llvm.create_pipeline_tuning_options(speed_level=2 if self.large else 3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False  # as in Numba
        tuning.loop_unrolling = not self.large
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(module, builder)
