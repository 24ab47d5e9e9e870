"""FEDformer's frequency attention: Fourier modes of the queries attend to those of the keys."""

import math
from typing import Any

import torch
from torch import Tensor

from tsbias.ops import checks
from tsbias.ops.checks import Indices
from tsbias.ops.dft import dft, inverse_dft
from tsbias.ops.fourier import check_weight, checked_modes, complex_einsum, mix_modes
from tsbias.ops.native import New, kernel, like, serves
from tsbias.ops.precision import full_precision, widened

ACTIVATIONS = ("tanh", "complex_tanh", "softmax")  # in the order of the kernels' enum


def frequency_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_modes: Indices,
    kv_modes: Indices,
    *,
    activation: str = "tanh",
    weight: Tensor | None = None,
    score_scale: float | None = None,
    out_scale: float | None = None,
) -> Tensor:
    """Invert out_scale · activation(score_scale · Q·Kᵀ)·V, where capitals are rFFTs over time.

    Args:
        q: [B, Lq, H, E]. The result has this shape, with E_out for E if there is a weight.
        k, v: [B, Lk, H, E].
        q_modes: the Mq distinct bins of q that ask, and at which the result is written.
        kv_modes: the Mk bins of k and v.
        activation: "tanh" of each part, "complex_tanh", or "softmax" of the modulus.
        weight: [Mq, H, E, E_out, 2], applied last, as in `fourier_block`.
        score_scale: 1/√(Lq·Lk·E) if not given.
        out_scale: Lq/(Lk·Mk) if not given, and Lq/Lk for softmax.
    """
    checks.check_attention(q, k, v)
    checks.check_choice("activation", activation, ACTIVATIONS)
    q_modes = checked_modes("q_modes", q_modes, q, distinct=True)
    kv_modes = checked_modes("kv_modes", kv_modes, k, distinct=False)
    if weight is not None:
        check_weight(weight, q, len(q_modes))
    _, queries, heads, width = q.shape
    scales = default_scales(queries, k.shape[1], width, len(kv_modes), activation)
    keys = dft(k.flatten(2), kv_modes)
    spectrum = attend_modes(
        dft(q.flatten(2), q_modes),
        keys,
        keys if v is k else dft(v.flatten(2), kv_modes),
        heads,
        activation,
        scales[0] if score_scale is None else float(score_scale),
        scales[1] if out_scale is None else float(out_scale),
    )
    if weight is not None:
        spectrum = mix_modes(spectrum, weight)
    return torch.unflatten(inverse_dft(spectrum, q_modes, queries, v.dtype), 2, (heads, -1))


def default_scales(
    queries: int, keys: int, width: int, key_modes: int, activation: str
) -> tuple[float, float]:
    """The score and output scales that keep both near 1 at any length."""
    terms = 1 if activation == "softmax" else key_modes
    return 1 / math.sqrt(queries * keys * width), queries / (keys * terms)


def attend_modes(
    q: Tensor, k: Tensor, v: Tensor, heads: int, activation: str, score_scale: float,
    out_scale: float,
) -> Tensor:  # fmt: skip
    """The attention itself, on spectra [B, M, 2, H·E]."""
    if serves("attend_modes", q):
        code = ACTIVATIONS.index(activation)
        out: Tensor = attend_modes_forward(q, k, v, heads, code, score_scale, out_scale)
        return out
    with full_precision(q):
        queries, keys, values = (
            torch.unflatten(widened(x), 3, (heads, -1)).unbind(2) for x in (q, k, v)
        )
        scores = score_scale * complex_einsum("bxhe,byhe->bxhy", queries, keys)
        weights = _activate(torch.unflatten(scores, 3, (heads, -1)), activation)
        return out_scale * complex_einsum("bxhy,byhe->bxhe", weights, values)


def _activate(scores: Tensor, activation: str) -> tuple[Tensor, ...]:
    """[B, Mq, 2, H, Mk] -> the real and imaginary parts of the attention weights."""
    if activation == "tanh":
        return scores.tanh().unbind(2)
    if activation == "softmax":
        weights = torch.linalg.vector_norm(scores, dim=2).softmax(3)
        return weights, torch.zeros_like(weights)
    # tanh(a + ib), in a form that cannot overflow.
    a, b = scores.unbind(2)
    tanh, sin, cos = a.tanh(), b.sin(), b.cos()
    denominator = cos * cos + (tanh * sin) ** 2
    return tanh / denominator, (1 - tanh * tanh) * sin * cos / denominator


_OPTIONS = "SymInt heads, int activation, float score_scale, float out_scale"


@kernel(f"(Tensor q, Tensor k, Tensor v, {_OPTIONS}) -> Tensor")
def attend_modes_forward(new: New, q: Tensor, *_: object) -> Tensor:
    return new(q.shape, torch.float32)


@kernel(f"(Tensor grad, Tensor q, Tensor k, Tensor v, {_OPTIONS}) -> (Tensor, Tensor, Tensor)")
def attend_modes_backward(
    new: New, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *_: object
) -> tuple[Tensor, Tensor, Tensor]:
    return like(new, q), like(new, k), like(new, v)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.options = inputs[3:]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return *attend_modes_backward(grad, *ctx.saved_tensors, *ctx.options), None, None, None, None


attend_modes_forward.differentiate(_save, _backward)
