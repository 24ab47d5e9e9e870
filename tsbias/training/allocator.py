"""The allocator setting of a process that exists to train."""

import ctypes
import platform

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def keep_freed_memory() -> None:
    """Have glibc reuse freed memory instead of returning it to the system.

    Each step frees and asks again for the same large tensors, and fresh pages fill several times
    slower than used ones. This lasts for the process, so only our own commands call it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
