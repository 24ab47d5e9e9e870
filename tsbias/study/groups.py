"""Cells that differ only in their seed, and which such groups are set against each other."""

import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tsbias.runs import Status, read_status
from tsbias.study.cells import Cell
from tsbias.study.spec import ARM, SEED, Comparison, Published, Spec, Values, matches


@dataclass(eq=False)
class Group:
    place: Values
    cells: list[Cell] = field(default_factory=list)
    finished: dict[int, Status] = field(default_factory=dict)  # by seed
    published: Published | None = None

    def scores(self, measure: str = "mse", forecast: str = "model") -> dict[int, float]:
        """On the test part, by seed."""
        return {
            seed: getattr(status.test[forecast], measure)
            for seed, status in self.finished.items()
            if forecast in status.test
        }

    @property
    def validation(self) -> dict[int, float]:
        return {seed: status.best.val_mse for seed, status in self.finished.items() if status.best}


def mean(values: Iterable[float]) -> float:
    return statistics.fmean(list(values) or [math.nan])


def deviation(values: Iterable[float]) -> float:
    """The sample's standard deviation; NaN for a single value."""
    known = list(values)
    return statistics.stdev(known) if len(known) > 1 and math.isfinite(sum(known)) else math.nan


def without(place: Values, axes: Iterable[str]) -> Values:
    dropped = set(axes)
    return {axis: value for axis, value in place.items() if axis not in dropped}


def gather(groups: Iterable[Group], across: Sequence[str]) -> list[list[Group]]:
    """The groups that are alike but for the axes in `across`, side by side."""
    alike: dict[object, list[Group]] = {}
    for group in groups:
        alike.setdefault(tuple(without(group.place, across).items()), []).append(group)
    return list(alike.values())


def group_cells(spec: Spec, cells: Sequence[Cell]) -> list[Group]:
    groups: dict[object, Group] = {}
    for cell in cells:
        place = without(cell.place, [SEED])
        group = groups.setdefault(tuple(place.items()), Group(place))
        group.cells.append(cell)
        if (status := read_status(cell.folder)).state == "finished":
            group.finished[cell.config.seed] = status
    for group, figure in itertools.product(groups.values(), spec.published):
        if matches(figure.match, group.cells[0].values):
            group.published = figure
    return list(groups.values())


def choose(spec: Spec, groups: Sequence[Group]) -> list[Group]:
    """Of the groups that differ only on the axes to choose, the best on validation data."""
    return [_best(rivals) for rivals in gather(groups, spec.choose)]


def _best(rivals: Sequence[Group]) -> Group:
    tried = [group for group in rivals if group.validation]
    if not tried:
        return rivals[0]
    # On the same seeds, or a lucky one would decide.
    seeds = set.intersection(*(set(group.validation) for group in tried))
    return min(
        tried, key=lambda group: mean(group.validation[s] for s in seeds or group.validation)
    )


def values_on(axis: str, groups: Iterable[Group]) -> list[Any]:
    return list(dict.fromkeys(group.place[axis] for group in groups if axis in group.place))


def varying(spec: Spec, groups: Sequence[Group]) -> list[str]:
    """The axes that tell the groups apart."""
    return [axis for axis in spec.axes if len(values_on(axis, groups)) > 1]


def comparison_of(spec: Spec, groups: Sequence[Group]) -> Comparison | None:
    """The file's; else the arms, or the last axis that all share, against its first value."""
    if spec.comparison and (spec.comparison.pairs or spec.comparison.chain):
        return spec.comparison
    axes = [axis for axis in varying(spec, groups) if axis not in (*spec.choose, "data")]
    if not (axes or spec.comparison):
        return None
    shared = [axis for axis in axes if all(axis in group.place for group in groups)]
    axis = spec.comparison.axis if spec.comparison else ARM if ARM in axes else (shared or axes)[-1]
    values = values_on(axis, groups)
    return Comparison(axis, [(value, values[0]) for value in values[1:]], [])


def partners(spec: Spec, groups: Sequence[Group], group: Group, to: Values) -> Iterator[Group]:
    """The groups at the values in `to` that agree with `group` on their other shared axes."""
    wanted = without(group.place, spec.choose) | to
    for other in groups:
        if to.keys() <= other.place.keys() and all(
            other.place.get(axis, value) == value for axis, value in wanted.items()
        ):
            yield other
