"""Forecasts whose figures have a closed form."""

import numpy as np
import pytest
from pytest import approx

from tests.spectrum.helpers import HORIZON, noise, tone, two_tones, windows
from tsbias.spectrum import Status, analyze

TRUE = windows(two_tones())
WHITE = windows(noise(6000))


def statuses(findings):
    return {finding.status for finding in findings} - {Status.TOO_LITTLE}


def test_perfect():
    found = analyze(TRUE, TRUE, step="1h")
    assert found.mse == 0
    assert [peak.label for peak in found.peaks] == ["24 h", "8 h"]
    assert [peak.share for peak in found.peaks] == approx([0.8, 0.2])
    assert found.energy_ratio[[4, 12]] == approx(1)
    assert found.coherence[[4, 12]] == approx(1)
    assert np.isnan(np.delete(found.energy_ratio, [4, 12])).all()
    assert statuses(found.bands) == {Status.LEARNT}
    assert found.verdict == ["The forecast matches the truth."]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_mean_only(dtype):
    true = WHITE.astype(dtype)
    found = analyze(np.broadcast_to(true.mean(1, keepdims=True), true.shape), true)
    assert found.energy_ratio[1:] == approx(0, abs=1e-10)
    assert (found.coherence[1:] == 0).all()
    assert found.shares == approx((0, 1, 0), abs=1e-6)
    assert statuses(found.bands) == {Status.DAMPED}
    assert "flat and has no skill" in found.verdict[0]


def test_half_amplitude():
    found = analyze(TRUE / 2, TRUE)
    for peak in found.peaks:
        assert (peak.energy_ratio, peak.amplitude_ratio, peak.coherence) == approx((0.25, 0.5, 1))
    assert found.split == approx((0, 0, 0.25 * 0.625))
    assert statuses(found.bands) == {Status.OVER_SMOOTHED}
    assert "over-smoothed" in found.verdict[0]
    assert "2 times" in found.verdict[0]


def test_truth_plus_noise():
    found = analyze(WHITE + noise(*WHITE.shape, seed=1), WHITE)
    assert found.overall.energy_ratio == approx(2, abs=0.05)
    assert found.overall.coherence == approx(0.5**0.5, abs=0.02)
    assert found.shares.miscalibrated == approx(0.5, abs=0.02)
    assert statuses(found.bands) == {Status.INVENTING}
    assert "inventing energy" in found.verdict[0]


@pytest.mark.parametrize("series", [two_tones(), noise(3000), noise(3000).cumsum()])
@pytest.mark.parametrize(("lag", "word"), [(3, "late"), (-3, "early")])
def test_three_steps_off(series, lag, word):
    found = analyze(windows(np.roll(series, lag)[3:-3]), windows(series[3:-3]))
    assert found.overall.energy_ratio == approx(1, abs=0.03)
    assert found.overall.lag == approx(lag, abs=0.15)
    assert found.channels[0].lag == approx(lag, abs=0.15)
    assert statuses(found.bands) - {Status.LEARNT} == {Status(word)}
    assert f"{word} by 3.0 steps" in found.verdict[0]


def test_a_late_tone_has_the_cosine_of_its_phase_as_coherence():
    found = analyze(windows(tone(24)[:-3]), windows(tone(24)[3:]))
    assert (found.energy_ratio[4], found.coherence[4], found.lag[4]) == approx((1, 0.5**0.5, 3))


def test_the_best_forecast_of_signal_plus_noise_needs_no_fix():
    found = analyze(WHITE, WHITE + windows(noise(6000, seed=1)))
    assert found.overall.energy_ratio == approx(0.5, abs=0.03)
    assert found.overall.amplitude_ratio == approx(found.overall.coherence, abs=0.02)
    assert found.shares.miscalibrated < 0.01
    assert statuses(found.bands) == {Status.DAMPED}
    assert "as far as its skill warrants" in found.verdict[0]
    assert "nothing to fix" in found.verdict[-1]


