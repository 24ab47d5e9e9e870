import copy

import torch

import tsbias


def pair(layer):
    """The layer as it was, the layer after `accelerate`, and the report."""
    original = copy.deepcopy(layer)
    return original, layer, tsbias.accelerate(layer)


def attention_inputs(queries=22, keys=22, batch=3):
    generator = torch.Generator().manual_seed(queries)
    lengths = queries, keys, keys
    return [0.15 * torch.randn(batch, n, 2, 4, generator=generator) for n in lengths]


def behaviour(layer, tensors, *arguments, **keywords):
    """The results of a seeded call, the next random number, and every gradient."""
    tensors = [x.clone().requires_grad_() for x in tensors]
    torch.manual_seed(5)
    results = layer(*tensors, *arguments, **keywords)
    parts = [results] if isinstance(results, torch.Tensor) else results
    following = torch.rand(1)
    loss = sum((x * torch.randn(x.shape)).sum() for x in parts if x is not None)
    leaves = [*tensors, *layer.parameters()]
    return [*parts, following, *torch.autograd.grad(loss, leaves, allow_unused=True)]


def assert_alike(original, fused, tensors, *arguments, tolerance=2e-5, **keywords):
    expected, got = (behaviour(x, tensors, *arguments, **keywords) for x in (original, fused))
    for ours, theirs in zip(got, expected, strict=True):
        # Some gradients, such as that of a key bias, are rounding errors about zero.
        scale = 0 if theirs is None else theirs.abs().max().item() + 0.01
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * scale)


def steps_behind(tensor):
    """The names of the autograd nodes that lead to `tensor`."""
    seen, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return {node.name().removesuffix("Backward") for node in seen}


KERNELS = {
    "probsparse_attention": "probsparse_forward",
    "auto_correlation": "delay_mix",
    "fourier_block": "mix_modes_forward",
    "frequency_attention": "attend_modes_forward",
    "series_decomposition": "decompose_forward",
}
