"""One forward and backward pass of an op, as each side does it."""

from collections.abc import Callable
from importlib import import_module

import torch
from torch import Tensor, nn

from benchmarks.speed.cases import FACTOR, HEADS, MODES, WINDOW, Case, Side
from tsbias import ops

Op = Callable[..., Tensor | tuple[Tensor, ...]]


def workload(case: Case, side: Side) -> Callable[[], object] | None:
    """None where the side has nothing to do with the case."""
    inputs = _inputs(case)
    if side.code == "peer":
        op, weights = _peer(case)
    elif side.code == "dense":
        if case.subject != "probsparse":
            return None
        op, weights = _dense, []
    else:
        op, weights = _ours(case)

    def outputs() -> tuple[Tensor, ...]:
        result = op(*inputs)
        return result if isinstance(result, tuple) else (result,)

    cotangents = [torch.randn_like(out) for out in outputs()]
    if side.compiled:
        op = torch.compile(op, fullgraph=True, dynamic=False)
    wanted = [tensor for tensor in (*inputs, *weights) if tensor.requires_grad]
    if side.code == "limit":
        return _copying(sum(x.numel() for x in (*inputs, *weights, *cotangents * 2, *wanted)))
    return lambda: torch.autograd.grad(outputs(), wanted, cotangents)


def _copying(elements: int) -> Callable[[], object]:
    """Moves as many bytes as reading each input and writing each result once does."""
    source, target = torch.randn(elements // 2), torch.randn(elements // 2)
    return lambda: target.copy_(source)


def _inputs(case: Case) -> list[Tensor]:
    if case.subject == "wavebound":
        pred, ema_pred, target = torch.randn(3, case.batch, case.length, case.channels)
        return [pred.requires_grad_(), ema_pred, target]
    # The peer's frequency attention takes its keys as its values, so ours does here too.
    count = {"probsparse": 3, "correlation": 3, "frequency": 2}.get(case.subject, 1)
    heads = (case.width,) if case.subject == "decomposition" else (HEADS, case.width // HEADS)
    return [torch.randn(case.batch, case.length, *heads, requires_grad=True) for _ in range(count)]


def _ours(case: Case) -> tuple[Op, list[Tensor]]:
    count, width = min(MODES, case.length // 2), case.width // HEADS
    modes, kv_modes = (torch.randperm(case.length // 2)[:count].sort().values for _ in range(2))
    weight = (torch.rand(count, HEADS, width, width, 2) / case.width**2).requires_grad_()
    calls: dict[str, Op] = {
        "probsparse": lambda q, k, v: ops.probsparse_attention(q, k, v, factor=FACTOR),
        "fourier": lambda x: ops.fourier_block(x, weight, modes),
        "frequency": lambda q, k: ops.frequency_attention(
            q, k, k, modes, kv_modes, activation="complex_tanh", weight=weight, score_scale=1,
            out_scale=case.width**-2,
        ),
        "correlation": lambda *qkv: ops.auto_correlation(*qkv, factor=FACTOR, shared_lags=True),
        "decomposition": lambda x: ops.series_decomposition(x, WINDOW),
        "wavebound": ops.wavebound_loss,
    }  # fmt: skip
    return calls[case.subject], [weight] if case.subject in ("fourier", "frequency") else []


def _peer(case: Case) -> tuple[Op, list[Tensor]]:
    if case.subject == "wavebound":
        return _plain_wavebound, []
    informer, autoformer, fedformer = (
        import_module(f"neuralforecast.models.{name}")
        for name in ("informer", "autoformer", "fedformer")
    )
    if case.subject == "decomposition":
        return autoformer.SeriesDecomp(WINDOW), []
    width, length = case.width, case.length
    layer: nn.Module = {
        "probsparse": lambda: informer.ProbAttention(False, FACTOR, attention_dropout=0),
        "correlation": lambda: autoformer.AutoCorrelation(False, FACTOR, attention_dropout=0),
        "fourier": lambda: fedformer.FourierBlock(width, width, length, MODES),
        "frequency": lambda: fedformer.FourierCrossAttention(width, width, length, length, MODES),
    }[case.subject]()
    return lambda *x: layer(*(*x, x[-1], x[-1])[:3], None)[0], list(layer.parameters())


def _plain_wavebound(pred: Tensor, ema_pred: Tensor, target: Tensor) -> Tensor:
    risk, bound = (((forecast - target) ** 2).mean(0) for forecast in (pred, ema_pred))
    return (risk - bound + 0.01).abs().mean()


def _dense(*qkv: Tensor) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in qkv)
    return nn.functional.scaled_dot_product_attention(q, k, v)