@pytest.mark.parametrize(("period", "size"), [(3, 0.7), (3, 0.06), (6, 0.1)])
def test_a_tone_that_is_not_in_the_truth(period, size):
    found = analyze(windows(two_tones() + size * tone(period)), TRUE, step="1h")
    assert np.isnan(found.energy_ratio[HORIZON // period])
    assert found.error[HORIZON // period] == approx(size**2 / 2)
    assert found.split.miscalibrated + found.split.not_captured == approx(size**2 / 2)
    assert statuses(found.peaks) == {Status.LEARNT}
    assert "inventing energy" in found.verdict[0]
    assert f"a peak at {period} h that the truth lacks" in found.verdict[0]


def test_tones_between_bins_are_measured_exactly():
    low, high = tone(4 * np.pi), tone(np.pi)
    pred, true = windows(0.5 * low + 2 * high + 3, 384), windows(low + high, 384)
    known = analyze(pred, true, tones=[1 / np.pi, 1 / (4 * np.pi)])
    assert [peak.energy_ratio for peak in known.peaks] == approx([0.25, 4])
    assert [peak.relative_error for peak in known.peaks] == approx([0.25, 1])
    assert [peak.share for peak in known.peaks] == approx([0.5, 0.5], abs=1e-3)
    assert [peak.status for peak in known.peaks] == [Status.OVER_SMOOTHED, Status.INVENTING]
    unknown = analyze(pred, true)
    assert [peak.period for peak in unknown.peaks] == approx([4 * np.pi, np.pi], rel=1e-3)
    assert [peak.energy_ratio for peak in unknown.peaks] == approx([0.25, 4], rel=1e-3)


def test_a_line_through_a_random_walk_has_no_skill_at_high_frequencies():
    true = windows(noise(8000).cumsum())
    basis = np.vander(np.arange(HORIZON), 2)
    found = analyze(true @ basis @ np.linalg.pinv(basis), true)
    assert found.coherence[24:].mean() > 0.4  # all of it leakage
    for band in found.bands[-3:]:
        assert band.energy_ratio < 0.003
        assert abs(band.coherence) < 0.05
        assert band.status is Status.DAMPED
    assert found.peaks == []
    assert any("no skill at periods of 2–" in sentence for sentence in found.verdict)


def test_a_steady_offset_is_all_level():
    found = analyze(WHITE - 0.5, WHITE)
    assert found.split == approx((0.25, 0, 0))
    assert "level is too low by 0.5 true deviations" in found.verdict[0]


def test_one_window_gets_figures_but_no_claims():
    found = analyze(TRUE[:1] / 2, TRUE[:1])
    assert found.overall.amplitude_ratio == approx(0.5)
    assert statuses(found.bands) == {Status.UNSURE}
    assert "over-smoothed" not in str(found)
    assert "no intervals" in str(found)


def test_a_gap_within_chance_is_not_a_fault():
    faults = 0
    for seed in range(60):
        signal, rest = noise(2, 400, seed=seed)
        found = analyze(windows(signal), windows(signal + rest))
        faults += sum(b.status in (Status.INVENTING, Status.OVER_SMOOTHED) for b in found.bands)
    assert faults <= 0.07 * 60 * len(found.bands)


def test_intervals_cover_the_truth_although_windows_overlap():
    covered = []
    for seed in range(150):
        signal, rest = noise(2, 480, seed=seed)
        found = analyze(windows(signal, 24), windows(signal + rest, 24))
        coherence = found.overall.intervals["coherence"]
        mse = found.mse_interval
        covered.append((coherence.low < 0.5**0.5 < coherence.high, mse.low < 1 < mse.high))
    assert np.mean(covered, 0) == approx(0.95, abs=0.04)


def test_a_forecast_that_fades_is_not_early():
    true = windows(tone(4 * np.pi) + tone(np.pi), 384)
    found = analyze(true * (np.arange(384) < 110), true)
    assert not statuses(found.bands + found.peaks) & {Status.EARLY, Status.LATE}


def test_a_long_lag_is_found():
    series = noise(3000)
    assert "late by 12.0 steps" in analyze(windows(series[:-12]), windows(series[12:])).verdict[0]
