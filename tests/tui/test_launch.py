"""The form, its preview and its command."""

import shlex

import numpy as np
from textual.events import Key
from textual.widgets import Input, Select

from tests.tui.helpers import open_advanced, screen_text, sees, until
from tsbias.config import Config, resolve, settings_of
from tsbias.tui.app import Laboratory
from tsbias.tui.draft import Draft, command_line
from tsbias.tui.widgets import preview

ROOMY = (150, 40)


def test_a_draft_names_every_fault_and_drops_what_has_no_effect():
    draft = Draft.check(
        {"model": "informer", "modes": "8", "lr": "fast", "epochs": "0", "seed": "3"}
    )
    assert draft.errors.keys() == {"lr", "epochs"}
    assert draft.config == resolve(model="informer", seed=3)


def test_a_clash_with_a_default_is_a_fault():
    assert "does not divide 30" in Draft.check({"d_model": "30"}).errors["n_heads"]


def test_the_command_survives_the_shell():
    words = shlex.split(command_line(resolve(data="it's $(here).csv", target="a b")))
    assert words == ["tsbias", "train", "it's $(here).csv", "--target", "a b"]


async def test_the_form_follows_the_config(home):
    async with (app := Laboratory()).run_test(size=ROOMY) as pilot:
        await sees(app, "main periods 12.6 steps (50%), 3.14 steps (50%)")
        page = app.screen
        await open_advanced(page)
        assert {field.key for field in page.query("Field")} == {*settings_of(Config), "runs"}
        assert not page.query_one("#field-epsilon").display

        await pilot.press("down", "down", "down", "down", "enter", "end", "up", "enter")
        await sees(app, "tsbias train epf --regularizer wavebound")
        assert page.query_one("#field-epsilon").display

        page.query_one("#field-seq_len Input").focus()
        await pilot.press("x")
        await sees(app, "  must be a whole number")
        await sees(app, "Steps of input.")
        await pilot.press("ctrl+s", "backspace", *"3999")
        await sees(app, "4,000 rows,")
        await pilot.press("ctrl+s")
        assert not (home / "runs").exists()

        page.query_one("#field-seq_len Input").clear()
        page.query_one("#field-runs Select").value = "the three Transformers"
        await sees(app, "--model autoformer")
        await pilot.press("ctrl+y")
        assert app.clipboard.splitlines() == [
            "tsbias train epf --model informer --regularizer wavebound",
            "tsbias train epf --model autoformer --regularizer wavebound",
            "tsbias train epf --regularizer wavebound",
        ]
        page.query_one("#field-model Select").value = "ridge"
        page.query_one("#field-runs Select").value = "with and without WaveBound"
        assert [draft.config.model for draft in page.form.drafts] == ["ridge"]


async def test_the_footer_offers_the_keys_that_work_and_takes_clicks(home):
    async with (app := Laboratory()).run_test(size=ROOMY) as pilot:
        await sees(app, "q Quit")
        column = screen_text(app).splitlines()[-1].index("Copy command")
        await pilot.click(offset=(column, ROOMY[1] - 1))
        await until(lambda: app.clipboard == "tsbias train epf")
        await open_advanced(app.screen)
        app.screen.query_one("#field-seq_len Input").focus()
        await until(lambda: "q Quit" not in screen_text(app))


async def test_a_run_takes_what_was_chosen_in_the_same_burst_of_keys(home):
    async with (app := Laboratory()).run_test(size=ROOMY) as pilot:
        await sees(app, "main periods")
        await pilot.press("down", "down", "down", "down", "enter")
        launched = []
        app.launch = launched.extend
        for key in "end", "up", "enter", "ctrl+s":
            app.post_message(Key(key, None))
        await until(lambda: launched)
        assert [config.regularizer for config in launched] == ["wavebound"]


async def test_pick_a_good_file_and_a_bad_one(home):
    hours = np.arange(1500)
    stamps = np.datetime64("2024-01-01T00:00") + hours.astype("timedelta64[h]")
    rows = (
        f"{stamp},{np.sin(hour * np.pi / 12):.4f}"
        for stamp, hour in zip(stamps, hours, strict=True)
    )
    (home / "[b]load.csv").write_text("\n".join(["when,[i]kW", *rows]))
    (home / "notes.md").write_text("not data")
    async with (app := Laboratory()).run_test(size=ROOMY) as pilot:
        await pilot.press("ctrl+o")
        await sees(app, "[b]load.csv")
        assert "notes.md" not in screen_text(app)
        await pilot.press("down", "enter")
        await sees(app, "main periods 24 h")
        await sees(app, "[i]kW")
        await sees(app, "tsbias train './[b]load.csv'")

        await pilot.press("ctrl+o")
        app.screen.query_one(Input).value = "gone.csv"
        await pilot.press("tab", "enter")
        await sees(app, "There is no file gone.csv")
        app.screen.query_one(Input).value = "notes.md"
        await pilot.press("enter")
        await sees(app, "this data cannot be read")
        await pilot.press("ctrl+s")
        assert not (home / "runs").exists()

        (home / "[b]load.csv").replace(home / "notes.md")
        launched = []
        app.launch = launched.extend
        await pilot.press("ctrl+s")
        await until(lambda: launched)
        assert [config.data for config in launched] == ["./notes.md"]


async def test_looking_at_a_benchmark_never_downloads_it(monkeypatch):
    async with (app := Laboratory()).run_test(size=ROOMY):
        await sees(app, "main periods")
        monkeypatch.setattr(preview, "is_at_hand", lambda name: False)
        monkeypatch.setattr(preview, "load_series", None)
        app.screen.query_one("#field-data Select", Select).value = "traffic"
        await sees(app, "the first run downloads it")
