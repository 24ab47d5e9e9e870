"""Generators and benchmarks."""

import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from tests.data.helpers import assert_holds, notes, read, saved, table
from tsbias.config import DataConfig, resolve
from tsbias.config.data import BENCHMARKS, Benchmark, kind_of
from tsbias.data import Scaler, benchmarks, is_at_hand, load_series, make_splits
from tsbias.errors import InputError, RunError


@pytest.mark.parametrize(("name", "low", "high"), [("lpf", 2, 1), ("hpf", 1, 2), ("EPF", 1, 1)])
def test_the_two_tones(name, low, high):
    series, x = load_series(DataConfig(data=name)), np.arange(4000)
    expected = low * np.sin(x / 2 + np.pi) + high * np.sin(2 * x - np.pi)
    np.testing.assert_allclose(series.values[:, 0], expected, atol=1e-11)
    np.testing.assert_allclose(series.tones, [0.25 / np.pi, 1 / np.pi])
    assert series.marks().shape == (4000, 0)


def test_a_generators_settings():
    config = DataConfig(tones="9,1", amplitudes="3,5", step=0.25, points=100, calendar=True)
    series, x = load_series(config), np.arange(100) / 4
    np.testing.assert_allclose(series.values[:, 0], -3 * np.sin(9 * x) - 5 * np.sin(x), atol=1e-12)
    assert series.marks(5).shape == (105, 4)


def test_noise_is_seeded():
    clean, one, again, other = (
        load_series(DataConfig(noise=noise, noise_seed=seed)).values
        for noise, seed in ((0, 0), (0.5, 0), (0.5, 0), (0.5, 1))
    )
    assert (one - clean).std() == pytest.approx(0.5, rel=0.05)
    assert (one == again).all()
    assert (one != other).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": "epf", "step": 2}, "--tones has 2, which aliases"),
        ({"data": "epf", "amplitudes": "1"}, "each of the 2 tones"),
        ({"data": "epf", "split": "0.7,0.3"}, "three shares"),
        ({"data": "epf", "noise_seed": 1}, "no effect without --noise"),
        ({"data": "epf", "target": "x"}, "no effect with the generator epf"),
        ({"data": "weather", "missing": "-9999"}, "no effect with the benchmark weather"),
        ({"data": "a.csv", "tones": "1"}, "no effect with the file a.csv; it is for a generator"),
    ],
)
def test_settings_that_are_wrong_or_idle(settings, message):
    with pytest.raises(InputError, match=message):
        resolve(**settings)


def test_names():
    assert list(map(kind_of, ["lpf", "ETTh1", "ETTh1.csv", "./weather"])) == [
        "generator", "benchmark", "file", "file",
    ]  # fmt: skip
    ili = resolve(data="ili")
    assert (ili.seq_len, ili.start_len, ili.pred_len) == (36, 18, 24)


def test_settings_and_generators_load_no_heavy_library():
    code = (
        "import sys, tsbias.config as c; assert 'numpy' not in sys.modules;"
        "import tsbias.data as d; d.load_series(c.DataConfig()).describe();"
        "assert not {'pandas', 'pyarrow', 'pooch', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "horizon", "scores"),
    [
        ("etth1", 96, (1.2944, 0.7132, 2785)),
        ("etth1", 336, (1.3299, 0.7460, 2545)),
        ("exchange", 96, (0.0811, 0.1964, 1422)),
        ("exchange", 336, (0.3057, 0.3978, 1182)),
    ],
)
def test_repeating_the_last_value_gives_the_published_scores(data_dir, name, horizon, scores):
    config = DataConfig(data=name)
    series = load_series(config)
    splits = make_splits(series, config, 96, horizon)
    scaled = Scaler.fit(series, splits.train_rows).transform(series.values)
    test = scaled[splits.test[:, None] + np.arange(96 + horizon)]
    error = test[:, 96:] - test[:, 95:96]
    assert (round(np.mean(error**2), 4), round(np.abs(error).mean(), 4), len(test)) == scores


def test_a_named_benchmark_keeps_its_faults(data_dir):
    series = load_series(DataConfig(data="weather"))
    assert series.values.shape == (52_696, 21)
    assert (series.values == -9999).sum() == 81
    assert series.observed.all()
    assert "-9999" in notes(series)
    assert len(read(data_dir / "weather.csv")) == 52_696 - 1 + 9


@pytest.mark.parametrize(
    ("name", "rows", "step", "filled"),
    [
        ("us_gasoline.csv", 1578, "1 week", 0),
        ("example_wp_log_peyton_manning.csv", 2964, "1 day", 59),
        ("machine_temperature_system_failure.csv", 22_683, "5 minutes", 0),
    ],
)
def test_files_as_they_are_published(data_dir, name, rows, step, filled):
    if not (data_dir / "messy" / name).exists():
        pytest.skip(f"TSBIAS_DATA does not hold messy/{name}")
    series = read(data_dir / "messy" / name)
    assert (len(series), str(series.step), (~series.observed).sum()) == (rows, step, filled)
    make_splits(series, DataConfig(), 96, 96)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file of a made-up benchmark `toy`, on a server of this test's own."""
    (tmp_path / "site").mkdir()
    path = saved(tmp_path / "site", table(), "toy.csv")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(BENCHMARKS, "toy", Benchmark("", "site/toy.csv", digest))
    monkeypatch.delenv("TSBIAS_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        monkeypatch.setattr(benchmarks, "SOURCE", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield path
        server.shutdown()


def test_a_benchmark_is_downloaded_once(published, capsys):
    assert not is_at_hand("toy")
    assert_holds(load_series(DataConfig(data="toy")), table())
    published.unlink()
    assert is_at_hand("toy")
    assert_holds(load_series(DataConfig(data="toy")), table())
    assert not capsys.readouterr().out


@pytest.mark.parametrize("fault", ["SHA256", "404"])
def test_a_failed_download_leaves_nothing(published, fault):
    published.unlink()
    if fault == "SHA256":
        saved(published.parent, table(50), published.name)
    with pytest.raises(RunError, match=rf"(?s){fault}.*TSBIAS_DATA"):
        load_series(DataConfig(data="toy"))
    assert not is_at_hand("toy")


def test_the_folder_comes_first_and_is_checked(published, tmp_path, monkeypatch):
    monkeypatch.setenv("TSBIAS_DATA", str(published.parent))
    assert_holds(load_series(DataConfig(data="toy")), table())
    assert not (tmp_path / "cache").exists()
    saved(published.parent, table(50), published.name)
    with pytest.raises(InputError, match="is not the published toy"):
        load_series(DataConfig(data="toy"))
