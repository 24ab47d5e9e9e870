import copy

import numpy as np
import pytest
import torch
from torch import nn

from tsbias import WaveBound
from tsbias.config import resolve
from tsbias.training.adam import Adam
from tsbias.training.batches import Batch
from tsbias.training.objective import training_loss

RNG = np.random.default_rng(0)
PRED, REFERENCE, TRUE = RNG.normal(size=(3, 6, 5, 4))
HOLES = RNG.random(TRUE.shape) > 0.3
HOLES[:, 0, 0] = False


def expected(regularizer, power, observed):
    """The loss and the share under the bound, from the papers' formulas in float64."""
    error, reference = (
        np.ma.array(abs(f - TRUE) ** power, mask=~observed) for f in (PRED, REFERENCE)
    )
    excess = {
        "none": error.mean(),
        "flooding": error.mean() - 1.5,
        "constant-flooding": error.mean(0) - 1.5,
        "wavebound-avg": error.mean() - reference.mean() + 0.1,
        "wavebound": error.mean(0) - reference.mean(0) + 0.1,
    }[regularizer]
    return np.ma.mean(abs(excess)), np.nan if regularizer == "none" else np.ma.mean(excess < 0)


def computed(regularizer, observed, **settings):
    settings |= {"flood_level": 1.5} if "flooding" in regularizer else {}
    config = resolve(regularizer=regularizer, **settings)
    bound = WaveBound(
        nn.Identity(), epsilon=0.1, per_element=regularizer == "wavebound",
        absolute=config.loss == "mae",
    )  # fmt: skip
    pred = torch.tensor(PRED, dtype=torch.float32, requires_grad=True)
    reference = torch.tensor(REFERENCE).float() if "wavebound" in regularizer else None
    mask = None if observed is None else torch.tensor(observed)
    batch = Batch((), torch.tensor(TRUE).float(), mask)
    loss, under = training_loss(config, pred, batch, bound, reference)
    loss.backward()
    return loss.item(), under.item(), pred.grad.numpy()


@pytest.mark.parametrize("observed", [None, HOLES], ids=["whole", "holes"])
@pytest.mark.parametrize(("loss", "power"), [("mse", 2), ("mae", 1)])
@pytest.mark.parametrize(
    "regularizer", ["none", "flooding", "constant-flooding", "wavebound-avg", "wavebound"]
)
def test_each_regulariser_follows_its_formula(regularizer, loss, power, observed):
    *figures, gradient = computed(regularizer, observed, loss=loss)
    mask = np.ones_like(HOLES) if observed is None else observed
    assert figures == pytest.approx(expected(regularizer, power, mask), rel=1e-5, nan_ok=True)
    assert gradient[mask].all() and not gradient[~mask].any()


def test_wavebound_turns_the_gradient_of_elements_under_their_bound():
    under = ((PRED - TRUE) ** 2).mean(0) < ((REFERENCE - TRUE) ** 2).mean(0) - 0.1
    plain = 2 * (PRED - TRUE) / PRED.size
    np.testing.assert_allclose(computed("wavebound", None)[2], np.where(under, -plain, plain), 1e-4)


def test_a_bound_acts_on_the_time_term_of_fredf():
    spectral = abs(np.fft.rfft((PRED - TRUE) * HOLES, axis=1)).mean()
    loss, _, gradient = computed("wavebound", HOLES, loss="fredf")
    assert loss == pytest.approx(0.2 * expected("wavebound", 2, HOLES)[0] + 0.8 * spectral, 1e-5)
    assert not gradient[~HOLES].any()


def test_the_averaged_network_copies_during_warm_up_and_then_trails():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    bound = WaveBound(model, decay=0.75, warmup_steps=2, epsilon=0.5)
    x, y = torch.eye(3), torch.ones(3, 3)
    for value, average in [(1, 1), (2, 2), (6, 3), (7, 4)]:
        plain = nn.functional.mse_loss(model(x), y)
        assert torch.allclose(bound.loss(x, target=y), plain) == (bound.steps < 2)
        nn.init.constant_(model[0].bias, value)
        bound.update()
        assert bound.averaged[0].bias.tolist() == [average] * 3
        assert torch.equal(bound.averaged[1].running_mean, model[1].running_mean)


def test_batch_norm_is_estimated_anew_as_a_plain_mean():
    bound = WaveBound(nn.BatchNorm1d(1, momentum=0.1)).eval()
    bound.refresh_batch_norm([(torch.tensor([[0.0], [value]]),) for value in (2, 4, 12)])
    assert bound.averaged.running_mean.item() == pytest.approx(3)
    assert (bound.averaged.momentum, bound.averaged.training) == (0.1, False)


def test_a_module_that_owns_its_bound_saves_and_restores_it():
    class Owner(nn.Linear):
        def __init__(self):
            super().__init__(2, 2)
            self.bound = WaveBound(self, warmup_steps=0)

    first, second = Owner(), Owner()
    first.bound.loss(torch.eye(2), target=torch.ones(2, 2)).backward()
    first.bound.update()
    second.load_state_dict(first.state_dict())
    assert second.bound.steps == 1
    assert torch.equal(second.bound.averaged.weight, first.bound.averaged.weight)


def test_a_target_of_another_shape_is_not_broadcast():
    with pytest.raises(ValueError, match=r"\[4, 2\], got \[4, 1\]"):
        WaveBound(nn.Linear(2, 2)).loss(torch.ones(4, 2), target=torch.ones(4, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize(("clip", "scaled"), [(0, False), (0.1, False), (0.1, True)])
def test_adam_matches_torchs(clip, scaled, dtype):
    ours = nn.Linear(5, 3, dtype=dtype)
    theirs = copy.deepcopy(ours)
    adam = Adam(ours.parameters(), clip=clip, scaled=scaled)
    adam.lr.fill_(0.01)
    optimizer = torch.optim.Adam(theirs.parameters(), lr=0.01)
    for x in torch.tensor(RNG.normal(size=(8, 4, 5)) * np.arange(1, 9)[:, None, None]).to(dtype):
        adam.minimize(ours(x).abs().square().mean())
        optimizer.zero_grad()
        theirs(x).abs().square().mean().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), clip or torch.inf)
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("scaled", [False, True])
def test_an_update_that_is_not_finite_is_never_applied(scaled):
    weight = nn.Parameter(torch.zeros(2))
    adam = Adam([weight], clip=0, scaled=scaled)
    adam.lr.fill_(1)
    scale = adam.scale.item()
    # A finite loss with an infinite gradient is an overflow where the loss is scaled.
    assert adam.minimize(weight.sqrt().sum()) == (not scaled)
    assert adam.scale == (scale / 2 if scaled else 1)
    assert adam.minimize(weight.sum() + torch.nan)
    assert not (weight.any() or adam.count or adam.means[0].any())
