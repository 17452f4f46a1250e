"""Device selection and capabilities. torch is imported only to look for a GPU."""

import re
from functools import cache

from tfdbench.errors import InputError, Option


def resolve_device(requested: str) -> str:
    """Return "cpu" or "cuda" for the `device` option."""
    if requested == "cpu":
        return requested
    problem = _find_cuda_problem()
    if problem and requested == "cuda":
        raise InputError(Option("device", "cuda"), f" needs a GPU, and {problem}. Use ", Option("device", "cpu"), ".")
    return "cpu" if problem else "cuda"


@cache
def has_bfloat16(device: str) -> bool:
    """Return whether `device` has bfloat16 in hardware. Emulated, it is slower than float32."""
    import torch

    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cuda.is_bf16_supported(including_emulation=False)


def _find_cuda_problem() -> str | None:
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds none"
    major, minor = torch.cuda.get_device_capability()
    # `is_available` is also true for a GPU that is older than every kernel in the build.
    architectures = [int(number) for number in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    if 10 * major + minor < min(architectures, default=0):
        return f"torch {torch.__version__} has no kernels for this one (sm_{major}{minor})"
    return None
