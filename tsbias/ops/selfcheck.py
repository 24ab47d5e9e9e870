"""Runs each op on a small input through its kernels and its fallback, and compares the two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tsbias import ops
from tsbias.ops.dropout import dropout
from tsbias.ops.gelu import gelu_then_linear
from tsbias.ops.linear import linear
from tsbias.ops.norm import add_and_norm

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Trial:
    kernels: tuple[str, ...]  # the names under which the op asks for them
    shapes: Sequence[tuple[int, ...]]
    call: Callable[..., Tensor]

    def run(self, device: torch.device) -> Tensor:
        """The output and all the gradients, as one vector."""
        generator = torch.Generator().manual_seed(0)
        inputs = [
            torch.randn(shape, generator=generator).to(device).requires_grad_()
            for shape in self.shapes
        ]
        out = self.call(*inputs)
        out.backward(torch.randn(out.shape, generator=generator).to(device))
        gradients = (x.grad for x in inputs if x.grad is not None)
        return torch.cat([part.detach().flatten() for part in (out, *gradients)])

    def error(self, device: torch.device) -> float:
        """The relative distance of the kernels' result from the fallback's."""
        actual = self.run(device)
        with ops.use_backend("torch"):
            expected = self.run(device)
        return float((actual - expected).norm() / expected.norm())


def _undone_dropout(x: Tensor) -> Tensor:
    """x again, if what was kept was scaled rightly. The two backends draw different masks."""
    dropped = dropout(x, 0.5)
    return torch.where(dropped == 0, x, dropped / 2)


_QUERIES, _KEYS, _STEPS, _MODES = (2, 37, 3, 20), (2, 26, 3, 20), (2, 37, 45), [0, 3, 4, 13]
_SAMPLE = torch.arange(37 * 8).view(37, 8) * 7 % 26

TRIALS = {
    "probsparse_attention": Trial(
        ("probsparse",),
        (_QUERIES, _KEYS, _KEYS),
        lambda q, k, v: ops.probsparse_attention(q, k, v, factor=2, sample=_SAMPLE),
    ),
    "fourier_block": Trial(
        ("dft", "mix_modes"),
        (_QUERIES, (4, 3, 20, 20, 2)),
        lambda x, weight: ops.fourier_block(x, weight, _MODES),
    ),
    "frequency_attention": Trial(
        ("dft", "attend_modes"),
        (_QUERIES, _KEYS, _KEYS),
        lambda q, k, v: ops.frequency_attention(q, k, v, _MODES, _MODES),
    ),
    "auto_correlation": Trial(
        ("auto_correlation",), (_QUERIES, _KEYS, _KEYS), ops.auto_correlation
    ),
    "series_decomposition": Trial(
        ("decomposition",), (_STEPS,), lambda x: torch.cat(ops.series_decomposition(x, 8))
    ),
    "wavebound_loss": Trial(("wavebound",), (_STEPS,) * 3, ops.wavebound_loss),
    "dropout": Trial(("dropout",), (_STEPS,), _undone_dropout),
    "gelu": Trial(
        ("gelu",),
        (_STEPS, (45,), (9, 45)),
        lambda x, bias, weight: gelu_then_linear(x, bias, 0.0, weight),
    ),
    "layer norm": Trial(
        ("norm",),
        (_STEPS, _STEPS, (45,), (45,)),
        lambda x, branch, weight, bias: add_and_norm(x, branch, weight, bias, 1e-5, 0.0),
    ),
    "linear": Trial(("linear",), ((300, 260), (250, 260), (250,)), linear),
}
