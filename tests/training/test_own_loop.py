"""`WaveBound` and `SpectrumLogger` in a loop that is not ours."""

import copy
import threading

import pytest
import torch
from torch import nn

import tsbias
from tests.training.helpers import Linear
from tsbias.runs import RunReader

WINDOWS = torch.sin(torch.arange(200.0) / 2).unfold(0, 36, 1)[..., None]
X, Y = WINDOWS[:, :24], WINDOWS[:, 24:]


def test_in_a_plain_loop(tmp_path):
    torch.manual_seed(0)
    model = Linear(1, 24, 12)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    bound = tsbias.WaveBound(model, warmup_steps=20)
    with tsbias.SpectrumLogger(tmp_path) as log:
        for step in range(40):
            log.probe(step, bound.averaged.eval()(X), Y)
            optimizer.zero_grad()
            loss = bound.loss(X, target=Y)
            loss.backward()
            optimizer.step()
            bound.update()
            log.loss(step + 1, loss)
    run = RunReader.whole(tmp_path)
    assert run.status.state == "finished"
    assert run.probes[-1].mse < run.probes[0].mse / 4


def apart(model=None, **options):
    """A bound whose averaged network forecasts zero."""
    bound = tsbias.WaveBound(model or Linear(1, 24, 12).eval(), **options)
    for weight in bound.averaged.parameters():
        weight.zero_()
    return bound


def formula(bound, pred, target, observed=None):
    """The loss of a bound from `apart`, in float64."""
    kept = torch.ones_like(pred) if observed is None else observed * torch.ones_like(pred)
    error, limit = (kept * (forecast - target.double()) ** 2 for forecast in (pred, 0))
    if bound.warmup_steps:
        return pytest.approx((error.sum() / kept.sum()).item(), rel=1e-5)
    excess = (error - limit).sum(0) / kept.sum(0) + 0.01
    return pytest.approx(excess.abs().nanmean().item(), rel=1e-5)


def test_each_network_gets_its_own_copy_of_the_inputs():
    class Doubling(Linear):
        def forward(self, x, *, more):
            return super().forward(x.mul_(2) + more["y"].mul_(2))

    model, x, y = Doubling(1, 24, 12).eval(), X.clone(), X.clone()
    bound = apart(model, warmup_steps=0)
    assert bound.loss(x, more={"y": y}, target=Y).item() == formula(
        bound, Linear.forward(model, 4 * X), Y
    )
    assert torch.equal(x, X) and torch.equal(y, X)


@pytest.mark.parametrize("warmup_steps", [0, 9])
@pytest.mark.parametrize("shape", [(len(X), 12, 1), (12, 3), (3,)])
@pytest.mark.parametrize("dtype", [torch.bool, torch.float32])
def test_a_mask_is_broadcast(warmup_steps, shape, dtype):
    bound, x, y = apart(warmup_steps=warmup_steps), X * torch.arange(3), Y + torch.arange(3)
    observed = (torch.arange(torch.Size(shape).numel()) % 5 > 0).view(shape).to(dtype)
    loss = bound.loss(x, target=y, observed=observed)
    assert loss.item() == formula(bound, bound.model(x), y, observed)


@pytest.mark.parametrize("warmup_steps", [0, 9])
@pytest.mark.parametrize("dtype", [torch.float64, torch.int64, torch.bfloat16])
def test_a_target_may_be_of_any_type(warmup_steps, dtype):
    bound, target = apart(warmup_steps=warmup_steps), (3 * Y).to(dtype)
    loss = bound.loss(X, target=target)
    loss.backward()
    assert loss.item() == formula(bound, bound.model(X), target)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("cast", ["before", "after", "after loading", "the model alone"])
def test_half_precision_weights_are_averaged_in_float32(dtype, cast):
    def make():
        model = nn.Linear(1, 1, dtype=dtype if cast == "before" else None)
        nn.init.ones_(model.weight)
        owner = nn.Sequential(model, tsbias.WaveBound(model, decay=0.999, warmup_steps=0))
        nn.init.constant_(model.weight, 1.25)
        return owner.to(dtype) if cast == "after" else owner

    owner = make()
    for _ in range(3):
        state, owner = owner.state_dict(), make()
        owner.load_state_dict(state)
        (owner[0] if cast == "the model alone" else owner).to(dtype)
        for _ in range(50):
            owner[1].update()
        owner = copy.deepcopy(owner)
    exact = torch.tensor([[1.25 - 0.25 * 0.999**150]])
    torch.testing.assert_close(owner[1].averaged.weight.data, exact.to(dtype), rtol=0, atol=0)
    torch.testing.assert_close(owner.state_dict()["1.averaged.weight"], exact)
    torch.testing.assert_close(owner.float()[1].averaged.weight.data, exact)


def test_what_the_user_froze_stays_frozen():
    model = nn.Sequential(nn.BatchNorm1d(24), nn.Dropout(), nn.BatchNorm1d(24))
    model[0].running_var.fill_(9)
    bound = tsbias.WaveBound(model, warmup_steps=0)
    model[:2].eval()
    bound.averaged.eval()
    torch.testing.assert_close(bound.reference(X), model(X))
    bound.update()
    model.eval()
    bound.refresh_batch_norm([X])
    assert bound.averaged[0].running_var.tolist() == [9] * 24
    torch.testing.assert_close(bound.averaged[2].running_var, X.var((0, 2)) / 9)


def test_batch_norm_keeps_its_statistics_unless_it_gets_new_ones():
    bound = tsbias.WaveBound(nn.BatchNorm1d(24))
    bound.refresh_batch_norm([X, {"input": X + 2}])
    with pytest.warns(UserWarning, match="no batches"):
        bound.refresh_batch_norm([])
    with pytest.raises(RuntimeError):
        bound.refresh_batch_norm([X, Y])
    torch.testing.assert_close(bound.averaged.running_mean, X.mean((0, 2)) + 1)


def test_a_wrapper_runs_the_model_and_is_not_averaged():
    # A group that opens no socket.
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    try:
        model = Linear(1, 24, 12).eval()
        shared = nn.parallel.DistributedDataParallel(model, init_sync=False)
        calls = []
        shared.register_forward_hook(lambda *_: calls.append(1))
        assert type(tsbias.WaveBound(torch.compile(shared, backend="eager")).averaged) is Linear
        bound = apart(shared, warmup_steps=0)
        assert bound.loss(X, target=Y).item() == formula(bound, model(X), Y)
        assert calls == [1]
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_a_model_may_hold_results_of_its_own():
    model = Linear(1, 24, 12).eval()
    nn.utils.weight_norm(model.map)
    model.register_buffer("graph", torch.eye(2).to_sparse())
    model.cache = {"last": [model(X)]}
    bound = tsbias.WaveBound(model)
    nn.init.ones_(model.map.weight_g)
    bound.update()
    torch.testing.assert_close(bound.averaged(X), model(X))


def locked():
    model = nn.Linear(1, 1)
    model.lock = threading.Lock()
    return model


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: tsbias.WaveBound(nn.LazyLinear(1)), "call it once"),
        (lambda: tsbias.WaveBound(locked()), "cannot copy the model.*lock"),
        (lambda: apart(decay=1.5), "^decay must be at most"),
        (lambda: apart(nn.GRU(1, 1)).loss(X, target=X), r"got tuple.*bounded\("),
        (lambda: apart().loss(X, target=Y, observed=Y), "only 0 and 1"),
        (lambda: apart().loss(X, target=Y, observed=X > 0), r"observed.*\[165, 24, 1\]"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(tsbias.InputError, match=message):
        mistake()
