"""FEDformer's wavelet form (Zhou et al., ICML 2022): its Fourier blocks act on wavelet levels."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsbias.config import ModelConfig
from tsbias.models.autoformer import Autoformer
from tsbias.models.fedformer import Modes
from tsbias.models.layers import Linear
from tsbias.models.multiwavelet import ORDER, Multiwavelet
from tsbias.ops.dft import dft, inverse_dft
from tsbias.ops.fourier import mix_modes
from tsbias.ops.frequency import attend_modes, default_scales
from tsbias.ops.precision import full_precision

BLOCK_MODES = 16


def _lowest(config: ModelConfig, most: int, wavelet: Multiwavelet) -> Any:
    """A module list of the lowest `Modes` of each level."""
    config = replace(config, mode_choice="lowest", modes=min(most, config.modes))
    return nn.ModuleList(Modes(config, length) for length in wavelet.lengths)


def block_width(config: ModelConfig) -> int:
    return ORDER * max(1, config.d_model // 4)


class WaveletBlock(nn.Module):
    """Self attention: three Fourier blocks, which all levels share, and a map of the coarsest."""

    def __init__(self, config: ModelConfig, length: int) -> None:
        super().__init__()
        width = block_width(config)
        self.wavelet = Multiwavelet(length)
        self.modes = _lowest(config, BLOCK_MODES, self.wavelet)
        self.lift, self.out = Linear(config.d_model, width), Linear(width, config.d_model)
        shape = (self.modes[0].count, 1, width, width, 2)
        self.detail_to_detail, self.smooth_to_detail, self.detail_to_smooth = (
            nn.Parameter(torch.rand(shape).div_(width**2)) for _ in range(3)
        )
        self.coarsest = nn.Linear(ORDER, ORDER)

    def forward(self, x: Tensor, _: Tensor) -> Tensor:
        smooths, details = zip(*self.wavelet.decompose(self.lift(x)), strict=True)
        smooth, detail = self._spectra(smooths), self._spectra(details)
        to_smooth = mix_modes(detail, self.detail_to_smooth)
        to_detail = mix_modes(detail, self.detail_to_detail)
        to_detail = to_detail + mix_modes(smooth, self.smooth_to_detail)
        parts = [*zip(self._series(to_smooth), self._series(to_detail), strict=True)]
        with full_precision(x):
            coarsest = self.coarsest(smooths[-1].unflatten(2, (ORDER, -1)).mT).mT.flatten(2)
        out: Tensor = self.out(self.wavelet.reconstruct(coarsest, parts))
        return out

    def _spectra(self, levels: tuple[Tensor, ...]) -> Tensor:
        """The levels' spectra as one batch, so that each large weight is read only once."""
        most = self.modes[0].count
        return torch.cat([
            functional.pad(dft(x, modes.bins), (0, 0, 0, 0, 0, most - modes.count))
            for x, modes in zip(levels, self.modes, strict=True)
        ])  # fmt: skip

    def _series(self, spectra: Tensor) -> list[Tensor]:
        by_level = spectra.unflatten(0, (len(self.modes), -1)).unbind()
        return [
            inverse_dft(spectrum[:, : modes.count], modes.bins, modes.length, self.out.weight.dtype)
            for spectrum, modes in zip(by_level, self.modes, strict=True)
        ]


class WaveletAttention(nn.Module):
    """Cross attention: frequency attention between like parts, with the coefficients as heads."""

    def __init__(self, config: ModelConfig, queries: int, keys: int) -> None:
        super().__init__()
        width = ORDER * max(1, config.d_model // 8)
        self.q_wavelet = Multiwavelet(queries)
        self.kv_wavelet = Multiwavelet(keys, self.q_wavelet.levels)
        self.q_modes = _lowest(config, config.modes, self.q_wavelet)
        self.kv_modes = _lowest(config, config.modes, self.kv_wavelet)
        self.query, self.key, self.value = (Linear(config.d_model, width) for _ in range(3))
        self.out = Linear(width, config.d_model)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        queries = self.q_wavelet.decompose(self.query(x))
        keys, values = (self.kv_wavelet.decompose(lift(memory)) for lift in (self.key, self.value))
        parts = []
        # The attention has no weights, so its uses on one part of one level are all the same.
        for level, (q, k, v) in enumerate(zip(queries, keys, values, strict=True)):
            modes = self.q_modes[level], self.kv_modes[level]
            smooth, detail = (_attend(*modes, *part) for part in zip(q, k, v, strict=True))
            parts.append((detail, detail + smooth))
        out: Tensor = self.out(self.q_wavelet.reconstruct(smooth, parts))
        return out


def _attend(q_modes: Modes, kv_modes: Modes, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    sizes = q_modes.length, kv_modes.length, q.shape[2] // ORDER, kv_modes.count
    spectra = dft(q, q_modes.bins), dft(k, kv_modes.bins), dft(v, kv_modes.bins)
    spectrum = attend_modes(*spectra, ORDER, "tanh", *default_scales(*sizes, "tanh"))
    return inverse_dft(spectrum, q_modes.bins, q_modes.length, q.dtype)


class FEDformerWavelet(Autoformer):
    def encoder_attention(self, config: ModelConfig) -> list[nn.Module]:
        return [WaveletBlock(config, config.seq_len) for _ in range(config.e_layers)]

    def decoder_attention(self, config: ModelConfig) -> tuple[nn.Module, nn.Module]:
        length = config.start_len + config.pred_len
        return WaveletBlock(config, length), WaveletAttention(config, length, config.seq_len)
