"""A wrong argument is a Python error that gives the expected and the actual."""

import re

import pytest
import torch

from tsbias import ops

Q, K, WEIGHT = torch.zeros(2, 12, 3, 4), torch.zeros(2, 9, 3, 4), torch.zeros(2, 3, 4, 5, 2)
TABLE = torch.zeros(12, 9, dtype=torch.int64)

SOUND = {
    "probsparse_attention": {"q": Q, "k": K, "v": K},
    "fourier_block": {"x": Q, "weight": WEIGHT, "modes": [1, 6]},
    "frequency_attention": {"q": Q, "k": K, "v": K, "q_modes": [1, 6], "kv_modes": [0, 4]},
    "auto_correlation": {"q": Q, "k": K, "v": K},
    "series_decomposition": {"x": Q[0], "window": 3},
    "wavebound_loss": {"pred": Q, "ema_pred": Q, "target": Q},
}

FAULTS = {
    "probsparse_attention": [
        ({"q": Q[0]}, "q must have shape [B, Lq, H, E], got [12, 3, 4]"),
        ({"q": Q[:, :0]}, "q must have shape [B, Lq, H, E], got [2, 0, 3, 4]"),
        ({"k": K[:1]}, "k must have shape [2, Lk, 3, 4], got [1, 9, 3, 4]"),
        ({"v": Q}, "v must have shape [2, 9, 3, 4], got [2, 12, 3, 4]"),
        ({"k": K.half()}, "k must be torch.float32 like q, got torch.float16"),
        ({"q": Q.long()}, "float16 or float64, got torch.int64"),
        ({"q": Q.numpy()}, "q must be a tensor, got ndarray"),
        ({"v": K.to("meta")}, "v must be on cpu like q, got meta"),
        ({"causal": True}, "as many keys as queries (12), got 9"),
        ({"factor": 0}, "factor must be from 1 to 2**31 - 1, got 0"),
        ({"fill": "max"}, "fill must be one of mean, sum, got 'max'"),
        ({"sample": TABLE + 9}, "sample must be from 0 to 8, got 9"),
        ({"sample": TABLE - 1}, "sample must be from 0 to 8, got -1"),
        ({"sample": TABLE[1:]}, "sample must have shape [12, 9], got [11, 9]"),
        ({"sample": TABLE.float()}, "sample must hold integers, got torch.float32"),
    ],
    "fourier_block": [
        ({"modes": [1, 7]}, "modes must be from 0 to 6, got 7"),
        ({"modes": [1, 1]}, "modes must be distinct, got [1, 1]"),
        ({"modes": []}, "modes must have shape [M], got [0]"),
        ({"modes": [1]}, "weight must have shape [1, 3, 4, E_out, 2], got [2, 3, 4, 5, 2]"),
        ({"out_modes": [0, -2]}, "out_modes must be from 0 to 6, got -2"),
        ({"out_modes": [0]}, "out_modes must have shape [2], got [1]"),
        ({"weight": WEIGHT.double()}, "must be torch.float32 like the input, got torch.float64"),
        ({"weight": WEIGHT.to("meta")}, "weight must be on cpu like the input, got meta"),
        ({"weight": torch.view_as_complex(WEIGHT)}, "got torch.complex64"),
    ],
    "frequency_attention": [
        ({"kv_modes": [5]}, "kv_modes must be from 0 to 4, got 5"),
        ({"q_modes": [0, 7]}, "q_modes must be from 0 to 6, got 7"),
        ({"activation": "relu"}, "one of tanh, complex_tanh, softmax, got 'relu'"),
        ({"weight": WEIGHT[:, :2]}, "[2, 3, 4, E_out, 2], got [2, 2, 4, 5, 2]"),
    ],
    "auto_correlation": [
        ({"factor": -1}, "factor must be a positive number, got -1"),
        ({"k": K[..., :3]}, "k must have shape [2, Lk, 3, 4], got [2, 9, 3, 3]"),
    ],
    "series_decomposition": [
        ({"x": Q}, "x must have shape [B, L, C], got [2, 12, 3, 4]"),
        ({"window": 0}, "window must be from 1 to 2**31 - 1, got 0"),
        ({"window": 2.5}, "window must be a whole number, got 2.5"),
    ],
    "wavebound_loss": [
        ({"target": Q[..., :1]}, "target must have shape [2, 12, 3, 4], got [2, 12, 3, 1]"),
        ({"pred": Q[:0]}, "not be empty, got [0, 12, 3, 4]"),
        ({"epsilon": float("nan")}, "epsilon must be a finite number, got nan"),
    ],
}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [(name, *fault) for name, faults in FAULTS.items() for fault in faults],
)
def test_a_fault_is_named(name, change, message):
    getattr(ops, name)(**SOUND[name])
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        getattr(ops, name)(**SOUND[name] | change)


def test_an_unknown_backend_is_named(monkeypatch):
    monkeypatch.setenv("TSBIAS_BACKEND", "fast")
    with pytest.raises(ValueError, match="one of auto, native, torch, got 'fast'"):
        ops.backend()
