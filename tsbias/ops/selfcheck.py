"""Runs each op on small inputs through its kernels, and compares with its fallback in float64.

As a program it is the child process that checks a new binary; see `tsbias.ops.native.trust`.
"""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from tsbias import ops
from tsbias.ops.decomposition import add_and_decompose
from tsbias.ops.dropout import dropout
from tsbias.ops.frequency import ACTIVATIONS
from tsbias.ops.gelu import gelu_then_linear
from tsbias.ops.linear import linear
from tsbias.ops.native.build import import_binary
from tsbias.ops.native.loader import Binary, use_binary
from tsbias.ops.native.trust import read_verdicts
from tsbias.ops.norm import add_and_norm

TOLERANCES = {torch.float32: 1e-4, torch.float16: 3e-3, torch.bfloat16: 2e-2}

Shapes = Sequence[tuple[int, ...]]
Call = Callable[..., Tensor]


@dataclass(frozen=True)
class Trial:
    kernels: tuple[str, ...]  # the names under which the op asks for them
    cases: Sequence[tuple[Shapes, Call]]

    def run(self, device: torch.device, dtype: torch.dtype = torch.float32) -> list[Tensor]:
        return [part for case in self.cases for part in _run(*case, device, dtype)]

    def outcome(self, device: torch.device) -> tuple[float, str]:
        """The largest relative error in float32, and what is wrong, if anything is."""
        # Without the hardware for it, a GPU may refuse torch's own bf16 products.
        dtypes = list(TOLERANCES)[: 3 if device.type == "cpu" or ops.native_bf16(device) else 2]
        with ops.use_backend("torch"):
            expected = self.run(torch.device("cpu"), torch.float64)
        largest = 0.0
        for dtype in dtypes:
            for actual, wanted in zip(self.run(device, dtype), expected, strict=True):
                error = float((actual - wanted).norm() / wanted.norm())
                if not error < TOLERANCES[dtype]:
                    return error, f"differs from the fallback by {error:.0e} in {dtype}"
                largest = max(largest, error if dtype == torch.float32 else 0)
        return largest, ""


def failure_from(error: RuntimeError) -> str:
    return "raised " + str(error).partition("\n")[0]


def _run(shapes: Shapes, call: Call, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
    """The output and the gradients, from values that every type holds exactly."""
    generator = torch.Generator().manual_seed(0)

    def draw(shape: Sequence[int]) -> Tensor:
        return (torch.randint(-127, 128, shape, generator=generator) / 64).to(device, dtype)

    inputs = [draw(shape).requires_grad_() for shape in shapes]
    out = call(*inputs)
    out.backward(draw(out.shape).to(out.dtype))
    gradients = (x.grad for x in inputs if x.grad is not None)
    return [part.detach().cpu().double() for part in (out, *gradients)]


def _undone_dropout(x: Tensor) -> Tensor:
    """x again, if what was kept was scaled rightly. The two backends draw different masks."""
    dropped = dropout(x, 0.5)
    return torch.where(dropped == 0, x, dropped / 2)


def _probsparse(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    queries, keys = q.shape[1], k.shape[1]
    sample = torch.arange(queries * 10).view(queries, 10) * 7 % keys
    return ops.probsparse_attention(q, k, v, factor=2, causal=queries == keys, sample=sample)


def _frequency_attention(activation: str, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    # A quarter keeps the complex tanh away from its poles.
    return ops.frequency_attention(q / 4, k, v, _MODES, _MODES, activation=activation)


# Each spans several tiles. Some rows are aligned for wide loads, and some are not.
_QUERIES, _KEYS, _STEPS = (2, 75, 3, 22), (2, 70, 3, 22), (3, 37, 150)
_CROSS, _MODES = (_QUERIES, _KEYS, _KEYS), [0, *range(2, 36)]

TRIALS = {
    "probsparse_attention": Trial(
        ("probsparse",), [(_CROSS, _probsparse), ([(2, 70, 2, 72)] * 3, _probsparse)]
    ),
    "fourier_block": Trial(
        ("dft", "mix_modes"),
        [([_QUERIES, (35, 3, 22, 20, 2)], partial(ops.fourier_block, modes=_MODES))],
    ),
    "frequency_attention": Trial(
        ("dft", "attend_modes"),
        [(_CROSS, partial(_frequency_attention, activation)) for activation in ACTIVATIONS],
    ),
    "auto_correlation": Trial(("auto_correlation",), [(_CROSS, ops.auto_correlation)]),
    "series_decomposition": Trial(
        ("decomposition",),
        [
            ([_STEPS], lambda x: torch.cat(ops.series_decomposition(x, 8))),
            ([(1, 1600, 7)] * 2, lambda x, branch: add_and_decompose(x, branch, 25, 0.0)[0]),
        ],
    ),
    "wavebound_loss": Trial(("wavebound",), [([(37, 9, 23)] * 3, ops.wavebound_loss)]),
    "dropout": Trial(("dropout",), [([_STEPS], _undone_dropout)]),
    "gelu": Trial(
        ("gelu",),
        [([_STEPS, (150,), (9, 150)], lambda x, bias, w: gelu_then_linear(x, bias, 0.0, w))],
    ),
    "layer norm": Trial(
        ("norm",), [([_STEPS, _STEPS, (150,), (150,)], partial(add_and_norm, eps=1e-5, rate=0.0))]
    ),
    "linear": Trial(("linear",), [([(300, 260), (250, 260), (250,)], linear)]),
}


def _try_the_rest(binary: Path, device: torch.device, draft: Path) -> None:
    """Add to `draft` each op that it lacks. One that raises ends the process."""
    module, verdicts = import_binary(binary), read_verdicts(draft)
    torch.set_float32_matmul_precision("highest")
    probe = torch.ones(8, 8, device=device)
    (probe @ probe).cpu()  # a GPU that is full or taken fails here, through no kernel's fault

    def note(op: str, failure: str) -> None:
        verdicts[op] = {"kernels": list(TRIALS[op].kernels), "failure": failure}
        draft.write_text(json.dumps(verdicts))

    with use_binary(device.type, Binary(module)), ops.use_backend("native"):
        for op, trial in TRIALS.items():
            if op in verdicts or not module.ops.issuperset(trial.kernels):
                continue
            note(op, "crashed or never ended")
            try:
                note(op, trial.outcome(device)[1])
            except RuntimeError as error:
                if "out of memory" in str(error):
                    del verdicts[op]
                    draft.write_text(json.dumps(verdicts))
                else:
                    note(op, failure_from(error))
                raise


if __name__ == "__main__":
    _try_the_rest(Path(sys.argv[1]), torch.device(sys.argv[2]), Path(sys.argv[3]))
