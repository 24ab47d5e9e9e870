"""The allocator setting of a process that exists to train."""

import ctypes
import platform

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4

_own_process = False


def keep_freed_memory() -> None:
    """Have glibc reuse freed memory instead of returning it to the system.

    Each step frees and asks again for the same large tensors, and fresh pages fill several times
    slower than used ones. This lasts for the process, so only our own commands call it.
    """
    global _own_process
    _own_process = True
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def share_kernel_memory() -> None:
    """After `keep_freed_memory`, and once the kernels are loaded, put every tensor in their pool.

    glibc's heap fragments under large aligned blocks: one pool has a lower peak.
    """
    if _own_process:
        from tsbias.ops.native.loader import pool_all_tensors

        pool_all_tensors()
