"""FEDformer (Zhou et al., ICML 2022): Autoformer, with its attention on a few Fourier modes.

A map over channels commutes with a transform over time, so the maps here act on the 2M rows of a
spectrum, and not on the L steps.
"""

import torch
from torch import Tensor, nn

from tsbias.config import ModelConfig
from tsbias.models.autoformer import Autoformer
from tsbias.models.layers import Linear
from tsbias.ops.dft import dft, inverse_dft
from tsbias.ops.fourier import mix_modes
from tsbias.ops.frequency import attend_modes, default_scales
from tsbias.ops.linear import linear


class Modes(nn.Module):
    """The modes that a block keeps of a series of one length. They are saved with the weights."""

    bins: Tensor

    def __init__(self, config: ModelConfig, length: int) -> None:
        super().__init__()
        available = max(1, length // 2)
        order = torch.arange if config.mode_choice == "lowest" else torch.randperm
        self.length, self.count = length, min(config.modes, available)
        self.register_buffer("bins", order(available)[: self.count].sort().values)

    def forward(self, x: Tensor, *maps: nn.Linear) -> list[Tensor]:
        """The spectrum of each map of x."""
        spectrum = dft(x, self.bins).to(x.dtype)
        # A bias is a constant in time: its spectrum is L times itself, in the real part of mode 0.
        constant = torch.stack([self.bins == 0, torch.zeros_like(self.bins)], 1) * self.length
        mapped = (linear(spectrum, layer.weight) for layer in maps)
        return [
            torch.addcmul(y, constant[..., None].to(x.dtype), layer.bias)
            for y, layer in zip(mapped, maps, strict=True)
        ]


def _complex_weight(config: ModelConfig, modes: Modes) -> nn.Parameter:
    width = config.d_model // config.n_heads
    shape = (modes.count, config.n_heads, width, width, 2)
    return nn.Parameter(torch.rand(shape) / config.d_model**2)


class Output(Linear):
    """Inverts a spectrum, and applies the output map."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.d_model, config.d_model)
        self.released = config.variant == "released"

    def from_spectrum(self, spectrum: Tensor, bins: Tensor, length: int) -> Tensor:
        dtype = self.weight.dtype
        if not self.released:
            mapped = linear(spectrum.to(dtype), self.weight)
            return inverse_dft(mapped, bins, length, dtype) + self.bias
        # The released code rereads [B, H, E, L] memory as [B, L, d], mixing channels into time.
        y = inverse_dft(spectrum, bins, length, dtype)
        out: Tensor = self(y.transpose(1, 2).reshape(y.shape))
        return out


class FourierBlock(nn.Module):
    def __init__(self, config: ModelConfig, length: int) -> None:
        super().__init__()
        self.modes = Modes(config, length)
        self.weight = _complex_weight(config, self.modes)
        self.query, self.out = nn.Linear(config.d_model, config.d_model), Output(config)

    def forward(self, x: Tensor, _: Tensor) -> Tensor:
        (q,) = self.modes(x, self.query)
        bins = self.modes.bins
        if self.out.released:  # its code writes the j-th mode to bin j
            bins = torch.arange(self.modes.count, device=x.device)
        return self.out.from_spectrum(mix_modes(q, self.weight), bins, x.shape[1])


class FrequencyAttention(nn.Module):
    def __init__(self, config: ModelConfig, queries: int, keys: int) -> None:
        super().__init__()
        width, released = config.d_model, config.variant == "released"
        self.heads = config.n_heads
        self.q_modes, self.kv_modes = Modes(config, queries), Modes(config, keys)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.value = None if released else nn.Linear(width, width)
        self.weight = _complex_weight(config, self.q_modes) if released else None
        self.out = Output(config)
        self.activation = "complex_tanh" if released else "tanh"
        sizes = queries, keys, width // self.heads, self.kv_modes.count
        self.scales = (1.0, 1 / width**2) if released else default_scales(*sizes, "tanh")

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        (q,) = self.q_modes(x, self.query)
        if self.value is None:
            k = v = self.kv_modes(memory, self.key)[0]
        else:
            k, v = self.kv_modes(memory, self.key, self.value)
        spectrum = attend_modes(q, k, v, self.heads, self.activation, *self.scales)
        if self.weight is not None:
            spectrum = mix_modes(spectrum, self.weight)
        return self.out.from_spectrum(spectrum, self.q_modes.bins, x.shape[1])


class FEDformer(Autoformer):
    def encoder_attention(self, config: ModelConfig) -> list[nn.Module]:
        first, *others = (FourierBlock(config, config.seq_len) for _ in range(config.e_layers))
        if config.variant == "released":
            for block in others:
                block.modes, block.weight = first.modes, first.weight
        return [first, *others]

    def decoder_attention(self, config: ModelConfig) -> tuple[nn.Module, nn.Module]:
        length = config.start_len + config.pred_len
        return FourierBlock(config, length), FrequencyAttention(config, length, config.seq_len)


def fourier_modes(model: nn.Module) -> dict[str, dict[str, object]]:
    """The length and the kept bins of each Fourier block in `model`, by the block's name."""
    return {
        name: {"length": module.length, "modes": module.bins.tolist()}
        for name, module in model.named_modules()
        if isinstance(module, Modes)
    }
