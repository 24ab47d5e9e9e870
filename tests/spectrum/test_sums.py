import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

from tests.spectrum.helpers import noise, sums_of, two_tones, windows
from tsbias import InputError
from tsbias.spectrum import Diagnosis, SpectralAccumulator, SpectralSums, analyze

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)
shapes = st.tuples(st.integers(1, 20), st.integers(1, 40), st.sampled_from([1, 2, 5, 17]))


def forecasts(shape, seed=0):
    true = noise(*shape, seed=seed).cumsum(1)
    return 0.6 * np.roll(true, 1, 1) + noise(*shape, seed=seed + 1) + 0.3, true


def figures(found):
    per_bin = [found.energy_ratio, found.coherence, found.tapered.coherence, found.shares]
    per_band = [[b.amplitude_ratio, *b.intervals["coherence"]] for b in found.bands]
    return np.concatenate([*per_bin, *per_band])


@seeded
@given(shapes, st.integers(0, 99), st.booleans())
def test_the_parts_add_up_to_the_mse(shape, seed, holes):
    pred, true = forecasts(shape, seed)
    observed = noise(*shape, seed=seed + 2) < (0.5 if holes else 99)
    observed[0, 0, 0] = True
    miss = np.ma.masked_array(pred - true, ~observed)
    found = Diagnosis(sums_of(pred, true, observed))
    for total in (found.error, found.split, found.sums.block_error):
        assert sum(total) == approx((miss**2).mean(), rel=1e-12)
    assert min(found.split) >= 0
    assert found.mae == approx(abs(miss).mean())
    assert_allclose(found.step_error, (miss**2).mean((0, 2)).filled(np.nan))
    for channel, mse in zip(found.channels, (miss**2).mean((0, 1)).filled(0), strict=True):
        assert sum(channel.split) == approx(mse)
    assert found.verdict


@seeded
@given(shapes.filter(lambda shape: shape[1] > 1), st.integers(0, 99))
def test_figures_match_the_plain_formulas(shape, seed):
    pred, true = forecasts(shape, seed)
    found = analyze(pred, true)
    x, y = ((side - true.mean((0, 1))) / true.std((0, 1)) for side in (pred, true))
    hann = np.hanning(shape[1] + 1)[:-1, None]
    tapered = [(side - side.mean(1, keepdims=True)) * hann for side in (x, y)]
    for moments, sides in ((found.raw, (x, y)), (found.tapered, tapered)):
        fx, fy = (np.fft.rfft(side, axis=1) for side in sides)
        px, py, s = (part.mean((0, 2)) for part in (abs(fx) ** 2, abs(fy) ** 2, fx * fy.conj()))
        known = py > 1e-4 * py[1:].sum()
        px, py, s = px[known], py[known], s[known]
        assert_allclose(moments.energy_ratio[known], px / py)
        assert_allclose(moments.coherence[known], s.real / np.sqrt(px * py), atol=1e-9)
        assert_allclose(np.exp(1j * moments.phase[known]), s / abs(s), atol=1e-9)
        gap = (moments.amplitude_ratio - moments.coherence)[known]
        assert_allclose(moments.miscalibrated[known] / moments.truth[known], gap**2, atol=1e-9)


@seeded
@given(shapes, st.integers(1, 9), st.integers(1, 50))
def test_batching_changes_nothing(shape, batch, stride):
    pred, true = forecasts(shape)
    whole, parts = (Diagnosis(sums_of(pred, true, batch=b, stride=stride)) for b in (None, batch))
    assert_allclose(figures(parts), figures(whole), atol=1e-9)
    assert parts.verdict == whole.verdict


@seeded
@given(st.integers(0, 99), st.integers(-30, 30), st.sampled_from([0, 1e3, -1e9]))
def test_units_and_offsets_change_no_ratio_or_verdict(seed, power, offset):
    pred, true = forecasts((30, 25, 3), seed)
    scale, shift = np.array([1, 10.0**power, 3]), np.array([offset, offset, 0])
    plain, moved = analyze(pred, true), analyze((pred + shift) * scale, (true + shift) * scale)
    assert_allclose(figures(moved), figures(plain), atol=1e-6)
    assert moved.verdict == plain.verdict


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_single_precision_holds_in_any_units(scale):
    pred, true = forecasts((30, 24, 20))
    single = analyze(*((side * scale).astype(np.float32) for side in (pred, true)))
    assert_allclose(figures(single), figures(analyze(pred, true)), atol=1e-4)


