import json

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pytest import approx

from tests.spectrum.helpers import noise, tone, two_tones, windows
from tsbias import InputError
from tsbias.spectrum import Calibration, analyze, fit_calibration, fit_ridge
from tsbias.training.spectral_losses import amse, fredf_term


@pytest.mark.parametrize(("seq_len", "pred_len", "channels"), [(12, 5, 3), (1, 1, 1), (4, 9, 70)])
@pytest.mark.parametrize("level_free", [False, True])
def test_ridge_equals_the_fit_on_explicit_windows(seq_len, pred_len, channels, level_free):
    values = two_tones(400)[:, None] + noise(400, channels)
    values[150:160] = np.nan
    values[280:] += 50 * level_free
    train, validation = np.r_[3:90, 95, 97:120, 160:250], np.arange(300, 350)
    ridge = fit_ridge(
        values, train, validation, seq_len=seq_len, pred_len=pred_len, follow_level=level_free
    )

    every = windows(values, seq_len + pred_len)
    x, y = np.hsplit(every[train].swapaxes(1, 2).reshape(-1, seq_len + pred_len), [seq_len])
    if level_free:
        x, y = (side - x.mean(1, keepdims=True) for side in (x, y))
    gram = x.T @ x + ridge.penalty * len(x) * np.eye(seq_len)
    expected = np.linalg.solve(gram, x.T @ (y - x.mean(1, keepdims=True))) + 1 / seq_len
    assert_allclose(ridge.weights, expected, atol=1e-9)
    past, future = np.split(every[validation], [seq_len], 1)
    assert ridge.validation_mse == approx(np.mean((ridge.weights.T @ past - future) ** 2))


def test_ridge_does_not_follow_a_level_that_falls_back():
    values = noise(2000, 1)
    ridge = fit_ridge(
        values, range(1500), range(1500, 1990), seq_len=2, pred_len=4, follow_level=True
    )
    assert abs(ridge.weights).max() < 0.1


def test_ridge_is_shrunk_on_noise_and_exact_on_tones():
    def fitted(series):
        return fit_ridge(
            series[:, None], np.arange(150), np.arange(300, 900), seq_len=48, pred_len=8
        )

    assert fitted(noise(1000)).validation_mse < 1.1
    assert fitted(two_tones(1000)).validation_mse < 1e-8


def test_ridge_ignores_rows_after_the_validation_windows():
    values = noise(300, 2)
    spoilt = np.vstack([values, [[1e12, 1e12]]])
    fits = [
        fit_ridge(v, range(100), range(150, 280), seq_len=8, pred_len=4) for v in (values, spoilt)
    ]
    assert (fits[0].weights == fits[1].weights).all()


def test_calibration_undoes_damping_and_lag_and_keeps_the_level():
    true = windows(tone(24) + tone(6))
    pred = windows(0.5 * tone(24, phase=-0.8) + 2 * tone(6) + 3)
    fitted = fit_calibration(analyze(pred, true).sums)
    stored = Calibration.from_json(json.loads(json.dumps(fitted.to_json())))
    assert_allclose(stored.apply(pred), true + 3, atol=1e-9)
    assert stored.apply(np.float32(pred[..., None])).dtype == np.float32
    with pytest.raises(InputError, match="horizon 96"):
        stored.apply(pred[:, :50])


def test_calibration_shrinks_gains_that_are_chance():
    shrunk, unshrunk = [], []
    for seed in range(20):
        signal = noise(12, 48, seed=seed)
        found = analyze(signal, signal + 2 * noise(12, 48, seed=seed + 100))
        shrunk.append(fit_calibration(found.sums).gains[1] - 1)
        unshrunk.append(found.raw.cross[1:3].sum().conj() / found.raw.forecast[1:3].sum() - 1)
    assert np.linalg.norm(shrunk) < 0.75 * np.linalg.norm(unshrunk)


def test_a_channel_that_hardly_moves_cannot_make_calibration_raise_the_mse():
    true = np.stack([windows(tone(24)), 1e-3 * windows(tone(24, phase=1))], -1)
    pred = true * [0.95, 4]
    calibrated = fit_calibration(analyze(pred, true).sums).apply(pred)
    assert np.mean((calibrated - true) ** 2) <= 1.000001 * np.mean((pred - true) ** 2)


def test_calibration_leaves_a_flat_forecast_alone():
    true = noise(20, 24)
    assert (fit_calibration(analyze(np.ones_like(true), true).sums).gains == 1).all()


def test_fredf_of_an_impulse_is_its_size():
    error = torch.zeros(2, 9, 3)
    error[:, 4] = -2.5
    assert fredf_term(error + 1, torch.ones(2, 9, 3)).item() == approx(2.5)


@pytest.mark.parametrize("horizon", [1, 23, 24])
def test_amse_follows_its_formula(horizon):
    true = noise(64, horizon, 3)
    pred = 0.7 * true + 0.5 * noise(64, horizon, 3, seed=1)
    x, y = (np.fft.fft(side, axis=1) / horizon for side in (pred, true))
    px, py, s = (part.mean(0) for part in (abs(x) ** 2, abs(y) ** 2, (x * y.conj()).real))
    per_bin = (px**0.5 - py**0.5) ** 2 + 2 * np.maximum(px, py) * (1 - s / (px * py) ** 0.5)
    assert amse(torch.tensor(pred), torch.tensor(true)).item() == approx(
        per_bin.sum(0).mean(), 0.01
    )


def test_amse_is_least_at_the_true_energy_where_mse_is_least_at_half():
    signal = torch.tensor(noise(2000, 16, 1))
    true = signal + torch.tensor(noise(2000, 16, 1, seed=1))
    gain = min(np.arange(0.5, 2, 0.02), key=lambda gain: amse(gain * signal, true))
    assert gain**2 / 2 == approx(1, abs=0.1)


@pytest.mark.parametrize("loss", [amse, fredf_term])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_losses_have_moderate_gradients_where_flat_or_perfect(loss, dtype):
    true = torch.tensor(noise(8, 15, 2)).to(dtype)
    for start, target in ((0 * true, true), (true, true), (0 * true, 0 * true), (true, 0 * true)):
        pred = start.clone().requires_grad_()
        value = loss(pred, target)
        value.backward()
        assert (value.item() < 1e-6) == start.equal(target)
        assert pred.grad.norm() < 15 * (2 * true / true.numel()).norm()
