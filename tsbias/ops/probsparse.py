"""Informer's ProbSparse attention."""

import math
from typing import Any

import torch
from torch import Tensor

from tsbias.ops import checks
from tsbias.ops.native import New, kernel, like, serves
from tsbias.ops.precision import full_precision, widened


def probsparse_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    factor: int = 5,
    causal: bool = False,
    fill: str = "mean",
    sample: Tensor | None = None,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Attention for the factor·⌈ln Lq⌉ queries that stand out most on a sample of the keys.

    Args:
        q: [B, Lq, H, E]. The result has this shape.
        k, v: [B, Lk, H, E].
        causal: a query sees no later key. Needs Lq = Lk.
        fill: the other queries get the mean of v; when causal, its running "mean" or "sum".
        sample: [Lq, min(Lk, factor·⌈ln Lk⌉)], the keys that score each query. If not given it
            is drawn, from `generator` if there is one.
    """
    checks.check_attention(q, k, v)
    checks.check_count("factor", factor)
    checks.check_choice("fill", fill, ("mean", "sum"))
    queries, keys = q.shape[1], k.shape[1]
    if causal and queries != keys:
        raise ValueError(f"causal attention needs as many keys as queries ({queries}), got {keys}")
    if sample is None:
        device = q.device if generator is None else generator.device
        sample = draw_sample(queries, keys, factor, device, generator).to(q.device)
    else:
        shape = (queries, log_count(keys, factor))
        sample = checks.checked_indices("sample", sample, shape, keys, q.device)
    return attend(q, k, v, sample, log_count(queries, factor), bool(causal), fill == "sum")


def log_count(length: int, factor: int) -> int:
    return max(1, min(length, int(factor) * math.ceil(math.log(length))))


def draw_sample(
    queries: int,
    keys: int,
    factor: int,
    device: torch.device | None = None,
    generator: torch.Generator | None = None,
) -> Tensor:
    shape = (queries, log_count(keys, factor))
    if generator is None:
        return torch.randint(keys, shape, device=device)
    return torch.randint(keys, shape, device=device, generator=generator)


def attend(
    q: Tensor, k: Tensor, v: Tensor, sample: Tensor, active: int, causal: bool, running_sum: bool
) -> Tensor:
    """`probsparse_attention` with `active` queries, on arguments that are known to be sound."""
    if serves("probsparse", q):
        out: Tensor = probsparse_forward(q, k, v, sample, active, causal, running_sum)[0]
        return out
    with full_precision(q):
        wide = widened(q), widened(k), widened(v)
        return _fallback(*wide, sample, active, causal, running_sum).to(v.dtype)


def dense_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Ordinary attention on [B, L, H, E]. On the CPU, the kernel with every query active."""
    if q.is_cpu and serves("probsparse", q):
        out: Tensor = probsparse_forward(q, k, v, None, q.shape[1], False, False)[0]
        return out
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)


def _fallback(
    q: Tensor, k: Tensor, v: Tensor, sample: Tensor, active: int, causal: bool, running_sum: bool
) -> Tensor:
    queries, keys, width = q.shape[1], k.shape[1], q.shape[3]
    with torch.no_grad():
        # A column at a time, since all the sampled keys at once would be n copies of k.
        dots = torch.stack([(q * k.index_select(1, column)).sum(3) for column in sample.T])
        sparsity = dots.amax(0) - dots.sum(0) / keys
        chosen = sparsity.argsort(dim=1, descending=True, stable=True)[:, :active]
    rows = chosen[..., None].expand(-1, -1, -1, width)
    scores = torch.einsum("buhe,bkhe->bhuk", q.gather(1, rows), k) / math.sqrt(width)
    steps = torch.arange(keys, device=q.device)
    if causal:
        scores = scores.masked_fill(steps > chosen.transpose(1, 2)[..., None], -math.inf)
        lazy = v.cumsum(1) if running_sum else v.cumsum(1) / (steps + 1)[:, None, None]
    else:
        lazy = v.mean(1, keepdim=True).expand(-1, queries, -1, -1)
    return lazy.scatter(1, rows, torch.einsum("bhuk,bkhe->buhe", scores.softmax(3), v))


@kernel(
    "(Tensor q, Tensor k, Tensor v, Tensor? sample, SymInt active, bool causal, bool running_sum)"
    " -> (Tensor out, Tensor chosen)"
)
def probsparse_forward(
    new: New, q: Tensor, k: Tensor, v: Tensor, sample: Tensor | None, active: int, *_: bool
) -> tuple[Tensor, Tensor]:
    return new(q.shape, v.dtype), new((q.shape[0], q.shape[2], active), torch.int64)


@kernel(
    "(Tensor grad, Tensor q, Tensor k, Tensor v, Tensor chosen, bool causal, bool running_sum)"
    " -> (Tensor, Tensor, Tensor)"
)
def probsparse_backward(
    new: New, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *_: object
) -> tuple[Tensor, Tensor, Tensor]:
    return like(new, q), like(new, k), like(new, v)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], output[1])
    ctx.options = inputs[5:]


def _backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *probsparse_backward(grad, *ctx.saved_tensors, *ctx.options), None, None, None, None


probsparse_forward.differentiate(_save, _backward)