def test_a_tiny_error_is_not_lost_beside_a_large_signal():
    true = windows(two_tones()).astype(np.float32)
    pred = true + 1e-5 * noise(*true.shape).astype(np.float32)
    assert analyze(pred, true).mse == approx(np.mean((pred.astype(float) - true) ** 2), rel=1e-5)


def test_wide_batches_agree_with_their_channels_alone():
    pred, true = forecasts((20, 400, 130))
    wide = analyze(pred, true)
    for index in (0, 64, 129):
        alone = analyze(pred[..., index], true[..., index])
        assert_allclose(wide.channels[index].tapered.values, alone.channels[0].tapered.values)
    assert_allclose(wide.step_error, ((pred - true) ** 2).mean((0, 2)))


def test_masked_values_are_never_looked_at():
    true = noise(40, 24, 2)
    observed = noise(40, 24, 2, seed=1) < 1
    observed[0] = False
    found = Diagnosis(
        sums_of(np.where(observed, true / 2, np.inf), np.where(observed, true, 1e9), observed)
    )
    assert found.amplitude_ratio[1:] == approx(0.5)
    assert found.coherence[1:] == approx(1)
    assert found.sums.scored == observed.sum()


def test_a_forecast_that_is_not_finite_gives_nan_and_says_so():
    pred, true = forecasts((40, 24, 2))
    pred[3, 3, 1] = np.nan
    found = Diagnosis(sums_of(pred, true, stride=24))
    assert np.isnan([found.mse, found.bands[0].coherence]).all()
    assert "not finite" in found.verdict[0]


def test_sums_survive_a_file_and_probes_are_small():
    pred, true = forecasts((8, 720, 100))
    sums = sums_of(pred, true, tones=[0.1], stride=400)
    file = io.BytesIO()
    np.savez(file, **sums.compact().to_arrays("probe."))
    assert file.tell() < 200_000
    file.seek(0)
    stored = Diagnosis(SpectralSums.from_arrays(np.load(file), "probe."))
    assert_allclose(figures(stored), figures(Diagnosis(sums)), atol=1e-4)
    assert stored.peaks[0].energy_ratio == approx(Diagnosis(sums).peaks[0].energy_ratio)
    assert (stored.sums.channels, len(stored.channels)) == (100, 8)
    with pytest.raises(InputError, match="newer"):
        SpectralSums.from_arrays(sums.to_arrays() | {"format": np.array(99)})


def test_memory_does_not_grow_with_the_windows():
    pred, true = forecasts((50, 24, 10))

    def peak(batches):
        tracemalloc.start()
        sums = SpectralAccumulator(windows=50 * batches, horizon=24, channels=10, stride=24)
        for _ in range(batches):
            sums.add(pred, true)
        sums.result()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(200) < 1.2 * peak(40)


def test_batches_must_be_as_announced():
    sums = SpectralAccumulator(windows=3, horizon=4, channels=2)
    with pytest.raises(InputError, match=r"\(2, 4, 2\), got \(2, 4, 1\)"):
        sums.add(noise(2, 4, 1), noise(2, 4, 2))
    with pytest.raises(InputError, match="3 windows, got 4"):
        sums.add(noise(4, 4, 2), noise(4, 4, 2))
    with pytest.raises(InputError, match="3 windows, got 0"):
        sums.result()


def test_the_stored_names_and_shapes_never_change():
    stored = sums_of(*forecasts((3, 10, 2)), tones=[0.2], stride=10).to_arrays()
    first_release = {
        **dict.fromkeys(("format", "horizon", "windows", "channels", "scored", "mae"), ()),
        **dict.fromkeys(("raw", "tapered"), (4, 3, 6)),
        **dict.fromkeys(("level_bias", "block_error"), (3,)),
        **dict.fromkeys(("channel_raw", "channel_tapered"), (4, 6, 2)),
        "tones": (4, 3, 1),
        "tone_frequencies": (1,),
        "unscaled": (4, 6),
        "step_error": (10,),
        "channel_blocks": (4, 3, 2),
    }
    assert {name: stored[name].shape for name in first_release} == first_release
    assert Diagnosis(SpectralSums.from_arrays({n: stored[n] for n in first_release})).verdict
