import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsbias.cli.options import given as typed
from tsbias.cli.train import command
from tsbias.config import SettingError, resolve
from tsbias.config.run import PRESETS, to_flags
from tsbias.errors import InputError


def test_presets_hold_the_papers_settings():
    benchmark = resolve(data="etth1", preset="benchmark")
    assert (benchmark.d_model, benchmark.d_ff, benchmark.n_heads) == (512, 2048, 8)
    assert (benchmark.seq_len, benchmark.start_len, benchmark.pred_len) == (96, 48, 96)
    assert (benchmark.lr, benchmark.schedule, benchmark.epochs) == (1e-4, "halve", 10)
    assert (benchmark.batch_size, benchmark.patience, benchmark.factor) == (32, 3, 3)
    paper = resolve(data="lpf", preset="spectral-bias")
    assert (paper.seq_len, paper.start_len, paper.pred_len) == (256, 128, 384)
    assert (paper.d_model, paper.factor, paper.modes, paper.moving_avg) == (512, 1, 64, (24,))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_never_sets_the_variant(preset):
    assert resolve(preset=preset).variant == "paper"


def test_data_beats_the_preset_and_the_user_beats_both():
    assert resolve(data="ili", preset="spectral-bias").seq_len == 36
    assert resolve(data="ili").start_len == 18
    assert resolve(data="ili", preset="spectral-bias", seq_len=50).seq_len == 50


@pytest.mark.parametrize("preset", PRESETS)
def test_windows_are_normalised_by_default_only_for_the_users_own_file(preset):
    assert resolve(data="ETTh1.csv", preset=preset).window_norm
    assert not resolve(data="etth1", preset=preset).window_norm
    assert not resolve(data="epf", preset=preset).window_norm


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        ("epsilon", {"epsilon": 0.1}),
        ("epsilon", {"epsilon": 0.1, "regularizer": "ema"}),
        ("flood_level", {"flood_level": 0.1, "regularizer": "wavebound"}),
        ("ema_decay", {"ema_decay": 0.9, "regularizer": "flooding"}),
        ("fredf_alpha", {"fredf_alpha": 0.5}),
        ("lr", {"lr": 0.1, "model": "repeat"}),
        ("calendar", {"calendar": True, "model": "mine:factory", "data": "etth1"}),
        ("d_model", {"d_model": 16, "model": "mine:factory"}),
        ("regularizer", {"regularizer": "wavebound", "loss": "amse"}),
        ("regularizer", {"regularizer": "flooding", "loss": "fredf", "fredf_alpha": 1}),
        ("device", {"device": "gpu"}),
        ("device", {"device": "cuda:x"}),
        ("lr", {"lr": "nan"}),
        ("preset", {"preset": "fast"}),
    ],
)
def test_a_setting_that_is_wrong_or_idle_is_refused_by_name(name, chosen):
    with pytest.raises(SettingError) as refusal:
        resolve(**chosen)
    assert refusal.value.name == name


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'pred_len'"):
        resolve(predlen=3)


def test_flags_leave_out_what_is_implied():
    assert to_flags(resolve(data="ili", seq_len=36, lr=0.5)) == ["ili", "--lr", "0.5"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.fixed_dictionaries(
        {"data": st.sampled_from(["ili", "epf", "my data.csv"])},
        optional={
            "preset": st.sampled_from(list(PRESETS)),
            "model": st.sampled_from(["autoformer", "fedformer"]),
            "window_norm": st.booleans(),
            "lr": st.floats(0, 1),
            "epochs": st.integers(1, 20),
            "seq_len": st.integers(2, 500),
            "d_model": st.sampled_from([8, 64, 512]),
            "moving_avg": st.lists(st.integers(1, 30), min_size=1, max_size=3),
            "regularizer": st.sampled_from(["none", "wavebound"]),
        },
    )
)
def test_flags_reproduce_a_config(chosen):
    config = resolve(**chosen)
    flags = command.make_context("train", to_flags(config)).params
    for name in ("out", "tui", "as_json"):
        del flags[name]
    assert resolve(**typed(flags)) == config
