"""A study's figures: its scores, its generalisation gaps, and the spectral-bias paper's four."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tsbias.config.data import kind_of
from tsbias.report import Case, load_case, style
from tsbias.report.figures import Drawing, case_figures
from tsbias.report.grids import training_figures
from tsbias.runs import RunReader
from tsbias.study.cells import label
from tsbias.study.groups import Group, gather, mean, varying, without
from tsbias.study.spec import Spec, Values

_PANELS = 16  # in one figure
_PAPER_NUMBERS = {
    "energy-ratios": 1,
    "window-spectrum": 2,
    "window-time": 3,
    "spectrum-by-epoch": 4,
}


def score_figures(spec: Spec, groups: Sequence[Group], axis: str | None) -> Iterator[Drawing]:
    """A panel for each set of groups that differ on `axis`, the one that is compared."""
    done = [group for group in groups if group.finished]
    partial = [a for a in spec.axes if not all(a in group.place for group in done)]
    across = [*filter(None, [axis]), *spec.choose, *partial]
    shown = varying(spec, done)

    def name(place: Values, own: bool) -> str:
        return label({a: v for a, v in place.items() if a in shown and (a in across) == own})

    panels = [
        (
            name(alike[0].place, False),
            {name(group.place, True) or "model": group for group in alike},
        )
        for alike in gather(done, across)
    ]
    lines = list(dict.fromkeys(line for _, members in panels for line in members))
    for start in range(0, len(panels), _PANELS):
        page = panels[start : start + _PANELS]
        suffix = f"-{start // _PANELS + 1}" if len(panels) > _PANELS else ""
        for kind, draw, caption in (
            ("scores", _scores, "The test MSE of each seed (dots) and its mean (bar). A dashed bar "
             "is the published figure."),
            ("gaps", _gaps, "The generalisation gap, validation MSE less training MSE: the mean "
             "and the range over the seeds that trained so far."),
        ):  # fmt: skip
            figure, places = style.panels(len(page), _columns(len(page)))
            for axes, (title, members) in zip(places, page, strict=True):
                axes.set_title(style.shortened(title))
                for line, group in members.items():
                    draw(axes, group, lines.index(line))
            _legend(figure, lines, dashes=draw is _gaps)
            yield Drawing(kind + suffix, caption, figure)


def _columns(count: int) -> int:
    return 4 if count % 4 == 0 else min(count, 3)


def _colour(index: int) -> str:
    return str(style.line(index)["color"])


def _legend(figure: Figure, lines: Sequence[str], *, dashes: bool) -> None:
    solid: dict[str, Any] = {} if dashes else {"linestyle": "-"}
    handles = [Line2D([], [], **style.line(index) | solid) for index in range(len(lines))]
    names = [style.shortened(line, 44) for line in lines]
    if len(figure.axes) == 1:
        figure.set_figwidth(style.WIDTH)
        figure.legend(handles, names, loc="outside right center")
        return
    columns = min(len(lines), max(1, int(14 * figure.get_figwidth()) // (6 + max(map(len, names)))))
    figure.legend(handles, names, loc="outside lower center", ncols=columns)


def _scores(axes: Axes, group: Group, index: int) -> None:
    scores, ends = list(group.scores().values()), (index - 0.35, index + 0.35)
    axes.plot([index] * len(scores), scores, "o", color=_colour(index), alpha=0.6)
    axes.plot(ends, [mean(scores)] * 2, color=_colour(index), linewidth=1.6)
    if group.published and not group.published.note:
        axes.plot(ends, [group.published.figures["mse"]] * 2, "--", color=style.TRUTH, lw=0.8)
    axes.set(ylabel="Test MSE", xticks=[])


def _gaps(axes: Axes, group: Group, index: int) -> None:
    gaps: dict[int, list[float]] = {}
    for cell in (cell for cell in group.cells if cell.config.seed in group.finished):
        for epoch in RunReader.whole(cell.folder).epochs:
            gaps.setdefault(epoch.epoch, []).append(epoch.val_mse - epoch.train_mse)
    low, middle, high = ([pick(seeds) for seeds in gaps.values()] for pick in (min, mean, max))
    colour = _colour(index)
    axes.plot(list(gaps), middle, **style.line(index), marker="o", markersize=2)
    axes.fill_between(np.array(list(gaps)), low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="Epoch", ylabel="Gap")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=5, min_n_ticks=1))


def paper_figures(groups: Sequence[Group]) -> Iterator[Drawing]:
    """Figures 1 to 4, for each variant, with the first seed that has finished."""
    own = ("model", "data")
    for alike in gather([group for group in groups if group.finished], own):
        context = without(alike[0].place, own)
        seed = min(seed for group in alike for seed in group.finished)
        tones: list[Case] = []
        drawings: list[tuple[Drawing, str]] = []
        for cell in (c for group in alike if seed in group.finished for c in group.cells):
            if cell.config.seed != seed:
                continue
            name = label({axis: vars(cell.config)[axis] for axis in own})
            case = replace(load_case(cell.folder), name=name)
            if kind_of(cell.config.data) == "generator":
                tones.append(case)
            else:
                drawings += [(drawing, name) for drawing in case_figures(case)]
        drawings += [(drawing, "") for drawing in training_figures(tones)]
        numbered = [(_PAPER_NUMBERS.get(d.name, 0), d, name) for d, name in drawings]
        for number, drawing, name in sorted(numbered, key=lambda item: item[0]):
            if number:
                about = ", ".join(filter(None, [label(context), name]))
                stem = "-".join(["figure", str(number), *re.findall(r"\w+", about)])
                caption = f"Figure {number} ({about}, seed {seed}). {drawing.caption}"
                yield Drawing(stem, caption.replace("(, ", "("), drawing.figure)
