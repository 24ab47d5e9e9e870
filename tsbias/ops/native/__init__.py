"""Builds, loads and registers the C++ kernels."""

from tsbias.ops.native.kernel import LIBRARY, New, kernel, like, nothing
from tsbias.ops.native.loader import serves

__all__ = ["LIBRARY", "New", "kernel", "like", "nothing", "serves"]
