"""Models' formulas, written as plainly as possible. Each reads a model's state by name."""

import math

import torch
from torch.nn import functional

from tests.ops.reference import fourier_block, frequency_attention, series_decomposition


def _map(state, name, x):
    return x @ state[f"{name}.weight"].T + state.get(f"{name}.bias", 0)


def _norm(state, name, x):
    return functional.layer_norm(x, x.shape[2:], state[f"{name}.weight"], state[f"{name}.bias"])


def dlinear(state, x):
    seasonal, trend = series_decomposition(x, 25)
    return (_map(state, "seasonal", seasonal.mT) + _map(state, "trend", trend.mT)).mT


def _last_state(state, name, sequence):
    hidden = sequence.new_zeros(len(sequence), state[f"{name}.weight_hh_l0"].shape[1])
    for step in sequence.unbind(1):
        a, b = (
            (x @ state[f"{name}.weight_{of}_l0"].T + state[f"{name}.bias_{of}_l0"]).chunk(3, 1)
            for of, x in (("ih", step), ("hh", hidden))
        )
        reset, keep = (a[0] + b[0]).sigmoid(), (a[1] + b[1]).sigmoid()
        hidden = keep * hidden + (1 - keep) * (a[2] + reset * b[2]).tanh()
    return hidden


def lstnet(state, x, *, period):
    batch, length, channels = x.shape
    filters = (state[f"filters.convolution.{part}"] for part in ("weight", "bias"))
    features = functional.conv1d(x.mT, *filters, padding=5).mT[:, :length].relu()
    states = [_last_state(state, "gru", features)]
    for phase in range(period):
        sequence = features[:, length % period + phase :: period]
        states.append(_last_state(state, "skip_gru", sequence))
    learnt = _map(state, "projection", torch.cat(states, 1)).view(batch, -1, channels)
    return learnt + _map(state, "highway", x[:, -24:].mT).mT


def pyramid_mask(sizes, strides):
    """Between all pairs of nodes."""
    nodes = [(scale, step) for scale, size in enumerate(sizes) for step in range(size)]

    def is_parent(a, b):
        return a[0] == b[0] + 1 and a[1] == min(b[1] // strides[b[0]], sizes[a[0]] - 1)

    def linked(a, b):
        return (a[0] == b[0] and abs(a[1] - b[1]) <= 1) or is_parent(a, b) or is_parent(b, a)

    return torch.tensor([[linked(a, b) for b in nodes] for a in nodes])


def pyraformer(state, x, x_marks, y_marks, *, strides, layers, heads):
    """In training mode, with dense masked attention over every node in every layer."""
    x = torch.cat([x, 0 * x[:, :1]], 1)
    x = functional.conv1d(
        functional.pad(x.mT, (1, 1), "circular"), state["embedding.values.weight"]
    )
    x = x.mT + _map(state, "embedding.marks", torch.cat([x_marks, y_marks[:, :1]], 1))
    width = x.shape[2]
    angle = torch.arange(x.shape[1])[:, None] / 10000 ** (torch.arange(0, width, 2) / width)
    scales = [x + torch.stack([angle.sin(), angle.cos()], 2).flatten(1)]
    y = _map(state, "narrow", scales[0]).mT
    for index, stride in enumerate(strides):
        weight, bias, scale, shift = (
            state[f"scales.{index}.{layer}.{part}"]
            for layer in ("convolution", "norm")
            for part in ("weight", "bias")
        )
        y = functional.conv1d(y, weight.unflatten(1, (stride, -1)).mT, bias, stride)
        y = functional.elu(functional.batch_norm(y, None, None, scale, shift, training=True))
        scales.append(_map(state, "widen", y.mT))
    sizes = [scale.shape[1] for scale in scales]
    x, mask = _norm(state, "norm", torch.cat(scales, 1)), pyramid_mask(sizes, strides)
    for layer in (f"layers.{index}" for index in range(layers)):
        q, k, v = (
            _map(state, f"{layer}.attention.{name}", x).unflatten(2, (heads, -1)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        weights = (q @ k.mT / math.sqrt(q.shape[3])).masked_fill(~mask, -math.inf).softmax(3)
        attended = _map(state, f"{layer}.attention.out", (weights @ v).transpose(1, 2).flatten(2))
        x = _norm(state, f"{layer}.norm1", x + attended)
        hidden = functional.gelu(_map(state, f"{layer}.feed_forward.widen", x))
        x = _norm(state, f"{layer}.norm2", x + _map(state, f"{layer}.feed_forward.narrow", hidden))
    last = x[:, torch.tensor(sizes).cumsum(0) - 1]
    return _map(state, "projection", last.flatten(1)).view(len(x), y_marks.shape[1], -1)


def _lifted(state, name, x, levels):
    """[B, a power of two, 8, c]."""
    padded = 2 ** max(levels, math.ceil(math.log2(x.shape[1])))
    return _map(state, name, x)[:, torch.arange(padded) % x.shape[1]].unflatten(2, (8, -1))


def _down(filters, x):
    return (filters @ torch.cat([x[:, ::2], x[:, 1::2]], 2)).chunk(2, 2)


def _up(filters, smooth, detail):
    even, odd = (torch.linalg.inv(filters) @ torch.cat([smooth, detail], 2)).chunk(2, 2)
    return torch.stack([even, odd], 2).flatten(1, 2)


def _levels(x):
    return max(1, math.floor(math.log2(x.shape[1])) - 3)


def _lowest(x, most):
    return list(range(min(most, max(1, x.shape[1] // 2))))


def wavelet_block(state, x, _, *, filters, modes):
    def block(name, part):
        kept = _lowest(part, min(16, modes))
        one_head = part.flatten(2)[:, :, None]
        return fourier_block(one_head, state[name][kept], kept, out_modes=None).reshape(part.shape)

    def recurse(part, levels):
        if levels == 0:
            return _map(state, "coarsest", part.mT).mT
        smooth, detail = _down(filters, part)
        ud = block("detail_to_detail", detail) + block("smooth_to_detail", smooth)
        return _up(filters, recurse(smooth, levels - 1) + block("detail_to_smooth", detail), ud)

    y = recurse(_lifted(state, "lift", x, _levels(x)), _levels(x))
    return _map(state, "out", y[:, : x.shape[1]].flatten(2))


def wavelet_attention(state, x, memory, *, filters, modes):
    def attend(q, k, v):
        kept = _lowest(q, modes), _lowest(k, modes)
        return frequency_attention(q, k, v, *kept, activation="tanh", weight=None)

    def recurse(parts, levels):
        if levels == 0:
            return attend(*parts)
        smooth, detail = zip(*(_down(filters, part) for part in parts), strict=True)
        ud = attend(*detail) + attend(*smooth)
        return _up(filters, recurse(smooth, levels - 1) + attend(*detail), ud)

    sources = {"query": x, "key": memory, "value": memory}
    y = recurse([_lifted(state, *source, _levels(x)) for source in sources.items()], _levels(x))
    return _map(state, "out", y[:, : x.shape[1]].flatten(2))
