"""PyTorch modules as programs, and the back end of `torch.compile(backend="ck_mlir")`."""

try:
    from ck_mlir.torch._backend import backend
    from ck_mlir.torch._module import CompiledModule, compile
    from ck_mlir.torch._report import Kernel, Report, report
except ModuleNotFoundError as error:
    error.add_note("ck_mlir.torch needs the extra: pip install 'ck-mlir[torch]'")
    raise

__all__ = ["CompiledModule", "Kernel", "Report", "backend", "compile", "report"]
