import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.spectrum.helpers import noise, tone
from tsbias.spectrum import period_label, series_spectrum
from tsbias.spectrum.periods import octave_bands, range_label

HOUR, DAY = 3600, 86400


@pytest.mark.parametrize(
    ("period", "step", "label"),
    [
        (24, HOUR, "24 h"),
        (168, HOUR, "7 d"),
        (2, 900, "30 min"),
        (52, 7 * DAY, "1 y"),
        (12, 365.25 / 12 * DAY, "12 mo"),
        (20, 0.001, "20 ms"),
        (4 * np.pi, None, "12.6 steps"),
        (1234.5678, None, "1235 steps"),
        (np.inf, HOUR, "level"),
    ],
)
def test_labels(period, step, label):
    assert period_label(period, step) == label


def test_ranges_name_a_shared_unit_once():
    assert [range_label(12, top, HOUR) for top in (12, 24, 96)] == ["12 h", "12–24 h", "12 h–4 d"]


def test_bands_hold_each_bin_but_the_level_once():
    for horizon in range(1, 800):
        bins = [k for band in octave_bands(horizon) for k in range(band.start, band.stop)]
        assert bins == list(range(1, horizon // 2 + 1))


def test_main_periods_survive_noise_a_trend_and_holes():
    series = 2 * tone(168, 9000) + tone(24, 9000) + noise(9000) + np.arange(9000) / 2000 + 1e9
    series[::97] = np.nan
    found = series_spectrum(series, HOUR)
    assert [peak.period for peak in found.peaks] == approx([168, 24])
    assert found.peaks[0].share / found.peaks[1].share == approx(4, rel=0.1)
    assert [found.main_period(longest) for longest in (336, 96, 12)] == [168, 24, None]


def test_the_main_period_is_the_whole_cycle_and_not_its_strongest_harmonic():
    shop = np.tile([1, 0.95, 1, 1.05, 1.3, 1.7, 0], 150) + 0.05 * noise(1050)
    hour = np.arange(96 * 60) % 96 / 4
    meter = 1.2 * np.exp(-((hour - 19) ** 2) / 3) + 0.7 * np.exp(-((hour - 7.5) ** 2) / 1.5)
    for series, step, period in ((shop, DAY, 7), (meter, 900, 96)):
        found = series_spectrum(series, step)
        assert found.peaks[0].period <= period / 2
        assert found.main_period(400) == period
    # Half a day after, a daily cycle is upside down, however well its harmonic repeats.
    assert series_spectrum(tone(144) + 0.3 * tone(72)).main_period(96) is None


@pytest.mark.parametrize("rows", [1, 2, 5, 100, 1000, 20_000])
def test_series_without_a_period_have_no_peak(rows):
    for series in (np.ones(rows), np.arange(rows), noise(rows), noise(rows, 3).cumsum(0)):
        assert series_spectrum(series).peaks == []


def test_the_benchmarks_main_periods(data_dir):
    def labels(name, step):
        values = pd.read_csv(data_dir / name, index_col=0).to_numpy(float)
        return [period_label(peak.period, step) for peak in series_spectrum(values, step).peaks]

    assert labels("ETTh1.csv", HOUR)[:2] == ["24 h", "12 h"]
    assert labels("national_illness.csv", 7 * DAY)[0] == "1 y"
    assert labels("messy/example_wp_log_peyton_manning.csv", DAY)[0] == "1 y"
    assert labels("exchange_rate.csv", DAY) == []


def test_side_peaks_of_a_cycle_that_varies_are_not_periods():
    series = (1 + tone(365, 3000)) * tone(7, 3000) + 0.3 * noise(3000)
    assert [peak.period for peak in series_spectrum(series, DAY).peaks] == approx([7])
