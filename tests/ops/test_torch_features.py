"""The ops under torch's own tools: opcheck, compile and autocast."""

import pytest
import torch
from torch.utils._pytree import tree_map_only

from tests.ops.cases import CASES, Draw, cotangent_like, is_float, leaves, outputs_and_gradients
from tests.ops.helpers import assert_close
from tsbias import ops
from tsbias.ops.native.kernel import Kernel
from tsbias.ops.selfcheck import TRIALS


@pytest.mark.parametrize("name", TRIALS)
def test_opcheck_passes_on_each_kernel_that_an_op_calls(name, monkeypatch):
    calls, call = {}, Kernel.__call__

    def record(kernel, *arguments):
        # What runs with gradients off is inside another function's forward or backward.
        differentiable = torch.is_grad_enabled()
        calls.setdefault(kernel.op, tree_map_only(
            torch.Tensor, lambda x: x.detach().requires_grad_(x.requires_grad and differentiable),
            arguments,
        ))  # fmt: skip
        return call(kernel, *arguments)

    with monkeypatch.context() as patch, ops.use_backend("native"):
        patch.setattr(Kernel, "__call__", record)
        TRIALS[name].run(torch.device("cpu"))
    assert calls
    for op, arguments in calls.items():
        torch.library.opcheck(op, arguments)


def test_opcheck_passes_on_the_range_check():
    torch.library.opcheck(torch.ops.tsbias.check_range, (torch.arange(4).int(), "modes", 4, True))


@pytest.mark.parametrize(
    "compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("name", CASES)
def test_a_whole_graph_compiles(name, compiler, backend):
    torch.compiler.reset()
    op = getattr(ops, name)
    compiled = torch.compile(op, fullgraph=True, backend=compiler)
    # A second shape makes the sizes symbolic.
    for seed in (3, 4) if compiler == "aot_eager" else (3,):
        given = leaves(CASES[name](Draw(seed)), torch.clone)
        actual, expected = (outputs_and_gradients(f, given, cotangent_like) for f in (compiled, op))
        assert_close(actual, expected, 2e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_whole_graph_compiles_under_a_default_device(name, backend):
    torch.compiler.reset()
    op, given = getattr(ops, name), CASES[name](Draw(3))
    with torch.device("cpu"):
        actual = torch.compile(op, fullgraph=True, backend="eager")(**given)
    torch.testing.assert_close(actual, op(**given))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit")
@pytest.mark.parametrize("name", CASES)
def test_a_trace_holds_only_torchs_own_ops(name):
    op, given = getattr(ops, name), CASES[name](Draw(3))
    inputs = {key: value for key, value in given.items() if is_float(value)}

    def call(*tensors):
        return op(**given | dict(zip(inputs, tensors, strict=True)))

    traced = torch.jit.trace(call, tuple(inputs.values()))
    assert "tsbias::" not in str(traced.inlined_graph)
    others = [x.flip(1 % x.dim()) / 2 for x in inputs.values()]
    torch.testing.assert_close(traced(*others), call(*others), rtol=1e-4, atol=1e-4)


def test_a_compiled_op_still_checks_its_modes(backend):
    torch.compiler.reset()
    compiled = torch.compile(ops.fourier_block, fullgraph=True, backend="aot_eager")
    with pytest.raises(ValueError, match="modes must be from 0 to 4, got 5"):
        compiled(torch.ones(1, 8, 1, 1), torch.ones(1, 1, 1, 1, 2), torch.tensor([5]))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", CASES)
def test_autocast_takes_mixed_types_and_lowers_no_arithmetic(name, dtype, backend):
    op, rounded = getattr(ops, name), leaves(CASES[name](Draw(2)), lambda x: x.to(dtype).float())
    expected = outputs_and_gradients(op, rounded, cotangent_like)
    first = next(iter(rounded))
    mixed = rounded | {first: rounded[first].detach().to(dtype).requires_grad_()}
    under_autocast = torch.autocast("cpu", dtype)(op)
    assert_close(outputs_and_gradients(under_autocast, rounded, cotangent_like), expected, 1e-6)
    assert_close(outputs_and_gradients(under_autocast, mixed, cotangent_like), expected, 4e-3)
