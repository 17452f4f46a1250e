"""Stop glibc from returning freed tensors to the system after every step."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


@cache
def retain_freed_memory() -> None:
    """Faulting the same pages back in can take a third of a CPU training step. This affects the whole process."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)  # the largest that mallopt(3) allows
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
