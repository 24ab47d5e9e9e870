"""What only a GPU can show: streams, graphs, repeatability, size, and the check on first use."""

import pytest
import torch

from tests.cuda.test_kernels import qkv
from tests.ops.cases import CASES, Draw, cotangent_like, leaves, outputs_and_gradients
from tests.ops.helpers import assert_close
from tsbias import ops
from tsbias.ops.native import loader


def workload(name, device):
    """An op at a model's size, forward and backward, with all its arguments on the GPU."""
    draw, modes = Draw(0), torch.arange(49, device=device)
    tensors = qkv(draw, 32, 96, 8, 64)
    q = tensors["q"]
    arguments = {
        "probsparse_attention": {
            **tensors, "factor": 3, "sample": torch.randint(96, (96, 15), device=device)
        },
        "fourier_block": {"x": q, "weight": draw.normal(len(modes), 8, 64, 64, 2), "modes": modes},
        "frequency_attention": {**tensors, "q_modes": modes, "kv_modes": modes},
        "auto_correlation": tensors,
        "series_decomposition": {"x": q.flatten(2), "window": 25},
        "wavebound_loss": dict(zip(("pred", "ema_pred", "target"), tensors.values(), strict=True)),
    }[name]  # fmt: skip
    given, cotangents = leaves(arguments, lambda x: x.to(device)), {}

    def cotangent(index, out):
        if index not in cotangents:
            cotangents[index] = cotangent_like(index, out)
        return cotangents[index]

    def work():
        results = outputs_and_gradients(getattr(ops, name), given, cotangent)
        return {key: result.detach() for key, result in results.items()}

    return work


@pytest.mark.parametrize("name", CASES)
def test_full_size_agrees_with_the_fallback_and_repeats_exactly(name, gpu):
    work = workload(name, gpu)
    first = work()
    for _ in range(5):
        torch.testing.assert_close(work(), first, rtol=0, atol=0)
    with ops.use_backend("torch"):
        # Among so many, one near tie may be decided the other way.
        assert_close(first, work(), 3e-2 if name == "probsparse_attention" else 1e-3)


@pytest.mark.parametrize("name", CASES)
def test_it_is_captured_on_the_current_stream(name, gpu):
    """A capture fails if the host waits, and misses a launch on any other stream."""
    work, stream, graph = workload(name, gpu), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        expected = work()
    with torch.cuda.graph(graph, stream=stream):
        actual = work()
    for result in actual.values():
        result.fill_(torch.nan)
    graph.replay()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_a_tensor_on_another_gpu(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("there is only one GPU")
    here, there = (workload("fourier_block", device)() for device in ("cuda:0", "cuda:1"))
    assert_close(there, here, 1e-5)
    assert torch.cuda.current_device() == 0


def test_more_than_two_billion_elements(gpu):
    if torch.cuda.mem_get_info()[0] < 20e9:
        pytest.skip("this needs 20 GB")
    x = torch.randn(2**15 + 1, 128, 512, device=gpu, dtype=torch.float16)
    whole = [part[-1:].clone() for part in ops.series_decomposition(x, 25)]
    alone = ops.series_decomposition(x[-1:].clone(), 25)
    torch.testing.assert_close(whole, list(alone), rtol=0, atol=0)


def test_every_op_passes_the_check_on_first_use(cuda_kernels):
    assert loader.binary_for("cuda").problem == ""
