"""All that there is to read about one run."""

from rich.table import Table
from rich.text import Text

from tsbias.config import Config, settings_of
from tsbias.tui.draft import command_line
from tsbias.tui.feed import Feed
from tsbias.tui.jobs import shown
from tsbias.tui.screens.dialogues import Sheet


def about_run(feed: Feed) -> Sheet:
    info, status, config = feed.reader.info, feed.reader.status, feed.config
    run = [("folder", shown(feed.folder)), ("state", feed.standing.state)]
    if feed.standing.message:
        run.append(("because", feed.standing.message))
    if config:
        run.append(("command", command_line(config)))
    run += [("notice", text) for text in dict.fromkeys(n.message for n in feed.reader.notices)]
    modes = {}
    if info and (made := info.provenance):
        run.append(("compute", f"{made.backend}, {made.precision}, on {made.device}"))
        run.append(("parameters", f"{made.parameters:,}"))
        modes = made.fourier_modes
    sections = {
        "Run": run,
        "Test scores": [(n, f"MSE {s.mse:.4g}, MAE {s.mae:.4g}") for n, s in status.test.items()],
        "Fourier modes": [(block, _modes(kept)) for block, kept in modes.items()],
        "Settings": list(settings_in_use(config).items()) if config else [],
    }
    return Sheet(feed.name, *(_table(name, rows) for name, rows in sections.items() if rows))


def settings_in_use(config: Config) -> dict[str, str]:
    return {
        name: "auto" if value in (None, ()) else settings_of(Config)[name].format(value)
        for name, value in vars(config).items()
        if not config.unmet(name)
    }


def _modes(block: dict[str, object]) -> str:
    return "\n".join(
        f"{name} {_ranges(value) if isinstance(value, list) else value}"
        for name, value in block.items()
    )


def _ranges(numbers: list[int]) -> str:
    """As in "0–4 7 9–12"."""
    starts = [n for n in numbers if n - 1 not in numbers]
    ends = [n for n in numbers if n + 1 not in numbers]
    return " ".join(f"{a}–{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))


def _table(heading: str, rows: list[tuple[str, str]]) -> Table:
    # With the widths given, Rich need not measure each cell.
    table = Table(box=None, padding=(0, 2, 0, 0), header_style="bold", expand=True)
    table.add_column(heading, width=max(16, *(len(name) for name, _ in rows)), style="dim")
    table.add_column(overflow="fold", ratio=1)
    for name, value in rows:
        table.add_row(Text(name), Text(value))
    return table
