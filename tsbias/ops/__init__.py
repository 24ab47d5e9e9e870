"""Fused ops for long-horizon forecasters. Each runs a C++ kernel, or else its PyTorch fallback.

Layouts: B batch, L time, H heads, E head width, C channels, M modes.
"""

from tsbias.ops.correlation import auto_correlation
from tsbias.ops.decomposition import series_decomposition
from tsbias.ops.fourier import fourier_block
from tsbias.ops.frequency import frequency_attention
from tsbias.ops.native.loader import backend, empty_cache, use_backend
from tsbias.ops.precision import native_bf16
from tsbias.ops.probsparse import probsparse_attention
from tsbias.ops.wavebound import wavebound_loss

__all__ = [
    "auto_correlation",
    "backend",
    "empty_cache",
    "fourier_block",
    "frequency_attention",
    "native_bf16",
    "probsparse_attention",
    "series_decomposition",
    "use_backend",
    "wavebound_loss",
]
