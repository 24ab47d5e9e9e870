"""Seeded random calls of each op, on awkward shapes."""

import math
import random

import torch

LENGTHS = (1, 2, 5, 17, 24, 31, 50, 70, 97, 150, 263)
WIDTHS = (1, 3, 8, 16, 19, 33, 64, 70)


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.generator = torch.Generator().manual_seed(seed)

    def normal(self, *shape):
        return torch.randn(shape, generator=self.generator)

    def flag(self):
        return self.random() < 0.5

    def modes(self, length, count=None):
        bins = range(length // 2 + 1)
        return torch.tensor(self.sample(bins, count or self.randint(1, min(len(bins), 40))))

    def qkv(self, same_length=False):
        batch, heads, width = self.choice((1, 2, 3)), self.choice((1, 2, 3)), self.choice(WIDTHS)
        queries = self.choice(LENGTHS)
        keys = queries if same_length else self.choice(LENGTHS)
        lengths = zip("qkv", (queries, keys, keys), strict=True)
        return {name: self.normal(batch, length, heads, width) for name, length in lengths}

    def weight(self, modes, x):
        return self.normal(len(modes), *x.shape[2:], self.choice(WIDTHS), 2)


def probsparse_attention(draw):
    causal, factor = draw.flag(), draw.choice((1, 2, 5, 20))
    tensors = draw.qkv(same_length=causal)
    queries, keys = tensors["q"].shape[1], tensors["k"].shape[1]
    count = max(1, min(keys, factor * math.ceil(math.log(keys))))
    sample = torch.randint(keys, (queries, count), generator=draw.generator)
    fill = draw.choice(("mean", "sum"))
    return {**tensors, "factor": factor, "causal": causal, "fill": fill, "sample": sample}


def fourier_block(draw):
    x = draw.qkv()["q"]
    modes = draw.modes(x.shape[1])
    out_modes = draw.modes(x.shape[1], len(modes)) if draw.flag() else None
    return {"x": x, "weight": draw.weight(modes, x), "modes": modes, "out_modes": out_modes}


def frequency_attention(draw):
    tensors = draw.qkv()
    activation = draw.choice(("tanh", "complex_tanh", "softmax"))
    if activation == "complex_tanh":  # away from its poles, where no float32 result is close
        tensors["q"] *= 0.3
    q_modes, kv_modes = (draw.modes(tensors[name].shape[1]) for name in "qk")
    weight = draw.weight(q_modes, tensors["q"]) if draw.flag() else None
    modes = {"q_modes": q_modes, "kv_modes": kv_modes}
    return {**tensors, **modes, "activation": activation, "weight": weight}


def auto_correlation(draw):
    return {**draw.qkv(), "factor": draw.choice((1, 3, 9)), "shared_lags": draw.flag()}


def series_decomposition(draw):
    x = draw.normal(draw.choice((1, 3)), draw.choice(LENGTHS), draw.choice((*WIDTHS, 150)))
    return {"x": x, "window": draw.choice((1, 2, 8, 24, 25, 99, 400))}


def wavebound_loss(draw):
    shape = [draw.choice((1, 2, 7)), draw.choice(LENGTHS), draw.choice(WIDTHS)]
    shape = shape[: draw.choice((1, 2, 3, 3, 3))]
    tensors = {name: draw.normal(*shape) for name in ("pred", "ema_pred", "target")}
    return {**tensors, "epsilon": draw.choice((0.0, 0.01, 0.5))}


CASES = {
    case.__name__: case
    for case in (
        probsparse_attention,
        fourier_block,
        frequency_attention,
        auto_correlation,
        series_decomposition,
        wavebound_loss,
    )
}


def relaid(x, draw):
    """The same values: as they are, as a slice of a larger tensor, or with the axes shuffled."""
    layout = draw.choice(("plain", "sliced", "transposed"))
    if layout == "sliced":
        larger = x.new_full([size + 2 for size in x.shape], math.nan)
        return larger[(slice(1, -1),) * x.dim()].copy_(x)
    if layout == "transposed":
        order = draw.sample(range(x.dim()), x.dim())
        return x.permute(order).contiguous().permute([order.index(i) for i in range(x.dim())])
    return x


def is_float(value):
    return torch.is_tensor(value) and value.is_floating_point()


def leaves(arguments, convert):
    """The arguments, with each floating-point tensor converted and made to take a gradient."""
    return {
        name: convert(value).detach().requires_grad_() if is_float(value) else value
        for name, value in arguments.items()
    }


def outputs_and_gradients(function, arguments, cotangent):
    """Call `function`, and go back from `cotangent(index, output)` for each of its outputs."""
    outputs = function(**arguments)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    inputs = {name: value for name, value in arguments.items() if is_float(value)}
    cotangents = [cotangent(index, out) for index, out in enumerate(outputs)]
    gradients = torch.autograd.grad(
        outputs, list(inputs.values()), cotangents, allow_unused=True, materialize_grads=True
    )
    return dict(enumerate(outputs)) | dict(zip(inputs, gradients, strict=True))


def cotangent_like(index, out):
    """Random values that bf16 holds exactly, so that they are the same in every type."""
    return Draw(index).normal(*out.shape).bfloat16().to(out)
