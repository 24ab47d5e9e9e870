import numpy as np
from pytest import approx

from tests.spectrum.helpers import noise, sums_of, tone, windows
from tsbias.spectrum import History, analyze, verdict

DAILY, FAST = windows(tone(24, 1200)), windows(tone(6, 1200))
TRUE = DAILY + FAST + 0.1 * windows(noise(1200))


def diagnose(pred, true=TRUE, **options):
    return analyze(pred, true, step="1h", **options)


def follow(gains, **options):
    history = History(3600)
    for index, (daily, fast) in enumerate(gains):
        history.add(10 * index, diagnose(daily * DAILY + fast * FAST, **options).sums.compact())
    return history


def test_the_largest_cause_comes_first():
    assert "over-smoothed" in verdict(diagnose(0.3 * DAILY + 1.3 * FAST))[0]
    first, second, *_ = verdict(diagnose(0.7 * DAILY + 1.7 * FAST))
    assert ("inventing" in first, "over-smoothed" in second) == (True, True)


def test_ridge_tells_the_unlearnt_from_the_unpredictable():
    good = diagnose(DAILY + FAST)
    assert "predictable but not learnt" in verdict(diagnose(DAILY), {"ridge": good})[0]
    assert "may be unpredictable" in verdict(good, {"ridge": good})[0]


def test_comparisons_are_paired_and_claim_only_clear_differences():
    jitter = 0.3 * windows(noise(1200, 2, seed=3))
    model = diagnose(DAILY + FAST + jitter[..., 0])
    references = {
        "ridge": diagnose(DAILY + FAST),
        "twin": diagnose(DAILY + FAST + jitter[..., 1]),
        "repeat": diagnose(0 * TRUE),
        "calibrated": diagnose(DAILY + FAST + 0.99 * jitter[..., 0]),
    }
    *_, comparison, calibration = verdict(model, references)
    for clause in ("worse than ridge", "not clearly different from twin", "better than repeat"):
        assert clause in comparison
    assert "lowers it" in calibration


def test_a_peak_is_learnt_from_the_probe_after_which_it_stays_so():
    gains = [(0, 0), (0.9, 0.2), (0.3, 0.6), (0.8, 0.9), (1, 1)]
    for history in (follow(gains), follow(gains, tones=[1 / 6, 1 / 24])):
        daily, fast = history.tracks
        assert daily.energy_ratio == approx([gain**2 for gain, _ in gains], abs=0.02)
        assert (daily.learnt_at, fast.learnt_at) == (30, 20)
        assert history.heat.relative_error[:, 16] == approx([1, 0.64, 0.16, 0.01, 0], abs=0.02)
        assert "6 h at step 20, then 24 h at step 30" in verdict(diagnose(DAILY), None, history)[-1]
        earlier = verdict(diagnose(DAILY), None, history.until(2))[-1]
        assert "24 h at step 10. Not learnt by step 10: 6 h (relative error 0.64)" in earlier


def test_a_probe_that_shows_no_peak_follows_the_series_main_period():
    true = windows(noise(1200))[:20] + 0.5 * DAILY[:20]
    probe = diagnose(true / 2, true)
    assert not probe.peaks
    history = History(3600, main_period=24)
    history.add(0, probe.sums)
    (track,) = history.tracks
    assert (track.label, round(track.energy_ratio[0], 6)) == ("24 h", 0.25)


def test_a_diverged_probe_is_not_learnt():
    history = follow([(1, 1)])
    history.add(10, sums_of(np.nan * TRUE[..., None], TRUE[..., None]))
    assert [track.learnt_at for track in history.tracks] == [None, None]
    assert History().tracks == []


def test_ridge_without_skill_proves_nothing_predictable():
    true = windows(noise(1200))
    text = verdict(
        diagnose(0.5 * noise(*true.shape, seed=1), true), {"ridge": diagnose(0 * true, true)}
    )
    assert "Damping it would remove about 20%" in text[0]


def test_without_intervals_a_gap_is_neither_claimed_nor_denied():
    true, good = TRUE[:9], (DAILY + FAST)[:9]
    references = {"ridge": good, "repeat": 0 * true, "calibrated": good + 2}
    text = verdict(
        diagnose(good + 0.5, true), {n: diagnose(p, true) for n, p in references.items()}
    )
    assert "less there, but the windows are too few to be sure" in text[0]
    assert "above that of ridge" in text[-2] and "below that of repeat" in text[-2]
    assert "changes it to" in text[-1]


def test_a_channel_that_holds_most_of_the_error_is_named():
    flag = windows(noise(1200, seed=5))
    true = np.stack([TRUE, 1e3 * flag, TRUE], -1)
    pred = np.stack([DAILY + FAST, 0 * flag, DAILY + FAST], -1)
    names = ["units", "promo", "revenue"]
    text = str(diagnose(pred, true, names=names))
    assert "one channel, promo," in text and "its relative error is 1, " in text
    assert "one channel" not in str(diagnose(0 * true, true, names=names))
